"""A layer's lines in the order in which they are read: row by row, and prose column by column."""

import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

from vlmhost.text_layer import vertical
from vlmhost.text_layer.layer import Line, TextLayer

Row = tuple[Line, ...]
"""Lines that stand side by side, from left to right, such as a label and its amount."""

_PROSE_LETTERS = 20  # in a line; a newspaper's column has about 30
_COLUMN_LINES = 4  # of prose. Fewer may be the cells of a table's row.
_COLUMN_SHARE = 0.6  # of a column's lines; the others are headings and the ends of paragraphs
_MOST_GUTTERS = 8
_MOST_NEIGHBOURS = 64  # that a line is compared with, so that a vast row takes linear time


def rows_of(layer: TextLayer) -> list[Row]:
    """Every line, once. Those that run along a margin come last."""
    downwards, others = vertical.parted(layer)
    upright = [line for line in others if line.words and not line.turn]
    rows = _in_order([_Placed.of(line, layer.slope) for line in upright])
    if downwards:
        top = min(line.box.top for line in downwards)
        above = sum(row[0].box.top < top for row in rows)
        level = (_Placed.of(vertical.laid_level(each, 0), layer.slope) for each in downwards)
        pairs = zip(level, downwards, strict=True)
        rows[above:above] = _in_order([replace(place, line=line) for place, line in pairs])
    return rows + [(line,) for line in others if line.words and line.turn]


def text_of(row: Row) -> str:
    return " ".join(line.text for line in row)


@dataclass(frozen=True, slots=True)
class _Placed:
    """A line where it would be if the page were straight."""

    line: Line
    left: float
    right: float
    middle: float
    height: float
    is_prose: bool

    @classmethod
    def of(cls, line: Line, slope: float) -> Self:
        box = line.box
        x, y = box.centre
        height = statistics.median(
            max(word.box.height - abs(slope) * word.box.width, word.box.height / 3)
            for word in line.words
        )
        # A Chinese or Japanese character says about as much as two letters.
        letters = sum(
            1 + (unicodedata.east_asian_width(each) == "W") for each in line.text if each.isalpha()
        )
        left, right = box.left + slope * y, box.right + slope * y
        return cls(line, left, right, y - slope * x, max(height, 1), letters >= _PROSE_LETTERS)

    def is_beside(self, other: Self) -> bool:
        shared = min(self.right, other.right) - max(self.left, other.left)
        return shared < min(self.height, self.right - self.left, other.right - other.left) * 0.9


def _in_order(lines: Sequence[_Placed]) -> list[Row]:
    lines = sorted(lines, key=lambda each: each.middle)
    return [row for block in _blocks(lines, _gutters(lines)) for row in _rows(block)]


def _gutters(lines: Sequence[_Placed]) -> list[float]:
    """Where a column may begin: the left edges that several lines of prose share."""
    prose = [each for each in lines if each.is_prose]
    if not prose:
        return []
    step = statistics.median(each.height for each in prose)
    edges = defaultdict(list)
    for each in prose:
        edges[round(each.left / step)].append(each.left)
    shared = sorted(edges.values(), key=len, reverse=True)[:_MOST_GUTTERS]
    return sorted(statistics.median(lefts) for lefts in shared if len(lefts) > 1)


def _blocks(lines: list[_Placed], gutters: Sequence[float]) -> Iterator[list[_Placed]]:
    """Each column of prose, and what lies between such columns, all from top to bottom."""
    if not gutters:
        yield lines
        return
    gutter, *others = gutters
    plain: list[_Placed] = []
    for band in _bands(lines, gutter):
        left = [each for each in band if each.left < gutter - each.height]
        right = [each for each in band if each.left >= gutter - each.height]
        if _is_column(left) and _is_column(right):
            for block in (plain, left, right):
                yield from _blocks(block, others)
            plain = []
        else:
            plain += band
    yield from _blocks(plain, others)


def _bands(lines: Sequence[_Placed], gutter: float) -> Iterator[list[_Placed]]:
    """A line that crosses the gutter ends a band, and so does a gap across the whole page."""

    def crosses(line: _Placed) -> bool:
        return line.left < gutter - line.height and line.right > gutter

    for _, run in groupby(lines, crosses):
        band: list[_Placed] = []
        for line in run:
            if band and line.middle - band[-1].middle > 3.5 * max(line.height, band[-1].height):
                yield band
                band = []
            band.append(line)
        yield band


def _is_column(lines: Sequence[_Placed]) -> bool:
    prose = sum(each.is_prose for each in lines)
    return prose >= max(_COLUMN_LINES, _COLUMN_SHARE * len(lines))


def _rows(lines: Sequence[_Placed]) -> list[Row]:
    rows: list[list[_Placed]] = []
    for line in lines:
        if rows and _belongs(line, rows[-1]):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [tuple(each.line for each in sorted(row, key=lambda each: each.left)) for row in rows]


def _belongs(line: _Placed, row: Sequence[_Placed]) -> bool:
    first = row[0]
    is_level = line.middle - first.middle < 0.3 * (line.height + first.height)
    return is_level and all(map(line.is_beside, row[-_MOST_NEIGHBOURS:]))
