"""Accounts for every word of a page's text layer. It needs no model, only what one wrote."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from PIL import Image
from rapidfuzz import fuzz

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block, Rows, Span
from vlmhost.jobs.read.line_ends import IsWord, LineEnds
from vlmhost.jobs.read.merge import texts
from vlmhost.jobs.read.merge.claims import claims_of, said_in
from vlmhost.jobs.read.merge.ink import Ink
from vlmhost.jobs.read.merge.layout import regions_of
from vlmhost.jobs.read.merge.missed_tables import missed_tables
from vlmhost.jobs.read.merge.order import with_added
from vlmhost.jobs.read.merge.paragraphs import kind_of, paragraphs_of
from vlmhost.jobs.read.merge.runs import Run, box_of, flat, height_of, key_of, rows_of
from vlmhost.jobs.read.merge.skew import Skew
from vlmhost.jobs.read.merge.tables import table_of
from vlmhost.jobs.read.merge.wording import Wording, is_beyond_ocr
from vlmhost.text_layer import vertical
from vlmhost.text_layer.layer import Box, Line, TextLayer, turned

UNPLACED, UNSURE_TABLE = "unplaced", "unsure_table"

_MAX_RUNS = 20_000  # on one page; more are printed row by row
_ALIKE = 60  # of 100, for the model's reading of a block and the layer's
_LABEL = 30  # characters; shorter texts in a figure are printed together
_TELLING = re.compile(r"[^\W\d_]{4}|\d{2}|^\(\d\w?\)$")  # a word that a formula must not swallow


@dataclass(frozen=True)
class Merged:
    blocks: list[Block]
    flags: list[str]
    unread: list[Box]  # print that neither the layer nor the model has read


def merge(said: Sequence[Block], layer: TextLayer, page: Image.Image, is_word: IsWord) -> Merged:
    """`said` is the model's reading of the upright `page`. It may be cut short, or empty."""
    downwards, others = vertical.parted(layer)
    if not downwards:
        return _merge_level(said, layer, page, is_word)
    # The model does not know their order, so they are laid out from the layer alone.
    boxes = [line.box for line in downwards]
    beside = [
        each
        for each in said
        if each.box and (each.kind == blocks.FIGURE or not any(map(each.box.overlap, boxes)))
    ]
    rest = _merge_level(beside, replace(layer, lines=tuple(others)), page, is_word)
    own = _merge_downwards(downwards, layer, page, is_word)
    top = min(box.top for box in boxes)
    above = sum(each.box is not None and each.box.top < top for each in rest.blocks)
    found = [*rest.blocks[:above], *own.blocks, *rest.blocks[above:]]
    return Merged(found, sorted({*rest.flags, *own.flags}), rest.unread)


def _merge_downwards(
    lines: Sequence[Line], layer: TextLayer, page: Image.Image, is_word: IsWord
) -> Merged:
    width, height = layer.size
    level = tuple(vertical.laid_level(line, width) for line in lines)
    quarter = TextLayer((height, width), level, slope=layer.slope)
    merged = _merge_level([], quarter, turned(page, 90), is_word)

    def turned_back(box: Box) -> Box:
        return Box(width - box.bottom, box.left, width - box.top, box.right)

    found = [replace(each, box=each.box and turned_back(each.box)) for each in merged.blocks]
    return replace(merged, blocks=found)


def _merge_level(
    said: Sequence[Block], layer: TextLayer, page: Image.Image, is_word: IsWord
) -> Merged:
    skew = Skew.of(layer)
    runs = [Run.of_line(skew.level_line(line)) for line in layer.lines if line.words]
    if not runs and layer.doubts:  # there is print, and only the model has read it
        return Merged(list(said), [], [])
    words = [word.box for run in runs for word in run.words]
    ink = Ink(skew.level_image(page), words, height_of(runs) if runs else page.height)
    merging = _Merging(
        runs, layer.unread, Wording(ink, LineEnds(is_word, (run.text for run in runs)))
    )
    found = list(map(skew.restore, merging.page(list(map(skew.level_block, said)))))
    covered = [each.box for each in found if each.box and blocks.MODEL in each.sources]
    unread = [box for box in layer.unread if not any(o.contains(*box.centre) for o in covered)]
    return Merged(found, sorted(merging.flags), unread)


