"""Finds the tables that the model has read as loose pieces of text, as it does on most invoices."""

import itertools
from collections.abc import Iterator, Sequence

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.merge.layout import Region
from vlmhost.jobs.read.merge.runs import Run, flat, is_number, rows_of

_LOOSE = (blocks.TEXT, blocks.HEADING, blocks.ITEM, blocks.CAPTION)
_LONG = 200  # characters; a block with more is a paragraph, whatever stands beside it


def missed_tables(
    said: Sequence[Block], owned: Sequence[Sequence[Run]], layout: Sequence[Region]
) -> Iterator[list[Run]]:
    """`owned` has the runs of each block, and `layout` is the layer's own, of all of them."""
    solid = set[Run]()
    for block, runs in zip(said, owned, strict=True):
        is_prose = len(block.plain) > _LONG and len(rows_of(runs)) > 0.8 * len(runs)
        solid.update(runs if block.kind not in _LOOSE or is_prose else [])
    in_tables = {run for block, runs in zip(said, owned, strict=True) if block.rows for run in runs}
    for region in (each for each in layout if each.is_table):
        # The model may have ended its table too early.
        for is_missed, rows in itertools.groupby(rows_of(region.runs), in_tables.isdisjoint):
            runs = flat(rows)
            is_enough = len(runs) == len(region.runs) or len(rows_of(runs)) > 2
            if is_missed and is_enough and solid.isdisjoint(runs) and _has_values(runs):
                yield runs


def _has_values(runs: Sequence[Run]) -> bool:
    """Authors' names and addresses stand in rows and columns too."""
    rows = [row for row in rows_of(runs) if len(row) > 1]
    valued = sum(
        any(is_number(run.text) for run in row) or row[0].text.endswith(":") for row in rows
    )
    return valued >= max(0.4 * len(rows), 1)
