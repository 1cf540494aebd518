"""What the model's table says about two neighbouring words: one cell, or two."""

import itertools

from vlmhost.jobs.read.blocks import Rows, Text
from vlmhost.jobs.read.merge.runs import key_of
from vlmhost.jobs.read.merge.wording import spelling_of

_EDGE = 4  # letters and digits on each side by which a place in a text is known


class CellHints:
    """They do not depend on the model's rows and columns being the right ones."""

    def __init__(self, rows: Rows) -> None:
        self._cells = {key_of(spelling_of(cell.text)): cell.text for row in rows for cell in row}
        self._cells.pop("", None)
        self._inside = "\n".join(self._cells)
        self._starts, self._ends = set[str](), set[str]()
        for key, length in itertools.product(self._cells, range(1, 2 * _EDGE + 1)):
            self._starts.add(key[:length])
            self._ends.add(key[-length:])

    def vote(self, before: str, after: str) -> int:
        """1 if one text goes on in the other, -1 if a cell ends between them, and 0 if unknown."""
        end, start = key_of(before)[-2 * _EDGE :], key_of(after)[: 2 * _EDGE]
        if not (end and start):
            return 0
        return (end + start in self._inside) - (end in self._ends and start in self._starts)

    def reading_of(self, text: str) -> Text:
        """The model's cell with the same letters and digits, for its maths and its spaces."""
        return self._cells.get(key_of(text), ())
