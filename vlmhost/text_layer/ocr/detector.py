"""Finds the lines of print. The network (DBNet) marks the core of each, which we widen again."""

import math
import threading
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from vlmhost.base.errors import OcrError
from vlmhost.text_layer.ocr.blobs import Array, Blobs, groups
from vlmhost.text_layer.ocr.network import Network
from vlmhost.text_layer.ocr.region import Region

# The makers' settings for this network.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None] * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None] * 255
_PIXEL_THRESHOLD, _REGION_THRESHOLD, _WIDENING = 0.2, 0.45, 1.4
_STRIDE = 32

_TILE, _OVERLAP = 1280, 64  # bound the memory, whatever the picture's size
_FAINT = 6  # levels of 255, from one pixel to the next
_MARGIN, _LEAST_SIDE = 24, 160  # with less around it, the network misjudges a line
_ELONGATED = 4  # times as long as high, from where a core shows its own angle


class Detector:
    def __init__(self, path: Path, threads: int) -> None:
        self._network = Network(path, threads, _STRIDE)
        if self._network.shape != (1, _STRIDE, _STRIDE):
            raise OcrError.of_damaged(path)
        self._lock = threading.Lock()  # one tile at a time: each takes much memory, and all threads

    def find(self, image: Image.Image, scale: float) -> list[Region]:
        """The regions of an RGB picture, as the network sees them at that scale."""
        size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
        pixels = np.asarray(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2))
        across, down = image.width / size[0], image.height / size[1]
        return [
            Region(x * across, y * down, length / scale, height / scale, angle)
            for x, y, length, height, angle in regions_in(self._probabilities(pixels))
        ]

    def _probabilities(self, pixels: Array) -> Array:
        found = np.zeros(pixels.shape[:2], np.float32)
        for rows, kept_rows in _tiles(pixels.shape[0]):
            for columns, kept_columns in _tiles(pixels.shape[1]):
                tile = self._of_tile(pixels[rows, columns])
                found[rows, columns][kept_rows, kept_columns] = tile[kept_rows, kept_columns]
        return found

    def _of_tile(self, pixels: Array) -> Array:
        """The network sees only the part that is not plain margin."""
        found = np.zeros(pixels.shape[:2], np.float32)
        steps = np.abs(np.diff(pixels.reshape(len(pixels), -1).astype(np.int16), axis=0)) > _FAINT
        rows, columns = np.flatnonzero(steps.any(axis=1)), np.flatnonzero(steps.any(axis=0)) // 3
        if len(rows):
            part = _with_margin(rows[0], rows[-1]), _with_margin(columns[0], columns[-1])
            found[part] = self._run(pixels[part])
        return found

    def _run(self, pixels: Array) -> Array:
        height, width, _ = pixels.shape
        padded = np.pad(pixels, ((0, -height % _STRIDE), (0, -width % _STRIDE), (0, 0)), "edge")
        planes = np.ascontiguousarray(padded.transpose(2, 0, 1)[::-1], np.float32)
        with self._lock:
            return self._network((planes - _MEAN) / _DEVIATION)[0, :height, :width]


