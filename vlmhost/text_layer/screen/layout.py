"""What a tree's structure says: which view takes a tap, covers another, or belongs to a label."""

from itertools import takewhile

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.screen.tree import Node, Tree

_LISTS = ("ListView", "GridView", "RecyclerView")
_CANVASES = ("SurfaceView", "TextureView", "WebView")
_MOST_SWITCHES = 200
_ROW = 3  # the height of a title and its summary, at most, in heights of its switch
_BUTTON = 5  # the height of a button, or of a tab with an icon, at most, in heights of its text


def is_list(node: Node) -> bool:
    return node.role.endswith(_LISTS)


def takes_taps(node: Node) -> bool:
    """The rows of a ListView do, though they do not say so."""
    is_row = node.parent is not None and is_list(node.parent)
    return is_row or node.is_editable or bool(node.flags & {"clickable", "checkable"})


def control_of(node: Node) -> Node | None:
    """The view that takes a tap on this one."""
    return next(filter(takes_taps, node.lineage()), None)


def up_to_control(node: Node) -> list[Node]:
    """The views whose state is that of this label. A tab is selected, and not always its text."""
    if control := control_of(node):
        return [*takewhile(lambda each: each is not control, node.lineage()), control]
    if node.children or node.role.endswith(_CANVASES):
        return [node]
    # A button that is disabled, or a tab that is selected, may not say that it takes taps.
    _, *outer = node.lineage()
    return [node, *takewhile(lambda each: each.box.height <= _BUTTON * node.box.height, outer)]


def draws_itself(node: Node) -> bool:
    """Whether it may draw print that the tree knows nothing of."""
    return not node.children and node.role.endswith((*_CANVASES, "View")) and not node.text


def receiver(tree: Tree, x: float, y: float) -> Node | None:
    """The enabled view that takes a tap there. A game or a map is one view, and may take any."""
    under = [node for node in tree.nodes if node.box.area and node.box.contains(x, y)]
    canvases = [node for node in under if node.role.endswith(_CANVASES) and not node.children]
    controls = [node for node in under if takes_taps(node) and not is_list(node)] or canvases
    return controls[-1] if controls and "enabled" in controls[-1].flags else None


class Covers:
    """Views that lie over others. Layouts do not count, since most are transparent."""

    def __init__(self, tree: Tree) -> None:
        self._solid = [node for node in tree.nodes if node.box.area and _is_solid(node)]
        self._drawers = [node for node in self._solid if _is_drawer(node)]
        self._windows = {window: _content(tree, window) for window in tree.windows}
        self._hidden: dict[Node, bool] = {}

    def hides(self, node: Node) -> bool:
        """Whether another view or window lies over its centre."""
        if node not in self._hidden:
            self._hidden[node] = self._is_under_another(node)
        return self._hidden[node]

    def _is_under_another(self, node: Node) -> bool:
        *_, own = node.lineage()
        centre = node.box.centre
        return any(
            box.contains(*centre) and box.area < self._windows.get(own, box).area
            for box in self._windows.values()
        ) or any(each.box.contains(*centre) and _lies_over(each, node) for each in self._solid)

    def blocks(self, node: Node) -> bool:
        """Whether a tap would miss it. One beside a drawer or a dialog only closes that."""
        *_, own = node.lineage()
        return (
            self.hides(node)
            or any(_lies_over(drawer, node) for drawer in self._drawers)
            or any(
                each.package == own.package and each.box.area < own.box.area
                for each in self._windows
            )
        )

    def blocks_point(self, x: float, y: float) -> bool:
        """For what only the pixels show."""
        windows = [each for each in self._windows if each.box.contains(x, y)]
        if not windows or any(not each.box.contains(x, y) for each in self._drawers):
            return True
        top = min(windows, key=lambda each: each.box.area)
        return any(
            each.package == top.package and each.box.area < top.box.area for each in self._windows
        )


