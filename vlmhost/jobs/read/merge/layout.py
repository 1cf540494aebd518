"""A page's columns and tables from its text layer alone, in reading order."""

import bisect
import itertools
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vlmhost.jobs.read.merge.markers import markers_of
from vlmhost.jobs.read.merge.runs import (
    Row,
    Run,
    box_of,
    flat,
    height_of,
    is_number,
    is_right_to_left,
    rows_of,
    shared_width,
)

_Stretch = tuple[float, float]  # from left to right

# In heights of a line.
_GUTTER = 0.6
_BREAK = 1.6  # more space than this, and than its rows have, ends a table
_WIDE_BREAK = 5  # and so does this much, whatever its rows have
_FAR = 10
_MAX_DEPTH = 8  # of columns within columns
_PROSE = 24  # characters in most lines of a column of text, at least


class Region(NamedTuple):
    runs: list[Run]
    is_table: bool = False


def regions_of(runs: Sequence[Run]) -> list[Region]:
    level = [run for run in runs if not run.is_turned]
    markers = markers_of(level)
    aside = set(markers.values())
    regions = list(_regions([run for run in level if run not in aside], _MAX_DEPTH))
    for region in regions:
        region.runs.extend([markers[run] for run in region.runs if run in markers])
    return [*regions, *(Region([run]) for run in runs if run.is_turned)]


def _regions(runs: Sequence[Run], depth: int) -> Iterator[Region]:
    if not (runs and depth):
        yield from [Region(list(runs))] if runs else []
        return
    for section in _sections(_bands(runs), height_of(runs)):
        columns = _columns(section)
        if len(columns) == 1:
            yield Region(section)
        elif len(rows := rows_of(section)) == 1:
            yield from map(Region, _pieces(rows[0]))
        elif len(parts := _parts(section, columns)) > 1:
            yield from (region for part in parts for region in _regions(part, depth - 1))
        elif _is_table(columns):
            yield from _table_and_notes(section)
        else:
            yield from (region for part in columns for region in _regions(part, depth - 1))


def _pieces(row: Row) -> list[list[Run]]:
    """A label stays with its value, and a header does not with the page's number."""
    pieces = [[row[0]]]
    for before, run in itertools.pairwise(row):
        if -shared_width(before.box, run.box) > _FAR * run.height:
            pieces.append([])
        pieces[-1].append(run)
    return pieces


def _parts(section: list[Run], columns: Sequence[list[Run]]) -> list[list[Run]]:
    if len(parts := _parted_at_text(columns)) > 1 or len(parts := _stacked(section)) > 1:
        return parts
    for at in range(1, len(columns) - 1) if len(columns) < 12 else ():
        left, right = flat(columns[:at]), flat(columns[at:])
        # Two tables side by side, each with its own rows, or an address beside labelled values.
        is_level = at == 1 or _is_level_with(left, right) or _is_level_with(right, left)
        is_level = is_level or len(rows_of(left)) == len(rows_of(right))
        if not is_level or _are_labels(columns[at], columns[at + 1]):
            return [left, right]
    return [section]


def _are_labels(column: Sequence[Run], values: Sequence[Run]) -> bool:
    colons = sum(run.text[-1] == ":" for run in column) + sum(run.text[0] == ":" for run in values)
    return colons > max(len(column) / 2, 1)


def _bands(runs: Sequence[Run]) -> list[list[Run]]:
    """Parted wherever a level line can pass between them."""
    bands: list[list[Run]] = []
    bottom = float("-inf")
    for run in sorted(runs, key=lambda run: run.middle - run.height * 0.3):
        if run.middle - run.height * 0.3 > bottom:
            bands.append([])
        bands[-1].append(run)
        bottom = max(bottom, run.middle + run.height * 0.3)
    return bands


def _covered(stretches: Sequence[_Stretch], height: float) -> list[_Stretch]:
    """What lies between them are gutters."""
    covered: list[_Stretch] = []
    for left, right in sorted(stretches):
        if covered and left - covered[-1][1] < _GUTTER * height:
            covered[-1] = covered[-1][0], max(covered[-1][1], right)
        else:
            covered.append((left, right))
    return covered


def _stretches(runs: Sequence[Run]) -> list[_Stretch]:
    return [(run.box.left, run.box.right) for run in runs]


