"""Keeps passwords out of messages and evidence."""

import re
from collections.abc import Iterable

MASK = "\u2022" * 4


def masked(text: str, secrets: Iterable[str]) -> str:
    """Case, spaces and backslashes are ignored: OCR, `textAllCaps` and quoting change them."""
    compact = sorted({"".join(each.split()) for each in secrets} - {""}, key=len, reverse=True)
    pattern = "|".join(r"[\s\\]*".join(map(re.escape, each)) for each in compact)
    return re.sub(pattern, MASK, text, flags=re.IGNORECASE) if pattern else text
