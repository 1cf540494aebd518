"""From the elements of DocTags to blocks, and back."""

import itertools
import re
from collections.abc import Iterator, Sequence

from vlmhost.jobs.read import blocks, doctags
from vlmhost.jobs.read.blocks import Block, Cell, Span, Text
from vlmhost.jobs.read.doctags import GRID, ROW, Element
from vlmhost.jobs.read.maths import with_maths
from vlmhost.text_layer.layer import Box

Size = tuple[int, int]

_LEVEL = "section_header_level_"
_LANGUAGE = re.compile(r"<_([\w+#]+)_>")
_TAG_START = re.compile(r"<(?=[A-Za-z/_])")
_EMPTY_CELL = "ecel"


def blocks_of(elements: Sequence[Element], size: Size) -> list[Block]:
    """The model's own reading of a page."""
    found: list[Block] = []
    for group in doctags.groups(elements):
        for is_table, run in itertools.groupby(group, lambda each: each.tag == ROW):
            alike = list(run)
            found += [_table(alike, size)] if is_table else _texts(alike, size)
    return found


def doctags_of(page: Sequence[Block], size: Size) -> str:
    return doctags.serialise([element for block in page for element in _elements(block, size)])


def _texts(elements: Sequence[Element], size: Size) -> Iterator[Block]:
    for number, each in enumerate(elements, 1):
        box = _in_pixels(each.box, size) if each.box else None
        if each.tag in (blocks.CODE, blocks.FORMULA):
            language = _LANGUAGE.match(each.content)
            source = each.content[language.end() if language else 0 :].strip("\n")
            yield Block(each.tag, box, (Span(source),), language=language[1] if language else "")
        elif each.tag.startswith(_LEVEL):
            yield Block(blocks.HEADING, box, with_maths(each.text), level=int(each.tag[-1]))
        elif each.tag == blocks.ITEM:
            marker, text = blocks.without_marker(with_maths(each.text))
            counted = f"{number}." if each.container == "ordered_list" else ""
            yield Block(each.tag, box, text, marker=marker or counted)
        else:
            yield Block(each.tag, box, with_maths(each.text))


def _table(rows: Sequence[Element], size: Size) -> Block:
    cells = [list(map(_cell, doctags.cells_of(row))) for row in rows]
    width = max(map(len, cells))
    boxes = [_in_pixels(row.box, size) for row in rows if row.box]
    padded = tuple((*row, *[Cell()] * (width - len(row))) for row in cells)
    return Block(blocks.TABLE, Box.around(boxes) if boxes else None, rows=padded)


def _cell(tagged: str) -> Cell:
    kind, text = tagged[1:].split(">", 1)
    text = " ".join(doctags.TAG.sub(" ", text).split())
    if kind == _EMPTY_CELL or (text and kind.endswith("cel")):
        kind = blocks.DATA
    return Cell(with_maths(text), kind)


def _in_pixels(box: doctags.Box, size: Size) -> Box:
    return Box(*(edge * length / GRID for edge, length in zip(box, size * 2, strict=True)))


def _elements(block: Block, size: Size) -> Iterator[Element]:
    box = None
    if block.box:
        box = Box(*(edge * GRID / length for edge, length in zip(block.box, size * 2, strict=True)))
    if block.kind == blocks.TABLE:
        for index, row in enumerate(block.rows):
            yield Element(ROW, box, "".join(map(_tagged, row)), doctags.TABLE, not index)
    elif block.kind == blocks.ITEM:
        container = "ordered_list" if block.marker else "unordered_list"
        yield Element(block.kind, box, f"{block.marker} {_escaped(block.text)}".strip(), container)
    else:
        tags = {blocks.HEADING: f"{_LEVEL}{block.level}", **blocks.PLAIN_KINDS}
        language = f"<_{block.language}_>" if block.language else ""
        yield Element(tags.get(block.kind, block.kind), box, language + _escaped(block.text))


def _tagged(cell: Cell) -> str:
    kind = cell.kind if cell.text or cell.kind in blocks.PARTS else _EMPTY_CELL
    return f"<{kind}>{_escaped(cell.text)}"


def _escaped(text: Text) -> str:
    """DocTags has no way to escape, so print that could begin a tag gets HTML's."""
    return _TAG_START.sub("&lt;", blocks.plain(text))
