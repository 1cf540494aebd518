"""The one way to a picture's text layer."""

import hashlib
import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from PIL import Image

from vlmhost.base.errors import OcrError
from vlmhost.base.progress import Reporter
from vlmhost.inputs.pages import pdf_page_of
from vlmhost.inputs.pdf_page import PdfPage
from vlmhost.inputs.pictures import Picture
from vlmhost.text_layer import doubts
from vlmhost.text_layer.layer import TextLayer
from vlmhost.text_layer.lettering import has_print
from vlmhost.text_layer.store import Store

if TYPE_CHECKING:
    from vlmhost.text_layer.ocr.engine import Engine

_RETRY = 600  # seconds, after which a server tries again to get OCR


class LayerFinder:
    """Any thread may use it. OCR is loaded when a picture first needs it."""

    def __init__(self, reporter: Reporter, threads: int | None = None) -> None:
        self._reporter = reporter
        self._threads = threads
        self._store = Store()
        self._lock = threading.Lock()
        self._engine: Engine | None = None
        self._failure, self._next_try = "", 0.0
        self._has_warned = False

    def find(
        self,
        picture: Picture,
        image: Image.Image | None = None,
        before_ocr: Callable[[], None] = lambda: None,
    ) -> TextLayer:
        """`image` is the decoded picture, if the caller has it already."""
        if page := pdf_page_of(picture):
            from vlmhost.text_layer.pdf.page import layer_of

            return layer_of(page, self, before_ocr)
        key = hashlib.sha256(picture.data).hexdigest()
        if layer := self._store.load(key):
            return layer
        image = image or picture.decode()
        if not has_print(image):
            return TextLayer(image.size)
        before_ocr()
        return self._read(image, key, lambda: _is_a_file(picture))

    def in_image(self, image: Image.Image, page: PdfPage) -> TextLayer:
        """For what is left of a page without its own text. There, even a lone figure counts."""
        digest = hashlib.sha256(repr(image.size).encode())
        digest.update(image.tobytes())
        if layer := self._store.load(key := digest.hexdigest()):
            return layer
        if not self.engine(is_needed=False) and not has_print(image):
            return TextLayer(image.size)
        return self._read(image, key, lambda: _is_a_file(page.source) and not page.is_encrypted())

    def engine(self, *, is_needed: bool = True) -> "Engine | None":
        """None if OCR cannot be had. The user is told why, once, if it `is_needed`."""
        with self._lock:
            if not self._engine and time.monotonic() >= self._next_try:
                try:
                    self._engine = _load(self._reporter, self._threads)
                except OcrError as error:
                    self._failure, self._next_try = str(error), time.monotonic() + _RETRY
            if not self._engine and is_needed and not self._has_warned:
                self._has_warned = True
                self._reporter.warn(f"Print is not read by OCR. {self._failure}")
            return self._engine

    def _read(self, image: Image.Image, key: str, may_be_on_disk: Callable[[], bool]) -> TextLayer:
        if not (engine := self.engine()):
            return TextLayer(image.size, doubts=(doubts.NO_OCR,))
        layer = engine.read(image)
        self._store.save(key, layer, on_disk=may_be_on_disk())
        return layer


def _load(reporter: Reporter, threads: int | None) -> "Engine":
    from vlmhost.text_layer.ocr import files, network
    from vlmhost.text_layer.ocr.engine import Engine

    network.check_runtime()  # before a download that would be of no use
    return Engine(files.obtain(reporter), threads)


def _is_a_file(source: Picture | str) -> bool:
    """Only the text of what is on this computer anyway is stored: no screen's, and no client's."""
    name = source.name if isinstance(source, Picture) else source
    return os.path.isfile(name)  # noqa: PTH113  (this one never raises)
