"""One web page, with no script and nothing from elsewhere."""

import itertools
import re
from collections.abc import Iterable, Iterator
from html import escape

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block, Rows, Span, Text
from vlmhost.jobs.read.formats.style import Style, safe_address
from vlmhost.jobs.read.page import Page

_HEAD = """<!DOCTYPE html>
<html>
<head>
<meta charset="UTF-8">
<meta name="generator" content="vlmhost read">
<meta name="viewport" content="width=device-width">
<title>{}</title>
<style>
body {{ font: 1rem/1.5 sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem; }}
table {{ border-collapse: collapse; margin: 1rem 0; }}
th, td {{ border: 1px solid #bbb; padding: 0.2rem 0.5rem; }}
img {{ max-width: 100%; }}
pre {{ overflow-x: auto; }}
</style>
</head>
<body>
"""
_BOXES = {blocks.TICKED: "\u2611 ", blocks.UNTICKED: "\u2610 "}
_SHIFTED = re.compile(r"([_^])\{([^{}\\]*)\}")


def html(pages: Iterable[Page], style: Style) -> Iterator[str]:
    yield _HEAD.format(escape(style.name))
    for is_list, alike in itertools.groupby(style.shown(pages), lambda b: b.kind == blocks.ITEM):
        if is_list:
            yield from _lists(alike)
        else:
            yield from (f"{_block(block, style)}\n" for block in alike)
    yield "</body>\n</html>\n"


def _lists(items: Iterable[Block]) -> Iterator[str]:
    tags: list[str] = []  # of the open lists. The last item of each is open too.
    for item in items:
        tag = "ol" if item.marker else "ul"
        while len(tags) > item.level or (len(tags) == item.level and tags[-1] != tag):
            yield f"</li>\n</{tags.pop()}>\n"
        if len(tags) == item.level:
            yield "</li>\n"
        else:
            tags.append(tag)
            yield f"<{tag}>\n"
        value = f' value="{int(item.marker[:-1])}"' if item.marker else ""
        yield f"<li{value}>{_inline(item.text)}"
    yield from (f"</li>\n</{tag}>\n" for tag in reversed(tags))


def _block(block: Block, style: Style) -> str:
    caption = _inline(block.caption.text) if block.caption else ""
    if block.kind == blocks.TABLE:
        caption = caption and f"<caption>{caption}</caption>\n"
        return f"<table>\n{caption}{_rows(block.rows)}</table>"
    if block.kind == blocks.FIGURE:
        address = style.address_of(block)
        image = f'<img src="{escape(address)}" alt="Figure">' if address else ""
        return f"<figure>{image}{caption and f'<figcaption>{caption}</figcaption>'}</figure>"
    if block.kind == blocks.CODE:
        return f"<pre><code>{escape(block.plain)}</code></pre>"
    if block.kind == blocks.FORMULA:  # as MathML, a formula could become a link to a script
        return f'<div class="formula">\\[{escape(block.plain)}\\]</div>'
    tags = {blocks.TITLE: "h1", blocks.HEADING: f"h{min(block.level + 1, 6)}"}
    tag = tags.get(block.kind, "p")
    return f"<{tag}>{_BOXES.get(block.kind, '')}{_inline(block.text)}</{tag}>"


def _inline(text: Text) -> str:
    return "".join(map(_span, text))


def _span(span: Span) -> str:
    if span.is_maths and (found := _SHIFTED.fullmatch(span.text)):
        tag = "sup" if found[1] == "^" else "sub"
        return f"<{tag}>{escape(found[2])}</{tag}>"
    if span.is_maths:
        return f'<span class="formula">\\({escape(span.text)}\\)</span>'
    address, text = safe_address(span.link), escape(span.text, quote=False)
    return f'<a href="{escape(address)}">{text}</a>' if address else text


def _rows(rows: Rows) -> str:
    cells: list[list[str]] = [[] for _ in rows]
    for down, across, cell in blocks.whole_cells(rows):
        tag = "td" if cell.kind == blocks.DATA else "th"
        spans = (("rowspan", len(down)), ("colspan", len(across)))
        attributes = "".join(f' {name}="{count}"' for name, count in spans if count > 1)
        cells[down[0]].append(f"<{tag}{attributes}>{_inline(cell.text)}</{tag}>")
    return "".join(f"<tr>{''.join(row)}</tr>\n" for row in cells)
