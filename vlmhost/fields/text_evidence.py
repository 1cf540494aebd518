"""Whether a printed text is the one that a field names. A small model also copies any other."""

import re

from vlmhost.fields.dates import find_dates
from vlmhost.fields.document import Document, Span
from vlmhost.fields.folding import fold

# By the end of a name, what its value must contain.
_NUMBERED = {r"\b(?:number|no|nr|zip)$": r"\d"}
# These are also known by that alone, and need no label.
_SHAPES = {
    r"\b(?:phone|telephone|fax)(?: number)?$": r"(?:\d\W*){6}(?!\d*-?[A-Z]\b)",
    r"\b(?:isbn|barcode)(?: number)?$": r"(?:\d\W*){6}",
    r"\biban$": r"(?i)[a-z]{2} ?\d\d(?: ?\w){11}",
    r"\b(?:postcode|zip|(?:post|postal|zip) code|plate(?: number)?)$": r"\d",
    r"\b(?:address|street)$": r"[\d,@]",
    r"\b(?:website|url)$": r"\w\.\w",
    "mail$": "@",
}
_NEVER_A_DATE = re.compile(r"\b(?:phone|telephone|fax|address|street)(?: number)?$")
_DATE_AND_TIME = re.compile(r"[\W\d]*(?:[ap]m\W*)?", re.IGNORECASE)
_FILLERS = {"number", "no", "nr", "id", "code", "name", "the", "of"}
_STEM = 3  # letters, as "Ref" has of "reference"


def can_be(name: str, text: str) -> bool:
    """For want of a phone number, a small model gives the shop's name, or the date."""
    signs = (sign for end, sign in (_NUMBERED | _SHAPES).items() if re.search(end, name))
    is_date = _NEVER_A_DATE.search(name) and _is_date(text)
    return not is_date and all(re.search(sign, text) for sign in signs)


def is_borne_out(document: Document, name: str, span: Span) -> bool:
    """By its shape, or by a word of the name before it or over it."""
    if any(re.search(end, name) for end in _SHAPES):
        return True
    row = document.row_at(span.start)
    near = fold(f"{row.text[: span.start - row.start]} {document.heading(span)}")
    words = [word for word in name.split() if word not in _FILLERS] or name.split()
    return any(re.search(rf"(?<![a-z]){re.escape(word[:_STEM])}", near) for word in words)


def _is_date(text: str) -> bool:
    """With or without a time. A phone number may contain what looks like one, but has no colon."""
    for found in find_dates(text)[:1]:
        rest = text[: found.start] + text[found.end :]
        return not rest.strip() or (":" in rest and bool(_DATE_AND_TIME.fullmatch(rest)))
    return False
