"""Finds the fonts whose characters are not those that their glyphs show.

A font's map from glyphs to characters plays no part in drawing, so nothing shows that it is
missing or scrambled. OCR reads a few words of each font, and they are compared.
"""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from PIL import Image
from rapidfuzz.distance import Levenshtein

from vlmhost.text_layer.layer import Box, turned
from vlmhost.text_layer.ocr.scripts import knows
from vlmhost.text_layer.pdf.glyphs import UNKNOWN, Font, Glyph
from vlmhost.text_layer.pdf.lines import Row, words_of

if TYPE_CHECKING:
    from vlmhost.text_layer.ocr.engine import Engine

_MAX_FONTS = 16  # the most used ones
_SAMPLES = 3  # of a font: they are chosen to hold as many different characters as can be
_SHORTEST, _LONGEST = 4, 20  # glyphs in a sample
_SMALLEST = 9  # pixels; OCR misreads smaller print
_SURE = 0.9
_LOOK_ALIKES = str.maketrans("oil|", "0111")
_NUMBER, _WORD = re.compile(r"[\d.,/-]+"), re.compile("[A-Z]?[a-z]+|[A-Z]+")
_VOWEL = re.compile("[aeiouy]", re.IGNORECASE)

_SHORT, _TALL, _DEEP = "acemnorsuvwxz", "bdhklABCDEFGHIKLMNOPRSTUVWXYZ", "gpqy"


def samples_of(rows: Sequence[Row]) -> dict[Font, list[Row]]:
    """The words of each font that can be compared: those in a script that OCR knows."""
    stretches = defaultdict(list)
    for row in rows:
        for stretch in _stretches(row):
            stretches[stretch[0].run.font].append(stretch)
    fonts = sorted(stretches, key=lambda font: -len(stretches[font]))[:_MAX_FONTS]
    return {font: stretches[font] for font in fonts}


def is_contradicted(samples: Sequence[Row], shown: Image.Image, engine: "Engine") -> bool:
    """OCR errs too, so a second sample must bear out the first, if one has the same characters."""
    for sample in _varied(samples):
        if disputed := _disputed(sample, *read(sample, shown, engine)):
            shared = [len(disputed & set(_text(each))) * (each is not sample) for each in samples]
            second = samples[shared.index(max(shared))]
            if not max(shared) or _disputed(second, *read(second, shown, engine)):
                return True
    return False


def _disputed(sample: Row, seen: str, confidence: float) -> set[str]:
    """Where OCR is unsure, as of an ornate font, the text must look wrong by itself too."""
    claimed = _text(sample)
    likeness = Levenshtein.normalized_similarity(_comparable(claimed), _comparable(seen))
    is_stand_in = not sample[0].run.font.is_embedded and bool(seen)
    if is_stand_in and _word_share(_spaced(sample)) > _word_share(seen) + 0.3:
        return set()  # it is the font standing in for it that draws the wrong glyphs
    if confidence < _SURE:
        return set(claimed) if likeness < 0.3 and _is_garbled(sample) else set()
    if likeness < 0.6:
        return set(claimed)
    seen = "".join(unicodedata.normalize("NFKC", seen).split())
    pairs = zip(claimed, seen, strict=True) if len(claimed) == len(seen) else ()
    return {one for one, other in pairs if one != other and {one, other} <= set(string.digits)}


def looks_wrong(glyphs: Sequence[Glyph]) -> bool:
    """What can be told without OCR: a font has no map, or its letters have the wrong heights."""
    return is_unmapped(glyphs) or _has_wrong_heights(glyphs)


def is_unmapped(glyphs: Sequence[Glyph]) -> bool:
    return sum(glyph.is_guessed or UNKNOWN in glyph.text for glyph in glyphs) > len(glyphs) / 2


def read(glyphs: Row, shown: Image.Image, engine: "Engine") -> tuple[str, float]:
    """What OCR makes of glyphs of one line, and its confidence."""
    left, top, right, bottom = Box.around(box for each in glyphs for box in (each.cell, each.ink))
    margin = 0.1 * glyphs[0].run.size
    sides = left - margin, top - margin, right + margin, bottom + margin
    crop = shown.crop(tuple(map(round, sides)))  # type: ignore[arg-type]
    crop = turned(crop, glyphs[0].run.direction.turn)
    return engine.recognise(crop, [Box(0, 0, *crop.size)])[0]


def can_be_read(glyph: Glyph) -> bool:
    direction = glyph.run.direction
    is_level = direction.degrees % 90 == 0 and not direction.is_column
    return is_level and glyph.run.size >= _SMALLEST and not glyph.is_missing


def _stretches(row: Row) -> Iterator[Row]:
    """Whole words in one font. Formulas and symbols have too few letters to be among them."""
    for font, words in groupby(words_of(row), _only_font):
        stretch: Row = []
        for word in [*words, []] if font else ():
            if not word or len(stretch) + len(word) > _LONGEST:
                if _is_telling(stretch):
                    yield stretch
                stretch = []
            stretch += word[:_LONGEST]


def _only_font(word: Row) -> Font | None:
    fonts = {glyph.run.font for glyph in word}
    return fonts.pop() if len(fonts) == 1 and all(map(can_be_read, word)) else None


def _is_telling(stretch: Row) -> bool:
    text = _text(stretch)
    return len(set(text)) >= _SHORTEST and knows(text.replace(UNKNOWN, ""))


def _varied(stretches: Sequence[Row]) -> Iterator[Row]:
    """Digits count most, since a wrong one is the hardest to notice."""
    characters = [{glyph.text for glyph in stretch} for stretch in stretches]
    for number in range(_SAMPLES):
        gains = [sum(3 if each.isdigit() else 1 for each in new) for new in characters]
        best = max(range(len(gains)), key=gains.__getitem__)
        if number and not any(map(str.isdigit, characters[best])) and gains[best] < 8:
            return
        yield stretches[best]
        characters = [each - characters[best] for each in characters]


def _is_garbled(sample: Row) -> bool:
    """Text in another script is often mapped to accented Latin letters, or to signs."""
    plain = sum(glyph.text.isascii() and glyph.text.isalnum() for glyph in sample)
    return plain < len(sample) / 2 or looks_wrong(sample)


def _has_wrong_heights(glyphs: Sequence[Glyph]) -> bool:
    judged = wrong = 0
    for glyph in glyphs:
        if len(glyph.text) == 1 and glyph.text in _SHORT + _TALL + _DEEP and can_be_read(glyph):
            direction, size = glyph.run.direction, glyph.run.size
            edges = direction.across(*glyph.ink[:2]), direction.across(*glyph.ink[2:])
            is_tall = glyph.baseline - min(edges) > 0.6 * size
            is_deep = max(edges) - glyph.baseline > 0.1 * size
            judged += 1
            wrong += (is_tall, is_deep) != (glyph.text in _TALL, glyph.text in _DEEP)
    return judged >= 10 and wrong > 0.35 * judged


def _word_share(text: str) -> float:
    """Of its words, those that are a number, or have a vowel and no capital in their middle."""
    words = [word.strip(string.punctuation) for word in text.split()]
    plausible = (
        _NUMBER.fullmatch(word) or (_WORD.fullmatch(word) and _VOWEL.search(word)) for word in words
    )
    return sum(map(bool, plausible)) / max(len(words), 1)


def _spaced(sample: Row) -> str:
    return " ".join(map(_text, words_of(sample)))


def _comparable(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).casefold().translate(_LOOK_ALIKES)
    return "".join(each for each in plain if each.isalnum())


def _text(glyphs: Row) -> str:
    return "".join(glyph.text for glyph in glyphs)
