"""The on-screen keyboard: whether it is shown, what it covers, and hiding it."""

import re
import time

from vlmhost.adb.input import press
from vlmhost.adb.shell import Link

Box = tuple[int, int, int, int]

_FLAGS = "dumpsys input_method | grep -E 'mInputShown=|mIsInputViewShown='"
_SLIDING_SECONDS = 2.0


def is_shown(link: Link) -> bool:
    return shown_in(link.run(_FLAGS).stdout)


def box(link: Link, display: tuple[int, int]) -> Box | None:
    """What it covers, in the display's pixels, or None if it is hidden.

    `display` is the width and height as they are now, turned or not. If Android does not say
    where the keyboard is, it is taken to cover the lower half.
    """
    if not is_shown(link):
        return None
    lower_half = (0, display[1] // 2, *display)
    return region_in(link.run("dumpsys window InputMethod").stdout) or lower_half


def hide(link: Link) -> None:
    """Back hides it, but would leave the screen if it is not shown."""
    if is_shown(link):
        press(link, "back")
        wait_until(link, shown=False)  # so that no second Back follows


def wait_until(link: Link, *, shown: bool) -> bool:
    """For as long as it takes to slide in or out. False if it does not."""
    deadline = time.monotonic() + _SLIDING_SECONDS
    while is_shown(link) != shown:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def shown_in(dump: str) -> bool:
    """From `dumpsys input_method`. It takes both flags.

    The system's is also true with a hardware keyboard, or an input method with no keys. The input
    method's own stays true after it has been hidden, and is missing if that does not answer.
    """
    return "mInputShown=true" in dump and "mIsInputViewShown=false" not in dump


def region_in(dump: str) -> Box | None:
    """From `dumpsys window InputMethod`. A floating keyboard has several rectangles."""
    region = re.search(r"touchable region=SkRegion\((.*)\)", dump)
    rectangles = re.findall(r"\((-?\d+),(-?\d+),(-?\d+),(-?\d+)\)", region[1] if region else "")
    if not rectangles:
        return None
    lefts, tops, rights, bottoms = (map(int, edges) for edges in zip(*rectangles, strict=True))
    return min(lefts), min(tops), max(rights), max(bottoms)
