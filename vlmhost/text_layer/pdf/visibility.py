"""Tells the glyphs that show from those that do not, by drawing the page without them.

One test thus covers text that is white on white, behind a box, clipped, in a layer that is
switched off, or beyond the page's edge.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.pdf.canvas import Canvas, Part, address
from vlmhost.text_layer.pdf.glyphs import Glyph, Run
from vlmhost.text_layer.pdf.grid import Grid

_FAINTEST = 12  # levels of 255
_SMALLEST_POINTS, _SMALLEST_PIXELS = 2, 5  # text below both is a smear
_MAX_PILE = 6  # of texts on one spot that are told apart, at a drawing each

Mask = NDArray[np.bool_]


def visible(
    glyphs: Sequence[Glyph], texts: Sequence[Part], canvas: Canvas, shown: Image.Image
) -> tuple[list[Glyph], Image.Image]:
    """The glyphs of `texts` that leave ink in `shown`, and the page without any of `texts`."""
    if not texts:
        return [], shown
    smallest = min(_SMALLEST_POINTS * canvas.scale * 0.99, _SMALLEST_PIXELS)
    glyphs = [each for each in glyphs if each.run.size >= smallest]
    parts = {address(part.handle): part for part in texts}
    drawn = [glyph for glyph in glyphs if not glyph.is_missing]
    bare = canvas.draw(without=[part.handle for part in texts])
    changed = _changed(shown, bare)
    found = _inked(drawn, changed)

    # Where texts lie on each other, the ink of one would vouch for all.
    beneath: set[Glyph] = set()
    for runs in _piled_runs([glyph for glyph in drawn if glyph in found], canvas.size):
        without = canvas.draw(without=[parts[run.address].handle for run in runs])
        piled = [glyph for glyph in drawn if glyph.run in runs]
        beneath |= (found & set(piled)) - _inked(piled, _changed(shown, without))
    found -= beneath
    if beneath:
        # Of two equal glyphs on one spot PDFium lists only the first, though the second may show.
        for glyph in found:
            _within(glyph.ink, changed)[:] = False
        found |= {glyph for glyph in beneath if _is_whole(_ink_of(glyph, changed))}

    if missing := [glyph for glyph in glyphs if glyph.is_missing]:
        marked = canvas.draw_with_marks((parts[each.run.address], each.ink) for each in missing)
        changed = _changed(shown, marked)
        found |= {glyph for glyph in missing if _is_filled(glyph.ink, changed)}
    return [glyph for glyph in glyphs if glyph in found], bare


def _changed(one: Image.Image, other: Image.Image) -> Mask:
    levels = [0] * (_FAINTEST + 1) + [255] * (255 - _FAINTEST)
    return np.asarray(ImageChops.difference(one, other).point(levels * 3).convert("L")) > 0


def _inked(glyphs: Sequence[Glyph], changed: Mask) -> set[Glyph]:
    """A glyph that shows in part, or a thin one that falls on a rule, goes by its neighbours."""
    found = {glyph for glyph in glyphs if _is_whole(_ink_of(glyph, changed))}
    for before, glyph in [*pairwise(glyphs), *pairwise(reversed(glyphs))]:
        is_beside = before in found and glyph not in found and _touch(before, glyph)
        if is_beside and _has_middle(_ink_of(glyph, changed)):
            found.add(glyph)
    for before, glyph, after in zip(glyphs, glyphs[1:], glyphs[2:], strict=False):
        is_between = glyph not in found and before in found and after in found
        if is_between and _is_thin(glyph) and _touch(before, glyph) and _touch(glyph, after):
            found.add(glyph)
    return found


def _touch(one: Glyph, other: Glyph) -> bool:
    gap = max(one.start - other.end, other.start - one.end)
    return one.run is other.run and gap < 0.1 * one.run.size


def _is_thin(glyph: Glyph) -> bool:
    return min(glyph.ink.width, glyph.ink.height) < 0.3 * glyph.run.size


def _ink_of(glyph: Glyph, changed: Mask) -> Mask:
    """With its rows along the baseline."""
    pixels = _within(glyph.ink, changed)
    return pixels.T if glyph.run.direction.turn % 180 else pixels


def _is_whole(ink: Mask) -> bool:
    """A tail that sticks out under a redaction is not enough."""
    if min(ink.shape) < 4:
        return bool(ink.any())
    half = len(ink) // 2
    return bool(ink[:half].any() and ink[half:].any()) and _has_middle(ink)


def _has_middle(ink: Mask) -> bool:
    """Ink at its sides alone may be a neighbour's."""
    margin = ink.shape[1] // 4
    return bool(ink[:, margin : ink.shape[1] - margin].any())


def _is_filled(box: Box, changed: Mask) -> bool:
    return bool(np.count_nonzero(_within(box, changed)) > box.area / 2)


def _within(box: Box, changed: Mask) -> Mask:
    rows = slice(max(math.floor(box.top), 0), max(math.ceil(box.bottom), 0))
    return changed[rows, max(math.floor(box.left), 0) : max(math.ceil(box.right), 0)]


def _piled_runs(glyphs: Sequence[Glyph], size: tuple[int, int]) -> list[set[Run]]:
    """The runs that overlap another, in groups within which none do."""
    rivals = defaultdict(set)
    for one, other in _overlaps(glyphs, size):
        rivals[one].add(other)
        rivals[other].add(one)
    group_of: dict[Run, int] = {}
    groups = defaultdict(set)
    for run, others in rivals.items():
        taken = {group_of.get(other) for other in others}
        group_of[run] = next(group for group in count() if group not in taken)
        groups[min(group_of[run], _MAX_PILE - 1)].add(run)
    return list(groups.values())


def _overlaps(glyphs: Sequence[Glyph], size: tuple[int, int]) -> Iterator[tuple[Run, Run]]:
    words = Grid[Run](size)
    spaces = 0

    def word_of(glyph: Glyph) -> tuple[Run, int]:
        nonlocal spaces
        spaces += glyph.follows_space
        return glyph.run, spaces

    for (run, _), word in groupby(glyphs, word_of):
        box = Box.around(glyph.ink for glyph in word)
        for shared, its_box, other in words.overlapping(box):
            least = min(0.1 * min(run.size, other.size) ** 2, min(box.area, its_box.area) / 2)
            if other is not run and shared > least:
                yield run, other
        words.add(box, run)
