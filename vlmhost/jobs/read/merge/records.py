"""A table's rows: which lines of print go on with the row above them."""

import bisect
import itertools
import statistics
from collections.abc import Sequence

from vlmhost.jobs.read.merge.cell_hints import CellHints
from vlmhost.jobs.read.merge.columns import Entry
from vlmhost.jobs.read.merge.runs import is_number

Record = list[Entry]  # from the top down

_HEADER_LINES = 4


def records_of(
    lines: Sequence[Sequence[Entry]], hints: CellHints, rules: Sequence[float]
) -> list[Record]:
    """`rules` are the heights of level lines."""
    middles = [statistics.median(each.run.middle for each in line) for line in lines]
    steps = list(itertools.pairwise(middles))
    is_ruled = [bisect.bisect(rules, above) < bisect.bisect(rules, below) for above, below in steps]
    has_grid = sum(is_ruled) >= max(len(steps) / 5, 2)
    header = is_ruled.index(True) if True in is_ruled[:_HEADER_LINES] else 0
    records = [list(lines[0])]
    lowest = {each.first: each for each in lines[0]}
    for at, line in enumerate(lines[1:]):
        pitch = (steps[at][1] - steps[at][0]) / statistics.median(e.run.height for e in line)
        if is_ruled[at] or not _goes_on(lowest, line, pitch, hints, has_grid or at < header):
            records.append([])
            lowest = {}
        records[-1] += line
        lowest |= {each.first: each for each in line}
    return records


def _goes_on(
    above: dict[int, Entry], line: Sequence[Entry], pitch: float, hints: CellHints, is_boxed: bool
) -> bool:
    """`above` has the row's lowest entry in each column. `pitch` is in heights of the line."""
    for wide in (each for each in above.values() if each.first < each.last):
        if sum(wide.first <= each.first <= wide.last for each in line) > 1:
            return False  # a heading over several columns
    stacked = [(above[each.first].run, each.run) for each in line if each.first in above]
    votes = sum(hints.vote(upper.text, lower.text) for upper, lower in stacked)
    numbers = sum(is_number(upper.text) and is_number(lower.text) for upper, lower in stacked)
    if not stacked:  # cells that are centred on their row, or an item whose price is a line lower
        return pitch < 0.9 or is_boxed or (pitch < 1.7 and 0 in above and line[0].first > 0)
    if numbers > 1 or (numbers and votes <= 0 and not is_boxed):
        return False
    if votes:
        return votes > 0 or (is_boxed and len(line) < len(above) and not numbers)
    runs_on = any(lower.text[0].islower() or upper.text[-1] in ",-/&" for upper, lower in stacked)
    if is_boxed:
        return runs_on or len(line) < len(above) or line[0].first > 0
    is_partial = len(line) < len(above) and not any(is_number(each.run.text) for each in line)
    return pitch < 1.7 and is_partial and (runs_on or line[0].first > 0)
