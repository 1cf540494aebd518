"""Accounts for every word of a page's text layer. It needs no model, only what one wrote."""

import dataclasses
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from PIL import Image
from rapidfuzz import fuzz

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block, Rows, Span
from vlmhost.jobs.read.line_ends import IsWord, LineEnds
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
from vlmhost.text_layer.layer import Box, TextLayer

UNPLACED, UNSURE_TABLE = "unplaced", "unsure_table"

_MAX_RUNS = 20_000  # on one page; more are printed row by row
_ALIKE = 60  # of 100, for the model's reading of a block and the layer's
_LINE_HEIGHT = 0.012  # of the longer side, on a page where the layer has no line
_LABEL = 30  # characters; shorter texts in a figure are printed together
_TELLING = re.compile(r"[^\W\d_]{4}|\d{2}|^\(\d\w?\)$")  # a word that a formula must not swallow


@dataclass(frozen=True)
class Merged:
    blocks: list[Block]
    flags: list[str]
    unread: list[Box]  # print that neither the layer nor the model has read


def merge(said: Sequence[Block], layer: TextLayer, page: Image.Image, is_word: IsWord) -> Merged:
    """`said` is the model's reading of the upright `page`. It may be cut short, or empty."""
    skew = Skew(layer.slope, layer.size)
    runs = [Run.of_line(skew.level_line(line)) for line in layer.lines if line.words]
    height = height_of(runs) if runs else _LINE_HEIGHT * max(page.size)
    ink = Ink(skew.level_image(page), [word.box for run in runs for word in run.words], height)
    merging = _Merging(runs, Wording(ink, LineEnds(is_word, (run.text for run in runs))))
    found = list(map(skew.restore, merging.page(list(map(skew.level_block, said)))))
    covered = [each.box for each in found if each.box and blocks.MODEL in each.sources]
    unread = [box for box in layer.unread if not any(o.contains(*box.centre) for o in covered)]
    return Merged(found, sorted(merging.flags), unread)


