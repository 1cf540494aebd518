"""Finds where a page's DocTags begin to repeat themselves without end."""

import re
from collections import Counter

_REPEATS = 4
_LONGEST_PASSAGE = 600
# Real pages repeat themselves too: dotted lines, and forms with hundreds of empty cells.
_CERTAIN_LENGTH = 1500
_SYMBOL = re.compile(r"<loc_\d+>|<[^<>]{1,40}>|.", re.DOTALL)
_LOCATED_LINE = re.compile(r"(?:<loc_\d+>){4}[^\n]+\n")


def loop_start(doctags: str, *, is_cut: bool = False) -> int | None:
    """Where the first repetition begins. Less evidence will do if the model never ended."""
    lines = list(_LOCATED_LINE.finditer(doctags))
    for line, count in Counter(each[0] for each in lines).items():
        if count >= _REPEATS:  # nothing is printed that often in the very same place
            second = [each for each in lines if each[0] == line][1]
            return doctags.rfind("\n", 0, second.start()) + 1
    # A tag counts as one character, and all locations as the same one: a loop often creeps down.
    symbols = list(_SYMBOL.finditer(doctags))[:-8]  # the last may be half a tag
    codes: dict[str, str] = {}
    kinds = ("<loc>" if each[0].startswith("<loc_") else each[0] for each in symbols)
    text = "".join(codes.setdefault(kind, chr(0x100 + len(codes))) for kind in kinds)
    needed = 100 if is_cut else _CERTAIN_LENGTH
    for period in range(1, min(_LONGEST_PASSAGE, len(text) // _REPEATS) + 1):
        length = max(needed, _REPEATS * period)
        if length <= len(text) and text[-length:-period] == text[period - length :]:
            start = len(text) - length
            while start and text[start - 1] == text[start - 1 + period]:
                start -= 1
            return symbols[start + period].start()
    return None
