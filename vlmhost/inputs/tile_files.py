"""A picture's tiles as a file: numbers for other programs, or a PNG for people."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vlmhost.base.errors import InputError
from vlmhost.base.outputs import Kind, head
from vlmhost.inputs.marked_pictures import PictureKind
from vlmhost.inputs.tiles import Tiling

_GAP = 8  # pixels between the tiles of a PNG
_SHEET = PictureKind("preprocess")
_NPY_HEADER = rb"(?s)\A\x93NUMPY.{4}\{'descr': '<f4', [^}]*'shape': \(\d+, 3, \d+, \d+\)"


@dataclass(frozen=True)
class Format:
    kind: Kind
    write: Callable[[Tiling, BinaryIO], None]


def format_of(path: Path) -> Format:
    formats = {
        ".npy": Format(Kind.marked("an array of tiles", _NPY_HEADER), _write_npy),
        ".bin": Format(Kind("a file of raw tiles", _is_raw), _write_raw),
        ".png": Format(_SHEET.kind, _write_png),
    }
    if path.suffix.lower() not in formats:
        raise InputError(f"--out must end in .npy, .bin or .png, and {path} does not.")
    return formats[path.suffix.lower()]


def count_views(tiling: Tiling) -> int:
    """A tile is one view, and each of its crops another."""
    return sum(1 + math.prod(tile.crops) for tile in tiling.tiles)


def view_size(tiling: Tiling) -> tuple[int, int]:
    """The width and height that all views have."""
    tile = tiling.tiles[0]
    return (tile.settings.tile, tile.settings.tile) if any(tile.crops) else tile.image.size


def _views(tiling: Tiling) -> NDArray[np.float32]:
    width, height = view_size(tiling)
    return np.concatenate([tile.pixels().reshape(-1, 3, height, width) for tile in tiling.tiles])


def _write_npy(tiling: Tiling, file: BinaryIO) -> None:
    np.save(file, _views(tiling))


def _write_raw(tiling: Tiling, file: BinaryIO) -> None:
    file.write(_views(tiling).astype("<f4").tobytes())


def _is_raw(path: Path) -> bool:
    """It has no header, but other bytes hardly ever read as a run of normalised pixels."""
    if path.stat().st_size % (3 * 4):
        return False
    sizes = np.abs(np.frombuffer(head(path), "<f4"))
    return bool(np.all((sizes == 0) | ((sizes > 1e-9) & (sizes < 256))))


def _write_png(tiling: Tiling, file: BinaryIO) -> None:
    """The views row by row, back in their own colours, with the whole picture last."""
    views, settings, cols = _views(tiling), tiling.tiles[0].settings, max(tiling.cols, 1)
    if crop_cols := tiling.tiles[0].crops[1]:
        views, cols = np.roll(views, -1, axis=0), crop_cols
    levels = (views.transpose(0, 2, 3, 1) * settings.std + settings.mean) / settings.rescale
    rows = math.ceil(len(views) / cols)
    across, down = (side + _GAP for side in view_size(tiling))
    sheet = Image.new("RGB", (cols * across - _GAP, rows * down - _GAP), "grey")
    for index, view in enumerate(levels.round().astype(np.uint8)):
        sheet.paste(Image.fromarray(view), (index % cols * across, index // cols * down))
    _SHEET.save(sheet, file, "PNG")
