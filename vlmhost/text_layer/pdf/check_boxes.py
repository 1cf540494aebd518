"""Finds the check boxes that are drawn with lines, as Word's are, and those of a flattened form."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageStat

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.pdf.annotations import TICKED, UNTICKED
from vlmhost.text_layer.pdf.glyphs import Glyph

_SIDES = (0.6, 1.7)  # as shares of the label's font size
_CONTRAST = 60  # levels of 255
_FULLEST = 0.8  # a square that is filled further is a chart's key


def drawn_check_boxes(
    glyphs: Sequence[Glyph], shown: Image.Image, bare: Image.Image
) -> list[tuple[Box, str]]:
    """The squares that stand before a word. A tick in one may itself be text."""
    found: dict[Box, str] = {}
    for glyph in _word_starts(glyphs):
        size = glyph.run.size
        left, top = round(glyph.start - 2.6 * size), round(glyph.baseline - 1.3 * size)
        window = left, top, round(glyph.start), round(glyph.baseline + 0.55 * size)
        if min(left, top) < 0 or not (square := _square_in(_ink(bare.crop(window)), size)):
            continue
        rim = max(square.width // 5, 2)
        inside = _ink(shown.crop(window))[
            int(square.top + rim) : int(square.bottom - rim),
            int(square.left + rim) : int(square.right - rim),
        ]
        if inside.size and inside.mean() < _FULLEST:
            box = Box(
                left + square.left, top + square.top, left + square.right, top + square.bottom
            )
            found[box] = TICKED if inside.any() else UNTICKED
    return list(found.items())


def _word_starts(glyphs: Sequence[Glyph]) -> Iterator[Glyph]:
    for before, glyph in zip([None, *glyphs], glyphs, strict=False):
        is_first = before is None or abs(glyph.start - before.end) > 0.4 * glyph.run.size
        if is_first and glyph.run.direction.degrees == 0 and 8 < glyph.run.size < 80:
            yield glyph


def _ink(window: Image.Image) -> NDArray[np.bool_]:
    grey = window.convert("L")
    paper = Image.new("L", grey.size, ImageStat.Stat(grey).median[0])
    return np.asarray(ImageChops.difference(grey, paper)) > _CONTRAST


def _square_in(ink: NDArray[np.bool_], size: float) -> Box | None:
    """If it is all that the window holds, but for the boxes of the lines above and below."""
    gaps, middle = np.flatnonzero(~ink.any(axis=1)), len(ink) // 2
    above, below = gaps[gaps <= middle], gaps[gaps >= middle]
    if not above.size or not below.size or middle in gaps:
        return None
    top, bottom = int(above[-1]) + 1, int(below[0])
    columns = np.flatnonzero(ink[top:bottom].any(axis=0))
    left, right = int(columns[0]), int(columns[-1]) + 1
    square, box = ink[top:bottom, left:right], Box(left, top, right, bottom)
    if not _SIDES[0] < box.height / size < _SIDES[1] or abs(box.width / box.height - 1) > 0.2:
        return None
    edges = square[:2], square[-2:], square.T[:2], square.T[-2:]
    return box if all(edge.any(axis=0).mean() > 0.85 for edge in edges) else None
