"""The scripts that the recogniser knows."""

import unicodedata

# The first words of its characters' names. It has the Greek letters only as used in formulas.
_KNOWN = ("LATIN", "CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "MODIFIER")


def knows(text: str) -> bool:
    """Whether OCR could read every letter and digit of it. This needs no model."""
    return all(
        each.isascii() or unicodedata.name(each, "").startswith(_KNOWN)
        for each in unicodedata.normalize("NFKC", text)
        if each.isalnum()
    )
