"""The characters of a page, each with its place, its direction and its font."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from vlmhost.text_layer.layer import Box

UNKNOWN = "\ufffd"  # for a glyph whose font does not say which character it is
ASCENT, DESCENT = 0.8, 0.2  # of the font's size; the fonts' own figures are often wild


@dataclass(eq=False, slots=True)
class Font:
    name: str
    is_embedded: bool
    bold: bool
    italic: bool


class Direction(NamedTuple):
    """Of a baseline. Places are given along it, and across it towards the next line."""

    degrees: int  # clockwise from the right, so a turn by as many anticlockwise undoes it
    x: float
    y: float
    is_column: bool = False  # of upright characters, as Chinese and Japanese can be set

    @classmethod
    def of(cls, degrees: float, *, is_column: bool = False) -> Self:
        whole = round(degrees) % 360
        x, y = math.cos(math.radians(whole)), math.sin(math.radians(whole))
        return cls(whole, round(x, 9), round(y, 9), is_column)

    @property
    def turn(self) -> int:
        """The nearest quarter turn that sets its characters upright."""
        return (round(self.degrees / 90) - self.is_column) % 4 * 90

    def along(self, x: float, y: float) -> float:
        return x * self.x + y * self.y

    def across(self, x: float, y: float) -> float:
        return y * self.x - x * self.y

    def box(self, start: float, above: float, end: float, below: float) -> Box:
        corners = [(along, across) for along in (start, end) for across in (above, below)]
        xs = [along * self.x - across * self.y for along, across in corners]
        ys = [along * self.y + across * self.x for along, across in corners]
        return Box(min(xs), min(ys), max(xs), max(ys))


@dataclass(eq=False, slots=True)
class Run:
    """Characters that one operation draws."""

    address: int  # of PDFium's object
    font: Font
    size: float  # in pixels
    direction: Direction
    is_stroked: bool  # which is how bold is made from a font that has none


@dataclass(eq=False, slots=True)
class Glyph:
    text: str  # several characters for a ligature
    code: int  # what PDFium gave for it
    run: Run
    index: int  # in the order of the page's content
    ink: Box
    start: float
    end: float
    baseline: float
    follows_space: bool
    is_guessed: bool = False  # its font has no map to characters, so its code stands in
    is_missing: bool = False  # neither the file nor this computer has its shape
    is_doubled: bool = False  # drawn twice to look bold

    @property
    def cell(self) -> Box:
        size = self.run.size
        above, below = self.baseline - ASCENT * size, self.baseline + DESCENT * size
        return self.run.direction.box(self.start, above, self.end, below)
