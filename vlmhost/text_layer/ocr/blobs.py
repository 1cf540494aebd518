"""The connected parts of a mask, found without a loop over its pixels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Blobs:
    """Held as runs of pixels along the rows. The runs of each blob stand together."""

    row: Array
    start: Array
    stop: Array  # one past the run's last pixel
    blob: Array  # the number of each run's blob
    first: Array  # the index of each blob's first run

    @classmethod
    def of(cls, mask: Array) -> Self:
        """Pixels that touch at a corner are connected."""
        stride = mask.shape[1] + 2
        padded = np.zeros((mask.shape[0], stride), np.bool_)
        padded[:, 1:-1] = mask
        flat = padded.ravel()
        edges = np.flatnonzero(flat[1:] != flat[:-1])
        start, stop = edges[::2], edges[1::2]
        root = _roots(start, stop, stride)
        order = np.argsort(root, kind="stable")
        is_first = root[order] == order
        start, stop = start[order], stop[order]
        blob = np.cumsum(is_first) - 1
        return cls(start // stride, start % stride, stop % stride, blob, np.flatnonzero(is_first))

    def __len__(self) -> int:
        return len(self.first)

    def total(self, of_runs: Array) -> Array:
        return np.add.reduceat(of_runs, self.first)

    def least(self, of_runs: Array) -> Array:
        return np.minimum.reduceat(of_runs, self.first)

    def most(self, of_runs: Array) -> Array:
        return np.maximum.reduceat(of_runs, self.first)


def spans(firsts: Array, counts: Array) -> tuple[Array, Array]:
    """Every pair (i, j) in which j is one of the `counts[i]` numbers from `firsts[i]`."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (firsts - np.cumsum(counts) + counts)[owner]


def groups(count: int, one: Array, other: Array) -> Array:
    """For each of `count` things, the lowest that the pairs (one, other) connect it with."""
    root = np.arange(count)
    while len(one):
        np.minimum.at(root, np.maximum(one, other), np.minimum(one, other))
        while not np.array_equal(higher := root[root], root):
            root = higher
        one, other = root[one], root[other]
        apart = one != other
        one, other = one[apart], other[apart]
    return root


def _roots(start: Array, stop: Array, stride: int) -> Array:
    first_above = np.searchsorted(stop, start - stride)
    count_above = np.searchsorted(start, stop - stride, side="right") - first_above
    return groups(len(start), *spans(first_above, count_above))
