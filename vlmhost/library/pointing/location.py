"""Where a thing is in a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from PIL import Image

from vlmhost.inputs.long_pictures import Box

if TYPE_CHECKING:
    from vlmhost.library.answer import Answer
    from vlmhost.text_layer.screen.element import Element
    from vlmhost.text_layer.screen.screen import Screen


@dataclass(frozen=True)
class Location:
    """In the pixels of the original picture, upright as a viewer shows it. False if not found."""

    box: Box | None  # as in Pillow, right and bottom are just outside it
    image: Image.Image = field(repr=False)
    answer: "Answer | None" = field(repr=False)  # None if no model was asked
    source: str | None = "model"  # or "tree" or "ocr", for a label. None if they cannot tell.
    matches: "Sequence[Element]" = field(default=(), repr=False)  # all that have the label
    message: str = field(default="", repr=False)  # why it was not found, or is not to be tapped
    screen: "Screen | None" = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return self.box is not None

    @property
    def centre(self) -> tuple[int, int] | None:
        if self.box is None:
            return None
        left, top, right, bottom = self.box
        return (left + right) // 2, (top + bottom) // 2

    def draw(self) -> Image.Image:
        """A copy of the picture, with the box and its centre marked."""
        from PIL import ImageDraw  # it brings the fonts, which no other command should wait for

        image = self.image.copy()
        if self.box and self.centre:
            left, top, right, bottom = self.box
            pen, line = ImageDraw.Draw(image), max(round(min(image.size) / 300), 1)
            for colour, width in (("white", 2 * line), ("red", line)):  # shows on any background
                pen.rectangle((left, top, right - 1, bottom - 1), outline=colour, width=width)
                pen.circle(self.centre, line + width, fill=colour)
        return image

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "found": bool(self),
            "box": self.box and list(self.box),
            "centre": self.centre and list(self.centre),
            "width": self.image.width,
            "height": self.image.height,
            "source": self.source,
            "matches": [each.to_dict() for each in self.matches],
            **({} if self.answer is None else self.answer.to_dict()),
        }
