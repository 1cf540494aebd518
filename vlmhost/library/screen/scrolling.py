"""Where to swipe, and whether that moved the list."""

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.spelling import skeleton

_SIDEWAYS = ("HorizontalScrollView", "ViewPager", "Spinner")
_SHIFT = 0.01  # of the screen's height

Places = list[tuple[str, float]]  # texts, each with its top edge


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
    old, new, most = _lines(before), _lines(after), _SHIFT * after.image.height
    if not old or not new or _differ(old, new, most):
        return True
    # Under a heading that stays, the rows can be photos, or in a script that OCR does not know.
    return bool(before.tree and after.tree) and _differ(_labels(before), _labels(after), most)


def _differ(old: Places, new: Places, most: float) -> bool:
    """Whether a text has shifted by `most` or more, or many are new."""
    moved = [
        text
        for text, top in new
        if not any(text == other and abs(top - was) < most for other, was in old)
    ]
    return not dict(old).keys().isdisjoint(moved) or len(moved) > max(len(new) // 3, 1)


def _labels(screen: Screen) -> Places:
    area, nodes = scrolling_area(screen), screen.tree.nodes if screen.tree else []
    inside = (each for each in nodes if each.box.area and area.contains(*each.box.centre))
    return [(label, each.box.top) for each in inside if (label := each.text or each.description)]


def _lines(screen: Screen) -> Places:
    area, lines = scrolling_area(screen), screen.reader.whole.lines
    return [
        (skeleton(each.text), each.box.top) for each in lines if area.contains(*each.box.centre)
    ]
