"""The line of a page that a value came from, as a small picture with the value framed."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from vlmhost.text_layer.layer import Box

_MAX_WIDTH = 520
_WIDEST_LINE = 900  # which can still be read when it is shrunk to that
_LINE_HEIGHT = 24  # pixels, at which print reads well
_MAX_GAP = 2 * _LINE_HEIGHT
_INK = 48  # the least contrast, of 255, in a column of pixels that has print
_FRAME = (230, 120, 0)


def cut_out(page: Image.Image, field: Mapping[str, Any]) -> Image.Image | None:
    """`page` is upright. None if the field's place is not on it."""
    box, line = Box(*field["box"]), Box(*field["line_box"])
    if box.width <= 0 or box.height <= 0:
        return None
    # A value of several lines is higher than its print. A character is about half as wide as high.
    by_area = math.sqrt(3 * box.width * box.height / max(len(field.get("printed", "")), 1))
    height = min(box.height, by_area)
    scale = min(_LINE_HEIGHT / height, _MAX_WIDTH / (box.width + height))
    margin, reach = height / 3, 5 * _WIDEST_LINE / scale
    area = Box(
        max(line.left - margin, box.left - reach, 0),
        max(line.top - margin, box.top - 2 * height, 0),
        min(line.right + margin, box.right + reach, page.width),
        min(line.bottom + margin, box.bottom + 2 * height, page.height),
    )
    if area.width <= 0 or area.height <= 0:
        return None
    size = math.ceil(area.width * scale), math.ceil(area.height * scale)
    strip = page.resize(size, Image.Resampling.LANCZOS, area).convert("L").convert("RGB")
    origin = (area.left, area.top) * 2
    left, top, right, bottom = ((a - b) * scale for a, b in zip(box, origin, strict=True))
    ImageDraw.Draw(strip).rectangle((left - 4, top - 3, right + 4, bottom + 3), None, _FRAME, 2)
    cutout = _narrowed(strip, right + _LINE_HEIGHT / 3)
    cutout.thumbnail((_MAX_WIDTH, _MAX_WIDTH), Image.Resampling.LANCZOS)
    return cutout


def _narrowed(strip: Image.Image, value_end: float) -> Image.Image:
    """Without the wide gaps of a page's row. If it is still too wide, the value's part stays."""
    pixels = np.asarray(strip)
    has_ink = np.ptp(pixels[:, :, 2], axis=0) >= _INK
    near_ink = np.convolve(has_ink, np.ones(_MAX_GAP + 1))[_MAX_GAP // 2 :][: strip.width]
    columns = np.flatnonzero(near_ink) if has_ink.any() else np.arange(strip.width)
    end = max(int(np.searchsorted(columns, value_end)), _WIDEST_LINE)
    return Image.fromarray(pixels[:, columns[end - _WIDEST_LINE : end]])
