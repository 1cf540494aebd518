"""DocTags, the markup that the model writes, as a flat list of elements and back.

Going through this list mends whatever is unclosed or misplaced, so that no text is lost.
"""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

GRID = 500  # a location is in 500ths of the page
TABLE, ROW = "otsl", "row"  # DocTags has no tag for a row, only <nl> at its end

Box = tuple[float, float, float, float]  # left, top, right and bottom

_LISTS = ("ordered_list", "unordered_list")
_FIGURES = ("picture", "chart")
_FIGURE_CLASS = re.compile(r"\s*<[a-z_]+>")  # such as <logo>
_TEXTS = (
    "title|section_header_level_[1-6]|text|caption|footnote|formula|code|page_header|page_footer"
    "|checkbox_selected|checkbox_unselected|list_item|paragraph|smiles"
)
_WRAPPERS = "doctag|page_break|group|inline|form|references|document_index"
_CELL = "fcel|ecel|lcel|ucel|xcel|ched|rhed|srow"
_FIELDS = "key_value_region"
_BLOCKS = "|".join([_TEXTS, TABLE, _FIELDS, *_LISTS, *_FIGURES])

_BLOCK = re.compile(rf"<({_BLOCKS})>(.*?)(?:</\1>|\Z)", re.DOTALL)
_BOX = re.compile(r"\s*" + r"<loc_(\d{1,3})>" * 4)
_STRAY = re.compile(rf"</?(?:{_BLOCKS}|{_WRAPPERS})>|<loc_\d+>|<(?:l(?:oc?)?|loc_\d*)\Z")
EMPTY_TABLE = re.compile(r"<otsl>(?:<loc_\d+>){4}(?:</otsl>|<caption>)\Z")  # as it is being written
FIRST_CELL = "<ched>"
CELL_TAG = re.compile(rf"<(?:{_CELL})>")
TAG = re.compile(rf"(</?(?:{_BLOCKS}|{_WRAPPERS}|{_CELL}|nl|loc_\d+|_[\w+#]+_)>)")


@dataclass(frozen=True)
class Element:
    """A block of a page, an item of a list or a row of a table."""

    tag: str
    box: Box | None
    content: str
    container: str = ""  # the tag of its list or table
    is_first: bool = False  # of its container

    @property
    def text(self) -> str:
        return " ".join(TAG.sub(" ", self.content).split())


def parse(doctags: str) -> list[Element]:
    elements: list[Element] = []
    end = 0
    for block in _BLOCK.finditer(doctags):
        elements += _loose_text(doctags[end : block.start()])
        elements += _elements_of(block[1], block[2])
        end = block.end()
    return elements + _loose_text(doctags[end:])


def cells_of(row: Element) -> list[str]:
    """Each with its tag."""
    return re.split(f"(?={CELL_TAG.pattern})", row.content)[1:]


def serialise(elements: Sequence[Element]) -> str:
    return "<doctag>" + "".join(f"{_markup(block)}\n" for block in groups(elements)) + "</doctag>"


def _elements_of(tag: str, inside: str) -> list[Element]:
    if tag in _LISTS:
        items = parse(inside)
        return _contained([dataclasses.replace(item, tag="list_item") for item in items], tag)
    box, content = _located(inside)
    if tag == TABLE:
        cells, *notes = re.split("(?=<caption>|<footnote>)", content, maxsplit=1)
        return _contained([*_rows(_STRAY.sub("", cells), box), *parse("".join(notes))], TABLE)
    if tag == _FIELDS:
        fields = re.split(r"</?(?:key|value|link)_\d+>", content)
        return [element for field in fields for element in _elements_of("text", field)]
    if tag in _FIGURES:
        if (found := _FIGURE_CLASS.match(content)) and not TAG.search(found[0]):
            content = content[found.end() :]
        has_data = CELL_TAG.search(content)
        inner = _elements_of(TABLE, content) if has_data else parse(content)
        return [Element("picture", box, ""), *inner]
    content = CELL_TAG.sub(" ", _STRAY.sub(" ", content)).replace("<nl>", " ").strip()
    container = "unordered_list" if tag == "list_item" else ""
    tag = "text" if tag in ("paragraph", "smiles") else tag
    return [Element(tag, box, content, container)] if content else []


def _contained(elements: list[Element], container: str) -> list[Element]:
    return [
        dataclasses.replace(each, container=container, is_first=not index)
        for index, each in enumerate(elements)
    ]


def _rows(cells: str, box: Box | None) -> Iterator[Element]:
    """Only the table has a location, so its rows are taken to be equally high."""
    rows = [row.strip() for row in cells.split("<nl>") if row.strip()]
    for index, row in enumerate(rows):
        share = None
        if box:
            left, top, right, bottom = box
            height = (bottom - top) / len(rows)
            share = (left, top + index * height, right, top + (index + 1) * height)
        # docling-core would take the next tag for the text of a cell that has none.
        row = re.sub(r"<(?:fcel|.hed|srow)>\s*(?=<(?:.cel|.hed|srow)>|\Z)", "<ecel>", row)
        yield Element(ROW, share, row if CELL_TAG.match(row) else f"<fcel>{row}")


def _loose_text(between: str) -> list[Element]:
    """On a screenshot, the model may write locations and text with no tag around them."""
    pieces = re.split(r"(?<!\d>)(?=<loc_\d+><loc_)", between)
    inside = (re.sub(rf"</?(?:{_WRAPPERS})>", "", piece) for piece in pieces)
    return [element for each in inside for element in _elements_of("text", each)]


def _located(inside: str) -> tuple[Box | None, str]:
    if not (found := _BOX.match(inside)):
        return None, inside
    left, top, right, bottom = map(float, found.groups())
    return (left, top, max(left, right), max(top, bottom)), inside[found.end() :]


def groups(elements: Sequence[Element]) -> Iterator[Sequence[Element]]:
    """Each list and each table as one, and every other element alone."""
    starts = [
        index
        for index, each in enumerate(elements)
        if not (index and each.container)
        or each.is_first
        or each.container != elements[index - 1].container
    ]
    return (elements[a:b] for a, b in itertools.pairwise([*starts, len(elements)]))


def _markup(block: Sequence[Element]) -> str:
    inside = "".join(
        f"{each.content}<nl>"
        if each.tag == ROW
        else f"<{each.tag}>{_location([each])}{each.content}</{each.tag}>"
        for each in block
    )
    container = block[0].container
    location = _location([each for each in block if each.tag == ROW])
    return f"<{container}>{location}{inside}</{container}>" if container else inside


def _location(elements: Sequence[Element]) -> str:
    """Of the box around them all."""
    if not (boxes := [each.box for each in elements if each.box]):
        return ""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    left, top = (min(max(round(min(each)), 0), GRID - 1) for each in (lefts, tops))
    # Never empty, since docling-core crops the page to a picture's box.
    right, bottom = max(round(max(rights)), left + 1), max(round(max(bottoms)), top + 1)
    return "".join(f"<loc_{min(edge, GRID)}>" for edge in (left, top, right, bottom))
