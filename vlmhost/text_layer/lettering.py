"""Whether a picture has print, found quickly and with no model. A photo then needs no OCR.

Print is a row of thin marks of about one height, which stand out from a plain background. Fur,
leaves and gravel have such rows too, but no plain background. The constants were tuned on photos
with and without print, receipts and screens, to rather say yes than miss any.
"""

import heapq
import math
from collections.abc import Iterator
from statistics import median

from PIL import Image, ImageChops, ImageFilter, ImageStat

from vlmhost.text_layer.marks import LOWEST, Mark, marks_in, rows_of

_PIXELS = 1_000_000  # at which a photo is looked at
_STEP = 3  # from one size at which letters are sought to the next
_STRIP, _OVERLAP = 400, 40  # rows of pixels at a time, so that a full page is not gone through
_SPOT, _SPOTS = 48, 3  # the side of a spot that gets a closer look, and their number
_RADIUS = 12  # of the surroundings that a mark differs from
_FAINTEST = 12  # levels of 255
_GRAIN = 4  # a mark stands out by this many times the grain, which leaves little of a texture
_CLEAR, _CLEAR_IF_SHORT = 14, 30
_ACROSS = Image.Transpose.TRANSPOSE
_ANY = [0] + [255] * 255  # makes a mask of all that is not 0


def has_print(image: Image.Image) -> bool:
    return any(letter_heights(image))


def letter_heights(image: Image.Image) -> Iterator[float]:
    """In pixels, for each row of print that is found, upright or sideways. Large print is first."""
    grey = image.convert("L")
    factor = max(round(math.sqrt(grey.width * grey.height / _PIXELS) + 0.2), 1)
    sizes = [(factor, grey.reduce(factor))]
    while min(sizes[0][1].size) >= 2 * LOWEST * _STEP:
        sizes.insert(0, (sizes[0][0] * _STEP, sizes[0][1].reduce(_STEP)))
    for each, shrunk in sizes:
        yield from (each * height for height in _heights_at_one_size(shrunk))
    finer = math.ceil(factor / _STEP)
    for box in _worth_a_closer_look(sizes[-1][1]) if finer < factor else ():
        left, top, right, bottom = (max(edge * factor, 0) for edge in box)
        part = grey.reduce(finer, (left, top, min(right, grey.width), min(bottom, grey.height)))
        yield from (finer * height for height in _heights_at_one_size(part))


def _worth_a_closer_look(grey: Image.Image) -> Iterator[tuple[int, int, int, int]]:
    """All of a sheet or a screen. Of a photo, the spots with most detail on plain ground."""
    if _is_sheet_or_screen(grey):
        yield 0, 0, *grey.size
        return
    steps = _steps(grey)
    spots = ImageChops.subtract(steps, _grain(steps).point(lambda level: 3 * level + 2))
    spots = spots.point(_ANY).reduce(_SPOT // 4)
    detail = spots.tobytes()
    for index in heapq.nlargest(_SPOTS, range(len(detail)), key=detail.__getitem__):
        y, x = (_SPOT * each + _SPOT // 2 for each in divmod(index, spots.width))
        yield x - _SPOT, y - _SPOT, x + _SPOT, y + _SPOT


def _is_sheet_or_screen(grey: Image.Image) -> bool:
    """Nearly half of it is one shade, more exactly than a sky is."""
    counts = grey.histogram()
    return max(sum(counts[level : level + 9]) for level in range(256)) > 0.45 * sum(counts)


def _heights_at_one_size(grey: Image.Image) -> Iterator[float]:
    for top in range(0, max(grey.height - _OVERLAP, 1), _STRIP):
        strip = grey.crop((0, top, grey.width, min(top + _STRIP + _OVERLAP, grey.height)))
        for mask in _masks(strip):
            marks = list(marks_in(mask))
            yield from _clear_rows(strip, mask, marks)
            sideways = [each.transposed() for each in marks]
            yield from _clear_rows(strip.transpose(_ACROSS), mask.transpose(_ACROSS), sideways)


def _masks(grey: Image.Image) -> Iterator[Image.Image]:
    """What is darker than its surroundings, and what is lighter."""
    darkest, lightest = ImageStat.Stat(grey).extrema[0]
    if lightest - darkest <= _FAINTEST:
        return
    surroundings = grey.filter(ImageFilter.BoxBlur(_RADIUS))
    least = _grain(_steps(grey)).point(lambda level: max(_GRAIN * level, _FAINTEST))
    least = least.resize(grey.size, Image.Resampling.NEAREST)
    for one, other in ((surroundings, grey), (grey, surroundings)):
        excess = ImageChops.subtract(ImageChops.subtract(one, other), least)
        yield excess.point(_ANY)


def _steps(grey: Image.Image) -> Image.Image:
    """For each 4 by 4 pixels, how much neighbours differ."""
    return ImageChops.difference(grey, ImageChops.offset(grey, 1, 1)).reduce(4)


def _grain(steps: Image.Image) -> Image.Image:
    """How rough the plainest lane nearby is, such as that between two lines of print."""
    grain = ImageChops.darker(*(steps.filter(ImageFilter.BoxBlur(r)) for r in ((2, 0), (0, 2))))
    for step in ((1, 0), (1, 0), (-2, 0), (0, 1), (0, 1), (0, -2)):
        grain = ImageChops.darker(grain, ImageChops.offset(grain, *step))
    return grain


def _clear_rows(grey: Image.Image, mask: Image.Image, marks: list[Mark]) -> Iterator[float]:
    """The fewer its letters, the clearer a row has to be."""
    for row in rows_of(marks):
        letters = sum(mark.letters for mark in row)
        least = _CLEAR if letters >= 3 else _CLEAR_IF_SHORT
        if letters >= 1.5 and _clarity(grey, mask, row) * math.sqrt(min(letters, 10)) > least:
            yield median(mark.height for mark in row)


def _clarity(grey: Image.Image, mask: Image.Image, row: list[Mark]) -> float:
    """The contrast of the row's middle, in deviations of its background."""
    middle = row[max(len(row) // 2 - 3, 0) :][:6]
    margin = max(round(0.4 * middle[0].height), 3)
    top = max(min(mark.top for mark in middle) - margin, 0)
    bottom = min(max(mark.bottom for mark in middle) + margin, grey.height)
    box = middle[0].left, top, max(mark.right for mark in middle), bottom
    levels, ink = grey.crop(box), mask.crop(box)
    apart = ink.filter(ImageFilter.BoxBlur(1)).point([255] + [0] * 255)
    background = ImageStat.Stat(levels, apart)
    if background.count[0] < 0.15 * levels.width * levels.height:
        return 0
    contrast = abs(ImageStat.Stat(levels, ink).mean[0] - background.mean[0])
    return contrast / (background.stddev[0] + 2)
