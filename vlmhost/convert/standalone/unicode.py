"""Classes of characters, NFC and case, for the runner's text/unicode.cpp.

Python, the tokenizers library, its regex engine and its normaliser each have their own version of
Unicode. So every table is found by asking the one that the host uses for that purpose.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, normalizers, pre_tokenizers

from vlmhost.convert.standalone.tables import Tables

_LETTER, _NUMBER, _SPACE, _DIGIT, _STRIPPED = (1 << bit for bit in range(5))
_SURROGATES = range(0xD800, 0xE000)
_NUMERIC = ("Nd", "Nl", "No", "Cn")
_LONGEST_MAPPING = 4


@cache
def _characters(end: int = 0x40000) -> str:
    """The later planes have only private characters, tags, and the variation selectors."""
    return "".join(map(chr, (*range(_SURROGATES.start), *range(_SURROGATES.stop, end))))


@cache
def classes(letters: str, *, with_digits: bool) -> Tables:
    """`letters` is the class that a word is made of, in the syntax of a regular expression."""
    text = _characters() + "".join(map(chr, range(0xE0100, 0xE01F0)))
    found = np.zeros(0x110000, np.int32)
    for bit, pattern in ((_LETTER, letters), (_NUMBER, r"\p{N}"), (_SPACE, r"\s")):
        rest = normalizers.Replace(Regex(f"{pattern}+"), "").normalize_str(text)
        found[np.setdiff1d(_codes(text), _codes(rest), assume_unique=True)] |= bit
        text = rest
    if with_digits:  # a digit that is newer than Python is unassigned there
        likely = [each for each in _characters(0x20000) if unicodedata.category(each) in _NUMERIC]
        runs = pre_tokenizers.Digits().pre_tokenize_str("".join(["a", *likely]))
        found[_codes("".join(digits for digits, _ in runs[1::2]))] |= _DIGIT
    found[[ord(each) for each in _characters(0x10000) if each.isspace()]] |= _STRIPPED
    lasts = np.flatnonzero(np.diff(found))
    return Tables(tensors={"text.classes": np.stack([lasts, found[lasts]], 1).astype(np.int32)})


@cache
def cases() -> Tables:
    """For the spellings of choices."""
    cased = [each for each in _characters(0x20000) if each.swapcase() != each or each.istitle()]
    tables = Tables()
    for case in (str.lower, str.upper, str.title):
        tables.add_rows(f"text.{case.__name__}", _mapping((each, case(each)) for each in cased))
    return tables


@cache
def nfc() -> Tables:
    """Python names the candidates, and the library says which of them it knows."""
    decompose, compose = normalizers.NFD().normalize_str, normalizers.NFC().normalize_str
    text = _characters()
    stated = {each: unicodedata.decomposition(each) for each in text}
    parts = {
        each: [int(code, 16) for code in codes.split()]
        for each, codes in stated.items()
        if codes and not codes.startswith("<")
    }
    tables = Tables()
    tables.add_rows("text.decompositions", _mapping((each, decompose(each)) for each in parts))
    composed = (each for each in parts if decompose(each) != each == compose(each))
    tables.add_rows("text.compositions", sorted((*parts[each], ord(each)) for each in composed))

    # A mark that it knows changes places with one of the lowest class, or of the highest.
    around = ((each, f"\u0345{each}\u0334") for each in text if unicodedata.combining(each))
    marks = (each for each, three in around if decompose(three) != three)
    tables.add_rows("text.combining", ((ord(each), unicodedata.combining(each)) for each in marks))
    return tables


def _codes(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def _mapping(pairs: Iterable[tuple[str, str]]) -> Iterator[list[int]]:
    for character, mapped in pairs:
        if mapped != character:
            yield list(map(ord, character + mapped.ljust(_LONGEST_MAPPING, "\0")))
