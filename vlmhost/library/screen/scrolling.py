"""Where to swipe, and whether that moved the list."""

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.spelling import skeleton

_SIDEWAYS = ("HorizontalScrollView", "ViewPager", "Spinner")
_SHIFT = 0.01  # of the screen's height


def scrolling_area(screen: Screen) -> Box:
    """The largest list, or else the middle of the screen. A swipe on a keyboard would type."""
    width, height = screen.image.size
    nodes = screen.tree.nodes if screen.tree else []
    lists = [
        each.box
        for each in nodes
        if "scrollable" in each.flags and each.box.area and not each.role.endswith(_SIDEWAYS)
        if screen.checked and not screen.checked.covers.blocks(each)
    ]
    window = Box.around(each.box for each in screen.tree.windows) if screen.tree else None
    area = max(lists, key=lambda each: each.area, default=window or Box(0, 0, width, height))
    if screen.keyboard and area.top < screen.keyboard.top < area.bottom:
        return area._replace(bottom=screen.keyboard.top)
    return area


def has_moved(before: Screen, after: Screen) -> bool:
    """By where the print is, since a clock or a spinner changes the pixels at a list's end too."""
    if before.picture.data == after.picture.data:
        return False
    old, new = _lines(before), _lines(after)
    if not old or not new:
        return True
    most = _SHIFT * after.image.height
    stayed = [any(text == other and abs(y - was) < most for other, was in old) for text, y in new]
    shifted = [any(text == other for other, _ in old) for text, _ in new]
    has_shifted = any(
        is_old and not is_still for is_old, is_still in zip(shifted, stayed, strict=True)
    )
    return has_shifted or stayed.count(False) > max(len(new) // 3, 1)


def _lines(screen: Screen) -> list[tuple[str, float]]:
    area, lines = scrolling_area(screen), screen.reader.whole.lines
    return [
        (skeleton(each.text), each.box.top) for each in lines if area.contains(*each.box.centre)
    ]
