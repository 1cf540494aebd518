"""A page that has been read."""

from dataclasses import dataclass, field

from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.tagging import doctags_of


@dataclass(frozen=True)
class Page:
    number: int
    size: tuple[int, int]  # in pixels, as it was drawn and set upright
    blocks: tuple[Block, ...] = field(default=(), repr=False)
    flags: tuple[str, ...] = ()  # why it may not be whole
    problem: str | None = None  # the same as a sentence
    mended: tuple[str, ...] = ()  # the model's faults that the text layer has made good
    turn: int = 0  # the degrees anticlockwise by which it was set upright

    @property
    def sources(self) -> tuple[str, ...]:
        """What its characters rest on: `pdf`, `ocr` or `model`."""
        read = (block.sources for block in self.blocks if block.text or block.rows)
        return tuple(sorted(frozenset[str]().union(*read)))

    @property
    def doctags(self) -> str:
        return doctags_of(self.blocks, self.size)