def _with_margin(first: int, last: int) -> slice:
    margin = max(_MARGIN, (_LEAST_SIDE - (last - first)) // 2)
    return slice(max(first - margin, 0), last + margin)


def _tiles(length: int) -> list[tuple[slice, slice]]:
    """Along one side: each tile, and the part of it that replaces what the one before found."""
    count = max(math.ceil((length - _OVERLAP) / (_TILE - _OVERLAP)), 1)
    step = max(math.ceil((length - _OVERLAP) / count / _STRIDE), 1) * _STRIDE
    return [
        (slice(start, start + step + _OVERLAP), slice(_OVERLAP // 2 if start else 0, None))
        for start in range(0, max(length - _OVERLAP, 1), step)
    ]


def regions_in(probabilities: Array) -> list[Region]:
    """A sideways region reads downwards, and any other rightwards."""
    mask = probabilities > _PIXEL_THRESHOLD
    cores = Blobs.of(mask)
    if not len(cores):
        return []
    angle = _angles(cores)
    cos, sin = np.cos(angle), np.sin(angle)
    along, length = _extent(cores, cos, sin)
    down, height = _extent(cores, -sin, cos)
    x, y = along * cos - down * sin, along * sin + down * cos
    margin = 2 * _WIDENING * length * height / (2 * (length + height))
    is_kept = (_mean(probabilities, cores) > _REGION_THRESHOLD) & (np.minimum(length, height) >= 2)
    found = np.stack([x, y, length + margin, height + margin, angle], axis=1)[is_kept]
    return [Region(*values) for values in found.tolist()]


def joined(regions: list[Region]) -> list[Region]:
    """Large print comes in pieces that overlap. Apart, each would read a letter of the next."""
    if not regions:
        return []
    x, y, length, height, angle = np.array(regions).T
    one, other = [], []
    for index, region in enumerate(regions):
        cos, sin = math.cos(region.angle), math.sin(region.angle)
        dx, dy, lower = x - region.x, y - region.y, np.minimum(height, region.height)
        overlap = (length + region.length) / 2 - np.abs(dx * cos + dy * sin)
        is_in_line = (np.abs(dy * cos - dx * sin) < lower / 4) & (
            np.abs(angle - region.angle) < 0.1
        )
        is_alike = np.maximum(height, region.height) < 1.5 * lower
        pieces = np.flatnonzero(is_in_line & is_alike & (overlap > lower / 4)).tolist()
        one += [index] * len(pieces)
        other += pieces
    lines = defaultdict(list)
    roots = groups(len(regions), np.array(one), np.array(other))
    for root, region in zip(roots.tolist(), regions, strict=True):
        lines[root].append(region)
    return [Region.around(pieces) for pieces in lines.values()]


def _mean(values: Array, cores: Blobs) -> Array:
    ends = np.stack([cores.start, cores.stop], axis=1) + cores.row[:, None] * values.shape[1]
    order = np.argsort(ends[:, 0])
    sums = np.empty(len(order))
    sums[order] = np.add.reduceat(values.ravel(), ends[order].ravel().clip(max=values.size - 1))[
        ::2
    ]
    return cores.total(sums) / cores.total(cores.stop - cores.start)


def _angles(cores: Blobs) -> Array:
    """The direction of each core's long axis. Short cores lie as the long ones do."""
    count = (cores.stop - cores.start).astype(np.float64)
    area = cores.total(count)
    x, y = (cores.start + cores.stop) / 2, cores.row + 0.5
    x, y = (each - (cores.total(each * count) / area)[cores.blob] for each in (x, y))
    xx = cores.total(count * (x * x + count * count / 12))
    yy, xy = cores.total(count * (y * y + 1 / 12)), cores.total(count * x * y)
    spread = np.hypot(xx - yy, 2 * xy)
    elongation = np.sqrt((xx + yy + spread) / (xx + yy - spread))
    own = (np.arctan2(2 * xy, xx - yy) / 2 + np.pi / 4) % np.pi - np.pi / 4
    is_long = elongation > _ELONGATED
    usual = np.sort(own[is_long])[is_long.sum() // 2] if is_long.any() else 0.0
    lies_across = (elongation > _ELONGATED / 2) & (np.abs(np.sin(own - usual)) > 0.5)
    return np.where(is_long | lies_across, own, usual)


def _extent(cores: Blobs, dx: Array, dy: Array) -> tuple[Array, Array]:
    """The middle and the size of each core, along its direction (dx, dy)."""
    dx, dy = dx[cores.blob], dy[cores.blob]
    first, last = ((x * dx + (cores.row + 0.5) * dy) for x in (cores.start + 0.5, cores.stop - 0.5))
    low, high = cores.least(np.minimum(first, last)), cores.most(np.maximum(first, last))
    return (low + high) / 2, high - low + 1
