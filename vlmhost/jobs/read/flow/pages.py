"""Looks at each page beside its neighbours. It holds a few pages, however many there are."""

import itertools
from collections.abc import Iterable, Iterator

from vlmhost.jobs.read.flow.joints import with_joints
from vlmhost.jobs.read.flow.lists import with_nested_lists
from vlmhost.jobs.read.flow.margins import Margins
from vlmhost.jobs.read.flow.masthead import with_masthead_first
from vlmhost.jobs.read.flow.outline import Outline
from vlmhost.jobs.read.line_ends import IsWord, LineEnds
from vlmhost.jobs.read.page import Page

_AHEAD = 2  # pages; a header may come again only on the next left or right page


def in_context(pages: Iterable[Page], is_word: IsWord, *, is_paged: bool) -> Iterator[Page]:
    margins, outline = Margins(is_paged=is_paged), Outline()
    pages = iter(pages)
    window, previous = list(itertools.islice(pages, _AHEAD + 1)), None
    while window:
        page = with_masthead_first(margins.sorted_out(window.pop(0), window))
        page = with_nested_lists(outline.levelled(page))
        texts = (block.plain for each in (previous, page) if each for block in each.blocks)
        yield (previous := with_joints(page, previous, LineEnds(is_word, texts)))
        window += itertools.islice(pages, 1)
