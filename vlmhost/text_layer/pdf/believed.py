"""Sorts out the words of a page's own text whose characters cannot be believed."""

from collections import defaultdict
from typing import TYPE_CHECKING, Protocol

from PIL import Image

from vlmhost.inputs.pdf_page import PdfPage
from vlmhost.text_layer.layer import TextLayer
from vlmhost.text_layer.pdf import font_maps
from vlmhost.text_layer.pdf.glyphs import UNKNOWN, Font, Glyph
from vlmhost.text_layer.pdf.lines import Row, rows_of, words_of

if TYPE_CHECKING:
    from vlmhost.text_layer.ocr.engine import Engine

_MAX_MENDED = 40  # words on a page
_SURE = 0.8


class Ocr(Protocol):
    """The part of a `LayerFinder` that a page needs."""

    def engine(self, *, is_needed: bool = True) -> "Engine | None": ...

    def in_image(self, image: Image.Image, page: PdfPage) -> TextLayer: ...


def believed_rows(
    glyphs: list[Glyph], shown: Image.Image, ocr: Ocr
) -> tuple[list[Row], list[Glyph]]:
    """The lines that are believed, and the glyphs that are left for OCR to read."""
    rows = rows_of(glyphs)
    by_font: dict[Font, list[Glyph]] = defaultdict(list)
    for glyph in glyphs:
        by_font[glyph.run.font].append(glyph)
    samples = font_maps.samples_of(rows)
    engine = ocr.engine(is_needed=False) if samples else None

    doubted: list[Glyph] = []
    for font, its_glyphs in by_font.items():
        if engine and font in samples:
            is_wrong = font_maps.is_contradicted(samples[font], shown, engine)
        else:
            is_wrong = font_maps.looks_wrong(its_glyphs)
        if is_wrong:
            doubted += its_glyphs
        elif not font_maps.is_unmapped(its_glyphs):
            for glyph in its_glyphs:
                glyph.text = UNKNOWN if glyph.is_guessed else glyph.text
    if left_out := set(doubted):
        rows = rows_of([glyph for glyph in glyphs if glyph not in left_out])
    if engine:
        _mend(rows, shown, engine)
    return rows, doubted


def _mend(rows: list[Row], shown: Image.Image, engine: "Engine") -> None:
    """A map often lacks only the ligatures. Each is learnt from a word that OCR reads."""
    learnt: dict[tuple[Font, int, float], str] = {}
    tries = 0
    for row in rows:
        for word in words_of(row) if any(glyph.text == UNKNOWN for glyph in row) else ():
            unknown = [glyph for glyph in word if glyph.text == UNKNOWN]
            is_new = len(unknown) == 1 and _shape(unknown[0]) not in learnt
            if is_new and tries < _MAX_MENDED and all(map(font_maps.can_be_read, word)):
                tries += 1
                before, _, after = "".join(glyph.text for glyph in word).partition(UNKNOWN)
                text, confidence = font_maps.read(word, shown, engine)
                middle = text.removeprefix(before).removesuffix(after)
                if confidence > _SURE and middle and text == before + middle + after:
                    learnt[_shape(unknown[0])] = middle
    for glyph in (glyph for row in rows for glyph in row if glyph.text == UNKNOWN):
        glyph.text = learnt.get(_shape(glyph), UNKNOWN)


def _shape(glyph: Glyph) -> tuple[Font, int, float]:
    return glyph.run.font, glyph.code, round((glyph.end - glyph.start) / glyph.run.size, 2)
