"""Where the strip of a line has ink, whether that is darker or lighter than its background."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vlmhost.text_layer.ocr.blobs import Array

Stretch = tuple[float, float]  # from and to, in the strip's columns


@dataclass(frozen=True)
class Ink:
    top: int
    bottom: int
    is_inked: Array  # for each column
    is_tall: Array  # as a letter is there, and a dash, a dot or an underline is not

    @classmethod
    def of(cls, strip: Array) -> Self:
        difference = np.abs(strip - np.median(strip[[0, 1, -2, -1]]))
        mask = difference > 0.4 * np.percentile(difference, 98)
        if mask.shape[1] > 3 * mask.shape[0]:
            mask[mask.mean(axis=1) > 0.9] = False  # a rule
        counts, third = mask.sum(axis=1), len(mask) // 3
        # The emptiest rows part the line from the tails of those above and below it.
        top = third - int(counts[:third][::-1].argmin())
        bottom = 2 * third + int(counts[2 * third :].argmin())
        band = mask[top:bottom]
        is_inked = band.any(axis=0)
        extent = len(band) - band.argmax(axis=0) - band[::-1].argmax(axis=0)
        return cls(top, bottom, is_inked, is_inked & (extent > 0.3 * len(band)))

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def gap(self, start: float, stop: float) -> Stretch:
        """The widest stretch without ink."""
        edges = np.concatenate([[int(start) - 1], self._inked(start, stop), [int(stop)]])
        widest = int(np.diff(edges).argmax())
        left, right = int(edges[widest]) + 1, int(edges[widest + 1])
        return (left, right) if right > left else ((start + stop) / 2,) * 2

    def bounds(self, start: float, stop: float) -> Stretch:
        """The stretch without the empty columns at its ends."""
        inked = self._inked(start, stop)
        return (int(inked[0]), int(inked[-1]) + 1) if len(inked) else (start, stop)

    def letters(self, start: float, stop: float) -> int:
        """At least how many there are: the pieces of ink that stand apart, and are broad enough."""
        part = slice(max(int(start), 0), int(stop))
        edges = np.flatnonzero(np.diff(self.is_inked[part], prepend=False, append=False))
        tall = np.concatenate([[0], np.cumsum(self.is_tall[part])])
        is_broad = edges[1::2] - edges[::2] > 0.3 * self.height
        return int((is_broad & (tall[edges[1::2]] > tall[edges[::2]])).sum())

    def _inked(self, start: float, stop: float) -> Array:
        first = max(int(start), 0)
        return np.flatnonzero(self.is_inked[first : int(stop)]) + first
