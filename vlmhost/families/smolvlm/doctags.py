"""Models that write a page as DocTags, such as granite-docling: their preset and their loops."""

import re
from collections import Counter
from typing import TYPE_CHECKING

from vlmhost.base import defaults
from vlmhost.base.loops import CERTAIN_LENGTH, CERTAIN_REPEATS, LIKELY_LENGTH, period_of
from vlmhost.families.preset import Preset

if TYPE_CHECKING:
    from vlmhost.modelfile.info import ModelInfo

_SYMBOL = re.compile(r"<loc_\d+>|<[^<>]{1,40}>|.", re.DOTALL)
_LOCATED_LINE = re.compile(r"(?:<loc_\d+>){4}[^\n]+\n")


def is_doctags_runaway(doctags: str) -> bool:
    return doctags_loop_start(doctags) is not None


def doctags_loop_start(doctags: str, *, is_cut: bool = False) -> int | None:
    """Where the first repetition begins. Less evidence will do if the model never ended."""
    lines = list(_LOCATED_LINE.finditer(doctags))
    for line, count in Counter(each[0] for each in lines).items():
        if count >= CERTAIN_REPEATS:  # nothing is printed that often in the very same place
            second = [each for each in lines if each[0] == line][1]
            return doctags.rfind("\n", 0, second.start()) + 1
    # A tag counts as one character, and all locations as the same one: a loop often creeps down.
    symbols = list(_SYMBOL.finditer(doctags))[:-8]  # the last may be half a tag
    codes: dict[str, str] = {}
    kinds = ("<loc>" if each[0].startswith("<loc_") else each[0] for each in symbols)
    text = "".join(codes.setdefault(kind, chr(0x100 + len(codes))) for kind in kinds)
    period = period_of(text, CERTAIN_REPEATS, LIKELY_LENGTH if is_cut else CERTAIN_LENGTH)
    if period is None:
        return None
    start = len(text) - period
    while start and text[start - 1] == text[start - 1 + period]:
        start -= 1
    return symbols[start + period].start()


# Such a model loops on a page that is not split, and its tags are all that separates table cells.
DOCTAGS = Preset(
    "Convert this page to docling.",
    defaults.READING_TOKENS,
    always_split=True,
    always_special_tokens=True,
    takes_print=False,  # it knows a few fixed instructions, and no other prompt
    is_runaway=is_doctags_runaway,
)


def preset_of(model: "ModelInfo") -> Preset | None:
    return DOCTAGS if model.has_vision and '"<doctag>"' in model.text.tokenizer else None
