"""How Qwen3-VL and Qwen3.5 are asked for a box, and how they write one.

Left alone, they answer with a fenced JSON list of `{"bbox_2d": [x1, y1, x2, y2], "label": ...}`, in
thousandths of the picture's width and height.
"""

import re

from vlmhost.inputs.long_pictures import Box

SCALE = 1000
IMAGE_TOKENS = (1024, 2048)  # as Qwen's authors advise for boxes

_SPACE = r"[ \t\n]{0,16}"
_NUMBER = rf"{_SPACE}(0|[1-9][0-9]{{0,2}}|1000)"
_CORNERS = ",".join([_NUMBER] * 4) + _SPACE
# The answer ends with its first box. What follows a closing bracket is often in the same token, and
# a model that is denied that token may write another digit instead.
_BOX = rf'(?:\[{_SPACE})?\{{{_SPACE}"bbox_2d":{_SPACE}\[{_CORNERS}\](?:,|\}},?)?\n?'
_EMPTY_LIST = rf"\[{_SPACE}\]\n?"
# A model that sees nothing may say so in words. Barred from them, it would invent a box.
_WORDS = r"[A-Za-z\u4e00-\u9fff][^\n.`]{0,100}\.?\n{0,2}"

ANSWER = rf"(?:```(?:json)?\n)?(?:{_BOX}|{_EMPTY_LIST})|{_WORDS}"


def prompt(thing: str) -> str:
    """Two sentences follow the examples in Qwen3-VL's repository. The last is ours."""
    return (
        f"Locate {thing} in this image. Report bbox coordinates in JSON format. "
        "If it is not there, report []."
    )


def parse(answer: str) -> Box | None:
    """None if the model found nothing, which some say with a box of no area."""
    if not (found := re.fullmatch(rf"(?:```(?:json)?\n)?{_BOX}", answer)):
        return None
    x1, y1, x2, y2 = map(int, found.groups())
    if x1 == x2 or y1 == y2:
        return None
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
