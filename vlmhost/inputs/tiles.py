"""Tiles: the pieces of a picture that the vision tower takes."""

import hashlib
import json
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from PIL import Image

from vlmhost.base import defaults

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Preprocessing:
    """How a model sees a picture.

    Under the scheme "grid" it is resized to `longest_edge`, and can be split into many tiles. Under
    "crops" it is always one tile, which may hold crops if the picture reaches `longest_edge`. Under
    "dynamic" it is one tile in its own shape, with an area within `area_limits`.
    """

    tile: int
    longest_edge: int
    resample: int  # Pillow's number for the filter
    rescale: float
    mean: tuple[float, ...]
    std: tuple[float, ...]
    scheme: str = "grid"
    area_limits: tuple[int, ...] = ()  # the fewest and the most pixels, if tiles have a free size
    token_edge: int = 64  # the pixels a side that become one token
    image_tokens: int | None = None  # the user's --image-tokens
    most_zoom: int | None = None  # how much splitting may enlarge a picture

    @property
    def tile_tokens(self) -> int:
        """Of a square tile."""
        return (self.tile // self.token_edge) ** 2

    def token_budget(self, split: bool) -> int | None:
        """The most tokens that a picture may take. None leaves that to a model with fixed tiles."""
        tokens = self.image_tokens or (defaults.IMAGE_TOKENS if self.area_limits else None)
        return tokens and tokens * (defaults.SPLIT_FACTOR if split else 1)

    def to_json(self) -> str:
        """Without what the model file has under other keys, and what the user chooses."""
        stated = {key: value for key, value in vars(self).items() if value != ()}
        for key in ("tile", "token_edge", "image_tokens", "most_zoom"):
            del stated[key]
        return json.dumps(stated)

    @classmethod
    def from_json(cls, text: str, tile: int, token_edge: int = 64) -> Self:
        """Raises ValueError, KeyError or TypeError if the text is not what `to_json` writes."""
        stated = json.loads(text)
        return cls(
            tile=tile,
            longest_edge=int(stated["longest_edge"]),
            resample=Image.Resampling(stated["resample"]).value,
            rescale=float(stated["rescale"]),
            mean=tuple(map(float, stated["mean"])),
            std=tuple(map(float, stated["std"])),
            scheme=stated.get("scheme", "grid"),
            area_limits=tuple(map(int, stated.get("area_limits", ()))),
            token_edge=token_edge,
        )

    @cached_property
    def levels(self) -> tuple["array[float]", ...]:
        """For each channel, the normalised value of each of its 256 levels.

        Each step is rounded to float32, as in the reference.
        """
        scaled = array("f", (level * self.rescale for level in range(256)))
        tables = []
        for mean, std in zip(array("f", self.mean), array("f", self.std), strict=True):
            centred = array("f", (level - mean for level in scaled))
            tables.append(array("f", (level / std for level in centred)))
        return tuple(tables)


@dataclass(frozen=True)
class Tile:
    """One input of the vision tower, as 8-bit pixels. The runner normalises them."""

    image: Image.Image  # with crops, all of them side by side
    settings: Preprocessing
    crops: tuple[int, int] = (0, 0)  # the rows and columns of the views that follow the first
    later_frames: tuple[Image.Image, ...] = ()  # of a video, if the tower takes several at once

    @property
    def frames(self) -> tuple[Image.Image, ...]:
        return (self.image, *self.later_frames)

    @property
    def tokens(self) -> int:
        """How many image tokens it takes in a prompt."""
        if any(self.crops):
            return self.settings.tile_tokens
        edge = self.settings.token_edge
        return (self.image.width // edge) * (self.image.height // edge)

    @cached_property
    def key(self) -> str:
        """A hash of its shape and pixels, by which the runner caches the tile's embeddings."""
        shape = f"{self.crops} {self.image.size}".encode()
        return hashlib.sha256(shape + self.rgb()).hexdigest()[:32]

    def rgb(self) -> bytes:
        """uint8 [frames, height, width, 3]."""
        return b"".join(frame.tobytes() for frame in self.frames)

    def pixels(self) -> "NDArray[np.float32]":
        """The normalised values: [3, height, width], or one such for each frame or view."""
        import numpy as np

        (rows, cols), edge = self.crops, self.settings.tile
        shape = (-1, 3, self.image.height, self.image.width)
        planes = np.frombuffer(self._normalised(), np.float32).reshape(shape)
        if not rows:
            return planes if self.later_frames else planes[0]
        # Halving with a bilinear filter and no antialiasing, as the reference does, is a mean.
        whole = planes.reshape(3, edge, rows, edge, cols).mean(axis=(2, 4))
        crops = planes.reshape(3, rows, edge, cols, edge).transpose(1, 3, 0, 2, 4)
        return np.concatenate([whole[None], crops.reshape(-1, 3, edge, edge)])

    def to_bytes(self) -> bytes:
        """`pixels` as bytes. This avoids numpy where it can, whose import takes 0.1 s."""
        return self.pixels().tobytes() if any(self.crops) else self._normalised()

    def _normalised(self) -> bytes:
        return b"".join(
            plane.point(list(levels), "F").tobytes()
            for frame in self.frames
            for plane, levels in zip(frame.split(), self.settings.levels, strict=True)
        )


@dataclass(frozen=True)
class Tiling:
    """A grid of tiles, row by row, and then the whole picture. The grid may be 0 by 0."""

    tiles: tuple[Tile, ...]
    rows: int = 0
    cols: int = 0
    parts: tuple["Tiling", ...] = ()  # if the model is to see it as several pictures in a row
    captions: tuple[str, ...] = ()  # of a video: the text before each tile, and after the last
    doubts: tuple[str, ...] = ()  # flags for any answer about it, from `inputs.doubts`

    @classmethod
    def of_parts(cls, tilings: Iterable["Tiling"]) -> "Tiling":
        parts = tuple(part for each in tilings for part in each.parts or [each])
        tiles = tuple(tile for part in parts for tile in part.tiles)
        return parts[0] if len(parts) == 1 else cls(tiles, parts=parts, doubts=doubts_of(parts))

    def with_doubts(self, *doubts: str) -> Self:
        """Its parts get them too, since a message holds those in its place."""
        parts = tuple(part.with_doubts(*doubts) for part in self.parts)
        return replace(self, parts=parts, doubts=tuple(dict.fromkeys(self.doubts + doubts)))

    @property
    def tokens(self) -> int:
        return sum(tile.tokens for tile in self.tiles)


def doubts_of(tilings: Iterable[Tiling]) -> tuple[str, ...]:
    """Each once."""
    return tuple(dict.fromkeys(doubt for tiling in tilings for doubt in tiling.doubts))
