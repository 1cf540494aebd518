"""A picture's print, from the two networks: at a good size, upright, and only if legible."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import median

from PIL import Image

from vlmhost.text_layer import doubts
from vlmhost.text_layer.layer import Box, Line, TextLayer, turned
from vlmhost.text_layer.ocr.detector import Detector
from vlmhost.text_layer.ocr.files import ModelFiles
from vlmhost.text_layer.ocr.recogniser import Reading, Recogniser
from vlmhost.text_layer.ocr.region import Region
from vlmhost.text_layer.ocr.words import lines_of

MAX_LINES = 3000

_FIRST_PIXELS, _MAX_PIXELS = 900_000, 24_000_000  # that the detector sees
_SMALL, _COMFORTABLE = 12, 18  # heights of regions, in the detector's pixels
_SAMPLE = 5  # the lines that say which way is up


class Engine:
    def __init__(self, files: ModelFiles, threads: int | None = None) -> None:
        self._detector = Detector(files.detector)
        self._recogniser = Recogniser(files.recogniser, files.alphabet())
        self._threads = threads or min(os.cpu_count() or 1, 4)

    def read(self, image: Image.Image, *, may_turn: bool = True) -> TextLayer:
        """All the print of an RGB picture."""
        regions = self._detect(image)
        if len(regions) > MAX_LINES:
            return TextLayer(image.size, doubts=(doubts.TOO_MUCH_PRINT,))
        if turn := self._turn(image, regions) if may_turn else 0:
            image = turned(image, turn)
            regions = self._detect(image)
        return replace(self._layer(image, regions), turn=turn)

    def read_box(self, image: Image.Image, box: Box) -> TextLayer:
        """The print in one part of an upright picture. The time goes by that part's area."""
        left, top = max(int(box.left), 0), max(int(box.top), 0)
        right, bottom = min(int(box.right), image.width), min(int(box.bottom), image.height)
        if right <= left or bottom <= top:
            return TextLayer(image.size)
        part = image.crop((left, top, right, bottom))
        regions = self._detector.find(part, _first_scale(image.size))[:MAX_LINES]
        moved = [each._replace(x=each.x + left, y=each.y + top) for each in regions]
        return self._layer(image, moved)

    def recognise(self, image: Image.Image, boxes: Sequence[Box]) -> list[tuple[str, float]]:
        """The text and its mean confidence, of boxes that each fit around one level line."""
        regions = [Region(*box.centre, max(box.width, 1), max(box.height, 1), 0) for box in boxes]
        return [
            (" ".join(line.text for line in lines_of(each)), each.confidence)
            for each in self._recognise(image, regions)
        ]

    def _detect(self, image: Image.Image) -> list[Region]:
        scale = _first_scale(image.size)
        regions = self._detector.find(image, scale)
        heights = sorted(each.height * scale for each in regions)
        small = heights[len(heights) // 4] if heights else _COMFORTABLE / 2
        most = min(math.sqrt(_MAX_PIXELS / (image.width * image.height)), 2 if heights else 1)
        closer = min(scale * _COMFORTABLE / small, most)
        if small < _SMALL and closer > 1.2 * scale:
            return self._detector.find(image, closer)
        return regions

    def _turn(self, image: Image.Image, regions: list[Region]) -> int:
        is_sideways = sum(each.length * (1 if each.is_sideways else -1) for each in regions) > 0
        alike = [each for each in regions if each.is_sideways == is_sideways]
        sample = sorted(alike, key=lambda each: abs(each.length / each.height - 8))[:_SAMPLE]
        forwards = _score(self._recognise(image, sample))
        backwards = _score(self._recognise(image, [each.flipped() for each in sample]))
        if is_sideways:
            return 90 if forwards >= backwards else 270
        return 180 if backwards > 1.2 * forwards else 0

    def _recognise(self, image: Image.Image, regions: Sequence[Region]) -> list[Reading]:
        with ThreadPoolExecutor(self._threads, "ocr") as pool:
            return list(pool.map(partial(self._recogniser.read, image), regions))

    def _layer(self, image: Image.Image, regions: list[Region]) -> TextLayer:
        readings = self._recognise(image, regions)
        lines = [line for each in readings if each.confidence >= 0.6 for line in lines_of(each)]
        unread = [each.region.box for each in readings if each.confidence < 0.6]
        level = [each.angle for each in regions if not each.is_sideways]
        slope = round(math.tan(median(level or [0])), 4)
        return TextLayer(image.size, _in_order(lines, slope), slope=slope, unread=tuple(unread))


def _first_scale(size: tuple[int, int]) -> float:
    area = size[0] * size[1]
    scale = max(math.sqrt(_FIRST_PIXELS / area), min(512 / min(size), 1))
    return min(scale, 1.5, math.sqrt(_MAX_PIXELS / area))


def _score(readings: list[Reading]) -> float:
    return sum(each.confidence**4 for reading in readings for each in reading.characters)


def _in_order(lines: list[Line], slope: float) -> tuple[Line, ...]:
    """From the top down, and from the left within a row."""

    def level(line: Line) -> float:
        x, y = line.box.centre
        return y - slope * x

    rows: list[list[Line]] = []
    for line in sorted(lines, key=level):
        if not rows or level(line) - level(rows[-1][0]) > 0.4 * line.words[0].box.height:
            rows.append([])
        rows[-1].append(line)
    return tuple(line for row in rows for line in sorted(row, key=lambda each: each.box.left))
