"""What a screenshot tells without OCR: whether a box is empty, and where a dialog is."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vlmhost.inputs.blank import is_blank
from vlmhost.text_layer.layer import Box

Pixels = NDArray[np.int16]  # [rows, columns, 3], or one colour

STATUS_BAR = 0.08  # of the shorter side, down to the middle of its print at most

_CONTRAST = 14  # levels of 255: above JPEG's noise, and below disabled text behind a dialog
_DIMMED = 180  # white under the lightest scrim of Material Design, which is 32% black
_BARS = 0.14  # of the shorter side, as far as the system's bars reach


def cut(image: Image.Image, box: Box) -> Pixels:
    return np.asarray(image.crop(box), np.int16)


def has_ink(image: Image.Image, box: Box) -> bool:
    """A divider that runs through the box is none."""
    if min(box.width, box.height) < 4:
        return False
    grey = np.asarray(image.crop(box).convert("L"))
    return bool((np.ptp(grey, axis=0) > _CONTRAST).any() and (np.ptp(grey, 1) > _CONTRAST).any())


def is_crossed(image: Image.Image, box: Box) -> bool:
    """Whether something wider than a letter reaches over its upper or lower edge."""
    edges = np.asarray(image.crop(box).convert("L"), np.int16)[[0, -1]]
    return bool(((np.abs(edges - edges[:, :1]) > _CONTRAST).sum(axis=1) > box.height).any())


def colours(image: Image.Image, box: Box) -> tuple[Pixels, Pixels]:
    """Those of the background and of the print in a box."""
    around = cut(image, grown(box, 2, 3))
    background, pixels = np.median(around[[0, -1]].reshape(-1, 3), axis=0), around.reshape(-1, 3)
    order = np.argsort(np.abs(pixels - background).sum(axis=1))
    return background.astype(np.int16), pixels[order[-1 - len(order) // 40]]


def grown(box: Box, across: float, down: float) -> Box:
    return Box(box.left - across, box.top - down, box.right + across, box.bottom + down)


def shows_nothing(image: Image.Image, window: Box | None) -> bool:
    """Whether the screen is off, or an app that forbids screenshots has it, or it is empty."""
    if is_blank(image):
        return True
    bar = _BARS * min(image.size)
    between_bars = Box(0, bar, image.width, image.height - bar)
    if window is None or window.overlap(between_bars) < 0.05 * between_bars.area:
        return False
    top, bottom = max(window.top, between_bars.top), min(window.bottom, between_bars.bottom)
    is_app = window.top <= bar  # whose title can be in the part that is left out
    inside = Box(window.left, bar / 2 if is_app else top, window.right, bottom)
    return int(np.asarray(image.crop(inside).convert("L")).max()) < _CONTRAST


def has_flat_colours(image: Image.Image) -> bool:
    """As any screen with labels has, and hardly a photo."""
    colours = image.resize((40, 40), Image.Resampling.NEAREST).getcolors(1600) or []
    return max(count for count, _ in colours) > 160


def is_mostly_black(image: Image.Image) -> bool:
    """The upper half is enough, since a keyboard still shows over an app that is hidden."""
    part = image.crop((0, _BARS * min(image.size), image.width, image.height / 2)).convert("L")
    return sum(part.histogram()[_CONTRAST:]) == 0


def dialog(image: Image.Image) -> Box | None:
    """A dialog, a sheet or a drawer: the panel with all that is bright, if the rest is dimmed."""
    factor = max(min(image.size) // 360, 1)
    light = np.asarray(image.reduce(factor)).max(axis=2)
    bar = round(_BARS * min(light.shape))
    x, y = bar if image.width > image.height else bar // 8, bar // 2 + 1  # within the system's bars
    end = np.flatnonzero(light.max(axis=1) > _CONTRAST).max(initial=0)
    inner = light[y : max(end - bar, 0), x : light.shape[1] - x]
    ys, xs = (np.flatnonzero((inner > _DIMMED).any(axis=axis)) for axis in (1, 0))
    if not len(ys) or min(np.ptp(ys), np.ptp(xs)) < bar:
        return None
    left, top, right, bottom = _panel(inner, xs[0], ys[0], xs[-1] + 1, ys[-1] + 1)
    backdrop = inner[:top] if top else inner[:, right:] if left == 0 else inner[:0]
    if min(backdrop.shape) < bar // 2:
        return None
    if abs(np.median(inner[top:bottom, left:right]) - np.median(backdrop)) <= _CONTRAST:
        return None
    edges = (left + x if left else 0, top + y if top else 0, right + x, bottom + y)
    box = Box(*(int(edge) * factor for edge in edges))
    box = box._replace(right=image.width) if right == inner.shape[1] else box
    return box._replace(bottom=image.height) if bottom == len(inner) else box


def _panel(light: Pixels, left: int, top: int, right: int, bottom: int) -> tuple[int, ...]:
    """In a dark theme only a dialog's text is bright. Its panel goes on while its shade does."""
    is_panel = np.abs(light.astype(np.int16) - np.median(light[top:bottom, left:right])) < 5
    is_row = is_panel[:, left:right].mean(axis=1) > 0.3
    above, below = np.flatnonzero(~is_row[:top]), np.flatnonzero(~is_row[bottom:])
    top = above[-1] + 1 if len(above) else 0
    bottom = bottom + below[0] if len(below) else len(is_row)
    is_column = is_panel[top:bottom].mean(axis=0) > 0.3
    before, after = np.flatnonzero(~is_column[:left]), np.flatnonzero(~is_column[right:])
    left = before[-1] + 1 if len(before) else 0
    return left, top, right + after[0] if len(after) else len(is_column), bottom
