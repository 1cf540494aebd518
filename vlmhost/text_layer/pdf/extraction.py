"""Asks PDFium for a page's glyphs, and mends what it says of them."""

import math
import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from ctypes import c_double, create_string_buffer
from itertools import groupby
from typing import Any

import pypdfium2.raw as pdfium

from vlmhost.inputs.pdf_document import UnusablePdfError
from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.pdf.canvas import Canvas, Handle, Part, address, area_of, switched_off
from vlmhost.text_layer.pdf.glyphs import ASCENT, DESCENT, UNKNOWN, Direction, Font, Glyph, Run

MAX_CHARACTERS = 100_000  # on a page; a broadsheet newspaper has 30,000

_BOLD = re.compile(r"bold|black|heavy|demi|-medi(?!um)|^(cm|sf|ec)(ss)?bx|^cmb\d|-bd", re.I)
_ITALIC = re.compile(r"ital|oblique|-(bold)?it$|^(cm|sf|ec)(bx)?(ti|sl)\d|^cmmi", re.I)
_ITALIC_FLAG, _BOLD_FLAG = 1 << 6, 1 << 18
_LINE_END_HYPHENS = (0x02, 0xFFFE)  # PDFium's stand-ins
_REPLACED = {"\xad": "-", "\uf0b7": "•", "\uf0a7": "▪"}  # the last two are Word's bullets
_SHAPES = re.compile("[\u2f00-\u2fdf\ufb00-\ufdff\ufe70-\ufefc]")  # radicals, ligatures, Arabic
_LAM_ALEF = re.compile("\u0644[\u0622\u0623\u0625\u0627]")
_NO_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\ud800-\uf8ff\ufffe\uffff]")
_FLAT = 0.01  # of the font's size: the height that PDFium gives a glyph with no outline


def glyphs_of(canvas: Canvas, texts: Sequence[Part]) -> list[Glyph]:
    """Those of `texts`, in the order of the page's content. Hidden ones are among them."""
    _check_count(len(texts))
    for part in texts:
        _widen(part.handle)
    wanted = {address(part.handle) for part in texts}
    every = (part.handle for part in canvas.parts if part.kind == pdfium.FPDF_PAGEOBJ_TEXT)
    others = (handle for handle in every if address(handle) not in wanted)
    with switched_off(others), closing(canvas.page.get_textpage()) as text:
        _check_count(text.count_chars())
        glyphs = _Extraction(canvas, text.raw).glyphs()
    for glyph in glyphs:
        if not (glyph.text.isascii() and glyph.text.isprintable()):
            glyph.text = _as_printed(glyph.text)
    _mend_sizes(glyphs)
    for _, run in groupby(glyphs, lambda glyph: glyph.run):
        _mend_column(list(run))
    return glyphs


