"""Gives the items of a list their levels, by their indents. The model gives all the first."""

import dataclasses

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.merge.runs import is_right_to_left
from vlmhost.jobs.read.page import Page
from vlmhost.text_layer.layer import Box

# In sizes of the print. `10.` may begin a digit further left than `9.`
_LEAST_INDENT, _MOST_INDENT = 0.8, 6
_CENTRED = 0.1


def with_nested_lists(page: Page) -> Page:
    """An item is at most one level deeper than the one before it, and the first is at 1."""
    found = []
    parents: list[Box] = []  # the last item of each level
    for block in page.blocks:
        if block.box and _has_known_indent(block):
            box = block.box._replace(left=block.box.left + block.indent)
            if parents and box.top < parents[-1].top:  # in the next column
                parents = []
            while parents and not _is_indented(box, parents[-1], block.size):
                parents.pop()
            parents.append(box)
            block = dataclasses.replace(block, level=len(parents))
        else:
            parents = []
        found.append(block)
    return dataclasses.replace(page, blocks=tuple(found))


def _has_known_indent(block: Block) -> bool:
    """OCR reads some bullets and misses others, which would look like an indent."""
    is_item = block.kind == blocks.ITEM and bool(block.text)
    return is_item and block.sources == {"pdf"} and not is_right_to_left(block.plain)


def _is_indented(box: Box, parent: Box, size: float) -> bool:
    is_centred = abs(box.centre[0] - parent.centre[0]) < _CENTRED * size
    return _LEAST_INDENT * size < box.left - parent.left < _MOST_INDENT * size and not is_centred
