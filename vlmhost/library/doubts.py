"""Reasons to doubt an answer, as `Answer.flags` and `--json` name them.

Those about its pictures are in `inputs.doubts`.
"""

from vlmhost.base.loops import ends_in_a_loop

CUT = "cut"  # by max_tokens, or by the end of the context
CUT_THINKING = "cut_thinking"  # by think_tokens, or by the context
LOOP = "loop"
EMPTY = "empty"
CANNOT_TELL = "cannot_tell"  # a yes or a no about a screen that does not hold up
DROPPED_TURNS = "dropped_turns"  # the start of the conversation, from a full context


def flags_of(text: str, finish_reason: str) -> list[str]:
    found = {
        CUT: finish_reason == "length",
        LOOP: ends_in_a_loop(text),
        EMPTY: finish_reason != "cancelled" and not text.strip(),
    }
    return [flag for flag, applies in found.items() if applies]
