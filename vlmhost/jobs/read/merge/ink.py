"""What the pixels say beside the text layer: print that it does not have, and a table's rules."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vlmhost.text_layer.layer import Box

_PRINT_CONTRAST = 40  # levels of 255
_PAPER_NOISE = 12
_RULE_CONTRAST = 10  # the edge of a shaded row counts too
_WORD_MARGIN = 0.25  # of its height; boxes miss accents and the tails of italics
_USUAL_LINE = 0.016  # of the shorter side; the layer may have only a logo or a title
_EDGES_A_LETTER = 2.5  # times the height of its line, in pixels that differ from the next but one


class Ink:
    def __init__(self, page: Image.Image, words: Sequence[Box], line_height: float) -> None:
        self._page = page.convert("L")
        self._words = np.array(words, np.float32).reshape(-1, 4)
        self._line_height = line_height
        self._letter = _EDGES_A_LETTER * min(line_height, _USUAL_LINE * min(page.size))

    def unread_letters(self, box: Box) -> float:
        """About how many letters' worth of marks lie in the box, and in no word of the layer."""
        left, top, right, bottom = area = self._within_page(box)
        if right - left < 3 or bottom - top < 3:
            return 0
        pixels = np.asarray(self._page.crop(area), np.int16)
        # Letters have upright strokes, which an underline and a row's rule lack.
        edges = np.abs(pixels[:, 2:] - pixels[:, :-2]) > _PRINT_CONTRAST
        edges[:, edges.mean(axis=0) > 0.9] = False  # an upright rule
        words = self._words - (left + 1, top, left + 1, top)
        margins = np.minimum(words[:, 2] - words[:, 0], words[:, 3] - words[:, 1]) * _WORD_MARGIN
        words = np.rint(words + (margins[:, None] + 1) * (-1, -1, 1, 1)).astype(int)
        inside = (words[:, 2:] > 0).all(axis=1) & (words[:, :2] < edges.shape[::-1]).all(axis=1)
        for x0, y0, x1, y1 in np.maximum(words[inside], 0):
            edges[y0:y1, x0:x1] = False
        return float(edges.sum()) / self._letter

    def is_on_paper(self, box: Box) -> bool:
        """Whether the box has two tones, as print and its ground have and a photo has not."""
        area = self._within_page(box)
        if not (pixels := np.asarray(self._page.crop(area), np.int16)).size:
            return False
        distances = np.abs(pixels - np.median(pixels))
        is_plain = (distances < _PAPER_NOISE).mean() > 0.5
        return bool(is_plain and np.percentile(distances, 99.5) > 1.5 * _PRINT_CONTRAST)

    def rules_across(self, box: Box) -> list[float]:
        """The heights of the level lines that cross most of the box."""
        area = self._within_page(box)
        return [area[1] + at for at in self._rules(np.asarray(self._page.crop(area), np.int16))]

    def rules_down(self, box: Box) -> list[float]:
        area = self._within_page(box)
        return [area[0] + at for at in self._rules(np.asarray(self._page.crop(area), np.int16).T)]

    def _rules(self, pixels: NDArray[np.int16]) -> list[float]:
        piece = max(round(1.3 * self._line_height), 4)  # longer than any stroke of a letter
        pieces = pixels.shape[1] // piece if pixels.ndim == 2 else 0
        if not pieces or len(pixels) < 5:
            return []
        steps = (pixels[2:] - pixels[:-2])[:, : pieces * piece].reshape(-1, pieces, piece)
        solid = (steps.min(axis=2) > _RULE_CONTRAST) | (steps.max(axis=2) < -_RULE_CONTRAST)
        near = solid[2:] | solid[1:-1] | solid[:-2]  # a scan's rules wander
        return [float(at) + 2 for at in np.flatnonzero(near.mean(axis=1) > 0.55)]

    def _within_page(self, box: Box) -> tuple[int, int, int, int]:
        width, height = self._page.size
        left, top = min(max(round(box.left), 0), width), min(max(round(box.top), 0), height)
        right, bottom = min(round(box.right), width), min(round(box.bottom), height)
        return left, top, max(right, left), max(bottom, top)
