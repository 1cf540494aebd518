"""Taps a device's screen at a place in a screenshot of it."""

import re

from PIL import Image, ImageChops

from vlmhost.adb import input, pictures
from vlmhost.adb.shell import Link
from vlmhost.base.errors import DeviceError

# More than a blinking cursor changes in a text field, and less than another label on a button.
_CHANGED_SHARE = 0.02
_CHANGED_LEVELS = 32  # of 255

Pair = tuple[int, int]


class ScreenChangedError(DeviceError):
    """Nothing was tapped, since the screenshot is out of date."""


def tap(link: Link, screenshot: Image.Image, box: tuple[int, int, int, int], at: Pair) -> None:
    """A model takes seconds, so the screen must still show in `box` what the screenshot does."""
    display = display_size(link.run("wm size").stdout) or screenshot.size
    if not (point := on_display(at, screenshot.size, display)):
        raise DeviceError(
            f"Nothing was tapped: the picture has another shape than the display of {link.serial} "
            f"({display[0]}x{display[1]}). If its size was changed, run `adb shell wm size reset`."
        )
    now = pictures.screen(link).decode()
    if now.size != screenshot.size or _differ(now.crop(box), screenshot.crop(box)):
        raise ScreenChangedError(
            f"Nothing was tapped: the screen of {link.serial} has changed or turned since it was "
            "captured. Try again when it is still."
        )
    input.tap(link, point)


def display_size(output: str) -> Pair | None:
    """From `wm size`, which ignores rotation. An override comes last, and is what counts."""
    sizes = re.findall(r"size: ([1-9]\d*)x([1-9]\d*)", output)
    return (int(sizes[-1][0]), int(sizes[-1][1])) if sizes else None


def on_display(point: Pair, screenshot: Pair, display: Pair) -> Pair | None:
    """None if their shapes differ.

    Screenshots and taps both turn with the display. But at a reduced resolution some phones
    capture the panel's pixels, while taps go by the reduced ones.
    """
    if abs(min(display) * max(screenshot) / (max(display) * min(screenshot)) - 1) > 0.01:
        return None
    x, y = (each * max(display) // max(screenshot) for each in point)
    return x, y


def _differ(one: Image.Image, other: Image.Image) -> bool:
    levels = ImageChops.difference(one, other).convert("L").histogram()
    return sum(levels[_CHANGED_LEVELS:]) > _CHANGED_SHARE * sum(levels)
