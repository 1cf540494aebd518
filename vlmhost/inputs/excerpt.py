"""A page of a document as a picture of its own."""

from collections.abc import Callable
from functools import cached_property

from PIL import Image

from vlmhost.inputs.pdf_page import PdfPage
from vlmhost.inputs.pictures import Picture


class Excerpt(Picture):
    """It is drawn when first needed, so that too many can be refused before any is."""

    pdf_page: PdfPage | None
    _measure: Callable[[], tuple[int, int]]
    _draw: Callable[[], Image.Image]

    def __init__(
        self,
        name: str,
        measure: Callable[[], tuple[int, int]],
        draw: Callable[[], Image.Image],
        pdf_page: PdfPage | None = None,
    ) -> None:
        # A Picture is frozen.
        vars(self).update(name=name, pdf_page=pdf_page, _measure=measure, _draw=draw)

    def dimensions(self) -> tuple[int, int]:
        return super().dimensions() if "data" in vars(self) else self._measure()

    @cached_property
    def data(self) -> bytes:
        """As a PNG. From then on its pixels no longer need what they were taken from."""
        data = Picture.from_image(self._draw()).data
        del vars(self)["_measure"], vars(self)["_draw"]
        return data
