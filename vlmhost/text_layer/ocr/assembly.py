"""A text layer from the readings of a picture's regions."""

import math
from statistics import median

from vlmhost.text_layer import doubts
from vlmhost.text_layer.layer import Box, Line, TextLayer
from vlmhost.text_layer.ocr.reading import Reading
from vlmhost.text_layer.ocr.words import lines_of, losses

# Amounts of print are lengths in heights of the region, which come to about two letters each.
_WORD = 1.4  # anything shorter that cannot be read is taken for an icon or a speck
_MUCH, _MUCH_SHARE = 4, 0.2
_MARRED_SHARE = 0.12  # of the words
_LONG = 12  # letters, which do not all look Latin by chance


def layer_of(size: tuple[int, int], readings: list[Reading]) -> TextLayer:
    is_doubtful = _has_much_unread([each for each in readings if not _is_at_an_end(each, size)])
    lines: list[Line] = []
    unread: list[Box] = []
    for each in readings:
        is_believed = each.is_legible and not (is_doubtful and _may_be_lookalikes(each))
        if is_believed:
            lines += lines_of(each)
        if _unread_length(each, is_believed):
            unread.append(Box(*(round(edge, 1) for edge in each.region.box)))
    if not any(map(_is_more_than_a_speck, lines)):
        lines = []
    level = [each.region.angle for each in readings if not each.region.is_sideways]
    slope = round(math.tan(median(level)), 4) if lines and level else 0.0
    flags = (doubts.UNREAD_PRINT,) if is_doubtful else ()
    return TextLayer(size, _in_order(lines, slope), 0, flags, slope, tuple(unread))


def _unread_length(reading: Reading, is_believed: bool) -> float:
    length = reading.region.aspect * (reading.skipped_share if is_believed else 1)
    return length if length > _WORD else 0


def _is_at_an_end(reading: Reading, size: tuple[int, int]) -> bool:
    """Where a screen has its rows of icons, and a scan the shadow of the paper's edge."""
    box = reading.region.box
    return box.bottom < 0.05 * size[1] or box.top > 0.95 * size[1]


def _has_much_unread(readings: list[Reading]) -> bool:
    unread = sum(_unread_length(each, each.is_legible) for each in readings)
    if unread > max(_MUCH, _MUCH_SHARE * sum(each.region.aspect for each in readings)):
        return True
    is_marred = [loss for each in readings if each.is_legible for loss in losses(each)]
    return sum(is_marred) > max(2, _MARRED_SHARE * len(is_marred))


def _may_be_lookalikes(reading: Reading) -> bool:
    """Beside an unknown script, such as Cyrillic, Latin letters are believed only if flawless."""
    read = [each for each in reading.characters if each.text.isalnum()]
    is_sure = all(each.confidence > 0.9 for each in read)
    if not is_sure or any(losses(reading)):
        return True
    return reading.skipped_share > 0.05 and len(read) < _LONG


def _is_more_than_a_speck(line: Line) -> bool:
    count = sum(map(str.isalnum, line.text))
    confidence = max(word.confidence for word in line.words)
    if count == 1:
        return confidence > 0.99 and line.box.height >= 16
    return count > 3 or (count > 1 and confidence > 0.8)


def _in_order(lines: list[Line], slope: float) -> tuple[Line, ...]:
    """From the top down, and from the left within a row."""

    def level(line: Line) -> float:
        x, y = line.box.centre
        return y - slope * x

    rows: list[list[Line]] = []
    for line in sorted(lines, key=level):
        height = 0 if line.turn else line.words[0].box.height
        if not rows or level(line) - level(rows[-1][0]) > 0.5 * height:
            rows.append([])
        rows[-1].append(line)
    return tuple(line for row in rows for line in sorted(row, key=lambda each: each.box.left))
