"""What a page is made of, whoever read it. Its text is never markup: each format escapes it."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vlmhost.text_layer.layer import Box

# Kinds of blocks. Those that DocTags has too have its names.
TEXT, TITLE, HEADING, ITEM = "text", "title", "section_header", "list_item"
CAPTION, FOOTNOTE, FORMULA, CODE = "caption", "footnote", "formula", "code"
HEADER, FOOTER, FIGURE, TABLE = "page_header", "page_footer", "picture", "table"
TICKED, UNTICKED = "checkbox_selected", "checkbox_unselected"
IN_FIGURE = "figure_text"  # such as the labels of a chart
IN_MARGIN = "margin_text"  # a header or footer that is no running one, such as a letterhead
REMARK = "remark"  # our own line about a page that is not whole
PLAIN_KINDS = dict.fromkeys([IN_FIGURE, IN_MARGIN, REMARK], TEXT)  # that other formats lack

MODEL = "model"  # as a source, beside those of a text layer

# Kinds of cells, as in DocTags. The last three are parts of a cell that begins further left or up.
DATA, COLUMN_HEADER = "fcel", "ched"
PARTS = FROM_LEFT, FROM_ABOVE, FROM_BOTH = "lcel", "ucel", "xcel"

BULLETS = "\u00b7\u2022\u2023\u2043\u2219\u25a0\u25aa\u25b6\u25ba\u25cb\u25cf\u25e6\uf0a7\uf0b7"
_MARKER = re.compile(rf"[{BULLETS}]\s*|[-\u2013*]\s+(?!\d)|(?P<number>\d{{1,4}}[.)])\s+")


class Span(NamedTuple):
    text: str
    link: str = ""
    is_maths: bool = False  # the text is TeX


Text = tuple[Span, ...]


class Cell(NamedTuple):
    text: Text = ()
    kind: str = DATA


Rows = tuple[tuple[Cell, ...], ...]  # all of one length


class Place(NamedTuple):
    page: int
    box: Box  # in pixels of the upright page


@dataclass(frozen=True, slots=True)
class Block:
    kind: str
    box: Box | None = None
    text: Text = ()
    rows: Rows = ()  # of a table
    columns: tuple[tuple[float, float], ...] = ()  # the left and right of each one's words
    marker: str = ""  # the number of an item, such as `3.`
    language: str = ""  # of code
    level: int = 1  # of a heading or an item
    indent: float = 0.0  # of its first line, in pixels
    size: float = 0.0  # of its print, in pixels; 0 if only the model has read it
    is_bold: bool = False
    sources: frozenset[str] = frozenset([MODEL])  # of its characters
    png: bytes = field(default=b"", repr=False)  # of a figure
    # These are set once the pages are put together.
    joint: str | None = None  # to the block that it goes on with: " ", "", or "-" to drop a hyphen
    caption: "Block | None" = None
    places: tuple[Place, ...] = ()

    @property
    def plain(self) -> str:
        cells = (plain(cell.text) for row in self.rows for cell in row if cell.text)
        return " ".join(cells) if self.rows else plain(self.text)


def plain(text: Text) -> str:
    return "".join(f"${span.text}$" if span.is_maths else span.text for span in text)


def text_of(spans: Iterable[Span]) -> Text:
    """With like neighbours made one."""
    alike = itertools.groupby((span for span in spans if span.text), lambda span: span[1:])
    return tuple(Span("".join(span.text for span in group), *style) for style, group in alike)


def without_marker(text: Text) -> tuple[str, Text]:
    """An item's number, if it has one, and its text without number or bullet."""
    if not text or text[0].is_maths or not (found := _MARKER.match(text[0].text)):
        return "", text
    rest = text[0]._replace(text=text[0].text[found.end() :])
    return found["number"] or "", text_of([rest, *text[1:]])


def whole_cells(rows: Sequence[Sequence[Cell]]) -> Iterator[tuple[range, range, Cell]]:
    """Each cell with the rows and columns that it takes. A stray part is an empty cell."""
    taken: set[tuple[int, int]] = set()
    for top, row in enumerate(rows):
        for left, cell in enumerate(row):
            if (top, left) in taken:
                continue
            right, bottom = left + 1, top + 1
            while right < len(row) and row[right].kind == FROM_LEFT and (top, right) not in taken:
                right += 1
            while bottom < len(rows) and all(
                part.kind in (FROM_ABOVE, FROM_BOTH) for part in rows[bottom][left:right]
            ):
                bottom += 1
            down, across = range(top, bottom), range(left, right)
            if len(down) * len(across) > 1:
                taken.update(itertools.product(down, across))
            yield down, across, Cell(cell.text) if cell.kind in PARTS else cell


def header_rows(rows: Rows) -> int:
    """How many rows at the top name the columns."""
    headers = itertools.takewhile(lambda row: any(c.kind == COLUMN_HEADER for c in row), rows)
    return len(list(headers))
