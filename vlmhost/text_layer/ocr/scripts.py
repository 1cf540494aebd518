"""The scripts that the recogniser knows."""

import unicodedata

# The first words of its characters' names. It has the Greek letters only as used in formulas.
_KNOWN = ("LATIN", "CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "MODIFIER")
_LACKED = range(0x1E00, 0x1F00)  # Latin Extended Additional, which Vietnamese needs


def knows(text: str) -> bool:
    """Whether OCR could read every letter and digit of it. This needs no model."""
    return all(
        each.isascii()
        or (unicodedata.name(each, "").startswith(_KNOWN) and ord(each) not in _LACKED)
        for each in unicodedata.normalize("NFKC", text)
        if each.isalnum()
    )


def is_greek(text: str) -> bool:
    """Whether it is words in Greek, which lose their accented letters, and not a formula."""
    greek = sum("\N{GREEK CAPITAL LETTER ALPHA}" <= each <= "ω" for each in text)
    return greek >= 2 and greek > 0.25 * sum(map(str.isalpha, text)) and "=" not in text
