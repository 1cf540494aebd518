"""A PDF as a Pillow image with a frame for each page, drawn by PDFium."""

import math
from typing import Any, BinaryIO

from PIL import Image

from vlmhost.inputs.pdf_document import drawn, opened, page_with_forms

PAGE_EDGE = 2048  # pixels on a page's longer side: all that a model takes in, even when split
_MIN_WIDTH = 1024  # pixels, for a receipt or a web page that was printed as one long page
_MAX_LENGTH = 100_000  # pixels
_HEADER_WITHIN = 1024  # bytes; mail gateways and web servers put things before the header


def is_pdf(file: BinaryIO) -> bool:
    file.seek(0)
    return b"%PDF-" in file.read(_HEADER_WITHIN)


def picture_scale(width: float, height: float) -> float:
    """The pixels to a point in the picture of a page of that size."""
    longer = max(width, height)
    scale = min(max(PAGE_EDGE / longer, _MIN_WIDTH / width), _MAX_LENGTH / longer)
    return scale * (1 - 1e-9)  # sizes are rounded up


def size_at(scale: float, width: float, height: float) -> tuple[int, int]:
    return math.ceil(width * scale), math.ceil(height * scale)


class PdfImage(Image.Image):
    format = "PDF"

    def __init__(self, file: BinaryIO) -> None:
        super().__init__()
        self._file = file
        self._mode = "RGB"
        self.seek(0)

    def tell(self) -> int:
        return self._index

    def seek(self, frame: int) -> None:
        with opened(self._file) as document:
            self.n_frames: int = len(document)
            points = document.get_page_size(frame)
        self._scale = picture_scale(*points)
        self._size = size_at(self._scale, *points)
        self._index, self._is_drawn = frame, False

    def load(self) -> Any:
        if not self._is_drawn:
            with opened(self._file) as document:
                image = drawn(page_with_forms(document, self._index), self._scale)
            self.im, self._size, self._is_drawn = image.im, image.size, True
        return super().load()
