"""Joins what was read in a tall picture's strips, with no line lost and none doubled."""

import dataclasses
import itertools
from collections.abc import Sequence
from difflib import SequenceMatcher

from vlmhost.jobs.read.doctags import GRID, ROW, Element, cells_of
from vlmhost.jobs.read.strips import Strip

_SHARED_TEXT = 16  # characters by which two halves of a paragraph are recognised


def join(readings: Sequence[tuple[Strip, list[Element]]]) -> list[Element]:
    """The locations become those in the whole picture."""
    if len(readings) == 1:
        return readings[0][1]
    whole = readings[-1][0].bottom
    joined: list[Element] = []
    end = 0
    for strip, elements in readings:
        below = _placed(elements, strip, whole)
        if strip.top < end:
            joined, below = _without_overlap(
                joined, below, strip.top * GRID / whole, end * GRID / whole
            )
        joined += _rejoined(joined, below)
        end = strip.bottom
    return joined


def _placed(elements: Sequence[Element], strip: Strip, whole: int) -> list[Element]:
    def down(edge: float) -> float:
        return (strip.top - strip.margin + edge / GRID * strip.height) / whole * GRID

    placed = []
    for each in elements:
        left, top, right, bottom = each.box or (0, GRID / 2, GRID, GRID / 2)
        # A strip's first and last lines look like a page's header and footer.
        tag = "text" if each.tag in ("page_header", "page_footer") else each.tag
        placed.append(
            dataclasses.replace(each, tag=tag, box=(left, down(top), right, down(bottom)))
        )
    return placed


def _without_overlap(
    above: list[Element], below: list[Element], start: float, end: float
) -> tuple[list[Element], list[Element]]:
    """Both strips show the rows from `start` to `end`. Each keeps its own side of a seam there."""
    seam_above, seam_below = _seam(above, below, start, end)
    upper = [each for each in above if _top(each) < seam_above]
    lower = []
    for each in below:
        runs_on = _bottom(each) > end  # so the upper strip had only its beginning
        if _top(each) >= seam_below or (runs_on and not _splice(upper, each, start)):
            lower.append(each)
    return upper, lower


def _seam(
    above: Sequence[Element], below: Sequence[Element], start: float, end: float
) -> tuple[float, float]:
    """Where it is by each strip's locations, which are too rough to be compared with each other.

    It runs through a line that both have read alike, or else as far as it can from any line's top.
    """
    uppers = [each for each in above if _bottom(each) > start]
    lowers = [each for each in below if _top(each) < end]

    def mismatch(twins: tuple[int, int]) -> tuple[int, float]:
        """Equal lines are told apart by their neighbours, and then by their places."""
        upper, lower = twins
        # Without the outermost lines, which may have been cut through.
        inner = [at for at in range(len(uppers) - 1) if 0 < at - upper + lower < len(lowers)]
        unlike = sum(uppers[at].text != lowers[at - upper + lower].text for at in inner)
        return unlike, abs(_middle(uppers[upper]) - _middle(lowers[lower]))

    twins = [
        (upper, lower)
        for (upper, a), (lower, b) in itertools.product(enumerate(uppers), enumerate(lowers))
        if a.text == b.text and _top(a) < _bottom(b) and _top(b) < _bottom(a)
    ]
    if twins:
        upper, lower = min(twins, key=mismatch)
        return _middle(uppers[upper]), _middle(lowers[lower])
    tops = [_top(each) for each in (*above, *below)]
    places = (start + (end - start) * step / 16 for step in range(4, 13))
    seam = max(places, key=lambda place: min((abs(top - place) for top in tops), default=0))
    return seam, seam


def _splice(upper: list[Element], rest: Element, start: float) -> bool:
    """Let `rest` complete the paragraph in `upper` that it overlaps, if there is one."""
    for index, first_part in enumerate(upper):
        if _bottom(first_part) > start and first_part.text == rest.text:
            return True  # it was whole after all
        if _bottom(first_part) > start and first_part.box and first_part.tag != ROW:
            shared = SequenceMatcher(
                None, first_part.content, rest.content, False
            ).find_longest_match()
            if shared.size >= _SHARED_TEXT:
                content = first_part.content[: shared.a] + rest.content[shared.b :]
                box = (*first_part.box[:3], _bottom(rest))
                upper[index] = dataclasses.replace(first_part, content=content, box=box)
                return True
    return False


def _rejoined(above: Sequence[Element], below: list[Element]) -> list[Element]:
    """A list or a table that a cut has parted becomes one again."""
    if not (above and below) or above[-1].tag != below[0].tag:
        return below
    columns = len(cells_of(above[-1]))
    if len(cells_of(below[0])) != columns:
        narrower = _without_empty_columns(below)  # the model may take a wide gap for a column
        if len(cells_of(narrower[0])) != columns:
            return [dataclasses.replace(below[0], is_first=True), *below[1:]]
        below = narrower
    first = below[0]
    content = first.content.replace("<ched>", "<fcel>")  # any table's top row looks like a header
    return [dataclasses.replace(first, content=content, is_first=False), *below[1:]]


def _without_empty_columns(elements: list[Element]) -> list[Element]:
    """In the table that they begin with."""
    later = itertools.takewhile(lambda each: each.tag == ROW and not each.is_first, elements[1:])
    rows = [cells_of(row) for row in (elements[0], *later)]
    columns = itertools.zip_longest(*rows, fillvalue="<ecel>")
    is_used = [set(column) != {"<ecel>"} for column in columns]
    narrower = [
        dataclasses.replace(row, content="".join(itertools.compress(cells, is_used)))
        for row, cells in zip(elements, rows, strict=False)
    ]
    return narrower + elements[len(rows) :]


def _top(element: Element) -> float:
    return element.box[1] if element.box else 0


def _bottom(element: Element) -> float:
    return element.box[3] if element.box else 0


def _middle(element: Element) -> float:
    return (_top(element) + _bottom(element)) / 2
