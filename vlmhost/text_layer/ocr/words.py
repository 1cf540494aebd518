"""From a line's characters to words with boxes. The gaps in its ink say where they end."""

import unicodedata
from itertools import pairwise
from statistics import median

import numpy as np

from vlmhost.text_layer.blobs import Array
from vlmhost.text_layer.layer import Box, Line, Word
from vlmhost.text_layer.ocr.recogniser import HEIGHT, Character, Reading

_COLUMN_GAP = 2.0  # in heights of the print


def lines_of(reading: Reading) -> list[Line]:
    """Several, if the region reaches over the gap between two columns."""
    characters, ink = reading.characters, ink_of(reading.strip)
    if not characters:
        return []
    width = ink.shape[1]
    top, bottom = _bounds(ink.any(axis=1))
    is_inked = ink[HEIGHT // 6 : -HEIGHT // 8].any(axis=0)
    gaps = [_gap(is_inked, one.x, other.x) for one, other in pairwise(characters)]
    usual = median([stop - start for start, stop in gaps] or [0])
    left, end = _bounds(is_inked)
    left, end = min(left, characters[0].x - 1), max(end, characters[-1].x + 1)

    lines: list[list[Word]] = [[]]
    first = 0
    for index, (start, stop) in enumerate([*gaps, (end, end)], 1):
        gap = (stop - start) / (bottom - top)
        pair = characters[index - 1 : index + 1]
        if len(pair) == 2 and not _is_space(*pair, gap, usual / (bottom - top)):
            continue
        box = reading.region.part(Box(left / width, top / HEIGHT, start / width, bottom / HEIGHT))
        lines[-1].append(_word(characters[first:index], box))
        first, left = index, stop
        if gap > _COLUMN_GAP:
            lines.append([])
    return [Line(tuple(words), "ocr") for words in lines]


def ink_of(strip: Array) -> Array:
    """Where a strip differs from its background, whether that is light or dark."""
    background = np.median(strip[[0, 1, -2, -1]])
    difference = np.abs(strip - background)
    return np.asarray(difference > 0.4 * np.percentile(difference, 98))


def _word(characters: list[Character], box: Box) -> Word:
    return Word(
        "".join(each.text for each in characters),
        Box(*(round(edge, 1) for edge in box)),
        round(min(each.confidence for each in characters), 3),
    )


def _bounds(is_set: Array) -> tuple[float, float]:
    found = np.flatnonzero(is_set)
    return (int(found[0]), int(found[-1]) + 1) if len(found) else (0, len(is_set))


def _gap(is_inked: Array, one: float, other: float) -> tuple[float, float]:
    """The widest stretch without ink between two characters."""
    inked = np.flatnonzero(is_inked[int(one) : int(other)])
    edges = np.concatenate([[-1], inked, [int(other) - int(one)]]) + int(one)
    widest = int(np.diff(edges).argmax())
    start, stop = int(edges[widest]) + 1, int(edges[widest + 1])
    return (start, stop) if stop > start else ((one + other) / 2,) * 2


def _is_space(before: Character, after: Character, gap: float, usual: float) -> bool:
    """The network drops spaces, above all in display type. Gaps are in heights of the print."""
    if after.space_before == 1 or gap > max(1.0, 3 * usual):
        return True
    if any(unicodedata.east_asian_width(each.text[0]) in "WF" for each in (before, after)):
        return False
    return after.space_before > 0.1 and gap > max(0.25, 2 * usual)