def _sections(bands: Sequence[list[Run]], height: float) -> list[list[Run]]:
    """Bands that share a gutter make one section, and so do those in a row that have none."""
    sections: list[list[list[Run]]] = []
    covered: list[_Stretch] = []
    for band in bands:
        own = _covered(_stretches(band), height)
        both = _covered([*covered, *own], height)
        # A line that closes most gutters is a new part of the page.
        if sections and len(covered) > 1 and len(both) > max(len(covered) // 2, 1):
            covered = both
        elif not (sections and len(covered) == len(own) == 1):
            covered = own
            sections.append(_heads(sections[-1], own, height) if sections else [])
        sections[-1].append(band)
    return [flat(section) for section in sections if section]


def _heads(above: list[list[Run]], covered: list[_Stretch], height: float) -> list[list[Run]]:
    """Takes from `above` the lines with which a later column begins before the first one does."""
    heads: list[list[Run]] = []
    while len(covered) > 1 and above and len(above[-1]) == 1:
        (run,) = above[-1]
        starts = (abs(run.box.left - left) < 2 * height for left, _ in covered[1:])
        if not any(starts) or len(_covered([*covered, *_stretches([run])], height)) < len(covered):
            break
        heads.append(above.pop())
    return heads[::-1]


def _columns(section: Sequence[Run]) -> list[list[Run]]:
    lefts = [left for left, _ in _covered(_stretches(section), height_of(section))]
    columns: list[list[Run]] = [[] for _ in lefts]
    for run in section:
        columns[bisect.bisect(lefts, run.box.left) - 1].append(run)
    return columns[::-1] if is_right_to_left("".join(run.text for run in section)) else columns


def _parted_at_text(columns: Sequence[list[Run]]) -> list[list[Run]]:
    """Columns of running text are read one after the other, though their lines are level."""
    parts = [(is_text, list(alike)) for is_text, alike in itertools.groupby(columns, _is_text)]
    if len(parts) > 1:
        width = max(box_of(column).width for column in columns if _is_text(column))
        others = [flat(alike) for is_text, alike in parts if not is_text]
        text = flat(column for column in columns if _is_text(column))
        if any(_is_level_with(o, text) and _is_narrow(o, width, columns) for o in others):
            return [flat(columns)]  # a table with a column of descriptions
    return [each for is_text, alike in parts for each in (alike if is_text else [flat(alike)])]


def _is_narrow(runs: Sequence[Run], width: float, columns: Sequence[list[Run]]) -> bool:
    return statistics.median(run.box.width for run in runs) < 0.4 * width and (
        len(columns) > 2 or box_of(runs).width < 0.6 * width
    )


def _is_text(column: Sequence[Run]) -> bool:
    widths = sorted(run.box.width for run in column)
    usual = widths[len(widths) * 4 // 5]
    full = [run for run in column if run.box.width > 0.85 * usual]
    if len(full) < max(3, 0.4 * len(column)):
        return False
    # A character of Chinese is worth a few letters, as it is in UTF-8.
    if statistics.median(len(run.text.encode()) for run in full) < _PROSE:
        return False
    starts = [run.text[0] for run in column]
    return sum(each.isalpha() and not each.isupper() for each in starts) > 0.25 * len(column)


def _is_level_with(runs: Sequence[Run], others: Sequence[Run]) -> bool:
    """Whether most of them have one of the others on their baseline."""
    middles = sorted(run.middle for run in others)
    level = sum(
        bisect.bisect(middles, run.middle - 0.25 * run.height)
        < bisect.bisect(middles, run.middle + 0.25 * run.height)
        for run in runs
    )
    return level >= 0.6 * len(runs)


def _stacked(section: Sequence[Run]) -> list[list[Run]]:
    """Parted at wide spaces, as between an invoice's addresses and its items."""
    bands = _bands(section)
    gaps = [box_of(b).top - box_of(a).bottom for a, b in itertools.pairwise(bands)]
    if not gaps:
        return bands
    usual = sorted(gaps)[len(gaps) * 2 // 3] if len(gaps) > 2 else 0
    height = height_of(section)
    limit = max(_BREAK * height, 1.7 * usual)
    parts = [list(bands[0])]
    for at, band in enumerate(bands[1:], 1):
        fewer, more = sorted([len(bands[at - 1]), len(band)])
        are_rows = fewer > max(0.6 * more, 2)
        is_spaced = gaps[at - 1] > (
            _WIDE_BREAK * height if are_rows else min(limit, _WIDE_BREAK * height)
        )
        if is_spaced or _is_header(band, bands[at - 1], flat(bands[at + 1 : at + 3])):
            parts.append([])
        parts[-1] += band
    return parts


def _is_header(band: Sequence[Run], above: Sequence[Run], below: Sequence[Run]) -> bool:
    """Whether it begins a table: it has only words, over numbers, and is no row of the last."""
    row = rows_of(band)[0]
    words = [run for run in row if not any(map(str.isdigit, run.text))]
    if len(words) < max(3, 0.6 * len(row)):
        return False
    numbers = [run for run in (*band, *below) if is_number(run.text) and run not in row]
    heads = sum(any(shared_width(a.box, b.box) > 0 for b in numbers) for a in words[:20])
    is_first = len(above) > 2 and not any(is_number(run.text) for run in above)
    return heads >= (2 if len(words) == len(row) else 3) and not is_first


def _is_table(columns: Sequence[list[Run]]) -> bool:
    section = flat(columns)
    rows = [row for row in rows_of(section) if len(row) > 1]
    if len(rows) < 2 or 2 * sum(map(len, rows)) < len(section):
        return False
    if len(columns) > 2:
        return True
    # Two addresses side by side are no table, and labels with their values are one.
    pairs = sum(row[0].text.endswith(":") or is_number(row[-1].text) for row in rows)
    return pairs > 0.4 * len(rows) or len(rows) > 6


def _table_and_notes(section: Sequence[Run]) -> Iterator[Region]:
    """Lone lines at its end are not a part of it, unless they go on with a cell."""
    rows: list[Row] = rows_of(section)
    end, left = len(rows), box_of(section).left
    while len(rows[end - 1]) == 1 and rows[end - 1][0].box.left < left + rows[end - 1][0].height:
        end -= 1
    yield Region(flat(rows[:end]), is_table=True)
    if rows[end:]:
        yield Region(flat(rows[end:]))
