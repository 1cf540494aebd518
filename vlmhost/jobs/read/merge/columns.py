"""A table's columns, from where its words stand."""

import bisect
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vlmhost.jobs.read.blocks import BULLETS
from vlmhost.jobs.read.merge.cell_hints import CellHints
from vlmhost.jobs.read.merge.runs import Row, Run, box_of, is_number, is_right_to_left
from vlmhost.text_layer.layer import Box, Word

MAX_COLUMNS = 200

# Gaps between words, in heights of their line.
_APART, _NUMBERS_APART = 0.9, 0.5
# A sign that belongs to the next word, however far off that is.
_PREFIX = re.compile(rf"[$\u00a3\u20ac\u00a5(<>\u00b1] [-\u2013\u2014(\d]|[{BULLETS}] \w")
_LEADER = re.compile(r"[.\u2026\u00b7]+")


class Entry(NamedTuple):
    """A cell's words in one line, and the columns that they take."""

    run: Run
    first: int
    last: int


def entries_of(lines: Sequence[Row], hints: CellHints, rules: Sequence[float]) -> list[list[Entry]]:
    """For each line of print. `rules` are the places of upright lines."""
    phrases = [_phrases(line, hints, rules) for line in lines]
    phrases = _parted_where_aligned(phrases)
    borders = _borders(phrases, rules)
    phrases = [[part for each in line for part in _cut(each, borders, hints)] for line in phrases]
    filled = _filled(phrases, borders)
    columns = sorted(filled)

    def entry(run: Run) -> Entry:
        first, last = _reach(run, borders)
        reached = range(bisect.bisect_left(columns, first), bisect.bisect_right(columns, last))
        over = [
            at
            for at in reached
            if filled[columns[at]][0] < run.box.right and run.box.left < filled[columns[at]][1]
        ]
        nearest = min(bisect.bisect_left(columns, first), len(columns) - 1)
        taken = over or reached or [max(nearest, 0)]
        return Entry(run, taken[0], taken[-1])

    return [_without_overlaps(list(map(entry, line))) for line in phrases]


def extents_of(lines: Sequence[Sequence[Entry]]) -> list[tuple[float, float]]:
    """From where to where each column has words of its own."""
    own: list[list[Run]] = [[] for _ in range(1 + max(e.last for line in lines for e in line))]
    for run, first, last in itertools.chain.from_iterable(lines):
        own[first] += [run] * (first == last)
    boxes = (box_of(runs) if runs else Box(0, 0, 0, 0) for runs in own)
    return [(box.left, box.right) for box in boxes]


def _phrases(line: Row, hints: CellHints, rules: Sequence[float]) -> list[Run]:
    """The line's words from left to right, parted wherever a cell may end."""
    phrases: list[Run] = []
    for run in sorted(line, key=lambda run: run.box.left):
        if run.is_turned or is_right_to_left(run.text):
            phrases.append(run)
            continue
        parts = [[run.words[0]]]
        if phrases and not phrases[-1].is_turned and not is_right_to_left(phrases[-1].text):
            parts = [list(phrases.pop().words)]
            words = run.words
        else:
            words = run.words[1:]
        for word in words:
            if _is_apart(parts[-1], word, run.height, hints, rules):
                parts.append([])
            parts[-1].append(word)
        phrases += map(run.part, parts)
    return phrases


def _is_apart(
    phrase: Sequence[Word], word: Word, height: float, hints: CellHints, rules: Sequence[float]
) -> bool:
    last = phrase[-1]
    if bisect.bisect(rules, last.box.right - 1) < bisect.bisect(rules, word.box.left + 1):
        return True
    if len(phrase) == 1 and _PREFIX.match(f"{last.text} {word.text}"):
        return False
    gap = (word.box.left - last.box.right) / height
    if len(phrase) > 1 and _LEADER.fullmatch(last.text) and not _LEADER.fullmatch(word.text):
        return True
    vote = hints.vote(last.text, word.text)
    if is_number(last.text) and is_number(word.text):
        return gap > (_APART if vote > 0 else _NUMBERS_APART) or (vote < 0 and gap > 0.2)
    return gap > _APART or (vote < 0 and gap > 0.4) or (word.text in "$\u00a3" and gap > 0.4)


def _parted_where_aligned(lines: list[list[Run]]) -> list[list[Run]]:
    """A full cell nearly touches the next, which begins exactly under its heading in every row."""
    starts = [run.box.left for run in lines[0][1:] if not run.is_turned][:MAX_COLUMNS]
    for start in starts:
        slack = 0.1 * lines[0][0].height + 1
        crossing = [
            run
            for line in lines
            for run in line
            if run.box.left < start - 2 * slack < start < run.box.right
        ]
        cuts = {
            run: at
            for run in crossing
            for at, word in enumerate(run.words)
            if at and abs(word.box.left - start) < slack
        }
        aligned = sum(abs(run.box.left - start) < slack for line in lines for run in line)
        if len(cuts) > 0.7 * len(crossing) and len(cuts) + aligned > 2:
            lines = [
                [part for run in line for part in _split(run, cuts.get(run))] for line in lines
            ]
    return lines


