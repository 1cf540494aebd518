"""Puts glyphs together to words and lines by their places, since their order can be any."""

import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from vlmhost.text_layer.layer import Line, Word
from vlmhost.text_layer.pdf.bidi import in_reading_order
from vlmhost.text_layer.pdf.glyphs import ASCENT, DESCENT, Direction, Glyph

# Gaps, as shares of the font's size.
_WORD_GAP = 0.15
_COLUMN_GAP = 0.7
_STRETCHED_SPACE = 1.05  # in justified text, between words that the content has in a row too
_WIDEST_TRACKING = 0.4

_BAND = 8  # pixels; baselines are looked up by their band

# TeX sets an accent as a glyph of its own.
_ACCENTS = {
    "`": "\u0300", "\xb4": "\u0301", "\u02c6": "\u0302", "\u02dc": "\u0303", "\xaf": "\u0304",
    "\u02d8": "\u0306", "\u02d9": "\u0307", "\xa8": "\u0308", "\u02da": "\u030a",
    "\u02dd": "\u030b", "\u02c7": "\u030c", "\xb8": "\u0327", "\u02db": "\u0328",
}  # fmt: skip
_ACCENT_REACH = 150  # glyphs; PDFium may give an accent after the rest of its line

Row = list[Glyph]


def rows_of(glyphs: Sequence[Glyph]) -> list[Row]:
    """The glyphs of each line from left to right. The lines keep the order of the content."""
    by_direction: dict[Direction, list[Row]] = defaultdict(list)
    for piece in _pieces(_with_accents(_without_doubles(glyphs))):
        by_direction[piece[0].run.direction].append(piece)
    rows = [row for pieces in by_direction.values() for row in _joined(pieces)]
    return sorted(rows, key=lambda row: min(glyph.index for glyph in row))


def line_of(row: Row) -> Line:
    words = list(words_of(row))
    body = row[len(words[0]) :] if _begins_with_large_label(words) else row
    size = statistics.median_high(glyph.run.size for glyph in body)
    size = max(size, body[0].run.size if body[0].text.isalnum() else 0)
    baseline = statistics.median_low(each.baseline for each in body if each.run.size > 0.9 * size)
    found = tuple(_word(each, size, baseline) for each in in_reading_order(words))
    return Line(found, "pdf", row[0].run.direction.turn)


def _begins_with_large_label(words: Sequence[Row]) -> bool:
    """Such as an item's number. The smaller words after it are not its exponent."""
    rest = [glyph for word in words[1:] for glyph in word]
    least = min(glyph.run.size for glyph in words[0])
    has_letters = sum(glyph.text.isalpha() for glyph in rest) > 1
    return has_letters and all(glyph.run.size <= 0.9 * least for glyph in rest)


def words_of(row: Row) -> Iterator[Row]:
    gaps, end = [], row[0].end
    for glyph in row[1:]:
        gaps.append((glyph.start - end) / glyph.run.size)
        end = max(end, glyph.end)
    tracking = min(max(statistics.median_low(gaps), 0), _WIDEST_TRACKING) if gaps else 0
    word = [row[0]]
    for (before, glyph), gap in zip(pairwise(row), gaps, strict=True):
        if abs(glyph.index - before.index) == 1:
            is_apart = max(before, glyph, key=lambda each: each.index).follows_space
            is_apart = (is_apart and gap > -0.3) or gap > tracking + _WORD_GAP
        else:
            is_apart = gap > _WORD_GAP
        if is_apart:
            yield word
            word = []
        word.append(glyph)
    yield word


def _word(glyphs: Row, size: float, baseline: float) -> Word:
    main = max(glyphs, key=lambda glyph: (round(glyph.run.size), glyph.text.isalnum()))
    run = main.run
    box = run.direction.box(
        min(glyph.start for glyph in glyphs),
        main.baseline - ASCENT * run.size,
        max(glyph.end for glyph in glyphs),
        main.baseline + DESCENT * run.size,
    )
    shifts = "".join(_shift(glyph, size, baseline) * len(glyph.text) for glyph in glyphs)
    return Word(
        "".join(glyph.text for glyph in glyphs),
        box,
        size=run.size,
        bold=run.font.bold or run.is_stroked or main.is_doubled,
        italic=run.font.italic,
        shifts="" if shifts.isspace() else shifts,
    )


def _shift(glyph: Glyph, size: float, baseline: float) -> str:
    if glyph.run.size > 0.9 * size:
        return " "
    rise = (baseline - glyph.baseline) / size
    return "^" if rise > 0.15 else "_" if rise < -0.08 else " "


