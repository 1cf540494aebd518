"""The print of a picture as a part of a prompt: its wording, and what stays if it must be cut."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

Tokens = Callable[[str], int]
"""Counts those of a text."""

_BEFORE, _AFTER = "Text in the image:\n", "\n\n"
_GAP = "..."  # in place of the rows that are left out
_NEAR = 3  # rows on each side of one that has a word of the question


def worded(rows: Sequence[str]) -> str:
    """It stands right after the picture."""
    return _BEFORE + "\n".join(rows) + _AFTER


def tokens_needed(rows: Sequence[str], tokens: Tokens) -> int:
    return sum(tokens(row) + 1 for row in rows) + tokens(_BEFORE + _AFTER) if rows else 0


def fair_shares(needs: Sequence[int], room: int) -> list[int]:
    """Equal shares of the room, where what one does not need goes to the others."""
    shares = [0] * len(needs)
    for done, index in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        shares[index] = min(needs[index], room // (len(needs) - done))
        room -= shares[index]
    return shares


def excerpt(rows: Sequence[str], question: str, room: int, tokens: Tokens) -> list[str]:
    """The rows that matter most, in their order and within `room` tokens."""
    gap = tokens(_GAP) + 1
    room -= tokens(_BEFORE + _AFTER) + gap
    kept: set[int] = set()
    for index in _by_relevance(rows, question):
        is_open = [0 <= near < len(rows) and near not in kept for near in (index - 1, index + 1)]
        cost = tokens(rows[index]) + 1 + gap * (sum(is_open) - 1)  # it splits a gap, or closes one
        if cost <= room:
            kept.add(index)
            room -= cost
    lines = []
    for index, row in enumerate(rows):
        if index in kept:
            lines.append(row)
        elif index == 0 or index - 1 in kept:
            lines.append(_GAP)
    return lines if kept else []


def _by_relevance(rows: Sequence[str], question: str) -> list[int]:
    """First the rows near the question's rare words, and then the page from both its ends.

    A page's title and date are at its head, and its total at its foot.
    """
    asked = _terms(question)
    matches = [asked & _terms(row) for row in rows]
    counts = Counter(term for each in matches for term in each)
    scores = [0.0] * len(rows)
    for index, terms in enumerate(matches):
        rare = [term for term in terms if counts[term] <= max(len(rows) // 20, 2)]
        score = sum(math.log(1 + len(rows) / counts[term]) for term in sorted(rare))
        for near in range(max(index - _NEAR, 0), min(index + _NEAR + 1, len(rows))):
            scores[near] = max(scores[near], score / (1 + abs(near - index)))

    def from_an_end(index: int) -> int:
        return min(index, 2 * (len(rows) - 1 - index))

    return sorted(range(len(rows)), key=lambda index: (-scores[index], from_an_end(index)))


def _terms(text: str) -> set[str]:
    """Its words, and its characters in the scripts that put no spaces between words."""
    return set(re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]{2,}", text.casefold()))
