"""A picture's print, from the two networks: at a good size, upright, and only if legible."""

import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from PIL import Image

from vlmhost.text_layer import doubts
from vlmhost.text_layer.layer import Box, TextLayer, turned
from vlmhost.text_layer.ocr import orientation, scales
from vlmhost.text_layer.ocr.assembly import layer_of
from vlmhost.text_layer.ocr.detector import Detector, joined
from vlmhost.text_layer.ocr.files import ModelFiles
from vlmhost.text_layer.ocr.reading import Reading
from vlmhost.text_layer.ocr.recogniser import Recogniser
from vlmhost.text_layer.ocr.region import Region
from vlmhost.text_layer.ocr.words import lines_of

MAX_LINES = 3000
_MAX_LENGTH = 30_000  # of all lines, in their heights: some 60,000 letters
_MAX_THREADS = 8


class Engine:
    def __init__(self, files: ModelFiles, threads: int | None = None) -> None:
        self._threads = threads or min(_cores(), _MAX_THREADS)
        self._detector = Detector(files.detector, self._threads)
        self._recogniser = Recogniser(files.recogniser, files.alphabet())

    def read(self, image: Image.Image, *, may_turn: bool = True) -> TextLayer:
        """All the print of an RGB picture."""
        scale = scales.first(image.size)
        regions = self._detector.find(image, scale)
        if not _is_too_much(regions) and (closer := scales.for_regions(image.size, regions, scale)):
            scale, regions = closer, self._detector.find(image, closer)
        layer = self._upright(image, regions, scale, may_turn)
        if not _is_too_much(regions) and (closer := scales.for_missed_print(image, layer, scale)):
            return self._upright(image, self._detector.find(image, closer), closer, may_turn)
        return layer

    def read_box(self, image: Image.Image, box: Box) -> TextLayer:
        """The print in one part of an upright picture. The time goes by that part's area."""
        left, top = max(int(box.left), 0), max(int(box.top), 0)
        right, bottom = min(int(box.right), image.width), min(int(box.bottom), image.height)
        if right <= left or bottom <= top:
            return TextLayer(image.size)
        part = image.crop((left, top, right, bottom))
        regions = self._detector.find(part, scales.first(image.size))
        moved = [each._replace(x=each.x + left, y=each.y + top) for each in regions]
        return _layer(image.size, moved, self._reader(image))

    def recognise(self, image: Image.Image, boxes: Sequence[Box]) -> list[tuple[str, float]]:
        """The text and its mean confidence, of boxes that each fit around one level line."""
        regions = [Region(*box.centre, max(box.width, 1), max(box.height, 1), 0) for box in boxes]
        return [
            (" ".join(line.text for line in lines_of(each)), each.confidence)
            for each in self._reader(image)(regions)
        ]

    def _upright(
        self, image: Image.Image, regions: list[Region], scale: float, may_turn: bool
    ) -> TextLayer:
        read = self._reader(image)
        if turn := orientation.turn_of(regions, read) if may_turn else 0:
            image = turned(image, turn)
            regions, read = self._detector.find(image, scale), self._reader(image)
        return replace(_layer(image.size, regions, read), turn=turn)

    def _reader(self, image: Image.Image) -> orientation.Read:
        """Reads regions on several threads, and none of them twice."""
        read = functools.cache(functools.partial(self._recogniser.read, image))

        def read_all(regions: Sequence[Region]) -> list[Reading]:
            with ThreadPoolExecutor(self._threads, "ocr") as pool:
                return list(pool.map(read, regions))

        return read_all


def _layer(size: tuple[int, int], regions: list[Region], read: orientation.Read) -> TextLayer:
    if _is_too_much(regions):
        return TextLayer(size, doubts=(doubts.TOO_MUCH_PRINT,))
    readings = [
        orientation.best_way(each, read) if each.region.is_sideways else each
        for each in read(joined(regions))
    ]
    return layer_of(size, readings)


def _is_too_much(regions: list[Region]) -> bool:
    return len(regions) > MAX_LINES or sum(each.aspect for each in regions) > _MAX_LENGTH


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
