"""The print of the pictures that a question is about, as one text whose every part has a place."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from vlmhost.fields.amounts import decimal_mark
from vlmhost.fields.folding import squeeze
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word
from vlmhost.text_layer.rows import rows_of

GAP = "  "  # between the lines of a row, so that an amount's digits never join across it

_DOCUMENT_WORDS = 12
_LIKENESS = 85  # per cent, from which a text is taken for the model's copy of the print
_FEW_LETTERS = 6  # with fewer, only whole words match, and only exactly


class Page(NamedTuple):
    layer: TextLayer | None  # None if nothing is known of its print
    number: int | None = None  # in its document


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class Row:
    index: int
    picture: int
    start: int
    lines: tuple[Line, ...]
    text: str

    def span(self, start: int, end: int) -> Span:
        return Span(self.start + start, self.start + end)


class Document:
    def __init__(self, pages: Sequence[Page]) -> None:
        self.pages = pages
        self.rows: list[Row] = []
        self._words: list[tuple[Word, Line]] = []
        self._starts: list[int] = []
        at = 0
        for picture, page in enumerate(pages):
            for lines in rows_of(page.layer) if page.layer else ():
                text = GAP.join(line.text for line in lines)
                self.rows.append(Row(len(self.rows), picture, at, lines, text))
                for line in lines:
                    for word in line.words:
                        self._words.append((word, line))
                        self._starts.append(at)
                        at += len(word.text) + 1
                    at += len(GAP) - 1
                at -= len(GAP) - 1
        self.text = "\n".join(row.text for row in self.rows)

    @property
    def is_complete(self) -> bool:
        """Whether what it lacks is not printed."""
        return all(page.layer and not page.layer.doubts for page in self.pages)

    @property
    def is_known(self) -> bool:
        """Whether values can be looked up. They can in a photo that is known to have no print."""
        return bool(self.rows or (self.pages and self.is_complete))

    @property
    def is_document(self) -> bool:
        """And not a photo that happens to show a sign."""
        return len(self._words) >= _DOCUMENT_WORDS

    @cached_property
    def decimal_mark(self) -> str | None:
        return decimal_mark([self.text])

    def printed(self, span: Span) -> str:
        return " ".join(self.text[span.start : span.end].split())

    def row_at(self, position: int) -> Row:
        return self.rows[bisect_right(self.rows, position, key=lambda row: row.start) - 1]

    def words(self, span: Span) -> list[Word]:
        return [word for word, _ in self._within(span)]

    def box(self, span: Span) -> Box:
        return Box.around(word.box for word in self.words(span))

    def heading(self, span: Span) -> str:
        """The line that stands right over it, as a column's heading does, in a row of no prices."""
        row, box = self.row_at(span.start), self.box(span)
        for above in reversed(self.rows[max(row.index - 2, 0) : row.index]):
            for line in above.lines if above.picture == row.picture else ():
                over = line.box
                is_near = box.top - over.bottom < 2.5 * box.height
                if is_near and over.left < box.right and box.left < over.right:
                    return "" if _PRICE.search(above.text) else line.text
        return ""

    def place(self, span: Span) -> dict[str, Any]:
        """As the arguments of a `Field`."""
        first, last = self.row_at(span.start), self.row_at(span.end - 1)
        page = self.pages[first.picture]
        whole = Span(first.start, last.start + len(last.text))
        return {
            "source": self._within(span)[0][1].source,
            "printed": self.printed(span),
            "picture": first.picture,
            "page": page.number or 1,
            "box": self.box(span),
            "line": self.printed(whole),
            "line_box": self.box(whole),
            "turn": page.layer.turn if page.layer else 0,
        }

    def find(self, text: str) -> list[Span]:
        """Wherever it is printed, whatever the case, spaces and marks. Whole words come first."""
        wanted, (squeezed, _) = squeeze(text), self._squeezed
        starts = _occurrences(wanted, squeezed) if wanted else ()
        spans = [span for at in starts if (span := self._unsqueezed(at, at + len(wanted)))]
        whole = [span for span in spans if self._widened(span) == span]
        return whole or (spans if len(wanted) >= _FEW_LETTERS or not wanted.isascii() else [])

    def find_alike(self, text: str) -> Span | None:
        """The whole words of which it is a faulty copy."""
        from rapidfuzz import fuzz

        wanted, (squeezed, _) = squeeze(text), self._squeezed
        if not _FEW_LETTERS <= len(wanted) <= len(squeezed):
            return None
        match = fuzz.partial_ratio_alignment(wanted, squeezed, score_cutoff=_LIKENESS)
        span = match and self._unsqueezed(match.dest_start, match.dest_end)
        if span and fuzz.ratio(wanted, squeeze(self.printed(self._widened(span)))) >= _LIKENESS:
            return self._widened(span)
        return None

    def _within(self, span: Span) -> list[tuple[Word, Line]]:
        first = bisect_right(self._starts, span.start) - 1
        return self._words[first : bisect_left(self._starts, span.end)]

    @cached_property
    def _squeezed(self) -> tuple[str, list[int]]:
        """Its letters and digits, and the position of each in the text."""
        squeezed = {each: squeeze(each) for each in set(self.text)}
        positions = [at for at, each in enumerate(self.text) for _ in squeezed[each]]
        return "".join(map(squeezed.__getitem__, self.text)), positions

    def _unsqueezed(self, start: int, end: int) -> Span | None:
        """None if it runs from one page into the next."""
        _, positions = self._squeezed
        first, last = positions[start], positions[end - 1]
        is_on_one = self.row_at(first).picture == self.row_at(last).picture
        return Span(first, last + 1) if is_on_one else None

    def _widened(self, span: Span) -> Span:
        start, end = span
        while start and _JOINS.match(self.text, start - 1):
            start -= 1
        while _JOINS.match(self.text, end - 1):
            end += 1
        return Span(start, end)


_PRICE = re.compile(r"(?<![\d.,])\d[\d,]*[.,]\d\d(?![\d.]| ?%)")
_JOINS = re.compile(r"[^\W_\u3040-\u9fff]{2}")  # Chinese and Japanese have no spaces to go by
_MOST_OCCURRENCES = 1000


def _occurrences(wanted: str, text: str) -> Iterator[int]:
    at = -1
    for _ in range(_MOST_OCCURRENCES):
        if (at := text.find(wanted, at + 1)) < 0:
            return
        yield at
