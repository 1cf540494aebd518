"""Tells running headers, footers and page numbers from print that only stands in a margin."""

import dataclasses
import re
import statistics
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.page import Page
from vlmhost.text_layer.layer import Box

_MARGIN = 0.11  # of the page's height, at its top and at its bottom
_REMEMBERED = 4  # pages; left and right ones differ
_LONGEST = 200  # characters
_MOST = 40  # blocks in the margins; with more, the page is full to its edges

_DIGITS = re.compile(r"\d{1,9}")
_OF = r"(?:\s*(?:/|of|von|de|sur|di)\s*\d+)?"
_COUNT = re.compile(rf"(?i)\b(?:page|seite|p\.|s\.|p[a\u00e1]gina|blatt)\W*\d+{_OF}")
_NUMBER = re.compile(
    rf"(?i)[-\u2013\u2014|\[ ]*(?:\d{{1,5}}{_OF}|[ivx]{{1,6}})[-\u2013\u2014|\] ]*"
)
_SIGN = r"(?:[$\u00a3\u20ac\u00a5]|EUR|USD|GBP|CHF)"
_AMOUNT = r"(?<![\d.,])\d[\d.,']{0,20}[.,]\d\d(?![.,]?\d)"
_MONEY = re.compile(rf"{_SIGN}\s?{_AMOUNT}|{_AMOUNT}\s?{_SIGN}")
_BILL = re.compile(
    r"(?i)\b(?:invoice|receipt|iban|vat|total|amount due|balance|rechnung|quittung|mwst|factur)"
)
_MAY_RUN = (blocks.TEXT, blocks.HEADING, blocks.FOOTNOTE, blocks.IN_FIGURE, blocks.CAPTION)
_TAGGED = (blocks.HEADER, blocks.FOOTER)  # by the model


class _Marginal(NamedTuple):
    at: int  # among the blocks of its page
    block: Block
    box: Box  # in shares of the page's height
    side: str
    page: int


class Margins:
    """A bill has its number, its sender and their account in its margins, and keeps them once."""

    def __init__(self, *, is_paged: bool) -> None:
        self._is_paged = is_paged  # in a screenshot or a photo, nothing runs
        self._earlier = deque[list[_Marginal]](maxlen=_REMEMBERED)
        self._kept = deque[str](maxlen=100)

    def sorted_out(self, page: Page, following: Sequence[Page]) -> Page:
        """What is left as a header or footer is to be dropped. They move to the page's ends."""
        own, is_bill = _marginals(page), _is_bill(page)
        others = [each for some in (*self._earlier, *map(_marginals, following)) for each in some]
        self._earlier.append(own)
        ends: dict[str, list[Block]] = {blocks.HEADER: [], blocks.FOOTER: []}
        running = self._running(own, others, page)
        for each in running:
            kind = blocks.IN_MARGIN if self._is_kept(each.block, is_bill) else each.side
            ends[each.side].append(dataclasses.replace(each.block, kind=kind))
        moved = {each.at for each in running}
        body = [_as_body(block) for at, block in enumerate(page.blocks) if at not in moved]
        return dataclasses.replace(page, blocks=(*ends[blocks.HEADER], *body, *ends[blocks.FOOTER]))

    def _running(
        self, own: Sequence[_Marginal], others: Sequence[_Marginal], page: Page
    ) -> list[_Marginal]:
        tagged = [each for each in own if each.block.kind in _TAGGED]
        if not self._is_paged:
            return tagged
        sizes = [block.size for block in page.blocks if block.size]
        largest = 1.5 * statistics.median(sizes) if sizes else 0
        plain = [e for e in own if e.block.kind in _MAY_RUN and e.block.size <= largest]
        numbers = [each for each in (*tagged, *plain) if _is_page_number(each.block)]
        likely = [
            each
            for each in plain
            if any(_is_beside(each.box, number.box) for number in numbers)
            or any(_is_alike(each, other) for other in others)
        ]
        aside = {each.at for each in (*tagged, *likely)}
        body = [
            b.box for at, b in enumerate(page.blocks) if at not in aside and b.box and _is_text(b)
        ]
        apart = [each for each in likely if _is_apart(each, body)]
        return sorted([*tagged, *apart], key=lambda each: each.at)

    def _is_kept(self, block: Block, is_bill: bool) -> bool:
        text = _COUNT.sub("", block.plain).strip()
        if _is_page_number(block) and not (is_bill and text.isdigit() and len(text) > 3):
            return not (self._is_paged or _COUNT.search(block.plain))
        if text in self._kept or not (is_bill or len(text) > _LONGEST or not self._is_paged):
            return False
        self._kept.append(text)
        return True


def _marginals(page: Page) -> list[_Marginal]:
    found = []
    for at, block in enumerate(page.blocks):
        if block.box and block.text:
            box = Box(*(edge / page.size[1] for edge in block.box))
            is_likely = block.kind in _TAGGED or _COUNT.fullmatch(block.plain)
            reach = _MARGIN * (2 if is_likely else 1)
            if box.bottom < reach or box.top > 1 - reach:
                side = blocks.HEADER if box.bottom < reach else blocks.FOOTER
                found.append(_Marginal(at, block, box, side, page.number))
    return found if len(found) <= _MOST else []


def _as_body(block: Block) -> Block:
    """The model takes the last lines of a short page for a footer too."""
    if block.kind not in _TAGGED or _is_upright(block):
        return block
    return dataclasses.replace(block, kind=blocks.TEXT)


def _is_upright(block: Block) -> bool:
    """As a stamp along the page's side is."""
    return block.box is not None and block.box.height > 3 * block.box.width


def _is_text(block: Block) -> bool:
    return block.kind not in (blocks.FIGURE, blocks.IN_FIGURE) and not _is_upright(block)


def _is_bill(page: Page) -> bool:
    text = " ".join(b.plain for b in page.blocks if b.rows or len(b.plain) < _LONGEST)
    return bool(_MONEY.search(text) or (_BILL.search(text) and re.search(_AMOUNT, text)))


def _is_page_number(block: Block) -> bool:
    return bool(_NUMBER.fullmatch(block.plain) or _COUNT.fullmatch(block.plain))


def _is_beside(box: Box, number: Box) -> bool:
    """Whether it is a single line, level with the page's number."""
    return box.height <= 2 * number.height and number.top <= box.centre[1] <= number.bottom


def _is_apart(each: _Marginal, body: Sequence[Box]) -> bool:
    """Whether the page has a body, and there is clear space between that and it."""
    if not (body and (box := each.block.box)):
        return False
    if _COUNT.fullmatch(each.block.plain):
        return True
    if each.side == blocks.HEADER:
        gap = min(other.top for other in body) - box.bottom
    else:
        gap = box.top - max(other.bottom for other in body)
    return gap > (0 if _is_page_number(each.block) else 1.2 * each.block.size)


def _is_alike(each: _Marginal, other: _Marginal) -> bool:
    """The same text at the same height, but for a number that counts the pages."""
    if abs(each.box.top - other.box.top) > 0.015:
        return False
    texts = [marginal.block.plain.replace(" ", "") for marginal in (each, other)]
    if len({_DIGITS.sub("", text) for text in texts}) > 1:
        return False
    ours, theirs = (Counter(map(int, _DIGITS.findall(text))) for text in texts)
    steps = [a - b for a in ours - theirs for b in theirs - ours]
    # A short text such as `Order 1001` or `Exhibit 2` may go up by one for each page too.
    may_count = bool(_COUNT.search(each.block.plain)) or len(each.block.plain) > 30
    return ours == theirs or (may_count and steps == [each.page - other.page])
