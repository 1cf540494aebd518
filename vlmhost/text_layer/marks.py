"""The marks on a picture that could be letters, and the rows that they form.

This does without numpy, whose import alone would slow a question about a photo by a tenth.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, Self

from PIL import Image

LOWEST, _HIGHEST = 5, 60  # letters, in pixels
_BAND = 16  # pixels. Neighbours in a row are sought in the bands next to a mark's own.
_RUN = re.compile(b"\xff\xff*")  # a literal start is found much faster than one with +


class Mark(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    across: float  # how many strokes a line across it meets, on average
    down: float

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def letters(self) -> float:
        """Small letters run together. A plain blob or bar may be one, but seldom is."""
        has_shape = self.across > 1.15 and self.down > 1.1
        return min(max(self.across / 1.7, 1), 4) if has_shape else 0.3

    def transposed(self) -> Self:
        return type(self)(self.top, self.left, self.bottom, self.right, self.down, self.across)

    def follows(self, other: Self) -> bool:
        if (gap := self.left - other.right) > _HIGHEST:
            return False
        lower, higher = sorted((self.height, other.height))
        offset = min(abs(self.top - other.top), abs(self.bottom - other.bottom))
        return -0.2 * lower < gap < higher < 1.7 * lower and offset <= 0.25 * lower


def marks_in(mask: Image.Image) -> Iterator[Mark]:
    """The connected parts of a mask of 0 and 255, but for specks."""
    stride = mask.width + 1
    runs = [run.span() for run in _RUN.finditer(mask.crop((0, 0, stride, mask.height)).tobytes())]
    parts, covered = _connected(runs, stride)
    for part in parts:
        top, bottom = runs[min(part)][0] // stride, runs[max(part)][0] // stride + 1
        left = min([runs[each][0] % stride for each in part])
        right = max([runs[each][1] % stride for each in part])
        if max(bottom - top, right - left) >= LOWEST:
            tops = sum([runs[each][1] - runs[each][0] - covered[each] for each in part])
            yield Mark(left, top, right, bottom, len(part) / (bottom - top), tops / (right - left))


def _connected(runs: list[tuple[int, int]], stride: int) -> tuple[list[list[int]], list[int]]:
    """The runs of each part that is 3 or more, and how much of each run lies under another."""
    part_of: list[list[int]] = []
    covered = [0] * len(runs)
    first = 0
    for index, (start, stop) in enumerate(runs):
        start, stop = start - stride, stop - stride
        while runs[first][1] < start:
            first += 1
        part, above = [index], first
        part_of.append(part)
        while (run := runs[above])[0] <= stop:
            covered[index] += min(stop, run[1]) - max(start, run[0])
            if (other := part_of[above]) is not part:
                if len(other) > len(part):
                    part, other = other, part
                part += other
                for each in other:
                    part_of[each] = part
            above += 1
    parts = [part for index, part in enumerate(part_of) if part[0] == index and len(part) >= 3]
    return parts, covered


def rows_of(marks: list[Mark]) -> list[list[Mark]]:
    """Marks of about one height that follow each other from left to right."""
    rows: list[list[Mark]] = []
    ending_in: defaultdict[int, list[list[Mark]]] = defaultdict(list)
    for mark in sorted(each for each in marks if _could_be_letters(each)):
        band = (mark.top + mark.bottom) // (2 * _BAND)
        near = (row for each in (band, band - 1, band + 1) for row in ending_in[each][-3:])
        if row := next((row for row in near if mark.follows(row[-1])), None):
            row.append(mark)
        else:
            rows.append(row := [mark])
        ending_in[band].append(row)
    return rows


def _could_be_letters(mark: Mark) -> bool:
    return LOWEST <= mark.height <= _HIGHEST and mark.right - mark.left < 12 * mark.height
