"""The one way to a picture's text layer."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from PIL import Image

from vlmhost.base.errors import OcrError
from vlmhost.base.progress import Reporter
from vlmhost.inputs.pages import pdf_page_of
from vlmhost.inputs.pictures import Picture, Screenshot
from vlmhost.text_layer import doubts, store
from vlmhost.text_layer.layer import Box, TextLayer

if TYPE_CHECKING:
    from vlmhost.text_layer.ocr.engine import Engine

_OCR_VERSION = 1  # raise it when OCR comes to read the same picture differently


class LayerFinder:
    """Any thread may use it. OCR is loaded when a picture first needs it."""

    def __init__(self, reporter: Reporter, threads: int | None = None) -> None:
        self._reporter = reporter
        self._threads = threads
        self._lock = threading.Lock()
        self._engine: Engine | None = None
        self._failure = ""
        self._has_warned = False

    def find(self, picture: Picture, image: Image.Image | None = None) -> TextLayer:
        """`image` is the decoded picture, if the caller has it already."""
        if page := pdf_page_of(picture):
            from vlmhost.text_layer.pdf.page import layer_of

            return layer_of(page, self)
        return self.by_ocr(picture, image, keep=not isinstance(picture, Screenshot))

    def in_image(self, image: Image.Image) -> TextLayer:
        """The same for pixels that are in no file, such as what is left of a page."""
        return self._read(repr(image.size).encode() + image.tobytes(), lambda: image, True)

    def by_ocr(
        self, picture: Picture, image: Image.Image | None = None, *, keep: bool = True
    ) -> TextLayer:
        """What OCR reads, even where there seems to be no print. `keep` lets it be stored."""
        return self._read(picture.data, lambda: image or picture.decode(), keep)

    def _read(self, content: bytes, decode: Callable[[], Image.Image], keep: bool) -> TextLayer:
        key = f"{_OCR_VERSION}-{hashlib.sha256(content).hexdigest()}"
        if layer := store.load(key):
            return layer
        image = decode()
        if not (engine := self.engine()):
            return TextLayer(image.size, doubts=(doubts.NO_OCR,))
        layer = engine.read(image)
        if keep:
            store.save(key, layer)
        return layer

    def in_boxes(self, image: Image.Image, boxes: Sequence[Box]) -> list[TextLayer]:
        """What OCR reads in each box of an upright picture, in the whole picture's pixels."""
        if not boxes or not (engine := self.engine()):
            return [TextLayer(image.size, doubts=(doubts.NO_OCR,)) for _ in boxes]
        return [engine.read_box(image, box) for box in boxes]

    def engine(self, *, is_needed: bool = True) -> "Engine | None":
        """None if OCR cannot be had. The user is told why, once, if it `is_needed`."""
        from vlmhost.text_layer.ocr import files
        from vlmhost.text_layer.ocr.engine import Engine

        with self._lock:
            if not self._engine and not self._failure:
                try:
                    self._engine = Engine(files.obtain(self._reporter), self._threads)
                except OcrError as error:
                    self._failure = str(error)
            if self._failure and is_needed and not self._has_warned:
                self._has_warned = True
                self._reporter.warn(f"Print is not read by OCR. {self._failure}")
            return self._engine
