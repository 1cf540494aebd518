"""The parts of a screen that have no label, as far as the tree or the pixels show them.

Each function says whether the part is there, or None if it cannot tell.
"""

import re
from collections.abc import Callable

import numpy as np
from PIL import Image

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.screen import pixels
from vlmhost.text_layer.screen.screen import Screen

Finder = Callable[[Screen], bool | None]

_UNDIMMED = 200  # of 255: nothing behind a dialog is this bright
_KEYS = 15  # single characters in the lower half
# In degrees. Neighbours overlap, as people's names for colours do.
_HUES = {
    "red": (-20, 15),
    "orange": (12, 45),
    "yellow": (42, 70),
    "green": (68, 178),
    "blue": (182, 255),
    "purple": (250, 305),
    "pink": (295, 352),
}
COLOURS = frozenset({*_HUES, "black", "white", "dark", "light"})


def dialog_box(screen: Screen) -> Box | None:
    """A menu that pops up counts too."""
    if screen.tree and screen.has_current_tree:
        window = min((each.box for each in screen.tree.windows), key=lambda box: box.area)
        if len(screen.tree.windows) == 1 and _is_floating(window, screen.image):
            return window
    return pixels.dialog(screen.image)


def _is_floating(window: Box, image: Image.Image) -> bool:
    return window.top > 0.02 * image.height or window.width < 0.8 * image.width


def _dialog(screen: Screen) -> bool | None:
    if pixels.dialog(screen.image):
        return True
    if _is_bright_at_the_sides(screen.image):
        return None if dialog_box(screen) else False
    return True if dialog_box(screen) else None


def _is_bright_at_the_sides(image: Image.Image) -> bool:
    side = image.resize((1, 64), Image.Resampling.NEAREST, (0, 0, image.width / 50, image.height))
    return bool((np.asarray(side).max(axis=2) > _UNDIMMED).mean() > 0.5)


def _menu(screen: Screen) -> bool | None:
    return True if dialog_box(screen) and not pixels.dialog(screen.image) else None


def _keyboard(screen: Screen) -> bool | None:
    lower = [each for each in screen.reader.whole.words if each.box.top > screen.image.height / 2]
    keys = sum(len(each.text) == 1 for each in lower)
    has_row = any(re.search("ertz?y?ui|sdfgh", each.text.lower()) for each in lower)
    if screen.keyboard or has_row or keys >= _KEYS:
        return True
    return False if keys < 3 and len(screen.reader.whole.unread) < 3 else None


def _toast(screen: Screen) -> bool | None:
    """No tree lists one."""
    if not screen.has_current_tree or dialog_box(screen):
        return None
    width, height = screen.image.size
    unlisted = (each for each in screen.elements() if each.source == "ocr" and len(each.text) > 3)
    low = (each for each in unlisted if each.centre[1] > 0.6 * height)
    return any(abs(each.centre[0] - width / 2) < 0.03 * width for each in low) or None


def _views(roles: str, *, is_complete: bool = False) -> Finder:
    """By a view's class or id. With `is_complete`, apps seldom draw one by other means."""

    def find(screen: Screen) -> bool | None:
        if not (screen.tree and screen.has_current_tree):
            return None
        nodes = [each for each in screen.tree.nodes if each.box.area]
        names = (f"{each.role} {each.id.rpartition('/')[2]}" for each in nodes)
        if any(re.search(roles, name) for name in names):
            return True
        is_drawn = any(each.role in ("WebView", "ComposeView", "SurfaceView") for each in nodes)
        return False if is_complete and not is_drawn else None

    return find


def _named(names: str, finder: Finder) -> dict[str, Finder]:
    return dict.fromkeys(names.split(), finder)


PARTS = {
    **_named("dialog popup modal alert dimmed", _dialog),
    **_named("menu", _menu),
    **_named("toast", _toast),
    **_named("toolbar appbar actionbar", _views("Toolbar|toolbar|action_bar$")),
    **_named("keyboard", _keyboard),
    **_named("field input form", _views("EditText|AutoComplete", is_complete=True)),
    **_named("slider", _views("SeekBar|Slider", is_complete=True)),
    **_named("switch toggle", _views("Switch|ToggleButton")),
    **_named("checkbox", _views("CheckBox")),
    **_named("radio", _views("RadioButton|CheckedTextView")),
    **_named("spinner progress", _views("ProgressBar")),
    **_named("list", _views("ListView|RecyclerView")),
    **_named("web browser", _views("WebView|GeckoView")),
    **_named("floating", _views(r"FloatingAction|\bfab|_fab")),
}


def has_colour(image: Image.Image, colour: str, box: Box | None) -> bool | None:
    """Whether most of the box has it. Without a box, only that nothing has it can be told."""
    part = image.resize((48, 96), Image.Resampling.NEAREST, box).convert("HSV")
    hue, saturation, value = np.moveaxis(np.asarray(part) / 255, 2, 0)
    if colour in _HUES:
        low, high = _HUES[colour]
        is_it = ((hue * 360 - low) % 360 <= high - low) & (saturation > 0.25) & (value > 0.2)
    elif colour in ("black", "dark"):
        is_it = value < (0.15 if colour == "black" else 0.35)
    else:
        is_it = (value > (0.92 if colour == "white" else 0.75)) & (saturation < 0.1)
    share = float(is_it.mean())
    if box is None:
        return None if share else False
    return True if share > 0.55 else False if share < 0.03 else None