def _split(run: Run, at: int | None) -> list[Run]:
    return [run.part(run.words[:at]), run.part(run.words[at:])] if at else [run]


def _borders(lines: Sequence[Sequence[Run]], rules: Sequence[float]) -> list[float]:
    """As few as part the phrases of each line, and none that cuts more phrases than it parts."""
    spans = np.array([(run.box.left, run.box.right) for line in lines for run in line])
    pairs = itertools.chain(*map(itertools.pairwise, lines), *map(_staggered, lines, lines[1:]))
    gaps = np.array([(a.box.right, b.box.left) for a, b in pairs]).reshape(-1, 2)
    gaps = gaps[gaps[:, 0] < gaps[:, 1]]
    edges = np.unique(spans)
    places = (edges[1:] + edges[:-1]) / 2

    def crossings(stretches: np.ndarray) -> np.ndarray:
        begun = np.searchsorted(np.sort(stretches[:, 0]), places)
        return np.asarray(begun - np.searchsorted(np.sort(stretches[:, 1]), places))

    words = [word.box for line in lines for run in line for word in run.words]
    cut = (crossings(spans) + crossings(np.array(words)[:, ::2])) / 2  # half, between two words
    borders: list[float] = []
    ruled = [at for at in rules if edges[0] < at < edges[-1]]
    while len(borders) < MAX_COLUMNS and len(places):
        if ruled:
            border = ruled.pop()
            if borders and borders[-1] - border < 5:  # the other edge of the same line
                continue
        else:
            parted = crossings(gaps)
            worth = np.where(parted > cut, parted - 2.0 * cut + len(lines), -1)
            if worth.max() < 0:
                break
            # The last of equals: a heading at a column's left, over numbers at its right.
            border = float(places[len(worth) - 1 - worth[::-1].argmax()])
        borders.append(border)
        gaps = gaps[(gaps[:, 0] > border + 1) | (gaps[:, 1] < border - 1)]
    return sorted(borders)


def _staggered(upper: Sequence[Run], lower: Sequence[Run]) -> list[tuple[Run, Run]]:
    """Neighbours that are half a line apart, as a cell is that is centred beside two lines."""
    if lower[0].middle - upper[0].middle > 0.8 * lower[0].height:
        return []
    both = itertools.pairwise(sorted([*upper, *lower], key=lambda run: run.box.left))
    return [(a, b) for a, b in both if b.box.left - a.box.right > _APART * b.height]


def _cut(phrase: Run, borders: Sequence[float], hints: CellHints) -> list[Run]:
    """Where two full cells nearly touch, a border runs through the space between them."""
    first, last = _reach(phrase, borders)
    if first == last or phrase.is_turned or is_right_to_left(phrase.text):
        return [phrase]
    parts = [[phrase.words[0]]]
    for before, word in itertools.pairwise(phrase.words):
        reach = 0.5 * phrase.height
        is_at_border = any(
            before.box.right - reach < border < word.box.left + reach
            for border in borders[first:last]
        )
        vote = hints.vote(before.text, word.text) if is_at_border else 1
        is_wide = word.box.left - before.box.right > _NUMBERS_APART * phrase.height
        if vote < 0 or (vote == 0 and (is_wide or is_number(before.text) or is_number(word.text))):
            parts.append([])
        parts[-1].append(word)
    return list(map(phrase.part, parts))


def _reach(run: Run, borders: Sequence[float]) -> tuple[int, int]:
    slack = min(0.5 * run.height, run.box.width / 2)
    left, right = run.box.left + slack, run.box.right - slack
    return bisect.bisect(borders, left), bisect.bisect(borders, max(left, right))


def _filled(
    lines: Sequence[Sequence[Run]], borders: Sequence[float]
) -> dict[int, tuple[float, float]]:
    """From where to where each column has words of its own. One that has none is no column."""
    filled: dict[int, tuple[float, float]] = {}
    for run in itertools.chain.from_iterable(lines):
        first, last = _reach(run, borders)
        if first == last:
            left, right = filled.get(first, (run.box.left, run.box.right))
            filled[first] = min(left, run.box.left), max(right, run.box.right)
    return filled


def _without_overlaps(line: list[Entry]) -> list[Entry]:
    """A wide entry gives way to its neighbours."""
    for at in range(len(line) - 1):
        left, right = line[at], line[at + 1]
        if left.last >= right.first and right.first < right.last and left.first == left.last:
            line[at + 1] = right._replace(first=min(left.last + 1, right.last))
        elif left.last >= right.first:
            line[at] = left._replace(last=max(right.first - 1, left.first))
    return line
