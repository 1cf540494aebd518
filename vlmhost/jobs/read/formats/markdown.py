"""CommonMark, with GitHub's tables and maths. Print that looks like markup is escaped."""

import re
from collections.abc import Iterable, Iterator

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block, Rows, Span, Text
from vlmhost.jobs.read.formats.style import Style, safe_address
from vlmhost.jobs.read.page import Page

# Only where it could be markup, so that the text stays easy to read and to search.
_MARKUP = re.compile(
    r"[*`]|\\(?![\w ])|\\(?=_)|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(|~(?=.*~)"
    r"|\$(?=\$|\S[^$]*(?<=\S)\$(?!\d))"
)
_HTML = re.compile(r"<(?=[A-Za-z/!?]|\S*@|\Z)|&(?=#?\w+;)")
_BLOCK_START = re.compile(
    r"\A(?=#+(?:\s|\Z)|>|[-+](?:\s|\Z)|[-=\s]{3,}\Z|\[[ xX]\](?!\()|\[(?:\\.|[^\]\\])*\]:)"
    r"|(?P<number>\A\d{1,9})(?=[.)](?:\s|\Z))"
)
_BULLETS = {blocks.ITEM: "-", blocks.TICKED: "- [x]", blocks.UNTICKED: "- [ ]"}


def markdown(pages: Iterable[Page], style: Style) -> Iterator[str]:
    previous = None
    indents: list[int] = []  # where the text of the last item of each level begins
    for block in style.shown(pages):
        is_in_list = previous and previous.kind in _BULLETS and block.kind in _BULLETS
        indent = 0
        if block.kind == blocks.ITEM:
            if 0 < len(indents) < block.level and block.marker[:-1] not in ("", "1"):
                is_in_list = False  # only a 1 begins a list right under a line of text
            del indents[block.level - 1 :]
            indent = indents[-1] if indents else 0
            indents.append(indent + len(block.marker or "-") + 1)
        space = "" if not previous or is_in_list else "\n"
        yield f"{space}{' ' * indent}{_block(block, style)}\n"
        previous = block


def _block(block: Block, style: Style) -> str:
    caption = [_paragraph(block.caption.text)] if block.caption else []
    if block.kind == blocks.TABLE:
        return "\n\n".join([*caption, _table(block.rows)])
    if block.kind == blocks.FIGURE:
        address = style.address_of(block)
        return "\n\n".join([f"![Figure]({address})" if address else "<!-- image -->", *caption])
    if block.kind == blocks.CODE:
        fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", block.plain))])
        return f"{fence}{block.language.lower()}\n{block.plain}\n{fence}"
    if block.kind == blocks.FORMULA:
        return f"$${_tex(block.plain)}$$"
    if block.kind in (blocks.TITLE, blocks.HEADING):
        level = 1 if block.kind == blocks.TITLE else min(block.level + 1, 6)
        return "#" * level + " " + re.sub(r"(?<!\S)(?=#+\Z)", r"\\", _inline(block.text))
    if block.kind in _BULLETS:
        return f"{block.marker or _BULLETS[block.kind]} {_paragraph(block.text)}".rstrip()
    return _paragraph(block.text)


def _paragraph(text: Text) -> str:
    return _BLOCK_START.sub(lambda found: f"{found['number'] or ''}\\", _inline(text).strip(), 1)


def _inline(text: Text) -> str:
    has_maths = any(span.is_maths for span in text)
    pieces = [_span(span, has_maths) for span in text]
    for at, span in enumerate(text[1:]):
        if span.link and pieces[at].endswith("!"):  # or the link would be a picture
            pieces[at] = pieces[at][:-1] + r"\!"
    return "".join(pieces)


def _span(span: Span, is_beside_maths: bool) -> str:
    if span.is_maths:
        return f"${_tex(span.text)}$"
    text = _MARKUP.sub(r"\\\g<0>", span.text)
    text = _HTML.sub(lambda found: "&lt;" if found[0] == "<" else "&amp;", text)
    if is_beside_maths:
        text = re.sub(r"(?<!\\)\$", r"\\$", text)
    if address := safe_address(span.link):
        return "[" + re.sub(r"[\[\]]", r"\\\g<0>", text) + f"]({address})"
    return text


def _tex(tex: str) -> str:
    """To TeX a space is nothing, and to a reader that knows no maths it parts a tag or a link."""
    tex = re.sub(r"(?<!\\)\$", r"\\$", " ".join(tex.split())).replace("`", "'")
    return re.sub(r"<(?=\S)|\](?=\()|\\\Z", r"\g<0> ", tex)


def _table(rows: Rows) -> str:
    """Markdown has one header row and no spans. A label is repeated in each cell that it is for."""
    headers, width = blocks.header_rows(rows), len(rows[0])
    texts = [[""] * width for _ in rows]
    for down, across, cell in blocks.whole_cells(rows):
        text = _inline(cell.text).replace("|", r"\|")
        for row in down:
            for column in across if down[0] < headers else across[:1]:
                texts[row][column] = text
    columns = zip(*texts[:headers], strict=True)
    names = [" ".join(dict.fromkeys(filter(None, column))) for column in columns] or [""] * width
    lines = [names, ["---"] * width, *texts[headers:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
