"""Finds out whether a model has started to repeat itself without end."""

import re

# Real answers repeat themselves too: dotted lines, zeros, and forms with hundreds of empty cells.
# One is stopped only after a passage has come this many times, over this many characters.
CERTAIN_REPEATS, CERTAIN_LENGTH = 4, 1500
# Less will do to flag an answer that has ended.
LIKELY_REPEATS, LIKELY_LENGTH = 3, 100
_LONGEST_PASSAGE = 1000
_ENDING = 20  # characters that may differ, where a loop is cut or is brought to an end

_LIST_NUMBER = re.compile(r"^[ \t]*\d+[.)]", re.MULTILINE)


def is_runaway(text: str) -> bool:
    return period_of(_comparable(text), CERTAIN_REPEATS, CERTAIN_LENGTH) is not None


def ends_in_a_loop(text: str) -> bool:
    return period_of(_comparable(text), LIKELY_REPEATS, LIKELY_LENGTH) is not None


def _comparable(text: str) -> str:
    """The items of a numbered list are compared without their numbers."""
    return _LIST_NUMBER.sub("", text[-8 * _LONGEST_PASSAGE :])[:-_ENDING]


def period_of(text: str, repeats: int, least: int) -> int | None:
    """The length of a passage that ends the text `repeats` times, in `least` characters or more."""
    for period in range(1, min(len(text) // repeats, _LONGEST_PASSAGE) + 1):
        length = max(repeats * period, least)
        if length > len(text):
            break
        if text[-length:-period] == text[period - length :]:
            return period
    return None