def _check_count(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise UnusablePdfError(
            f"it is over the limit of {MAX_CHARACTERS:,} characters on a page. "
            "Split the page, or add --no-text-layer"
        )


def _widen(text: Handle) -> None:
    """PDFium passes over a text of no width, such as one character of a font that is missing."""
    if not area_of(text) and not pdfium.FPDFFont_GetIsEmbedded(pdfium.FPDFTextObj_GetFont(text)):
        mode = pdfium.FPDFTextObj_GetTextRenderMode(text)
        pdfium.FPDFTextObj_SetTextRenderMode(text, pdfium.FPDF_TEXTRENDERMODE_STROKE)
        pdfium.FPDFPageObj_SetStrokeWidth(text, 1)
        pdfium.FPDFPageObj_Transform(text, 1, 0, 0, 1, 0, 0)  # measures it again, with the stroke
        pdfium.FPDFTextObj_SetTextRenderMode(text, mode)


class _Extraction:
    def __init__(self, canvas: Canvas, text: Any) -> None:
        self._canvas = canvas
        self._text = text
        self._runs: dict[int, Run] = {}
        self._fonts: dict[int, Font] = {}
        self._doubles = [c_double() for _ in range(4)]
        self._rectangle = pdfium.FS_RECTF()

    def glyphs(self) -> list[Glyph]:
        found: list[Glyph] = []
        space = None  # the index of one since the last glyph
        for index in range(pdfium.FPDFText_CountChars(self._text)):
            glyph = self._glyph(index, len(found))
            if glyph is None:
                space = index if space is None else space
                continue
            last = found[-1] if found else None
            if last and last.run is glyph.run and last.ink == glyph.ink and space is None:
                last.text += glyph.text
                continue
            glyph.follows_space = space is not None and self._takes_room(space, last, glyph)
            found.append(glyph)
            space = None
        return found

    def _glyph(self, index: int, number: int) -> Glyph | None:
        """None for a space."""
        code = pdfium.FPDFText_GetUnicode(self._text, index)
        if code in _LINE_END_HYPHENS and pdfium.FPDFText_IsHyphen(self._text, index) == 1:
            code = ord("-")
        character = chr(code) if code <= 0x10FFFF else UNKNOWN
        is_guessed = pdfium.FPDFText_HasUnicodeMapError(self._text, index) == 1
        is_made_up = character.isspace() and pdfium.FPDFText_IsGenerated(self._text, index)
        if is_made_up or not (run := self._run(index)):
            return None

        left, right, bottom, top = self._doubles
        pdfium.FPDFText_GetCharBox(self._text, index, left, right, bottom, top)
        ink = self._canvas.box(left.value, top.value, right.value, bottom.value)
        has_shape = min(ink.width, ink.height) > _FLAT * run.size
        is_missing = not (has_shape or run.font.is_embedded)
        if character.isspace() and not is_guessed:
            if not run.font.is_embedded or _height(ink, run) < 0.25 * run.size:
                return None
            character = UNKNOWN  # Word maps the glyphs that it has lost track of to a space
        if not has_shape and (is_guessed or not character.isprintable()):
            return None
        start, end, baseline = self._place(index, run.direction)
        glyph = Glyph(character, code, run, number, ink, start, end, baseline, False, is_guessed)
        if is_missing:
            glyph.ink, glyph.is_missing = glyph.cell, True
        return glyph

    def _place(self, index: int, direction: Direction) -> tuple[float, float, float]:
        x, y = self._doubles[:2]
        pdfium.FPDFText_GetCharOrigin(self._text, index, x, y)
        origin = self._canvas.point(x.value, y.value)
        pdfium.FPDFText_GetLooseCharBox(self._text, index, loose := self._rectangle)
        cell = self._canvas.box(loose.left, loose.top, loose.right, loose.bottom)
        middle = direction.along(*cell.centre)
        if direction.degrees % 90:
            half = abs(middle - direction.along(*origin))
        else:
            half = (cell.height if direction.y else cell.width) / 2
        return middle - half, middle + half, direction.across(*origin)

    def _takes_room(self, space: int, before: Glyph | None, after: Glyph) -> bool:
        """PDFium makes up spaces at tight gaps, and some programs write ones of no width."""
        if before is None:
            return True
        gap = max(after.start - before.end, before.start - after.end)
        if gap > 0.05 * after.run.size:
            return True
        if pdfium.FPDFText_IsGenerated(self._text, space):
            return False
        # The tail of an italic f reaches over the space after it.
        return after.start - self._place(space, after.run.direction)[0] > 0.1 * after.run.size

    def _run(self, index: int) -> Run | None:
        handle = pdfium.FPDFText_GetTextObject(self._text, index)
        if (key := address(handle)) and key not in self._runs:
            matrix = pdfium.FS_MATRIX()
            pdfium.FPDFText_GetMatrix(self._text, index, matrix)
            size = pdfium.FPDFText_GetFontSize(self._text, index)
            x, y = self._canvas.vector(matrix.a * size, matrix.b * size)
            direction = Direction.of(math.degrees(math.atan2(y, x)))
            height = abs(direction.across(*self._canvas.vector(matrix.c * size, matrix.d * size)))
            mode = pdfium.FPDFTextObj_GetTextRenderMode(handle)
            is_stroked = mode == pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE
            font = self._font(pdfium.FPDFTextObj_GetFont(handle))
            self._runs[key] = Run(key, font, height, direction, is_stroked)
        return self._runs.get(key)

    def _font(self, handle: Handle) -> Font:
        if (key := address(handle)) not in self._fonts:
            buffer = create_string_buffer(256)
            pdfium.FPDFFont_GetBaseFontName(handle, buffer, len(buffer))
            name = buffer.value.decode(errors="replace").rpartition("+")[2]  # after a subset's tag
            flags = max(pdfium.FPDFFont_GetFlags(handle), 0)
            self._fonts[key] = Font(
                name,
                is_embedded=bool(pdfium.FPDFFont_GetIsEmbedded(handle)),
                bold=bool(_BOLD.search(name) or flags & _BOLD_FLAG),
                italic=bool(_ITALIC.search(name) or flags & _ITALIC_FLAG),
            )
        return self._fonts[key]


def _as_printed(text: str) -> str:
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins the pairs
    text = _SHAPES.sub(lambda shape: unicodedata.normalize("NFKC", shape[0]), text)
    if unicodedata.bidirectional(text[0]) in ("R", "AL") and not _LAM_ALEF.match(text):
        text = text[::-1]  # PDFium reverses the letters of a ligature along with its line
    return _NO_CHARACTER.sub(UNKNOWN, _REPLACED.get(text, text))


def _mend_sizes(glyphs: list[Glyph]) -> None:
    """A Type 3 font has units of its own, so its size is known only from its letters."""
    heights = defaultdict(list)
    for glyph in glyphs:
        if glyph.text.isalnum() and glyph.run.size and not glyph.run.font.name:
            heights[glyph.run.font].append(_height(glyph.ink, glyph.run) / glyph.run.size)
    shares = {font: statistics.median(each) for font, each in heights.items()}
    for run in {glyph.run for glyph in glyphs}:
        if not 0.3 < (share := shares.get(run.font, 1)) < 1.3:
            run.size *= share / 0.6


def _mend_column(glyphs: list[Glyph]) -> None:
    """A font for vertical writing has upright characters that advance downwards."""
    first, last, run = glyphs[0], glyphs[-1], glyphs[0].run
    drift = abs(last.start - first.start)  # a full stop stands to the side
    if last.baseline - first.baseline < run.size / 2 or drift > 2 * run.size:
        return
    row, run.direction = run.direction, Direction.of(run.direction.degrees + 90, is_column=True)
    middle = -statistics.median(row.along(*glyph.ink.centre) for glyph in glyphs)
    for glyph in glyphs:
        glyph.start = glyph.baseline - ASCENT * run.size
        glyph.end = glyph.baseline + DESCENT * run.size
        glyph.baseline = middle + (ASCENT - DESCENT) / 2 * run.size
        glyph.follows_space = False


def _height(box: Box, run: Run) -> float:
    return box.width if run.direction.turn % 180 else box.height
