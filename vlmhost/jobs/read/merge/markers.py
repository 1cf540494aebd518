"""Bullets, numbers and check boxes that stand by themselves before the line that they are for."""

import itertools
import re
from collections.abc import Sequence

from vlmhost.jobs.read.blocks import BULLETS
from vlmhost.jobs.read.merge.runs import Run, is_number, rows_of

_MARKER = re.compile(rf"[{BULLETS}*\u2013\u2610-\u2612-]|\(?(?:\d{{1,2}}|[a-z]|[ivx]+)[.)]|\[\d+\]")
_FURTHEST = 4  # heights of a line


def markers_of(runs: Sequence[Run]) -> dict[Run, Run]:
    """By their lines."""
    markers = {}
    for row in rows_of(runs):
        for at, (marker, run) in enumerate(itertools.pairwise(row)):
            gap = run.box.left - marker.box.right
            is_nearer = not at or gap < marker.box.left - row[at - 1].box.right
            is_text = not (is_number(run.text) or _MARKER.fullmatch(run.text))
            if (
                is_nearer
                and is_text
                and gap < _FURTHEST * run.height
                and _MARKER.fullmatch(marker.text)
            ):
                markers[run] = marker
    return markers
