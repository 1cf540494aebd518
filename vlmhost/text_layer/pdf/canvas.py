"""An open page and its drawing: where its objects are, and how it looks without some of them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ctypes import addressof, c_double, c_float, c_uint
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium
from PIL import Image

from vlmhost.inputs import pdf_document
from vlmhost.inputs.pdf import size_at
from vlmhost.text_layer.layer import Box

Handle = Any  # PDFium's pointer to an object of a page

_UNPAINTED = (pdfium.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium.FPDF_TEXTRENDERMODE_CLIP)


class Part(NamedTuple):
    """An object of a page."""

    handle: Handle
    kind: int
    level: int  # the place in the order of drawing, of itself or of the group that holds it


class Canvas:
    def __init__(self, page: Any, scale: float, parts: list[Part]) -> None:
        self.page = page
        self.parts = parts
        self.scale = scale
        self.size = size_at(scale, *page.get_size())
        # PDFium rounds the pixels that it returns, but not the points, so we ask for those.
        self._x, self._y = self._on_page(0, 0)
        right, down = self._on_page(self.size[0], 0), self._on_page(0, self.size[1])
        a, b = (right[0] - self._x) / self.size[0], (right[1] - self._y) / self.size[0]
        c, d = (down[0] - self._x) / self.size[1], (down[1] - self._y) / self.size[1]
        determinant = a * d - b * c
        self._matrix = tuple(each / determinant for each in (d, -b, -c, a))

    def vector(self, x: float, y: float) -> tuple[float, float]:
        """A step in the page's points, as one in pixels."""
        a, b, c, d = self._matrix
        return a * x + c * y, b * x + d * y

    def point(self, x: float, y: float) -> tuple[float, float]:
        return self.vector(x - self._x, y - self._y)

    def box(self, left: float, top: float, right: float, bottom: float) -> Box:
        (x0, y0), (x1, y1) = self.point(left, top), self.point(right, bottom)
        return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))

    def draw(self, without: Iterable[Handle] = ()) -> Image.Image:
        with switched_off(without):
            return pdf_document.drawn(self.page, self.scale)

    def draw_with_marks(self, marks: Iterable[tuple[Part, Box]]) -> Image.Image:
        """With each box filled as its part would have filled it: in its colour, at its level."""
        added = []
        for part, box in sorted(marks, key=lambda mark: -mark[0].level):
            x0, y0 = self._on_page(round(box.left), round(box.top))
            x1, y1 = self._on_page(round(box.right), round(box.bottom))
            mark = pdfium.FPDFPageObj_CreateNewRect(x0, y0, x1 - x0, y1 - y0)
            colour = [c_uint() for _ in "RGBA"]
            pdfium.FPDFPageObj_GetFillColor(part.handle, *colour)
            pdfium.FPDFPageObj_SetFillColor(mark, *colour)
            pdfium.FPDFPath_SetDrawMode(mark, pdfium.FPDF_FILLMODE_WINDING, False)
            if pdfium.FPDFPage_InsertObjectAtIndex(self.page, mark, part.level + 1):
                added.append(mark)
        image = self.draw()
        for mark in added:
            pdfium.FPDFPageObj_SetIsActive(mark, False)
        return image

    def _on_page(self, column: int, row: int) -> tuple[float, float]:
        x, y = c_double(), c_double()
        pdfium.FPDF_DeviceToPage(self.page, 0, 0, *self.size, 0, column, row, x, y)
        return x.value, y.value


def parts_of(page: Any) -> Iterator[Part]:
    """All of them, out of their groups."""
    for level in range(pdfium.FPDFPage_CountObjects(page)):
        waiting = [pdfium.FPDFPage_GetObject(page, level)]
        while waiting:
            kind = pdfium.FPDFPageObj_GetType(handle := waiting.pop())
            if kind == pdfium.FPDF_PAGEOBJ_FORM:
                count = pdfium.FPDFFormObj_CountObjects(handle)
                waiting += (pdfium.FPDFFormObj_GetObject(handle, at) for at in range(count))
            else:
                yield Part(handle, kind, level)


def painted_texts(parts: Iterable[Part]) -> list[Part]:
    """The text that OCR programs lay over a scan is not among them."""
    return [
        part
        for part in parts
        if part.kind == pdfium.FPDF_PAGEOBJ_TEXT
        and pdfium.FPDFTextObj_GetTextRenderMode(part.handle) not in _UNPAINTED
    ]


def area_of(handle: Handle) -> float:
    """In square points."""
    left, bottom, right, top = sides = [c_float() for _ in range(4)]
    pdfium.FPDFPageObj_GetBounds(handle, *sides)
    return (right.value - left.value) * (top.value - bottom.value)


def address(handle: Handle) -> int:
    """Two pointers to one object are not equal, but their addresses are."""
    return addressof(handle.contents) if handle else 0


@contextmanager
def switched_off(handles: Iterable[Handle]) -> Iterator[None]:
    handles = list(handles)
    for handle in handles:
        pdfium.FPDFPageObj_SetIsActive(handle, False)
    try:
        yield
    finally:
        for handle in handles:
            pdfium.FPDFPageObj_SetIsActive(handle, True)
