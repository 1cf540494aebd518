"""Whether a switch, a check box or a radio button looks on. This only ever doubts a tree."""

import numpy as np
from PIL import Image

from vlmhost.text_layer.screen.pixels import Pixels, cut
from vlmhost.text_layer.screen.tree import Node

_FAINT, _CLEAR = 12, 40  # levels of 255: a thumb's shadow, and a colour of its own


def looks_on(image: Image.Image, node: Node) -> bool | None:
    """None unless it is drawn plainly, as Material Design has it, for left-to-right text."""
    is_switch = "Switch" in node.role
    if min(node.box.width, node.box.height) < 16:
        return None
    if not is_switch and node.role not in ("CheckBox", "RadioButton"):
        return None
    pixels = cut(image, node.box)[1:-1, 1:-1]
    background = np.median(pixels[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)
    ink = np.abs(pixels - background).max(axis=2)
    columns = np.flatnonzero((ink > _FAINT).any(axis=0))
    if not len(columns):
        return None
    marks = np.split(columns, np.flatnonzero(np.diff(columns) > 4) + 1)
    mark = marks[-1 if is_switch else 0]
    rows = np.flatnonzero((ink[:, mark] > _FAINT).any(axis=1))
    place = np.s_[rows[0] : rows[-1] + 1, mark[0] : mark[-1] + 1]
    height, width = ink[place].shape
    if height < 12:
        return None
    if is_switch:
        return _thumb_is_right(pixels[place], ink[place]) if 1.3 < width / height < 2.3 else None
    return _is_filled(ink[place]) if 0.9 < width / height < 1.1 else None


def _thumb_is_right(pixels: Pixels, ink: Pixels) -> bool | None:
    height, width = ink.shape
    ends = round(0.45 * height), width - 1 - round(0.45 * height)
    spans = [np.flatnonzero(ink[:, x] > _FAINT) for x in ends]
    left, right = (int(np.ptp(span)) if len(span) else 0 for span in spans)
    if abs(left - right) > 0.2 * height:  # a thumb that is higher than its track
        return right > left
    track = pixels[round(0.16 * height), width // 2]
    left, right = (int(np.abs(pixels[round(0.33 * height), x] - track).max()) for x in ends)
    return right > left if min(left, right) < _FAINT and max(left, right) > _CLEAR else None


def _is_filled(ink: Pixels) -> bool | None:
    """An outline around nothing is off. One around a tick or a dot is on."""
    height, width = ink.shape
    middle = ink[round(0.3 * height) : round(0.7 * height), round(0.3 * width) : round(0.7 * width)]
    if ink[height // 2, : width // 5].max() < _CLEAR:
        return None
    if middle.max() < _CLEAR / 2:
        return False
    return True if (middle > 0.6 * ink.max()).mean() > 0.4 else None
