"""How a line goes on in the next: with a space, with none, or without its hyphen."""

import re
from collections.abc import Callable, Iterable

import regex

IsWord = Callable[[str], bool]

_HYPHENS = "-\u2010\u00ac"  # OCR and old print have the last
_SOFT_HYPHEN = "\u00ad"
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_ROUND_PRICE = re.compile(r"\d[.,][-\u2013\u2014]{1,2}\Z")  # as in 45,-
_ADDRESS = re.compile(r"(?:https?:|www\.)\S*\Z|\w@[\w.-]*\Z")
_ADDRESS_PART = re.compile(r"[\w%~#?=&-]+[./?=_#]\w|\w+/|(?:com|org|net|gov|edu|html?|pdf)\b")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u3000-\u303f\uff00-\uff60]")
_INFLECTION = re.compile(r"(?:e?s|e?d|ing|ly|ers?|ness|ity|al)\Z")
# Endings and beginnings that a vocabulary also has as words.
_SUFFIX = re.compile(r"(?:ing|ment|able|less|ness|ship|hood|ward|wise|ant|ent|ance|ions?|ate)s?")
_PREFIX = re.compile(r"con|com|pro|pre|per|dis|mis|sub|inter|trans|over|under|out|for|des|res|par")
_SUSPENDED = frozenset(["and", "or", "und", "oder", "bzw", "sowie"])  # as in "pre- and post-war"


class LineEnds:
    """A hyphen that breaks a word goes, and one that belongs to the word stays.

    The page's other words decide which it is. Failing that, the vocabulary of the model's tokenizer
    does, which has the commoner English words whole.
    """

    def __init__(self, is_word: IsWord = lambda word: False, texts: Iterable[str] = ()) -> None:
        self._is_word = is_word
        self._seen: set[str] = set()
        for text in texts:
            for word in _WORD.findall(text.lower()):
                parts = word.split("-")
                self._seen.update(parts, map("{}-{}".format, parts, parts[1:]))

    def joint(self, end: str, start: str) -> tuple[str, str]:
        """For a line's last word and the next one's first: what is left of `end`, and the space."""
        if not (end and start):
            return end, ""
        if end.endswith(_SOFT_HYPHEN):
            return end[:-1], ""
        if _ROUND_PRICE.search(end):
            return end, " "
        if _ADDRESS.search(end):
            is_open = end.endswith(("-", "_", "=", "?", "&", ":", "@", "//", "www."))
            goes_on = (end[-1] in "./" and _ADDRESS_PART.match(start)) or start[0] in "./"
            return end, "" if is_open or goes_on else " "
        if len(end) > 1 and end[-1] in _HYPHENS:
            if start.rstrip(".") in _SUSPENDED:
                return end, " "
            return (end[:-1] if self._is_broken(end[:-1], start) else end), ""
        is_open = len(end) > 1 and end[-1] in "\u2013\u2014/"
        is_unspaced = _UNSPACED.match(end[-1]) or _UNSPACED.match(start)
        return end, "" if is_open or is_unspaced else " "

    def _is_broken(self, end: str, start: str) -> bool:
        if not (end[-1].isalpha() and start[0].isalpha()):
            return False
        if start[0].isupper() and not (end[-2:].isupper() and start[:2].isupper()):
            return False
        before, after = _WORD.findall(end)[-1:], _WORD.findall(start)[:1]
        if not (before and after):
            return False
        left, right = before[0].split("-")[-1].lower(), after[0].split("-")[0].lower()
        if f"{left}-{right}" in self._seen:
            return False
        whole = left + right
        stem = _INFLECTION.sub("", whole)
        forms = [whole, whole.capitalize(), *([stem, f"{stem}e"] if len(stem) > len(left) else [])]
        if whole in self._seen or any(map(self._is_word, forms)):
            return True
        if _SUFFIX.fullmatch(right) or _PREFIX.fullmatch(left) or (end.isupper() and len(left) > 4):
            return True
        is_compound = "-" in before[0] + after[0]  # as in "state-of-the-art"
        are_words = self._is_word(left) and self._is_word(right)
        return not (are_words and (is_compound or (len(left) > 2 and len(right) > 3)))