def _without_doubles(glyphs: Sequence[Glyph]) -> Row:
    """Bold and shadows are faked by drawing a text again, a little to the side."""
    kept: Row = []
    seen: dict[tuple[str, int, int], Row] = defaultdict(list)
    for glyph in glyphs:
        size = max(round(glyph.run.size), 1)
        column, band = int(glyph.start // size), int(glyph.baseline // size)
        reach = min(0.12 * size, (glyph.end - glyph.start) / 2)
        twins = (
            other
            for x in {int((glyph.start + step) // size) for step in (-reach, reach)}
            for y in {int((glyph.baseline + step) // size) for step in (-reach, reach)}
            for other in seen.get((glyph.text, x, y), ())
            if abs(other.start - glyph.start) <= reach >= abs(other.baseline - glyph.baseline)
        )
        if twin := next(twins, None):
            twin.is_doubled = True
        else:
            seen[glyph.text, column, band].append(glyph)
            kept.append(glyph)
    return kept


def _with_accents(glyphs: Row) -> Row:
    placed = set()
    for at, accent in enumerate(glyphs):
        if mark := _ACCENTS.get(accent.text):
            middle = (accent.start + accent.end) / 2
            after, before = (
                glyphs[at + 1 : at + _ACCENT_REACH],
                glyphs[max(at - _ACCENT_REACH, 0) : at],
            )
            for letter in after + before[::-1]:
                is_level = abs(letter.baseline - accent.baseline) < letter.run.size / 2
                if is_level and letter.start < middle < letter.end and letter.text not in _ACCENTS:
                    dotted = letter.text.replace("\u0131", "i")
                    letter.text = unicodedata.normalize("NFC", dotted + mark)
                    placed.add(accent)
                    break
    return [glyph for glyph in glyphs if glyph not in placed]


def _pieces(glyphs: Row) -> Iterator[Row]:
    """Glyphs that touch, and follow each other in the content too."""
    piece: Row = []
    for glyph in glyphs:
        if piece and not _continues(piece[-1], glyph):
            yield piece
            piece = []
        piece.append(glyph)
    if piece:
        yield piece


def _continues(last: Glyph, glyph: Glyph) -> bool:
    size = glyph.run.size
    return (
        last.run.direction == glyph.run.direction
        and abs(glyph.baseline - last.baseline) < 0.05 * size
        and last.start - 0.1 * size < glyph.start < last.end + _WORD_GAP * size
    )


class _OpenRow:
    """A line that is being extended to the right."""

    def __init__(self, piece: Row) -> None:
        self.glyphs = piece
        self.end = max(glyph.end for glyph in piece)
        self.size, self.baseline = piece[-1].run.size, piece[-1].baseline

    def misfit(self, first: Glyph) -> float | None:
        """How far off its baseline a piece begins, or None if that is no part of this line."""
        smaller, larger = sorted((self.size, first.run.size))
        is_script = smaller < 0.9 * larger
        offset, gap = abs(first.baseline - self.baseline), (first.start - self.end) / larger
        is_next = abs(first.index - self.glyphs[-1].index) == 1
        # An index and an exponent begin at the same place.
        overlap = 2 if is_script and self.glyphs[-1].run.size < 0.9 * self.size else 0.4
        fits = (
            larger < 2.2 * smaller
            and offset < (0.55 if is_script else 0.3) * larger
            and -overlap < gap < (_STRETCHED_SPACE if is_next else _COLUMN_GAP)
        )
        return offset if fits else None

    def extend(self, piece: Row) -> None:
        self.glyphs += piece
        self.end = max(self.end, *(glyph.end for glyph in piece))
        last = piece[-1]
        if last.run.size > 0.9 * self.size or abs(last.baseline - self.baseline) < 0.05 * self.size:
            self.size, self.baseline = last.run.size, last.baseline


def _joined(pieces: list[Row]) -> list[Row]:
    rows: list[_OpenRow] = []
    bands: dict[int, list[_OpenRow]] = defaultdict(list)
    for piece in sorted(pieces, key=lambda piece: piece[0].start):
        first = piece[0]
        band, reach = int(first.baseline // _BAND), min(int(first.run.size // _BAND) + 1, 50)
        near = (row for at in range(band - reach, band + reach + 1) for row in bands[at][-3:])
        fitting = [(misfit, row) for row in near if (misfit := row.misfit(first)) is not None]
        if fitting:
            row = min(fitting, key=lambda pair: pair[0])[1]
            row.extend(piece)
        else:
            rows.append(row := _OpenRow(piece))
        if row not in (its_band := bands[int(row.baseline // _BAND)])[-1:]:
            its_band.append(row)
    return [row.glyphs for row in rows]
