"""Makes a page of what the model wrote and the text layer, and says what is wrong with it."""

import dataclasses
from collections.abc import Sequence

from PIL import Image

from vlmhost.jobs.read import blocks, doctags
from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.joining import join
from vlmhost.jobs.read.line_ends import IsWord
from vlmhost.jobs.read.merge.page import UNPLACED, UNSURE_TABLE, merge
from vlmhost.jobs.read.page import Page
from vlmhost.jobs.read.strips import Strip
from vlmhost.jobs.read.tagging import blocks_of
from vlmhost.jobs.read.transcribe import Reading
from vlmhost.jobs.read.written import png_of
from vlmhost.library.doubts import CUT, EMPTY, LOOP
from vlmhost.text_layer.doubts import NO_OCR, TOO_MUCH_PRINT, UNREAD_PRINT
from vlmhost.text_layer.layer import TextLayer

_FAULTS = {
    CUT: "it has more text than --max-tokens or the context allows",
    LOOP: "the model began to repeat itself",
    EMPTY: "the model found no text",
}
_DOUBTS = {
    NO_OCR: "OCR cannot be had, so its print rests on the model alone",
    TOO_MUCH_PRINT: "it has more print than OCR reads, so that rests on the model alone",
    UNREAD_PRINT: "OCR cannot read some of its print, which may be wrong or missing",
    UNPLACED: "some of its words could not be placed, and are printed line by line",
    UNSURE_TABLE: "a table's words do not all fit its columns",
}
_FIGURE_MARGIN = 0.004  # of the page's width; the model's boxes are only that exact


def assemble(
    number: int,
    label: str,
    image: Image.Image,
    layer: TextLayer | None,
    readings: Sequence[tuple[Strip, Reading]],
    is_word: IsWord,
) -> Page:
    """`image` is upright. Without a layer, the page is the model's own reading."""
    found = blocks_of(
        join([(at, doctags.parse(each.doctags)) for at, each in readings]), image.size
    )
    faults = [(at, each.flag) for at, each in readings if each.flag]
    doubts: list[str] = []
    mended: list[str] = []
    if layer:
        merged = merge(found, layer, image, is_word)
        found, doubts = merged.blocks, [*layer.doubts, *merged.flags]
        if layer.lines and not layer.doubts:
            mended, faults = [flag for _, flag in faults], []
            doubts += [UNREAD_PRINT] if mended and merged.unread else []

    def where(strip: Strip) -> str:
        return f"from pixel row {strip.top} to {strip.bottom}, " if len(readings) > 1 else ""

    causes = [where(at) + _FAULTS[flag] for at, flag in faults]
    causes += [_DOUBTS.get(each, each.replace("_", " ")) for each in doubts]
    verdict = "was not read whole" if faults else "needs checking"
    return Page(
        number,
        image.size,
        tuple(_with_picture(block, image) for block in found),
        tuple(dict.fromkeys([*(flag for _, flag in faults), *doubts])),
        f"{label} {verdict}: {'; '.join(causes)}." if causes else None,
        tuple(dict.fromkeys(mended)),
        layer.turn if layer else 0,
    )


def _with_picture(block: Block, image: Image.Image) -> Block:
    if block.kind != blocks.FIGURE or not block.box:
        return block
    margin = _FIGURE_MARGIN * image.width
    left, top = (max(round(edge - margin), 0) for edge in block.box[:2])
    right = min(round(block.box.right + margin), image.width)
    bottom = min(round(block.box.bottom + margin), image.height)
    if right <= left or bottom <= top:
        return block
    return dataclasses.replace(block, png=png_of(image.crop((left, top, right, bottom))))
