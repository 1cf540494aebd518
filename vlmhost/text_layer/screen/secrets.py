"""Keeps passwords out of messages and evidence."""

import re
from collections.abc import Iterable

_SHORTEST_PART = 4  # characters. A shorter one is masked only as a whole word, or little is left.

MASK = "\u2022" * 4


def masked(text: str, secrets: Iterable[str]) -> str:
    """Case, spaces and backslashes are ignored: OCR, `textAllCaps` and quoting change them."""
    compact = sorted({"".join(each.split()) for each in secrets} - {""}, key=len, reverse=True)
    pattern = "|".join(map(_pattern, compact))
    return re.sub(pattern, MASK, text, flags=re.IGNORECASE) if pattern else text


def _pattern(secret: str) -> str:
    letters = r"[\s\\]*".join(map(re.escape, secret))
    return letters if len(secret) >= _SHORTEST_PART else rf"(?<!\w){letters}(?!\w)"
