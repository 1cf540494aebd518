"""A text layer: lines of words, with their boxes and their source."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from PIL import Image

Source = Literal["pdf", "tree", "ocr"]


class Box(NamedTuple):
    """In pixels, from the top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> Self:
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def contains(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def overlap(self, other: "Box") -> float:
        """The area that lies in both."""
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(width, 0) * max(height, 0)

    def quarter_turned(self, page_width: float) -> "Box":
        """Where it is once its page is turned anticlockwise."""
        return Box(self.top, page_width - self.right, self.bottom, page_width - self.left)


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    box: Box
    confidence: float = 1.0  # of OCR, in the word's least certain character
    # Only a PDF's own text has the rest.
    size: float = 0.0  # of its font, in pixels
    bold: bool = False
    italic: bool = False
    link: str = ""  # the address that a click on it opens
    shifts: str = ""  # empty, or for each character: ^ if it is raised, _ if lowered, else a space


@dataclass(frozen=True, slots=True)
class Line:
    """Words that run on along one baseline. A wide gap, as between columns, ends a line."""

    words: tuple[Word, ...]
    source: Source
    turn: int = 0  # the degrees anticlockwise that would set it upright, as for a margin's stamp

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def box(self) -> Box:
        return Box.around(word.box for word in self.words)


@dataclass(frozen=True)
class TextLayer:
    """Its boxes are in the picture as it is once it has been turned upright."""

    size: tuple[int, int]  # of the upright picture
    lines: tuple[Line, ...] = ()
    turn: int = 0  # the degrees anticlockwise that set the picture upright: 0, 90, 180 or 270
    doubts: tuple[str, ...] = ()  # flags for any answer that rests on it
    slope: float = 0.0  # of skewed print: its lines fall by this much for each pixel rightwards
    unread: tuple[Box, ...] = ()  # print that is not believed, such as that of an unknown script

    @property
    def words(self) -> list[Word]:
        return [word for line in self.lines for word in line.words]


def turned(image: Image.Image, turn: int) -> Image.Image:
    """The picture that the boxes of a layer with that `turn` are in."""
    return image.rotate(turn, expand=True) if turn else image
