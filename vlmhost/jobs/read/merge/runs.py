"""Runs of words, and the rows that they stand in."""

import itertools
import statistics
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from vlmhost.text_layer.layer import Box, Line, Word


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """A line of the layer or a part of one, with what is often asked of it worked out once."""

    words: tuple[Word, ...]
    source: str
    box: Box
    text: str
    height: float  # of most of its words, whatever a drop cap or a bracket adds
    middle: float
    is_turned: bool

    @classmethod
    def of(cls, words: Iterable[Word], source: str, is_turned: bool = False) -> Self:
        words = tuple(words)
        boxes = [word.box for word in words]
        height = statistics.median(box.width if is_turned else box.height for box in boxes)
        middle = statistics.median(box.centre[1] for box in boxes)
        text = " ".join(word.text for word in words)
        return cls(words, source, Box.around(boxes), text, max(height, 1), middle, is_turned)

    @classmethod
    def of_line(cls, line: Line) -> Self:
        return cls.of(line.words, line.source, bool(line.turn))

    def part(self, words: Iterable[Word]) -> "Run":
        return Run.of(words, self.source, self.is_turned)

    @property
    def size(self) -> float:
        """Of its font if that is known."""
        return statistics.median(word.size for word in self.words) or self.height

    @property
    def is_bold(self) -> bool:
        return all(word.bold for word in self.words)


Row = list[Run]


def rows_of(runs: Iterable[Run]) -> list[Row]:
    """From the top down, and each in the direction of its script."""
    rows: list[Row] = []
    for run in sorted(runs, key=lambda run: run.middle):
        if rows and _is_beside(run, rows[-1]):
            rows[-1].append(run)
        else:
            rows.append([run])
    for row in rows:
        backwards = len(row) > 1 and is_right_to_left("".join(run.text for run in row))
        row.sort(key=lambda run: run.box.left, reverse=backwards)
    return rows


def box_of(runs: Iterable[Run]) -> Box:
    return Box.around(run.box for run in runs)


def height_of(runs: Iterable[Run]) -> float:
    return statistics.median(run.height for run in runs)


def flat(rows: Iterable[Sequence[Run]]) -> list[Run]:
    return list(itertools.chain.from_iterable(rows))


def shared_width(a: Box, b: Box) -> float:
    """Negative for a gap between them."""
    return min(a.right, b.right) - max(a.left, b.left)


def shared_height(a: Box, b: Box) -> float:
    return min(a.bottom, b.bottom) - max(a.top, b.top)


def key_of(text: str) -> str:
    """What two readings of a text must share to be the same: its letters and digits."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def is_number(text: str) -> bool:
    """An amount, a date or the like: more digits than letters."""
    return sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))


def is_right_to_left(text: str) -> bool:
    if text.isascii():
        return False
    directions = list(map(unicodedata.bidirectional, text))
    return directions.count("R") + directions.count("AL") > directions.count("L")


def _is_beside(run: Run, row: Row) -> bool:
    first, last = row[0], row[-1]
    if run.middle - first.middle > 0.5 * max(run.height, first.height):
        return False
    # A superscript is beside its line, but two small lines beside one large are not one row.
    is_lower = run.middle - last.middle > 0.5 * max(run.height, last.height)
    return not is_lower
