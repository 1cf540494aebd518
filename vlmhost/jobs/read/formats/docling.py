"""A DoclingDocument as JSON. docling-core would hold all of one in memory, many times over."""

import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from PIL import Image

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block, Rows
from vlmhost.jobs.read.flow.joints import joined
from vlmhost.jobs.read.formats.style import Style, safe_address
from vlmhost.jobs.read.page import Page
from vlmhost.jobs.terminal.console import json_line

_Fields = dict[str, Any]

_VERSION = "1.12.0"  # of the schema
_BODY = "#/body"
_LISTS = ("children", "groups", "texts", "pictures", "tables", "pages")
_IN_MEMORY = 1 << 16  # bytes of each list; more goes to a temporary file
_LANGUAGES = (  # the schema allows no others but these and some rare ones
    "Bash C C# C++ CMake CSS Go HTML Java JavaScript JSON Kotlin Latex Lua Matlab Perl PHP Python "
    "Ruby Rust Scala SQL Swift TypeScript XML YAML"
)


def docling(pages: Iterable[Page], style: Style) -> Iterator[str]:
    with ExitStack() as stack:
        lists: dict[str, IO[str]] = {
            name: stack.enter_context(SpooledTemporaryFile(_IN_MEMORY, "w+", encoding="utf-8"))
            for name in _LISTS
        }
        document = _Document(lists, style)
        body = joined(map(document.with_page, pages))
        for is_list, alike in itertools.groupby(body, lambda block: block.kind == blocks.ITEM):
            for reference in [document.add_list(alike)] if is_list else map(document.add, alike):
                document.append("children", reference)
        yield from document.pieces()


class _Document:
    def __init__(self, lists: dict[str, IO[str]], style: Style) -> None:
        self._lists = lists
        self._counts = dict.fromkeys(lists, 0)
        self._style = style

    def with_page(self, page: Page) -> Page:
        fields = {
            "size": {"width": page.size[0], "height": page.size[1]},
            "page_no": page.number,
            "sources": page.sources,
            "flags": page.flags,
            "mended": page.mended,
            "turn": page.turn,
        }
        self.append("pages", fields, key=f'"{page.number}": ')
        return page

    def append(self, name: str, fields: _Fields, key: str = "") -> None:
        self._lists[name].write(", " * bool(self._counts[name]) + key + _json(fields))
        self._counts[name] += 1

    def add_list(self, items: Iterable[Block]) -> _Fields:
        """A nested list is the child of the item before it."""
        groups: list[_Fields] = []

        def new_group(parent: str) -> _Fields:
            own = f"#/groups/{self._counts['groups'] + len(groups)}"
            groups.append(_node(own, parent, "list", []) | {"name": "list"})
            return groups[-1]

        by_level = [new_group(_BODY)]
        for item, following in itertools.pairwise(itertools.chain(items, [Block(blocks.ITEM)])):
            del by_level[item.level :]
            group = by_level[-1]
            nested = [new_group(self._next("texts"))] if following.level > item.level else []
            children = [{"$ref": each["self_ref"]} for each in nested]
            group["children"].append(self.add(item, group["self_ref"], children))
            by_level += nested
        for group in groups:
            self.append("groups", group)
        return {"$ref": groups[0]["self_ref"]}

    def add(self, block: Block, parent: str = _BODY, children: Iterable[_Fields] = ()) -> _Fields:
        name = {blocks.TABLE: "tables", blocks.FIGURE: "pictures"}.get(block.kind, "texts")
        own = self._next(name)
        captions = [self.add(block.caption, own)] if block.caption else []
        label = blocks.PLAIN_KINDS.get(block.kind, block.kind)
        fields = _node(own, parent, label, [*captions, *children])
        if block.kind in (blocks.HEADER, blocks.FOOTER) and not self._style.keep_headers:
            fields["content_layer"] = "furniture"
        fields["prov"] = [
            {
                "page_no": page,
                "bbox": {edge: round(at, 1) for edge, at in zip("ltrb", box, strict=True)}
                | {"coord_origin": "TOPLEFT"},
                "charspan": [0, len(blocks.plain(block.text))],
            }
            for page, box in block.places
        ]
        if name == "texts":
            fields |= _text(block)
        else:
            fields |= {"captions": captions, "references": [], "footnotes": []}
            fields |= {"data": _table(block.rows)} if block.rows else self._image(block)
        self.append(name, fields)
        return {"$ref": own}

    def pieces(self) -> Iterator[str]:
        start = {"schema_name": "DoclingDocument", "version": _VERSION, "name": self._style.name}
        root = {
            "self_ref": _BODY,
            "content_layer": "body",
            "name": "_root_",
            "label": "unspecified",
        }
        yield f'{_json(start)[:-1]}, "body": {_json(root)[:-1]}, "children": ['
        yield from self._contents("children")
        yield "]}"
        for name in ("groups", "texts", "pictures", "tables"):
            yield f', "{name}": ['
            yield from self._contents(name)
            yield "]"
        yield ', "key_value_items": [], "form_items": [], "pages": {'
        yield from self._contents("pages")
        yield "}}\n"

    def _contents(self, name: str) -> Iterator[str]:
        self._lists[name].seek(0)
        return iter(partial(self._lists[name].read, _IN_MEMORY), "")

    def _next(self, name: str) -> str:
        return f"#/{name}/{self._counts[name]}"

    def _image(self, figure: Block) -> _Fields:
        if not (address := self._style.address_of(figure)):
            return {}
        width, height = Image.open(io.BytesIO(figure.png)).size
        size = {"width": width, "height": height}
        return {"image": {"mimetype": "image/png", "dpi": 72, "size": size, "uri": address}}


def _json(fields: _Fields) -> str:
    return json_line(fields).rstrip("\n")


def _node(own: str, parent: str, label: str, children: list[_Fields]) -> _Fields:
    return {
        "self_ref": own,
        "parent": {"$ref": parent},
        "children": children,
        "content_layer": "body",
        "label": label,
    }


def _text(block: Block) -> _Fields:
    fields: _Fields = {"orig": block.plain, "text": block.plain}
    if block.kind == blocks.HEADING:
        fields["level"] = block.level
    elif block.kind == blocks.ITEM:
        fields |= {"enumerated": bool(block.marker), "marker": block.marker}
    elif block.kind == blocks.CODE:
        is_known = block.language in _LANGUAGES.split()
        fields["code_language"] = block.language if is_known else "unknown"
    addresses = ((span.text, safe_address(span.link)) for span in block.text)
    if links := [{"text": text, "address": address} for text, address in addresses if address]:
        fields["meta"] = {"vlmhost__links": links}  # the schema's own link is for a whole block
    return fields


def _table(rows: Rows) -> _Fields:
    grid: list[list[_Fields]] = [[{}] * len(row) for row in rows]
    cells = []
    for down, across, cell in blocks.whole_cells(rows):
        fields = {
            "row_span": len(down),
            "col_span": len(across),
            "start_row_offset_idx": down.start,
            "end_row_offset_idx": down.stop,
            "start_col_offset_idx": across.start,
            "end_col_offset_idx": across.stop,
            "text": blocks.plain(cell.text),
            "column_header": cell.kind == blocks.COLUMN_HEADER,
            "row_header": cell.kind == "rhed",
            "row_section": cell.kind == "srow",
        }
        cells.append(fields)
        for row, column in itertools.product(down, across):
            grid[row][column] = fields
    return {"table_cells": cells, "num_rows": len(rows), "num_cols": len(rows[0]), "grid": grid}