class _Merging:
    def __init__(self, runs: Sequence[Run], wording: Wording) -> None:
        self.flags: set[str] = set()
        self._runs = runs
        self._wording = wording
        sizes = [run.size for run in runs for _ in run.words]
        self._body_size = statistics.median(sizes) if sizes else 1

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
        printed, said = key_of("".join(run.text for run in flat(rows_of(runs)))), said_in(block)
        if block.kind == blocks.FORMULA:
            return self._formula(block, runs, said)
        if fuzz.ratio(printed, said) < _ALIKE and not self._is_mostly_unread(block, runs):
            laid_out = list(self._laid_out(runs))
            fits = block.box and box_of(runs).height > 0.5 * block.box.height
            if len(laid_out) > 1 or laid_out[0].rows or not fits:
                return None
        if block.kind == blocks.CODE:
            return [self._measured(block, runs, (Span(_as_typed(runs)),), [runs[0].source])]
        return [self._text(block, runs)]

    def _unless_made_up(self, block: Block, placed: Sequence[Block]) -> list[Block]:
        """For a block that has no word of the layer."""
        if block.kind == blocks.FIGURE or not block.box:
            return [block] if block.box or not self._runs else []
        is_again = any(
            each.box
            and each.kind != blocks.FIGURE
            and each.box.overlap(block.box) > 0.7 * block.box.area
            for each in placed
        )
        is_seen = self._wording.is_seen((Span(said_in(block)),), block.box)
        return [block] if is_seen and not is_again else []

    def _is_mostly_unread(self, block: Block, runs: Sequence[Run]) -> bool:
        """Whether the model has read much that the layer has not, such as handwriting."""
        printed = sum(len(key_of(run.text)) for run in runs)
        if runs[0].source == "ocr" and is_beyond_ocr(block.plain):
            return True
        unread = self._wording.ink.unread_letters(block.box) if block.box else 0
        return min(unread, len(said_in(block)) - printed) > 0.5 * printed

    def _text(self, block: Block, runs: Sequence[Run]) -> Block:
        text, sources = self._wording.text(runs, block.text, block.box or box_of(runs))
        if block.kind == blocks.ITEM:
            marker, text = blocks.without_marker(text)
            block = dataclasses.replace(block, marker=marker)
        elif block.kind in (blocks.TICKED, blocks.UNTICKED):
            block, text = _without_box(block, text)
        return self._measured(block, runs, text, sources)

    def _measured(
        self, block: Block, runs: Sequence[Run], text: blocks.Text, sources: Iterable[str]
    ) -> Block:
        sources = frozenset(sources)
        return dataclasses.replace(
            block,
            text=text,
            box=block.box if block.box and blocks.MODEL in sources else box_of(runs),
            size=statistics.median(run.size for run in runs),
            is_bold=all(run.is_bold for run in runs),
            sources=sources,
        )

    def _table(self, block: Block, runs: list[Run]) -> list[Block] | None:
        if self._is_mostly_unread(block, runs):
            return [block, *self._lacking(said_in(block), runs, re.compile(r"\w"), UNSURE_TABLE)]
        table = self._table_of(runs, block.rows)
        is_text = not table or len(table.rows[0]) == 1 < len(block.rows[0])
        return [table] if table and not is_text else None

    def _table_of(self, runs: Sequence[Run], said: Rows = ()) -> Block | None:
        table = table_of(runs, said, self._wording)
        if table and not table.is_sure:
            self.flags.add(UNSURE_TABLE)
        return table.block if table else None

    def _formula(self, block: Block, runs: list[Run], said: str) -> list[Block] | None:
        """A layer has a formula's characters, but not its shape."""
        return [block, *self._lacking(said, runs, _TELLING)]

    def _lacking(
        self, said: str, runs: Sequence[Run], telling: re.Pattern[str], flag: str | None = None
    ) -> list[Block]:
        """The lines with a word that the model's reading lacks, to be printed after it."""

        def lacks(word: str) -> bool:
            return any(key_of(each) not in said for each in telling.findall(word))

        lacking = [run for run in runs if any(lacks(word.text) for word in run.words)]
        if lacking and flag:
            self.flags.add(flag)
        return [self._text(Block(blocks.TEXT), lacking)] if lacking else []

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
                    yield self._text(Block(blocks.IN_FIGURE), paragraph)
        if labels:
            yield self._text(Block(blocks.IN_FIGURE), labels)

    def _laid_out(self, runs: Sequence[Run]) -> Iterator[Block]:
        for region in regions_of(runs):
            if not region.is_table:
                for paragraph in paragraphs_of(region.runs):
                    yield self._text(Block(kind_of(paragraph, self._body_size)), paragraph)
            elif table := self._table_of(region.runs):
                yield table
            else:
                yield from self._unplaced(region.runs)

    def _unplaced(self, runs: Sequence[Run]) -> list[Block]:
        self.flags.add(UNPLACED)
        return [self._text(Block(blocks.TEXT), row) for row in rows_of(runs)]


def _without_box(block: Block, text: blocks.Text) -> tuple[Block, blocks.Text]:
    """A form's own field knows better than the model whether it is ticked."""
    kinds = {"\u2610": blocks.UNTICKED, "\u2611": blocks.TICKED, "\u2612": blocks.TICKED}
    if not text or text[0].text[0] not in kinds:
        return block, text
    rest = text[0]._replace(text=text[0].text[1:].lstrip())
    return dataclasses.replace(block, kind=kinds[text[0].text[0]]), blocks.text_of(
        [rest, *text[1:]]
    )


def _as_typed(runs: Sequence[Run]) -> str:
    """Code keeps its lines and its indents."""
    words = [word for run in runs for word in run.words]
    pitch = max(statistics.median(word.box.width / len(word.text) for word in words), 1)
    left, lines = box_of(runs).left, []
    for row in rows_of(runs):
        line, end = "", left
        for word in (word for run in row for word in run.words):
            line += " " * max(round((word.box.left - end) / pitch), bool(line)) + word.text
            end = word.box.right
        lines.append(line)
    return "\n".join(lines)
