"""Cells that take several rows of a ruled table: the rules of other columns stop short of them."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vlmhost.jobs.read.merge.columns import Entry, extents_of
from vlmhost.jobs.read.merge.ink import Ink
from vlmhost.jobs.read.merge.runs import Run, is_number
from vlmhost.text_layer.layer import Box

Lines = Sequence[Sequence[Entry]]


class TallCell(NamedTuple):
    column: int
    top: float
    bottom: float
    runs: list[Run]


def take_tall_cells(
    lines: Lines, box: Box, height: float, ink: Ink, upright: Sequence[float]
) -> tuple[Lines, list[TallCell], list[float]]:
    """The lines without their words, those cells, and the heights of the rules between rows."""
    extents = extents_of(lines)
    middles = [(a[1] + b[0]) / 2 for a, b in itertools.pairwise(extents)]
    edges = [box.left - height / 2, *middles, box.right + height / 2]
    ruled = []
    for (start, end), (left, right) in zip(extents, itertools.pairwise(edges), strict=True):
        left = max([left, *(at + 3 for at in upright if at < start)])
        right = min([right, *(at - 3 for at in upright if at > end)])
        ruled.append(ink.rules_across(Box(left, box.top, right, box.bottom)))
    # In one column alone, it may be an underline.
    counts = Counter(itertools.chain.from_iterable(ruled))
    rules = sorted({*ink.rules_across(box), *(at for at, count in counts.items() if count > 1)})

    boxed = defaultdict[tuple[int, int], list[Run]](list)
    for run, first, last in itertools.chain.from_iterable(lines):
        if first == last:
            boxed[first, bisect.bisect(ruled[first], run.middle)].append(run)
    tall = []
    for (column, at), runs in boxed.items():
        top, bottom = [box.top, *ruled[column], box.bottom][at : at + 2]
        is_passed = bisect.bisect(rules, top + height) < bisect.bisect(rules, bottom - height)
        is_boxed = upright or len(runs) == 1 or top - box.top < height < box.bottom - bottom
        if ruled[column] and is_passed and is_boxed and _is_one_text(runs):
            tall.append(TallCell(column, top, bottom, runs))
    taken = {run for cell in tall for run in cell.runs}
    rest = [kept for line in lines if (kept := [each for each in line if each.run not in taken])]
    return (rest, tall, rules) if rest else (lines, [], rules)


def _is_one_text(runs: Sequence[Run]) -> bool:
    if len(runs) > 4 or sum(is_number(run.text) for run in runs) > 1:
        return False
    return all(b.middle - a.middle < 2 * b.height for a, b in itertools.pairwise(runs))
