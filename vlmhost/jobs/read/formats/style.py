"""What the formats share."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import quote

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.flow.joints import joined
from vlmhost.jobs.read.page import Page

_HARMLESS = re.compile(r"(?i)(?:https?|ftp|mailto|tel):")


@dataclass(frozen=True)
class Style:
    name: str  # of the document
    keep_headers: bool = False
    save_figure: Callable[[Block], str] | None = None  # gives the path, relative to the output

    def shown(self, pages: Iterable[Page]) -> Iterator[Block]:
        return (block for block in joined(pages) if self.shows(block))

    def shows(self, block: Block) -> bool:
        is_empty = not (block.text or block.rows or block.marker)
        if is_empty and block.kind not in (blocks.FIGURE, blocks.TICKED, blocks.UNTICKED):
            return False
        return self.keep_headers or block.kind not in (blocks.HEADER, blocks.FOOTER)

    def address_of(self, figure: Block) -> str | None:
        if not (self.save_figure and figure.png):
            return None
        return quote(self.save_figure(figure), errors="surrogateescape")


def safe_address(link: str) -> str | None:
    """With nothing that could end it, in any format. None for one that could run a script."""
    return quote(link, "%/:?#@!$&*+,;=~", errors="replace") if _HARMLESS.match(link) else None
