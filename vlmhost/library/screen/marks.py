"""A screenshot with frames around what a check found. They come off again, for a replay.

A frame flips bits of the pixels under it, and the PNG lists the frames in a text chunk.
"""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from vlmhost.base.errors import InputError
from vlmhost.base.outputs import Kind
from vlmhost.inputs.pictures import Picture, header_of
from vlmhost.text_layer.layer import Box

_KEY, _VERSION = "vlmhost screen", 1
_FLIPS = {"match": (255, 127, 255), "nearest": (0, 255, 255)}  # on white: green, and red
_MAX_FRAMES = 200

KIND = Kind.marked("a screenshot that `check` saved", rb"(?s)\A\x89PNG.*tEXt" + _KEY.encode())

Frame = tuple[str, Box]  # a key of _FLIPS


@dataclass(frozen=True)
class Facts:
    """What a device said about its screen, which neither the picture nor the tree does."""

    app: str = ""
    keyboard: Box | None = None
    is_off: bool = False


def marked(image: Image.Image, frames: Sequence[Frame], facts: Facts) -> bytes:
    frames = list(dict.fromkeys(frames))[:_MAX_FRAMES]
    chunks, file = PngInfo(), io.BytesIO()
    chunks.add_text(_KEY, json.dumps({"version": _VERSION, "frames": frames, **vars(facts)}))
    _flipped(image, frames).save(file, "PNG", pnginfo=chunks, compress_level=3)
    return file.getvalue()


def restore(picture: Picture) -> tuple[Image.Image, Facts | None]:
    """The pixels without frames. Any other picture comes as it is, with None."""
    with header_of(picture, picture.name) as header:
        note = header.info.get(_KEY)
    if note is None:
        return picture.decode(), None
    try:
        record = json.loads(note)
        if record["version"] > _VERSION:
            raise InputError(f"A newer vlmhost saved {picture.name}. Upgrade to read it.")
        frames = [(kind, Box(*box)) for kind, box in record["frames"][:_MAX_FRAMES]]
        keyboard = Box(*map(float, record["keyboard"])) if record["keyboard"] else None
        facts = Facts(str(record["app"]), keyboard, bool(record["is_off"]))
        return _flipped(picture.decode(), frames), facts
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        raise InputError(
            f"Cannot use {picture.name}: its marks are damaged. Copy it again."
        ) from None


def _flipped(image: Image.Image, frames: Sequence[Frame]) -> Image.Image:
    pixels, line = np.array(image), max(min(image.size) // 200, 1)
    for kind, box in frames:
        left, top, right, bottom = (round(edge) for edge in box)
        for margin in (2 * line, line):  # the second flip restores the inside
            rows = slice(max(top - margin, 0), max(bottom + margin, 0))
            columns = slice(max(left - margin, 0), max(right + margin, 0))
            pixels[rows, columns] ^= np.array(_FLIPS[kind], np.uint8)
    return Image.fromarray(pixels)
