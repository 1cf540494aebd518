"""Which way is up. The recogniser says so: it makes little of print that stands on its head."""

from collections.abc import Callable, Sequence

from vlmhost.text_layer.ocr.reading import SURE, Reading
from vlmhost.text_layer.ocr.region import Region

Read = Callable[[Sequence[Region]], list[Reading]]

_SAMPLE = 6  # lines
_TELLING = 10  # times as long as high: a few words, which are quick to read


def turn_of(regions: list[Region], read: Read) -> int:
    """The degrees anticlockwise that set a picture upright. In doubt it stays as it is."""
    long = [each for each in regions if each.aspect > 1.5]
    is_sideways = sum(each.length * (1 if each.is_sideways else -1) for each in long) > 0
    alike = [each for each in long if each.is_sideways == is_sideways]
    sample = sorted(alike, key=lambda each: abs(each.aspect - _TELLING))[:_SAMPLE]
    forwards = read(sample)
    if not is_sideways and 2 * sum(map(_is_sure, forwards)) >= len(sample):
        return 0
    backwards = read([each.flipped() for each in sample])
    ahead, back = _weight(forwards), _weight(backwards)
    if not is_sideways:
        return 180 if back > 1.5 * ahead + 2 else 0
    if max(ahead, back) < 3 or (ahead > back and _is_written_downwards(forwards, read)):
        return 0
    return 90 if ahead > back else 270


def best_way(reading: Reading, read: Read) -> Reading:
    """Of a sideways region in an upright picture: an axis's label, or only a narrow 1 or I."""
    region = reading.region
    if region.aspect < 2.5 and (level := read([region.crossed()])[0]).is_legible:
        return level
    return max([reading, *read([region.flipped()])], key=lambda each: each.weight)


def _is_sure(reading: Reading) -> bool:
    return reading.confidence > SURE and reading.is_legible


def _weight(readings: list[Reading]) -> float:
    return sum(each.weight for each in readings if each.is_legible and each.confidence > 0.85)


def _is_written_downwards(readings: list[Reading], read: Read) -> bool:
    """Chinese and Japanese may be. Then a character reads the same when it is cut out level."""
    best = max(readings, key=lambda each: each.weight)
    wide = [each for each in best.characters if each.is_wide][:_SAMPLE]
    side, width = best.region.height, best.strip.shape[1]
    cells = [Region(*best.region.point(each.x / width, 0.5), side, side, 0) for each in wide]
    same = sum(each.text in cell.text for each, cell in zip(wide, read(cells), strict=True))
    return same > len(wide) / 2
