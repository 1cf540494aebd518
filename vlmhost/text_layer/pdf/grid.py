"""Finds the boxes that overlap a box, without going through all that a page has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Generic, TypeVar

from vlmhost.text_layer.layer import Box

_CELL = 64  # pixels
_DEPTH = 32  # boxes that are looked at in a cell, so that a heap of them does not take for ever

Item = TypeVar("Item")


class Grid(Generic[Item]):
    def __init__(self, size: tuple[int, int], entries: Iterable[tuple[Box, Item]] = ()) -> None:
        self._size = size
        self._cells: dict[tuple[int, int], list[tuple[Box, Item]]] = defaultdict(list)
        for box, item in entries:
            self.add(box, item)

    def add(self, box: Box, item: Item) -> None:
        for cell in self._cells_of(box):
            self._cells[cell].append((box, item))

    def overlapping(self, box: Box) -> Iterator[tuple[float, Box, Item]]:
        """Each with the area that it shares. One may come several times."""
        for cell in self._cells_of(box) if self._cells else ():
            for other, item in self._cells.get(cell, ())[-_DEPTH:]:
                if shared := other.overlap(box):
                    yield shared, other, item

    def covers(self, box: Box, share: float) -> bool:
        """Whether any one covers over that share of it."""
        return any(shared > share * box.area for shared, _, _ in self.overlapping(box))

    def _cells_of(self, box: Box) -> Iterator[tuple[int, int]]:
        width, height = self._size
        columns = range(int(max(box.left, 0) // _CELL), int(min(box.right, width) // _CELL) + 1)
        rows = range(int(max(box.top, 0) // _CELL), int(min(box.bottom, height) // _CELL) + 1)
        return product(columns, rows)
