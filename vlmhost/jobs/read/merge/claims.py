"""Gives each word of the layer to the model's block that it belongs to, if there is one."""

import itertools
from collections.abc import Sequence

import numpy as np
from rapidfuzz import fuzz

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.merge.markers import markers_of
from vlmhost.jobs.read.merge.runs import Run, key_of
from vlmhost.jobs.read.merge.wording import spelling_of

_SAME = 82  # of 100, for a line in a block's text
_DISTINCT = 12  # letters and digits that are not found in a text by chance
_NEAR = 2  # heights of a line, by which the model's boxes may be off
_NOWHERE = (np.inf, np.inf, -np.inf, -np.inf)


def claims_of(said: Sequence[Block], runs: Sequence[Run]) -> tuple[list[list[Run]], list[Run]]:
    """The runs of each block, and those that are left."""
    claims = _Claims(said)
    owned: list[list[Run]] = [[] for _ in said]
    free: list[Run] = []
    markers = markers_of(runs)  # the model's box often leaves one out, or takes the next one in
    aside = set(markers.values())
    for run in (each for each in runs if each not in aside):
        parts = claims.parts_of(run)
        for owner, part in [(parts[0][0], markers[run]), *parts] if run in markers else parts:
            (free if owner is None else owned[owner]).append(part)
    # A block with no box, or with a wrong one, can still be found by its text.
    lost = [at for at, each in enumerate(owned) if not each]
    left: list[Run] = []
    for run in free:
        key = key_of(run.text)
        owner = next((at for at in lost if claims.is_surely_in(key, at)), None)
        (left if owner is None else owned[owner]).append(run)
    return owned, left


def said_in(block: Block) -> str:
    """The letters and digits of the model's text."""
    texts = [cell.text for row in block.rows for cell in row] or [block.text]
    if block.kind == blocks.FORMULA:
        texts = [tuple(span._replace(is_maths=True) for span in block.text)]
    return key_of(block.marker + "".join(map(spelling_of, texts)))


class _Claims:
    def __init__(self, said: Sequence[Block]) -> None:
        self._said = said
        self._keys = list(map(said_in, said))
        self._boxes = np.array([each.box or _NOWHERE for each in said], float).reshape(-1, 4)

    def parts_of(self, run: Run) -> list[tuple[int | None, Run]]:
        near = self._around(run.box, _NEAR * run.height)
        if not near:
            return [(None, run)]
        inside = [self._holding(near, *word.box.centre, run.height) for word in run.words]
        key = key_of(run.text)
        holders = {at for each in inside for at in each}
        readers = [at for at in near if self._has(key, at)]
        is_distinct = len(key) >= _DISTINCT
        # Which block has read the line counts for more than whose box it is in.
        if both := [at for at in readers if at in holders]:
            return [(max(both, key=lambda at: self._fit(at, run)), run)]
        is_in_table = any(self._said[at].rows for at in holders)
        if readers and not is_in_table and (is_distinct or not holders):
            texts = [at for at in readers if not self._said[at].rows or self._is_level(at, run)]
            if texts:
                return [(max(texts, key=lambda at: self._fit(at, run)), run)]
        if run.is_turned:  # a stamp across a paragraph is not a part of it
            inside = [[at for at in each if not self._said[at].text] for each in inside]
        owners = [max(each, key=lambda at: self._fit(at, run), default=None) for each in inside]
        if len(found := set(owners) - {None}) < 2:
            is_mostly_in = 2 * owners.count(None) <= len(owners)
            return [(found.pop() if is_mostly_in else None, run)]
        first = next(each for each in owners if each is not None)
        filled = itertools.accumulate(owners, lambda a, b: a if b is None else b, initial=first)
        pairs = zip(list(filled)[1:], run.words, strict=True)
        groups = itertools.groupby(pairs, lambda pair: pair[0])
        return [(owner, run.part(word for _, word in group)) for owner, group in groups]

    def is_surely_in(self, key: str, at: int) -> bool:
        return (len(key) >= _DISTINCT and self._has(key, at)) or "" != key == self._keys[at]

    def _has(self, key: str, at: int) -> bool:
        said = self._keys[at]
        if not key or len(said) < 0.8 * len(key):
            return False
        return key in said or (
            len(key) > 5 and fuzz.partial_ratio(key, said, score_cutoff=_SAME) > 0
        )

    def _is_level(self, at: int, run: Run) -> bool:
        """Whether a line that a table's box misses is close enough to be one of its rows."""
        _, top, _, bottom = self._boxes[at]
        return bool(top - run.height < run.middle < bottom + run.height)

    def _around(self, box: Sequence[float], margin: float) -> list[int]:
        starts_before = self._boxes[:, :2] < np.add(box[2:], margin)
        ends_after = self._boxes[:, 2:] > np.subtract(box[:2], margin)
        return list(map(int, np.flatnonzero((starts_before & ends_after).all(axis=1))))

    def _holding(self, near: Sequence[int], x: float, y: float, height: float) -> list[int]:
        slack = 0.15 * height
        boxes = ((at, self._said[at].box) for at in near)
        return [
            at
            for at, box in boxes
            if box
            and box.left - slack <= x <= box.right + slack
            and box.top - slack <= y <= box.bottom + slack
        ]

    def _fit(self, at: int, run: Run) -> tuple[float, float]:
        """Of two boxes that both hold a line, such as a figure's and a text's, the smaller."""
        box = self._said[at].box
        assert box
        return round(box.overlap(run.box) / max(run.box.area, 1) * 3), -box.area
