"""What the recogniser made of one region, and whether that is to be believed.

It passes over the letters of a script that it does not know, and is sure of the rest: a Korean
date comes out as 2021312. So its confidence is not enough. Its characters must account for the ink.
"""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.ocr import scripts
from vlmhost.text_layer.ocr.blobs import Array
from vlmhost.text_layer.ocr.ink import Ink
from vlmhost.text_layer.ocr.region import Region

SURE = 0.97  # clean print that it knows is read with a mean confidence above this


class Character(NamedTuple):
    text: str
    x: float  # in the strip
    confidence: float
    space_before: float  # its probability

    @property
    def is_wide(self) -> bool:
        """As Chinese and Japanese are, which have no spaces."""
        return unicodedata.east_asian_width(self.text[0]) in "WF"

    @property
    def is_broad(self) -> bool:
        return self.is_wide or self.text in "mwMW@%"


@dataclass(frozen=True)
class Reading:
    region: Region
    strip: Array  # the region in grey, as it was read
    characters: list[Character]  # without spaces

    @property
    def text(self) -> str:
        return "".join(each.text for each in self.characters)

    @cached_property
    def confidence(self) -> float:
        return sum(each.confidence for each in self.characters) / max(len(self.characters), 1)

    @cached_property
    def ink(self) -> Ink:
        return Ink.of(self.strip)

    @property
    def weight(self) -> float:
        """How much was read for certain, to compare two ways of reading one region."""
        return sum(each.confidence**4 for each in self.characters if each.text.isalnum())

    @cached_property
    def is_legible(self) -> bool:
        if len(self.characters) == 1:  # an icon or a speck reads as some character
            least = 0.7 if self.text.isascii() and self.text.isalnum() else SURE
        else:
            least = SURE if self.skipped_share > 0.15 else 0.65
        if self.confidence < least or scripts.is_greek(self.text):
            return False
        inside = self.skipped(self.characters[0].x, self.characters[-1].x)
        return bool(inside <= 0.15 * self.ink.is_tall.sum())

    @property
    def skipped_share(self) -> float:
        return float(self._is_skipped.sum() / max(self.ink.is_tall.sum(), 1))

    def skipped(self, start: float, stop: float) -> int:
        """How many of those columns have the ink of a letter, and no character near."""
        return int(self._is_skipped[max(int(start), 0) : int(stop)].sum())

    def reach(self, character: Character) -> float:
        """How far its ink may lie from where it was read."""
        return self.ink.height * (0.8 if character.is_broad else 0.6) + 2

    def box(self, left: float, right: float) -> Box:
        """In the picture, of the print between two columns of the strip."""
        height, width = self.strip.shape
        shares = Box(left / width, self.ink.top / height, right / width, self.ink.bottom / height)
        return self.region.part(shares)

    @cached_property
    def _is_skipped(self) -> Array:
        is_skipped = self.ink.is_tall.copy()
        for each in self.characters:
            reach = self.reach(each)
            is_skipped[max(int(each.x - reach), 0) : int(each.x + reach)] = False
        return is_skipped
