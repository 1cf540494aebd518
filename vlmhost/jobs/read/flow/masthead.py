"""The model may read what stands above a later column in the middle of a sentence."""

import dataclasses
import itertools

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.flow.joints import ENDED
from vlmhost.jobs.read.page import Page

_TOP = 0.2  # of the page's height
_LONGEST_LINE = 80  # characters


def with_masthead_first(page: Page) -> Page:
    def is_high(block: Block) -> bool:
        is_line = 0 < len(block.plain) < _LONGEST_LINE and not block.plain[0].islower()
        return is_line and block.box is not None and block.box.bottom < _TOP * page.size[1]

    groups = [list(alike) for _, alike in itertools.groupby(page.blocks, is_high)]
    for at, (before, high, after) in enumerate(zip(groups, groups[1:], groups[2:], strict=False)):
        is_cut = before[-1].kind == blocks.TEXT and not ENDED.search(before[-1].plain)
        if is_high(high[0]) and is_cut and after[0].plain[:1].islower():
            moved = [
                dataclasses.replace(each, kind=blocks.IN_MARGIN) for each in groups.pop(at + 1)
            ]
            groups.insert(int(is_high(groups[0][0])), moved)
            return dataclasses.replace(page, blocks=tuple(itertools.chain.from_iterable(groups)))
    return page
