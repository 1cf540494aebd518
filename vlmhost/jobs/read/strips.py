"""Cuts a very tall picture into strips to be read one by one, between its lines where it can."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageStat

from vlmhost.inputs.long_pictures import OVERLAP, is_tall, part_height

_ASPECT = 2  # a phone's screenshot is then seen at its own size, in the fewest tiles
_SEARCHED = 0.25  # the share of a strip, at its end, in which a gap is looked for
_CONTRAST = 32  # levels of 255; less is noise
_SPECKS = 0.002  # the share of a line of pixels that may be dust
_NARROWEST_GAP = 6  # pixels
_MARGIN = 0.03  # of the width; the model passes over print that touches the edge


@dataclass(frozen=True)
class Strip:
    """Rows of pixels of a picture, and a blank margin above and below them."""

    top: int
    bottom: int
    margin: int = 0

    @property
    def height(self) -> int:
        return self.bottom - self.top + 2 * self.margin

    def of(self, image: Image.Image) -> Image.Image:
        if not self.margin:
            return image
        rows = image.crop((0, self.top, image.width, self.bottom))
        paper = tuple(ImageStat.Stat(rows).median)
        framed = Image.new("RGB", (image.width, self.height), paper)
        framed.paste(rows, (0, self.margin))
        return framed


def strips_of(image: Image.Image) -> list[Strip]:
    """Two strips that meet in a gap share no line. Where there is no gap, they overlap."""
    if not is_tall(image.size):
        return [Strip(0, image.height)]
    margin = max(round(image.width * _MARGIN), 8)
    length = part_height(image.width, _ASPECT) - 2 * margin
    strips, top = [], 0
    while (left := image.height - top) > length:
        end = top + min(length, round(left * 0.6))  # the last strip is not to be a sliver
        gap = _widest_gap(image, end - round(length * _SEARCHED), end)
        strips.append(Strip(top, gap or end, margin))
        top = gap or end - round(length * OVERLAP)
    return [*strips, Strip(top, image.height, margin)]


def _widest_gap(image: Image.Image, top: int, bottom: int) -> int | None:
    """The middle of the longest run of like rows of pixels. Upright rules may cross it."""
    rows = np.asarray(image.crop((0, top, image.width, bottom)).convert("L"), np.int16)
    changed = (np.abs(rows[2:] - rows[:-2]) > _CONTRAST).mean(axis=1) > _SPECKS
    edges = np.flatnonzero(np.r_[True, changed, True])
    widths = np.diff(edges) - 1
    if widths.max() < _NARROWEST_GAP:
        return None
    last = np.flatnonzero(widths >= 0.9 * widths.max())[-1]  # for the fewest strips
    return top + int(edges[last] + edges[last + 1]) // 2
