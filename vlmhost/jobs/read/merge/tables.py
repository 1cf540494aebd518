"""Fills a table's cells by the coordinates of its words."""

import bisect
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block, Cell, Rows, plain
from vlmhost.jobs.read.merge.cell_hints import CellHints
from vlmhost.jobs.read.merge.columns import entries_of, extents_of
from vlmhost.jobs.read.merge.records import Record, records_of
from vlmhost.jobs.read.merge.runs import Run, box_of, flat, height_of, is_number, key_of, rows_of
from vlmhost.jobs.read.merge.tall_cells import TallCell, take_tall_cells
from vlmhost.jobs.read.merge.wording import Wording, spelling_of
from vlmhost.text_layer.layer import Box

_YEAR = re.compile(r"(?:19|20)\d\d")
_MAX_CELLS_A_WORD = 50

_Grid = list[list[list[Run]]]  # by row and column


class Table(NamedTuple):
    block: Block
    is_sure: bool  # that each number stands in its column


def table_of(runs: Sequence[Run], said: Rows, wording: Wording) -> Table | None:
    """`said` is the model's table, or empty. It settles what the coordinates leave open.

    None for words that are strewn over the page, which would make a vast and empty table.
    """
    box, margin, hints = box_of(runs), height_of(runs), CellHints(said)
    around = Box(box.left, box.top - margin / 2, box.right, box.bottom + margin / 2)
    upright = wording.ink.rules_down(around)
    lines = entries_of(rows_of(runs), hints, upright)
    width = len(extents := extents_of(lines))
    if len(lines) * width > _MAX_CELLS_A_WORD * len(runs):
        return None
    rest, tall, rules = take_tall_cells(lines, around, margin, wording.ink, upright)
    records = records_of(rest, hints, rules)
    grid, kinds = _grid(records, width)
    _add_tall(grid, kinds, records, tall)
    is_alike = len(said) == len(grid) and len(said[0]) == width
    if is_alike:
        _merge_as_said(grid, kinds, said)
    for row in kinds[: _count_headers(grid, kinds, said)]:
        row[:] = [blocks.COLUMN_HEADER if kind == blocks.DATA else kind for kind in row]

    sources = set[str]()

    def cell(row: int, column: int) -> Cell:
        words = grid[row][column]
        reading = said[row][column].text if is_alike else ()
        if words:
            reading = hints.reading_of("".join(run.text for run in flat(rows_of(words)))) or reading
        if not words and (not reading or kinds[row][column] in blocks.PARTS):
            return Cell((), kinds[row][column])
        room = box_of(words) if words else _room_of(grid, row, column)
        text, used = wording.text(words, reading, room)
        sources.update(used)
        return Cell(text, kinds[row][column])

    rows = tuple(tuple(cell(row, at) for at in range(width)) for row in range(len(grid)))
    block = Block(
        blocks.TABLE,
        box,
        rows=rows,
        columns=tuple(extents),
        size=margin,
        sources=frozenset(sources),
    )
    return Table(block, width < 3 or _is_sure(records[blocks.header_rows(rows) :]))


def _grid(records: Sequence[Record], width: int) -> tuple[_Grid, list[list[str]]]:
    grid: _Grid = [[[] for _ in range(width)] for _ in records]
    kinds = [[blocks.DATA] * width for _ in records]
    for cells, row, record in zip(grid, kinds, records, strict=True):
        for entry in record:
            cells[entry.first].append(entry.run)
        for entry in record:
            for column in range(entry.first + 1, entry.last + 1):
                if cells[column]:
                    break
                row[column] = blocks.FROM_LEFT
    return grid, kinds


def _add_tall(
    grid: _Grid, kinds: list[list[str]], records: Sequence[Record], tall: Sequence[TallCell]
) -> None:
    middles = [record[0].run.middle for record in records]
    for column, top, bottom, runs in tall:
        first = min(bisect.bisect(middles, top), len(records) - 1)
        grid[first][column] += runs
        kinds[first][column] = blocks.DATA
        for row in range(first + 1, bisect.bisect(middles, bottom)):
            if not grid[row][column]:
                kinds[row][column] = blocks.FROM_ABOVE


def _merge_as_said(grid: _Grid, kinds: list[list[str]], said: Rows) -> None:
    """Coordinates do not show how far a cell reaches beyond its words."""
    for down, across, cell in blocks.whole_cells(said):
        parts = [(row, column) for row in down for column in across]
        words = [run for row, column in parts for run in grid[row][column]]
        printed = key_of("".join(run.text for run in flat(rows_of(words))))
        if len(parts) > 1 and words and fuzz.ratio(printed, key_of(spelling_of(cell.text))) > 85:
            for row, column in parts:
                grid[row][column], kinds[row][column] = [], said[row][column].kind
            grid[down[0]][across[0]], kinds[down[0]][across[0]] = words, blocks.DATA


def _count_headers(grid: _Grid, kinds: list[list[str]], said: Rows) -> int:
    """The model takes any top row for a header, also where a table goes on from another page."""
    texts = [[" ".join(run.text for run in cell) for cell in row] for row in grid[:6]]
    named = key_of("".join(plain(c.text) for row in said[: blocks.header_rows(said)] for c in row))
    count = 0
    for at, row in enumerate(texts[:-1]):
        numbers = [
            is_number(below) or not below
            for text, below in zip(row, texts[at + 1], strict=True)
            if is_number(text) and not _YEAR.fullmatch(text)
        ]
        is_bold = all(run.is_bold for cell in grid[at] for run in cell)
        is_set_off = is_bold and not all(run.is_bold for cell in grid[at + 1] for run in cell)
        if any(numbers) and not is_set_off and (at == 0 or row[0]):
            break
        is_named = all(key_of(text)[:12] in named for text in row) and sum(map(bool, row)) > 1
        is_under_wide = blocks.FROM_LEFT in kinds[at - 1] and sum(map(bool, row)) > 1
        is_under_wide |= kinds[at][0] == blocks.FROM_ABOVE
        if at and not (is_named or is_under_wide):
            break
        if at == 0 and row[0].endswith(":") and not is_set_off:
            break  # labels with their values
        count += 1
    return count


def _room_of(grid: _Grid, row: int, column: int) -> Box:
    """Of a cell without words."""
    beside, above = flat(grid[row]), flat(each[column] for each in grid)
    if not (beside and above):
        return Box(0, 0, 0, 0)
    across, down = box_of(above), box_of(beside)
    return Box(across.left, down.top, across.right, down.bottom)


def _is_sure(body: Sequence[Record]) -> bool:
    """Not if numbers lie across the columns, or side by side in one cell."""
    doubtful = 0
    for record in body:
        numbers = defaultdict[int, list[Run]](list)
        for run, first, last in record:
            if is_number(run.text):
                is_beside = any(abs(run.middle - o.middle) < run.height / 2 for o in numbers[first])
                doubtful += first < last or is_beside
                numbers[first].append(run)
    return doubtful <= len(body) / 20
