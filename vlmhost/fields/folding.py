"""Text without the differences that print, OCR and models make in the same words."""

import unicodedata


def fold(text: str) -> str:
    """In small letters, without accents."""
    apart = unicodedata.normalize("NFKD", text.casefold())
    bare = "".join(each for each in apart if not unicodedata.combining(each))
    return unicodedata.normalize("NFC", bare)


def squeeze(text: str) -> str:
    """Folded, and only its letters and digits."""
    return "".join(filter(str.isalnum, fold(text)))


def narrow(text: str) -> str:
    """With plain digits, signs and spaces for wide or typographic ones, each in the same place."""
    return text.translate(_NARROW)


_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], ord("-")),
    **dict.fromkeys([0xA0, 0x2007, 0x2009, 0x202F, 0x3000], ord(" ")),
    **dict.fromkeys([0x2019, 0x2BC], ord("'")),
}
