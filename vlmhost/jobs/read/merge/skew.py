"""Sets a skewed scan level, so that its rows and columns can be found by their coordinates."""

import dataclasses
import statistics
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from vlmhost.jobs.read.blocks import Block
from vlmhost.text_layer.layer import Box, Line, TextLayer


@dataclass(frozen=True)
class Skew:
    """A small turn about the page's centre."""

    slope: float
    size: tuple[int, int]

    @classmethod
    def of(cls, layer: TextLayer) -> Self:
        """OCR's slope is that of single lines. Across a wide table, it has to be more exact."""
        boxes = [word.box for line in layer.lines if line.source == "ocr" for word in line.words]
        if 2 * len(boxes) <= len(layer.words):
            return cls(0, layer.size)
        x, y = np.array([box.centre for box in boxes]).T
        step = max(statistics.median(box.height for box in boxes) / 8, 0.5)

        def sharpness(slope: float) -> float:
            levels = y - slope * x
            counts = np.bincount(((levels - levels.min()) / step).astype(int))
            return float((np.convolve(counts, [1, 2, 3, 2, 1]) ** 2).sum())

        slopes = (layer.slope + 0.001 * by for by in sorted(range(-8, 9), key=abs))
        return cls(max(slopes, key=sharpness), layer.size)

    def level_line(self, line: Line) -> Line:
        if not self.slope:
            return line
        words = (dataclasses.replace(w, box=self._moved(w.box, self.slope)) for w in line.words)
        return dataclasses.replace(line, words=tuple(words))

    def level_block(self, block: Block) -> Block:
        return self._with_box(block, self.slope)

    def restore(self, block: Block) -> Block:
        return self._with_box(block, -self.slope)

    def level_image(self, page: Image.Image) -> Image.Image:
        if not self.slope:
            return page
        slope, (width, height) = self.slope, self.size
        matrix = (1, -slope, slope * height / 2, slope, 1, -slope * width / 2)
        return page.convert("L").transform(
            page.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR, fillcolor=255
        )

    def _with_box(self, block: Block, slope: float) -> Block:
        if not (slope and block.box):
            return block
        return dataclasses.replace(block, box=self._moved(block.box, slope))

    def _moved(self, box: Box, slope: float) -> Box:
        x, y = box.centre
        across, down = slope * (y - self.size[1] / 2), -slope * (x - self.size[0] / 2)
        return Box(box.left + across, box.top + down, box.right + across, box.bottom + down)
