"""Gives headings their levels, by their numbers and their print. The model gives all the first."""

import dataclasses
import re
import statistics
from typing import NamedTuple

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.page import Page

_DEEPEST = 5  # under the title, which makes the six of Markdown and HTML
_NUMBER = re.compile(r"(?:\d{1,2}|[A-Z](?=\.\d))((?:\.\d{1,2})*)\.?\s")
_LARGER = {"pdf": 1.06, "ocr": 1.3}  # OCR has only the height of the letters


class _Style(NamedTuple):
    depth: int  # of its number: 2 for `3.1`, and 0 if it has none
    size: float
    weight: int  # capitals count for more than bold
    step: float

    def is_over(self, other: "_Style") -> bool:
        if self.depth and other.depth:
            return self.depth < other.depth
        if self.size > self.step * other.size or other.size > self.step * self.size:
            return self.size > other.size
        return self.weight > other.weight or (not self.depth and other.depth > 1)


class Outline:
    """It goes by the headings so far, since a page is written before the next ones are read."""

    def __init__(self) -> None:
        self._open: list[tuple[_Style, int]] = []  # the headings that the text is under

    def levelled(self, page: Page) -> Page:
        title = _title_of(page) if page.number == 1 else None
        found = [
            dataclasses.replace(block, kind=blocks.TITLE)
            if block is title
            else self._levelled(block)
            for block in page.blocks
        ]
        return dataclasses.replace(page, blocks=tuple(found))

    def _levelled(self, block: Block) -> Block:
        if block.kind != blocks.HEADING:
            return block
        style = _style_of(block)
        while self._open and not self._open[-1][0].is_over(style):
            self._open.pop()
        level = max(self._open[-1][1] + 1 if self._open else 1, style.depth, block.level)
        self._open.append((style, level))
        return dataclasses.replace(block, level=min(level, _DEEPEST))


def _style_of(block: Block) -> _Style:
    number = _NUMBER.match(block.plain)
    depth = 1 + number[1].count(".") if number else 0
    weight = 2 * block.plain.isupper() + block.is_bold if block.size else 0
    return _Style(depth, block.size, weight, _LARGER["pdf" if "pdf" in block.sources else "ocr"])


def _title_of(page: Page) -> Block | None:
    """The one heading that is larger than all others and than the text."""
    headings = sorted((b for b in page.blocks if b.kind == blocks.HEADING), key=lambda b: -b.size)
    sizes = [block.size for block in page.blocks if block.size and block.kind != blocks.HEADING]
    if not (headings and sizes) or any(block.kind == blocks.TITLE for block in page.blocks):
        return None
    rival = max([statistics.median(sizes), *(each.size for each in headings[1:2])])
    style = _style_of(headings[0])
    return headings[0] if style.size > 1.1 * style.step * rival and not style.depth else None
