"""From the order in which a line is printed to that in which it is read, for Arabic and Hebrew."""

import unicodedata
from itertools import groupby

from vlmhost.text_layer.pdf.glyphs import Glyph

_RIGHT_TO_LEFT = ("R", "AL")
_DIGITS = ("EN", "AN")
_IN_NUMBERS = ("CS", "ES", "ET")  # as in 1,200.50, 12/03 and 5%


def in_reading_order(words: list[list[Glyph]]) -> list[list[Glyph]]:
    """`words`, and the glyphs of each, come from left to right."""
    if all(glyph.text < "\u0590" for word in words for glyph in word):
        return words
    kinds = [_kind(glyph) for word in words for glyph in word]
    if not (leftwards := sum(kind in _RIGHT_TO_LEFT for kind in kinds)):
        return words
    is_leftward = leftwards >= kinds.count("L")
    words = [_word_in_order(word) if _has(word, _RIGHT_TO_LEFT) else word for word in words]
    # Stretches in the other script keep their own order, with the numbers and signs inside them.
    other, own = (("L",), _RIGHT_TO_LEFT) if is_leftward else (_RIGHT_TO_LEFT, ("L",))
    ordered: list[list[Glyph]] = []
    for is_own, group in groupby(words[::-1] if is_leftward else words, lambda w: _has(w, own)):
        stretch = list(group)
        inside = [] if is_own else [at for at, word in enumerate(stretch) if _has(word, other)]
        if inside:
            stretch[inside[0] : inside[-1] + 1] = stretch[inside[0] : inside[-1] + 1][::-1]
        ordered += stretch
    return ordered


def _word_in_order(word: list[Glyph]) -> list[Glyph]:
    def runs_rightwards(at: int) -> bool:
        kind = _kind(word[at])
        if kind in _IN_NUMBERS and 0 < at < len(word) - 1:
            return _kind(word[at - 1]) in _DIGITS and _kind(word[at + 1]) in _DIGITS
        return kind == "L" or kind in _DIGITS

    ordered: list[Glyph] = []
    for is_rightward, places in groupby(reversed(range(len(word))), runs_rightwards):
        ordered += (word[at] for at in sorted(places, reverse=not is_rightward))
    return ordered


def _has(word: list[Glyph], kinds: tuple[str, ...]) -> bool:
    return any(_kind(glyph) in kinds for glyph in word)


def _kind(glyph: Glyph) -> str:
    return unicodedata.bidirectional(glyph.text[0])
