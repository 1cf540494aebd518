"""All that is taken from a page while it is open: the glyphs that show, and how it looks."""

import math
from collections.abc import Iterable, Sequence
from ctypes import c_uint
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as pdfium
from PIL import Image, ImageDraw

from vlmhost.inputs.pdf import picture_scale, size_at
from vlmhost.inputs.pdf_page import PdfPage
from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.pdf.annotations import Annotations, annotations_of, flattened
from vlmhost.text_layer.pdf.canvas import Canvas, Part, address, area_of, parts_of, switched_off
from vlmhost.text_layer.pdf.extraction import check_count, glyphs_of
from vlmhost.text_layer.pdf.glyphs import Glyph
from vlmhost.text_layer.pdf.visibility import visible

_FINE = 2.4  # pixels to a point, at which OCR reads 6-point print
_MAX_PIXELS = 32_000_000


@dataclass(frozen=True)
class OwnText:
    """Its boxes are in `shown`, which for a large sheet is finer than the page's picture."""

    picture_size: tuple[int, int]
    shown: Image.Image
    bare: Image.Image  # the same without its text
    glyphs: list[Glyph]
    hidden: list[Glyph]
    annotations: Annotations

    def without(self, glyphs: Iterable[Glyph]) -> Image.Image:
        """The page with those glyphs and the check boxes rubbed out."""
        rest = _mixed(self.shown, self.bare, glyphs)
        for box, _ in self.annotations.check_boxes:
            left, top, right, bottom = (round(side) for side in box)
            beside = min(max(left - 2, 0), rest.width - 1), min(max(top, 0), rest.height - 1)
            ImageDraw.Draw(rest).rectangle((left, top, right, bottom), rest.getpixel(beside))
        return rest


def own_text_of(source: PdfPage) -> OwnText:
    with source.opened() as page:
        picture_size = size_at(picture_scale(*page.get_size()), *page.get_size())
        parts = list(parts_of(page))
        check_count(len(texts := _texts(parts)))
        canvas = Canvas(page, _scale(page, parts), parts)
        every = glyphs_of(canvas)
        shown = canvas.draw()
        glyphs, bare = visible(every, texts, canvas, shown)
        hidden = sorted(set(every) - set(glyphs), key=lambda glyph: glyph.index)
        annotations = annotations_of(canvas)
        if annotations.may_have_text:
            with flattened(canvas, source.index) as flat:
                typed, untyped = _typed(flat, shown, {part.level for part in parts})
            bare = _mixed(bare, untyped, typed)
            for glyph in typed:
                glyph.index += len(every) + 1
            glyphs += typed
    ticks = [box for box, _ in annotations.check_boxes]
    glyphs = [each for each in glyphs if not any(box.contains(*each.ink.centre) for box in ticks)]
    return OwnText(picture_size, shown, bare, glyphs, hidden, annotations)


def _typed(flat: Canvas, shown: Image.Image, levels: set[int]) -> tuple[list[Glyph], Image.Image]:
    """The glyphs of the annotations, and the page without them."""
    last = pdfium.FPDFPage_CountObjects(flat.page) - 1
    if last in levels:  # none had anything to draw
        return [], shown
    texts = [part for part in _texts(flat.parts) if part.level == last]
    with switched_off(part.handle for part in _texts(flat.parts) if part.level != last):
        glyphs = glyphs_of(flat)
    addresses = {address(part.handle) for part in texts}
    return visible([each for each in glyphs if each.run.address in addresses], texts, flat, shown)


def _texts(parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if part.kind == pdfium.FPDF_PAGEOBJ_TEXT]


def _scale(page: Any, parts: Sequence[Part]) -> float:
    """That of the page's picture, or finer for a large sheet, but no finer than its scan."""
    width, height = page.get_size()
    fine = min(_FINE, math.sqrt(_MAX_PIXELS / (width * height)))
    images = [part.handle for part in parts if part.kind == pdfium.FPDF_PAGEOBJ_IMAGE]
    if images and area_of(scan := max(images, key=area_of)) > 0.8 * width * height:
        across, down = c_uint(), c_uint()
        pdfium.FPDFImageObj_GetImagePixelSize(scan, across, down)
        if not _has_painted_text(parts):
            fine = min(fine, math.sqrt(across.value * down.value / area_of(scan)))
    return max(fine, picture_scale(width, height))


def _has_painted_text(parts: Sequence[Part]) -> bool:
    modes = (pdfium.FPDFTextObj_GetTextRenderMode(part.handle) for part in _texts(parts))
    return any(mode != pdfium.FPDF_TEXTRENDERMODE_INVISIBLE for mode in modes)


def _mixed(image: Image.Image, bare: Image.Image, glyphs: Iterable[Glyph]) -> Image.Image:
    """`bare` at the glyphs, and `image` elsewhere."""
    mask = Image.new("1", image.size)
    draw = ImageDraw.Draw(mask)
    for glyph in glyphs:
        # A font that stands in for another overruns its boxes a little.
        margin, (left, top, right, bottom) = 1 + 0.15 * glyph.run.size, glyph.ink
        draw.rectangle(Box(left - margin, top - margin, right + margin, bottom + margin), 1)
    return Image.composite(bare, image, mask)
