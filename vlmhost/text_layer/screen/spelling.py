"""When two spellings are the same label."""

import re
import unicodedata
from functools import lru_cache

ELLIPSIS = "\u2026"

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc`", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\ufe0e\ufe0f\u0307")  # selectors of emoji, and the dot that folding adds to İ
)
_SMALL_MARKS = re.compile(r"(?<!\d)[.,:;]|[.,:;](?!\d)|-(?!\d)|['\"_\u00b7\u2022\u3002]")
_OPEN_END = re.compile(r"(?:[,-]|\bnot|\bcannot|n['\u2019]t)$", re.IGNORECASE)
_LOOK_ALIKES = str.maketrans("l0", "io")


def folded(text: str) -> str:
    """Without case, spacing or typography."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)
    return "".join(each for each in "".join(text.split()) if unicodedata.category(each) != "Cf")


def as_read(text: str) -> str:
    """Also without the marks that OCR misses. Those of a number stay: 1.5 is not 15."""
    text = re.sub(r"\.{2,}", ELLIPSIS, folded(text))
    return _SMALL_MARKS.sub("", text) or text


@lru_cache(4096)
def skeleton(text: str) -> str:
    """Only letters and digits, with those that look alike made the same."""
    letters = unicodedata.normalize("NFKD", folded(text))
    return "".join(filter(str.isalnum, letters)).translate(_LOOK_ALIKES)


def readings(text: str) -> set[str]:
    """What OCR's text can stand for. In most fonts I and l are one shape, and O and 0 nearly so."""
    within = re.sub(r"\w+", lambda word: _repaired(word[0]), text)
    initial = re.sub(r"\b[Il]", lambda found: "l" if found[0] == "I" else "I", within, count=1)
    return {as_read(each) for each in (text, within, initial)}


def is_right_to_left(text: str) -> bool:
    return any(unicodedata.bidirectional(each) in ("R", "AL") for each in text)


def has_emoji(text: str) -> bool:
    """Or another pictograph. The signs that OCR reads, such as ° and ©, come earlier."""
    return any(unicodedata.category(each) == "So" and each >= "\u2300" for each in text)


def runs_on(line: str, following: str) -> bool:
    """Whether a sentence goes on in the following line, as in "Not" and "connected"."""
    starts_small = re.match(r"[^\W\d_]+(?![\w.@/]*[.@/_]\w)", following) and following[0].islower()
    is_open = _OPEN_END.search(line) is not None
    return is_open or (bool(starts_small) and not line.endswith((".", "?", "!")))


def paragraphs(text: str) -> list[str]:
    """The lines of a view's text that a reader takes for labels of their own."""
    found: list[list[str]] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if not found or not runs_on(found[-1][-1], line):
            found.append([])
        found[-1].append(line)
    return [" ".join(lines) for lines in found]


def _repaired(word: str) -> str:
    rest = re.sub("[IlO0]", "", word)
    if rest.isdigit() or word in ("O", "o"):
        return word.upper().replace("O", "0")
    if rest.isalpha():
        word = re.sub("0(?=[A-Za-z])", "O", word)
    if rest.isupper() and len(rest) > 1:
        return word.replace("l", "I")
    return re.sub("(?<=[a-z])I", "l", word)
