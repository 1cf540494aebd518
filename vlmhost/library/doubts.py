"""Reasons to doubt an answer, as `Answer.flags` and `--json` name them.

Those about its pictures are in `inputs.doubts`.
"""

import re

CUT = "cut"  # by max_tokens, or by the end of the context
CUT_THINKING = "cut_thinking"  # by think_tokens, or by the context
LOOP = "loop"
EMPTY = "empty"

# A loop is a passage that the text ends with this many times, over at least this many characters.
_REPEATS, _LOOP_LENGTH = 3, 100
_LONGEST_PASSAGE = 1000
_ENDING = 20  # characters that may differ, where a loop is cut or is brought to an end
_LIST_NUMBER = re.compile(r"^[ \t]*\d+[.)]", re.MULTILINE)


def flags_of(text: str, finish_reason: str) -> list[str]:
    found = {
        CUT: finish_reason == "length",
        LOOP: ends_in_a_loop(text),
        EMPTY: finish_reason != "cancelled" and not text.strip(),
    }
    return [flag for flag, applies in found.items() if applies]


def ends_in_a_loop(text: str) -> bool:
    """The items of a numbered list are compared without their numbers."""
    text = _LIST_NUMBER.sub("", text[-8 * _LONGEST_PASSAGE :])[:-_ENDING]
    for period in range(1, min(len(text) // _REPEATS, _LONGEST_PASSAGE) + 1):
        length = max(_REPEATS * period, _LOOP_LENGTH)
        if length <= len(text) and text[-length:-period] == text[period - length :]:
            return True
    return False
