"""A picture's print, from the two networks: at a good size, upright, and only if legible."""

import functools
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from PIL import Image

from vlmhost.text_layer import doubts
from vlmhost.text_layer.layer import Box, TextLayer, turned
from vlmhost.text_layer.ocr import orientation
from vlmhost.text_layer.ocr.assembly import layer_of
from vlmhost.text_layer.ocr.detector import Detector, joined
from vlmhost.text_layer.ocr.files import ModelFiles
from vlmhost.text_layer.ocr.reading import Reading
from vlmhost.text_layer.ocr.recogniser import Recogniser
from vlmhost.text_layer.ocr.region import Region
from vlmhost.text_layer.ocr.words import lines_of

MAX_LINES = 3000

_FIRST_PIXELS, _MAX_PIXELS = 900_000, 24_000_000  # that the detector sees
_SMALL, _COMFORTABLE = 12, 18  # heights of regions, in the detector's pixels


class Engine:
    def __init__(self, files: ModelFiles, threads: int | None = None) -> None:
        self._detector = Detector(files.detector)
        self._recogniser = Recogniser(files.recogniser, files.alphabet())
        self._threads = threads or min(os.cpu_count() or 1, 4)

    def read(self, image: Image.Image, *, may_turn: bool = True) -> TextLayer:
        """All the print of an RGB picture."""
        regions, read = self._detect(image), self._reader(image)
        if turn := orientation.turn_of(regions, read) if may_turn else 0:
            image = turned(image, turn)
            regions, read = self._detect(image), self._reader(image)
        return replace(_layer(image.size, regions, read), turn=turn)

    def read_box(self, image: Image.Image, box: Box) -> TextLayer:
        """The print in one part of an upright picture. The time goes by that part's area."""
        left, top = max(int(box.left), 0), max(int(box.top), 0)
        right, bottom = min(int(box.right), image.width), min(int(box.bottom), image.height)
        if right <= left or bottom <= top:
            return TextLayer(image.size)
        part = image.crop((left, top, right, bottom))
        regions = self._detector.find(part, _first_scale(image.size))
        moved = [each._replace(x=each.x + left, y=each.y + top) for each in regions]
        return _layer(image.size, moved, self._reader(image))

    def recognise(self, image: Image.Image, boxes: Sequence[Box]) -> list[tuple[str, float]]:
        """The text and its mean confidence, of boxes that each fit around one level line."""
        regions = [Region(*box.centre, max(box.width, 1), max(box.height, 1), 0) for box in boxes]
        return [
            (" ".join(line.text for line in lines_of(each)), each.confidence)
            for each in self._reader(image)(regions)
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

    def _reader(self, image: Image.Image) -> orientation.Read:
        """Reads regions on several threads, and none of them twice."""
        read = functools.cache(functools.partial(self._recogniser.read, image))

        def read_all(regions: Sequence[Region]) -> list[Reading]:
            with ThreadPoolExecutor(self._threads, "ocr") as pool:
                return list(pool.map(read, regions))

        return read_all


def _layer(size: tuple[int, int], regions: list[Region], read: orientation.Read) -> TextLayer:
    if len(regions) > MAX_LINES:
        return TextLayer(size, doubts=(doubts.TOO_MUCH_PRINT,))
    readings = [
        orientation.best_way(each, read) if each.region.is_sideways else each
        for each in read(joined(regions))
    ]
    return layer_of(size, readings)


def _first_scale(size: tuple[int, int]) -> float:
    area = size[0] * size[1]
    scale = max(math.sqrt(_FIRST_PIXELS / area), min(512 / min(size), 1))
    return min(scale, 1.5, math.sqrt(_MAX_PIXELS / area))
