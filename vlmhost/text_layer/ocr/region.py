"""The rectangle around a line of print, which may lie at any angle."""

import math
from typing import Any, NamedTuple, Self

from PIL import Image

from vlmhost.text_layer.layer import Box


class Region(NamedTuple):
    x: float  # of its centre
    y: float
    length: float  # in the direction of reading
    height: float
    angle: float  # of that direction, in radians clockwise from rightwards

    @classmethod
    def around(cls, pieces: list[Self]) -> Self:
        """At the angle of the longest."""
        if len(pieces) == 1:
            return pieces[0]
        angle = max(pieces, key=lambda each: each.length).angle
        cos, sin = math.cos(angle), math.sin(angle)
        corners = (each.point(u, v) for each in pieces for u in (0, 1) for v in (0, 1))
        level = ((x * cos + y * sin, y * cos - x * sin) for x, y in corners)
        box = Box.around(Box(u, v, u, v) for u, v in level)
        u, v = box.centre
        return cls(u * cos - v * sin, u * sin + v * cos, box.width, box.height, angle)

    @property
    def aspect(self) -> float:
        return self.length / self.height

    @property
    def turn(self) -> int:
        """The degrees anticlockwise, in right angles, that would set it upright."""
        return round(math.degrees(self.angle) / 90) % 4 * 90

    @property
    def is_sideways(self) -> bool:
        return self.turn in (90, 270)

    @property
    def box(self) -> Box:
        return self.part(Box(0, 0, 1, 1))

    def flipped(self) -> Self:
        """The same rectangle, read from its other end."""
        return self._replace(angle=self.angle + math.pi)

    def crossed(self) -> Self:
        """The same rectangle, read across."""
        return self._replace(length=self.height, height=self.length, angle=self.angle - math.pi / 2)

    def point(self, along: float, down: float) -> tuple[float, float]:
        """Where a point is in the picture, given as shares of the length and the height."""
        u, v = (along - 0.5) * self.length, (down - 0.5) * self.height
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return self.x + u * cos - v * sin, self.y + u * sin + v * cos

    def part(self, shares: Box) -> Box:
        """The picture's box around a part of the region."""
        left, top, right, bottom = shares
        corners = (self.point(along, down) for along in (left, right) for down in (top, bottom))
        return Box.around(Box(x, y, x, y) for x, y in corners)

    def background(self, image: Image.Image) -> Any:
        """The colour at its first corner."""
        x, y = map(int, self.point(0, 0))
        return image.getpixel((min(max(x, 0), image.width - 1), min(max(y, 0), image.height - 1)))

    def cut_from(self, image: Image.Image, size: tuple[int, int]) -> Image.Image:
        """Its pixels, level and at that size."""
        # A transform does not average, so large print is cut out at its own size and then shrunk.
        factor = min(max(round(self.height / size[1]), 1), 4)
        width, height = size[0] * factor, size[1] * factor
        (x, y), end, foot = self.point(0, 0), self.point(1, 0), self.point(0, 1)
        across = (end[0] - x) / width, (end[1] - y) / width
        down = (foot[0] - x) / height, (foot[1] - y) / height
        matrix = across[0], down[0], x, across[1], down[1], y
        return image.transform(
            (width, height),
            Image.Transform.AFFINE,
            matrix,
            Image.Resampling.BICUBIC,
            fillcolor=self.background(image),
        ).reduce(factor)
