"""Puts the blocks that the model passed over among its own, where their boxes say."""

import bisect
from collections.abc import Sequence

import numpy as np

from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.merge.layout import Region
from vlmhost.jobs.read.merge.runs import flat, rows_of


def with_added(
    placed: Sequence[Block], added: Sequence[Block], layout: Sequence[Region]
) -> list[Block]:
    """Each comes after the block that precedes it in the layer's own `layout` of the whole page."""
    if not added:
        return list(placed)
    runs = flat(row for region in layout for row in rows_of(region.runs))
    x, y = np.array([run.words[0].box.centre for run in runs]).T

    def rank_of(block: Block) -> int | None:
        if not (box := block.box):
            return None
        inside = (box.left <= x) & (x <= box.right) & (box.top <= y) & (y <= box.bottom)
        return int(inside.argmax()) if inside.any() else None

    # A block without words of the layer, such as a figure, stays behind the one before it.
    groups: list[tuple[int, list[Block]]] = [(-1, [])]
    for block in placed:
        if (rank := rank_of(block)) is not None:
            groups.append((rank, []))
        groups[-1][1].append(block)
    by_rank = sorted(groups, key=lambda group: group[0])
    ranks = [rank for rank, _ in by_rank]
    ranked = ((len(runs) if (rank := rank_of(each)) is None else rank, each) for each in added)
    for rank, block in sorted(ranked, key=lambda pair: pair[0]):
        by_rank[bisect.bisect(ranks, rank) - 1][1].append(block)
    # If the model has passed over most of the page, its order of the rest is worth little.
    is_lost = sum(len(each.plain) for each in added) > sum(len(each.plain) for each in placed)
    return [block for _, group in (by_rank if is_lost else groups) for block in group]
