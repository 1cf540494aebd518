"""Whether a question says more than its fields' names, as "How much tax?" does for `amount`."""

import re
from collections.abc import Iterable
from functools import cached_property

from vlmhost.fields import labels, roles
from vlmhost.fields.document import Row
from vlmhost.fields.folding import fold
from vlmhost.fields.labels import Label

_USUAL_WORDS = {"receipt", "invoice", "bill", "this", "that", "from", "with", "your", "paid"}
_USUAL_LABELS = {Label.TOTAL, Label.FINAL, Label.AMOUNT, Label.DATE, Label.ISSUED}


class Question:
    def __init__(self, text: str, keys: Iterable[str]) -> None:
        self._text = text
        self._keys = keys

    def asks_about(self, row: Row) -> bool:
        """By one of the row's words, or by another word for its label."""
        shared = _words(row.text) & self._words
        has_word = any(len(each) > 3 and not _labels(each) for each in shared)
        return has_word or bool(_labels(row.text) & self._labels - _USUAL_LABELS)

    @cached_property
    def _words(self) -> set[str]:
        names = " ".join(roles.name_of([key]) for key in self._keys)
        return _words(self._text) - _words(names) - _USUAL_WORDS

    @cached_property
    def _labels(self) -> set[Label]:
        return {label for word in self._words for label in _labels(word)}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", fold(text)))


def _labels(text: str) -> set[Label]:
    return {labels.of_amount(text), labels.of_date(text)} - {Label.NONE}
