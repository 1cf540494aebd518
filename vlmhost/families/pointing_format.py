"""What a family's `pointing.py` provides."""

from typing import Protocol

from vlmhost.inputs.long_pictures import Box


class PointingFormat(Protocol):
    ANSWER: str  # a regular expression, to which the answer is held
    SCALE: int  # the picture's width, and its height, in a box's coordinates
    IMAGE_TOKENS: tuple[int, int]  # the fewest and the most for a picture of free size

    def prompt(self, thing: str) -> str:
        """The question that asks where the thing is."""

    def parse(self, answer: str) -> Box | None:
        """None if the model found nothing."""