def switch_of(tree: Tree, label: Node) -> Node | None:
    """The label's own view if that can be checked, or else the one such view in its row."""
    if own := next((each for each in up_to_control(label) if "checkable" in each.flags), None):
        return own
    for branch in label.lineage():
        if switches := tree.checkables_in(branch)[:_MOST_SWITCHES]:
            switches = [each for each in switches if not _has_own_label(each, label)]
            level = [each for each in switches if in_one_row(each.box, label.box)]
            if not level and len(switches) == 1 and _is_beside_block(switches[0], label):
                level = switches
            return level[0] if len(level) == 1 else None
        if branch.parent is None or is_list(branch.parent):
            break
    return None


def field_of(tree: Tree, label: Node) -> Node | None:
    """The field that a label names: itself, or the nearest one around, beside or below it."""
    if own := next((each for each in label.lineage() if each.is_editable), None):
        return own
    at = label.box
    fields = [each for each in tree.nodes if each.is_editable and each.box.area]
    level = [each for each in fields if in_one_row(each.box, at)]
    below = [
        each
        for each in fields
        if -at.height / 2 <= each.box.top - at.bottom <= each.box.height
        and each.box.left < at.right
        and at.left < each.box.right
    ]
    return min(level or below, key=lambda each: distance(each.box, at), default=None)


def in_different_rows(one: Node, other: Node) -> bool:
    """Whether they are in two items of one list."""
    common = next((each for each in one.lineage() if each.holds(other)), None)
    return common is not None and common not in (one, other) and is_list(common)


def in_one_row(one: Box, other: Box) -> bool:
    shared = min(one.bottom, other.bottom) - max(one.top, other.top)
    return shared > min(one.height, other.height) / 3


def gaps(one: Box, other: Box) -> tuple[float, float]:
    """Between their edges, across and down."""
    across = max(one.left - other.right, other.left - one.right, 0)
    return across, max(one.top - other.bottom, other.top - one.bottom, 0)


def distance(one: Box, other: Box) -> float:
    across, down = gaps(one, other)
    return across / 10 + down  # what belongs together on a screen is mostly in one row


def _is_solid(node: Node) -> bool:
    return "clickable" in node.flags or _is_drawer(node)


def _is_drawer(node: Node) -> bool:
    parent = node.parent
    if parent is None or parent.role != "DrawerLayout" or node is parent.children[0]:
        return False
    return node.box.width < parent.box.width


def _lies_over(upper: Node, lower: Node) -> bool:
    if upper.holds(lower) or lower.holds(upper):
        return False
    one = next(each for each in upper.lineage() if not each.parent or each.parent.holds(lower))
    if one.parent is None:
        return False
    other = next(each for each in lower.lineage() if each.parent is one.parent)
    if _is_drawer(one) or _is_drawer(other):
        return _is_drawer(one)
    return (one.drawing_order, one.number) > (other.drawing_order, other.number)


def _content(tree: Tree, window: Node) -> Box:
    """A keyboard's window can span the screen, while its keys are at the bottom."""
    boxes = [each.box for each in tree.within(window) if each.box.area and not each.children]
    return Box.around(boxes or [window.box])


def _has_own_label(switch: Node, label: Node) -> bool:
    """A Switch without one can still have the text "ON"."""
    is_named = bool(switch.text.strip()) and not switch.text.isupper()
    return is_named and not label.holds(switch) and switch.text != label.text


def _is_beside_block(switch: Node, label: Node) -> bool:
    """Whether the label is the title or the summary of a block that is level with the switch."""
    block = next(each for each in label.lineage() if not each.parent or each.parent.holds(switch))
    row = block.parent or block
    *_, window = row.lineage()
    is_page = row.box.height > 2 / 3 * window.box.height  # it takes taps so that none go through
    if takes_taps(row) and not is_page and gaps(label.box, switch.box)[0] > 0:
        return True
    return in_one_row(block.box, switch.box) and block.box.height <= _ROW * switch.box.height
