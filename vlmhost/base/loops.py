"""Finds out whether a model has begun to repeat itself without end."""

import re
from collections import Counter

# Real answers repeat themselves too: dotted lines, zeros, and forms with hundreds of empty cells.
# One is stopped only after a passage has come this many times, over this many characters.
_CERTAIN_REPEATS, _CERTAIN_LENGTH = 4, 1500
# Less will do to flag an answer that has ended.
_LIKELY_REPEATS, _LIKELY_LENGTH = 3, 100
_LONGEST_PASSAGE = 1000
_ENDING = 20  # characters that may differ, where a loop is cut or is brought to an end

_LIST_NUMBER = re.compile(r"^[ \t]*\d+[.)]", re.MULTILINE)
_SYMBOL = re.compile(r"<loc_\d+>|<[^<>]{1,40}>|.", re.DOTALL)
_LOCATED_LINE = re.compile(r"(?:<loc_\d+>){4}[^\n]+\n")


def is_runaway(text: str) -> bool:
    return _period(_comparable(text), _CERTAIN_REPEATS, _CERTAIN_LENGTH) is not None


def ends_in_a_loop(text: str) -> bool:
    return _period(_comparable(text), _LIKELY_REPEATS, _LIKELY_LENGTH) is not None


def is_doctags_runaway(doctags: str) -> bool:
    return doctags_loop_start(doctags) is not None


def doctags_loop_start(doctags: str, *, is_cut: bool = False) -> int | None:
    """Where the first repetition begins. Less evidence will do if the model never ended."""
    lines = list(_LOCATED_LINE.finditer(doctags))
    for line, count in Counter(each[0] for each in lines).items():
        if count >= _CERTAIN_REPEATS:  # nothing is printed that often in the very same place
            second = [each for each in lines if each[0] == line][1]
            return doctags.rfind("\n", 0, second.start()) + 1
    # A tag counts as one character, and all locations as the same one: a loop often creeps down.
    symbols = list(_SYMBOL.finditer(doctags))[:-8]  # the last may be half a tag
    codes: dict[str, str] = {}
    kinds = ("<loc>" if each[0].startswith("<loc_") else each[0] for each in symbols)
    text = "".join(codes.setdefault(kind, chr(0x100 + len(codes))) for kind in kinds)
    period = _period(text, _CERTAIN_REPEATS, _LIKELY_LENGTH if is_cut else _CERTAIN_LENGTH)
    if period is None:
        return None
    start = len(text) - period
    while start and text[start - 1] == text[start - 1 + period]:
        start -= 1
    return symbols[start + period].start()


def _comparable(text: str) -> str:
    """The items of a numbered list are compared without their numbers."""
    return _LIST_NUMBER.sub("", text[-8 * _LONGEST_PASSAGE :])[:-_ENDING]


def _period(text: str, repeats: int, least: int) -> int | None:
    """The length of a passage that ends the text `repeats` times, in `least` characters or more."""
    for period in range(1, min(len(text) // repeats, _LONGEST_PASSAGE) + 1):
        length = max(repeats * period, least)
        if length > len(text):
            break
        if text[-length:-period] == text[period - length :]:
            return period
    return None
