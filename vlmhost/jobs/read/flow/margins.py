"""Tells running headers, footers and page numbers from print that only stands in a margin."""

import dataclasses
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block, Page
from vlmhost.jobs.read.flow.joints import ENDED

_MARGIN = 0.12  # of the page's height, at its top and at its bottom
_REMEMBERED = 4  # pages; left and right ones differ
_LONGEST = 200  # characters
_COUNT = (
    r"(?:page|seite|p\.|s\.|p\u00e1gina|pagina|blatt)\W*\d+(?:\s*(?:/|of|von|de|sur|di)\s*\d+)?"
)
_PAGE_NUMBER = re.compile(rf"(?i)\W*(?:{_COUNT}|\d{{1,5}}(?:\s*(?:/|of)\s*\d+)?|[ivx]{{1,6}})\W*")
_SIGN = r"(?:[$\u00a3\u20ac\u00a5]|EUR|USD|GBP|CHF)"
_AMOUNT = r"(?<![\d.,])\d[\d.,']*[.,]\d\d(?![.,]?\d)"
_MONEY = re.compile(rf"{_SIGN}\s?{_AMOUNT}|{_AMOUNT}\s?{_SIGN}")
_BILL = re.compile(
    r"(?i)\b(?:invoice|receipt|iban|vat|amount due|balance|rechnung|quittung|mwst|factur[ae])"
)
_MAY_RUN = (blocks.TEXT, blocks.HEADING, blocks.FOOTNOTE, blocks.IN_FIGURE, blocks.CAPTION)
_TAGGED = (blocks.HEADER, blocks.FOOTER)


class Margins:
    """A bill has its number, its sender and their account in its margins, and keeps them once."""

    def __init__(self, *, is_paged: bool) -> None:
        self._is_paged = is_paged  # in a screenshot or a photo, nothing runs
        self._earlier = deque[Page](maxlen=_REMEMBERED)
        self._kept = deque[str](maxlen=100)

    def sorted_out(self, page: Page, following: Sequence[Page]) -> Page:
        """What is left as a header or footer is to be dropped. All of a margin moves to its end."""
        others = [
            (block, other)
            for other in (*self._earlier, *following)
            for block in other.blocks
            if block.kind in _TAGGED or _side(block, other)
        ]
        text = " ".join(b.plain for b in page.blocks if b.rows or len(b.plain) < _LONGEST)
        is_bill = bool(_MONEY.search(text) or (_BILL.search(text) and re.search(_AMOUNT, text)))
        found = list(self._judged(page, others, is_bill))
        self._earlier.append(page)
        found.sort(key=lambda pair: {blocks.HEADER: 0, None: 1, blocks.FOOTER: 2}[pair[0]])
        in_order = _masthead_first([block for _, block in found], page.size[1])
        return dataclasses.replace(page, blocks=tuple(in_order))

    def _judged(
        self, page: Page, others: Sequence[tuple[Block, Page]], is_bill: bool
    ) -> Iterator[tuple[str | None, Block]]:
        numbers = [each for each in page.blocks if _is_page_number(each, page)]
        for block in page.blocks:
            side = _side(block, page)
            is_tagged = block.kind in _TAGGED
            repeats = side and any(_is_alike(block, page, *other) for other in others)
            if not side and is_tagged:  # the model says so of the last lines of a short page too
                is_stamp = block.box and block.box.height > 3 * block.box.width
                kind = block.kind if is_stamp or not block.box else blocks.TEXT
                yield None, dataclasses.replace(block, kind=kind)
            elif not side:
                yield None, block
            elif block in numbers and (
                is_tagged or (self._is_paged and not (is_bill and block.plain.isdigit())) or repeats
            ):
                yield side, dataclasses.replace(block, kind=side)
            elif is_tagged or (block.kind in _MAY_RUN and (repeats or _is_beside(block, numbers))):
                is_kept = self._is_kept(block, is_bill, bool(repeats))
                kind = blocks.IN_MARGIN if is_tagged else block.kind
                yield (
                    (side if is_tagged or not is_kept else None),
                    dataclasses.replace(block, kind=kind if is_kept else side),
                )
            else:
                yield None, block

    def _is_kept(self, block: Block, is_bill: bool, repeats: bool) -> bool:
        is_long = len(block.plain) > _LONGEST
        is_heading = block.kind == blocks.HEADING  # the title, which later pages repeat
        if not (is_bill or is_long or is_heading or not self._is_paged):
            return False
        text = re.sub(f"(?i){_COUNT}", "", block.plain)
        if text in self._kept:
            return False
        self._kept.append(text)
        return True


def _masthead_first(page: list[Block], height: int) -> list[Block]:
    """The model may read what stands above a later column in the middle of a sentence."""
    for at, block in enumerate(page):
        if block.kind == blocks.TEXT and block.box and block.box.top > 0.3 * height:
            high = list(itertools.takewhile(lambda each: _is_high(each, height), page[at + 1 :]))
            rest = page[at + 1 + len(high) :] if high else []
            if rest and rest[0].plain[:1].islower() and not ENDED.search(block.plain):
                start = len(list(itertools.takewhile(lambda each: _is_high(each, height), page)))
                moved = [dataclasses.replace(each, kind=blocks.IN_MARGIN) for each in high]
                return [*page[:start], *moved, *page[start : at + 1], *rest]
    return page


def _is_high(block: Block, height: int) -> bool:
    is_line = bool(block.text) and len(block.plain) < 80 and not block.plain[0].islower()
    return is_line and block.box is not None and block.box.bottom < 0.2 * height


def _side(block: Block, page: Page) -> str | None:
    if not block.box or block.rows or not block.text:
        return None
    is_likely = block.kind in _TAGGED or re.fullmatch(f"(?i){_COUNT}", block.plain)
    reach = page.size[1] * _MARGIN * (2 if is_likely else 1)
    if block.box.bottom < reach:
        return blocks.HEADER
    return blocks.FOOTER if block.box.top > page.size[1] - reach else None


def _is_page_number(block: Block, page: Page) -> bool:
    """Unless the model says so, only if nothing is further out."""
    if not (block.box and (side := _side(block, page)) and _PAGE_NUMBER.fullmatch(block.plain)):
        return False
    if block.kind in _TAGGED or re.search(f"(?i){_COUNT}", block.plain):
        return True
    middles = [each.box.centre[1] for each in page.blocks if each.box and each.kind not in _TAGGED]
    if side == blocks.HEADER:
        return block.kind == blocks.TEXT and min(middles) > block.box.top
    return block.kind == blocks.TEXT and max(middles) < block.box.bottom


def _is_beside(block: Block, numbers: Sequence[Block]) -> bool:
    """Whether it is a single line, level with the page's number."""
    box = block.box
    return any(
        box
        and each.box
        and box.height < 2 * each.box.height
        and each.box.top < box.centre[1] < each.box.bottom
        for each in numbers
    )


def _is_alike(block: Block, page: Page, other: Block, other_page: Page) -> bool:
    """The same text at the same height. One number in it may go up with the page's."""
    if not (block.box and other.box):
        return False
    if abs(block.box.top / page.size[1] - other.box.top / other_page.size[1]) > 0.015:
        return False
    ours, theirs = (re.split(r"(\d{1,9})", each.plain.replace(" ", "")) for each in (block, other))
    if ours[::2] != theirs[::2]:
        return False
    steps = [int(a) - int(b) for a, b in zip(ours[1::2], theirs[1::2], strict=True) if a != b]
    is_counted = steps == [page.number - other_page.number] and block.kind != blocks.HEADING
    return not steps or is_counted