class _Merging:
    def __init__(self, runs: Sequence[Run], unread: Sequence[Box], wording: Wording) -> None:
        self.flags: set[str] = set()
        self._runs = runs
        self._unread = unread
        self._wording = wording
        self._printed = key_of("".join(run.text for run in runs))
        sizes = sorted(run.size for run in runs for _ in run.words)
        self._body_size = sizes[len(sizes) * 7 // 10] if sizes else 1  # notes may be half a page

    def page(self, said: Sequence[Block]) -> list[Block]:
        if len(self._runs) > _MAX_RUNS:
            return self._unplaced(self._runs)
        if not said:
            return list(self._laid_out(self._runs))
        owned, free = claims_of(said, self._runs)
        layout = regions_of([*flat(owned), *free])
        added: list[Block] = []
        in_tables = set[Run]()
        for runs in missed_tables(said, owned, layout):
            if table := self._table_of(runs):
                added.append(table)
                in_tables.update(runs)
        placed: list[Block] = []
        for block, claimed in zip(said, owned, strict=True):
            runs = [run for run in claimed if run not in in_tables]
            if len(runs) < len(claimed):
                filled = None  # what is left of it is laid out anew
            else:
                filled = self._filled(block, runs) if runs else self._unless_made_up(block, placed)
            free += runs if filled is None else []
            placed += filled or []
        added += self._laid_out([run for run in free if run not in in_tables])
        return with_added(placed, added, layout)

    def _filled(self, block: Block, runs: list[Run]) -> list[Block] | None:
        """None if the model's block is not what stands in its box."""
        if block.kind == blocks.FIGURE:
            return [block, *self._in_figure(runs)]
        if block.kind == blocks.TABLE:
            return self._table(block, runs)
        rows = rows_of(runs)
        printed, said = key_of("".join(run.text for run in flat(rows))), said_in(block)
        if block.kind == blocks.FORMULA:  # a layer has its characters, but not its shape
            return [block, *self._lacking(said, runs, _TELLING)]
        has_more_items = any(row[0].text[0] in blocks.BULLETS for row in rows[1:])
        if has_more_items and block.kind in (blocks.TEXT, blocks.ITEM):
            return None
        if fuzz.ratio(printed, said) < _ALIKE and not self._is_mostly_unread(block, runs):
            region, *more = regions_of(runs)
            fits = block.box and box_of(runs).height > 0.5 * block.box.height
            if more or region.is_table or len(paragraphs_of(runs)) > 1 or not fits:
                return None
        return [texts.filled(block, runs, self._wording)]

    def _unless_made_up(self, block: Block, placed: Sequence[Block]) -> list[Block]:
        """For a block that has no word of the layer."""
        said, box = said_in(block), block.box
        if block.kind == blocks.FIGURE:
            return [block] if box else []
        if not box:
            return [block] if not self._runs or is_beyond_ocr(block.plain) else []
        is_again = len(said) > _LABEL and said in self._printed
        is_over_another = any(
            each.box and each.kind != blocks.FIGURE and each.box.overlap(box) > 0.7 * box.area
            for each in placed
        )
        is_print = self._wording.ink.is_on_paper(box) or any(map(box.overlap, self._unread))
        is_seen = is_print and self._wording.is_seen((Span(said),), box)
        return [block] if is_seen and not (is_again or is_over_another) else []

    def _is_mostly_unread(self, block: Block, runs: Sequence[Run]) -> bool:
        """Whether the model has read much that the layer has not, such as handwriting."""
        printed = sum(len(key_of(run.text)) for run in runs)
        if runs[0].source == "ocr" and is_beyond_ocr(block.plain):
            return True
        unread = self._wording.ink.unread_letters(block.box) if block.box else 0
        return min(unread, len(said_in(block)) - printed) > 0.5 * printed

    def _text(self, kind: str, runs: Sequence[Run]) -> Block:
        return texts.filled(Block(kind), runs, self._wording)

    def _table(self, block: Block, runs: list[Run]) -> list[Block] | None:
        if self._is_mostly_unread(block, runs):
            return [block, *self._lacking(said_in(block), runs, re.compile(r"\w+"), UNSURE_TABLE)]
        table = self._table_of(runs, block.rows)
        is_text = not table or len(table.rows[0]) == 1 < len(block.rows[0])
        return [table] if table and not is_text else None

    def _table_of(self, runs: Sequence[Run], said: Rows = ()) -> Block | None:
        table = table_of(runs, said, self._wording)
        if table and not table.is_sure:
            self.flags.add(UNSURE_TABLE)
        return table.block if table else None

    def _lacking(
        self, said: str, runs: Sequence[Run], telling: re.Pattern[str], flag: str | None = None
    ) -> list[Block]:
        """The lines with a word that the model's reading lacks, to be printed after it."""

        def lacks(word: str) -> bool:
            return any(key_of(each) not in said for each in telling.findall(word))

        lacking = [run for run in runs if any(lacks(word.text) for word in run.words)]
        if lacking and flag:
            self.flags.add(flag)
        return [self._text(blocks.TEXT, lacking)] if lacking else []

    def _in_figure(self, runs: list[Run]) -> Iterator[Block]:
        """The model also takes forms, letterheads and tables for pictures."""
        labels: list[Run] = []
        for region in regions_of(runs):
            rows = rows_of(region.runs)
            is_full = len(rows) > 2 and len(region.runs) > 0.7 * len(rows) * max(map(len, rows))
            if region.is_table and is_full and (table := table_of(region.runs, (), self._wording)):
                yield table.block
                continue
            for paragraph in rows if region.is_table else paragraphs_of(region.runs):
                if sum(len(run.text) for run in paragraph) < _LABEL:
                    labels += paragraph
                else:
                    yield self._text(blocks.IN_FIGURE, paragraph)
        if labels:
            yield self._text(blocks.IN_FIGURE, labels)

    def _laid_out(self, runs: Sequence[Run]) -> Iterator[Block]:
        for region in regions_of(runs):
            if not region.is_table:
                for paragraph in paragraphs_of(region.runs):
                    yield self._text(kind_of(paragraph, self._body_size), paragraph)
            elif table := self._table_of(region.runs):
                yield table
            else:
                yield from self._unplaced(region.runs)

    def _unplaced(self, runs: Sequence[Run]) -> list[Block]:
        self.flags.add(UNPLACED)
        return [self._text(blocks.TEXT, row) for row in rows_of(runs)]
