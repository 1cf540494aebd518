"""Reads a screenshot by OCR, no more of it than is asked for, and stores nothing."""

from collections.abc import Iterator
from functools import cached_property

from PIL import Image

from vlmhost.text_layer import doubts
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.layer import Box, TextLayer
from vlmhost.text_layer.screen.pixels import grown

_MARGIN = 0.08  # of the shorter side: a word or so, to see whether a label goes on beyond its box
_MOST_BOXES = 80


class Reader:
    def __init__(self, image: Image.Image, finder: LayerFinder) -> None:
        self._image = image
        self._finder = finder
        self._parts: dict[Box, TextLayer] = {}
        self._lines: dict[Box, str] = {}

    @cached_property
    def whole(self) -> TextLayer:
        if not (engine := self._finder.engine()):
            return TextLayer(self._image.size, doubts=(doubts.NO_OCR,))
        return engine.read(self._image, may_turn=False)

    def first_look(self, box: Box) -> TextLayer:
        """The cheaper of two readings that have this box: its own, or that of the whole screen."""
        spent = sum(self._around(each).area for each in {box, *self._parts})
        if "whole" in vars(self) or spent > self._image.width * self._image.height / 2:
            return self.whole
        return self.part(box)

    def both_looks(self, box: Box) -> Iterator[TextLayer]:
        """OCR finds other lines in a part than in the whole, so a text gets a second chance."""
        yield (first := self.first_look(box))
        yield self.whole if first is self._parts.get(box) else self.part(box)

    def part(self, box: Box) -> TextLayer:
        if box not in self._parts:
            if len(self._parts) >= _MOST_BOXES or not (engine := self._finder.engine()):
                return self.whole
            self._parts[box] = engine.read_box(self._image, self._around(box))
        return self._parts[box]

    def as_one_line(self, box: Box) -> str:
        """Whatever is in a small box. The detector overlooks a lone digit, or one in a badge."""
        if box not in self._lines and len(self._lines) < _MOST_BOXES:
            engine, around = self._finder.engine(), grown(box, box.height / 10, 0)
            text, confidence = engine.recognise(self._image, [around])[0] if engine else ("", 0)
            self._lines[box] = text if confidence > 0.8 else ""
        return self._lines.get(box, "")

    def _around(self, box: Box) -> Box:
        margin = _MARGIN * min(self._image.size)
        return grown(box, margin, margin / 20)
