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
from vlmhost.text_layer.pdf.annotations import TICKED, annotations_of, flattened
from vlmhost.text_layer.pdf.canvas import Canvas, Part, area_of, painted_texts, parts_of
from vlmhost.text_layer.pdf.check_boxes import drawn_check_boxes
from vlmhost.text_layer.pdf.extraction import glyphs_of
from vlmhost.text_layer.pdf.glyphs import Glyph
from vlmhost.text_layer.pdf.grid import Grid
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
    links: list[tuple[Box, str]]
    check_boxes: list[tuple[Box, str]]

    def without(self, glyphs: Iterable[Glyph]) -> Image.Image:
        """The page with those glyphs and the check boxes rubbed out."""
        rest = _mixed(self.shown, self.bare, glyphs)
        for box, _ in self.check_boxes:
            left, top, right, bottom = (round(side) for side in box)
            beside = min(max(left - 3, 0), rest.width - 1), min(max(top, 0), rest.height - 1)
            ImageDraw.Draw(rest).rectangle(
                (left - 1, top - 1, right + 1, bottom + 1), rest.getpixel(beside)
            )
        return rest


def own_text_of(source: PdfPage) -> OwnText:
    with source.opened() as page:
        picture_size = size_at(picture_scale(*page.get_size()), *page.get_size())
        parts = list(parts_of(page))
        texts = painted_texts(parts)
        canvas = Canvas(page, _scale(page, parts), parts)
        every = glyphs_of(canvas, texts)
        shown = canvas.draw()
        glyphs, bare = visible(every, texts, canvas, shown)
        annotations = annotations_of(canvas)
        if annotations.texts:
            with flattened(canvas, source.index) as (flat, added):
                typed, untyped = _typed(flat, painted_texts(added), shown, annotations.texts)
            bare = _mixed(bare, untyped, typed)
            for glyph in typed:
                glyph.index += len(every) + 1
            glyphs += typed
    fields = Grid(shown.size, annotations.check_boxes)
    drawn = drawn_check_boxes(glyphs, shown, bare)
    boxes = annotations.check_boxes + [each for each in drawn if not fields.covers(each[0], 0)]
    # A tick may be a character. A field that is wide may hold its label.
    squares = (each for each in boxes if each[1] == TICKED and each[0].width < 2 * each[0].height)
    ticks = Grid(shown.size, squares)
    glyphs = [glyph for glyph in glyphs if not ticks.covers(glyph.ink, 0.5)]
    return OwnText(picture_size, shown, bare, glyphs, annotations.links, boxes)


def _typed(
    flat: Canvas, texts: Sequence[Part], shown: Image.Image, fields: Sequence[Box]
) -> tuple[list[Glyph], Image.Image]:
    """The glyphs of the annotations, and the page without them."""
    glyphs = glyphs_of(flat, texts)
    showing, bare = visible(glyphs, texts, flat, shown)
    # A value that is too long or too high for its field is cut off there, but it is the value.
    kept, runs = set(showing), {glyph.run for glyph in showing}
    inside = Grid(shown.size, ((field, None) for field in fields))
    kept |= {glyph for glyph in glyphs if glyph.run in runs and not inside.covers(glyph.cell, 0.9)}
    return [glyph for glyph in glyphs if glyph in kept], bare


def _scale(page: Any, parts: Sequence[Part]) -> float:
    """That of the page's picture, or finer for a large sheet, but no finer than its scan."""
    width, height = page.get_size()
    fine = min(_FINE, math.sqrt(_MAX_PIXELS / (width * height)))
    images = [part.handle for part in parts if part.kind == pdfium.FPDF_PAGEOBJ_IMAGE]
    if images and area_of(scan := max(images, key=area_of)) > 0.8 * width * height:
        across, down = c_uint(), c_uint()
        pdfium.FPDFImageObj_GetImagePixelSize(scan, across, down)
        if not painted_texts(parts):
            fine = min(fine, math.sqrt(across.value * down.value / area_of(scan)))
    return max(fine, picture_scale(width, height))


def _mixed(image: Image.Image, bare: Image.Image, glyphs: Iterable[Glyph]) -> Image.Image:
    """`bare` at the glyphs, and `image` elsewhere."""
    mask = Image.new("1", image.size)
    draw = ImageDraw.Draw(mask)
    for glyph in glyphs:
        # A font that stands in for another overruns its boxes a little.
        margin, (left, top, right, bottom) = 1 + 0.15 * glyph.run.size, glyph.ink
        draw.rectangle(Box(left - margin, top - margin, right + margin, bottom + margin), 1)
    return Image.composite(bare, image, mask)
