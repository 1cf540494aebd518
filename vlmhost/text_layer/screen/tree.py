"""A screen's views, from the XML of `uiautomator dump`, Appium or uiautomator2."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from xml.parsers import expat

from vlmhost.base.errors import InputError
from vlmhost.text_layer.layer import Box

MAX_BYTES, MAX_NODES, MAX_DEPTH = 16_000_000, 5_000, 300
MAX_LABELS = 1_000  # on the screen at once. A full one has some 200.

FLAGS = (
    *("checkable", "checked", "clickable", "long-clickable", "scrollable"),
    *("enabled", "focused", "selected", "password", "showing-hint"),
)
_BOUNDS = re.compile(r"\[(-?\d{1,10}), ?(-?\d{1,10})\] ?" * 2)
_REFERENCES = re.compile(r"(?:&#(?:\d{1,7}|x[0-9a-fA-F]{1,5});)+")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(eq=False, repr=False)  # its text can be a password
class Node:
    number: int  # in the order of the file, so its descendants are those up to `last`
    parent: "Node | None"
    box: Box
    text: str
    description: str
    hint: str
    id: str
    class_name: str
    package: str
    flags: frozenset[str]
    drawing_order: int  # among its siblings; 0 if the tree does not say
    last: int = 0
    children: "list[Node]" = field(default_factory=list)

    @property
    def role(self) -> str:
        return self.class_name.rpartition(".")[2]

    @property
    def is_editable(self) -> bool:
        return "password" in self.flags or self.role.endswith(("EditText", "AutoCompleteTextView"))

    @property
    def shows_hint(self) -> bool:
        return "showing-hint" in self.flags or (bool(self.hint) and self.text in ("", self.hint))

    @property
    def has_password(self) -> bool:
        """A tree without hints does not tell a password from the hint of an empty field."""
        return "password" in self.flags and not self.shows_hint

    def holds(self, other: "Node") -> bool:
        return self.number <= other.number <= self.last

    def lineage(self) -> Iterator["Node"]:
        """Itself, its parent, and so on up to its window."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent


@dataclass(frozen=True)
class Tree:
    nodes: list[Node]

    @property
    def windows(self) -> list[Node]:
        """`uiautomator dump` gives only the top one."""
        return [node for node in self.nodes if node.parent is None and node.box.area]

    @property
    def app(self) -> str:
        windows = [each for each in self.windows if each.package != "com.android.systemui"]
        return max(windows or self.windows, key=lambda each: each.box.area).package

    def within(self, node: Node) -> list[Node]:
        return self.nodes[node.number : node.last + 1]

    def checkables_in(self, node: Node) -> list[Node]:
        start, end = (
            bisect_left(self._checkables, number, key=lambda each: each.number)
            for number in (node.number, node.last + 1)
        )
        return [each for each in self._checkables[start:end] if each.box.area]

    @cached_property
    def _checkables(self) -> list[Node]:
        return [node for node in self.nodes if "checkable" in node.flags]

    def fit(self, size: tuple[int, int], scale: float | None = None) -> None:
        """Takes the boxes to the pixels of a screenshot, which can have another resolution."""
        scale = scale or self._guess_scale(size)
        for node in self.nodes:
            edges = zip(node.box, size * 2, strict=True)
            node.box = Box(*(min(max(round(edge * scale), 0), side) for edge, side in edges))

    def _guess_scale(self, size: tuple[int, int]) -> float:
        """From a window that has the picture's shape, but for a navigation bar."""
        left, top, right, bottom = Box.around(window.box for window in self.windows)
        across, down = size[0] / max(right, 1), size[1] / max(bottom, 1)
        fills_it = left == top == 0 and 0.8 < across / down < 1.25
        return min(across, down) if fills_it and abs(min(across, down) - 1) > 0.1 else 1


def parse(source: str | bytes, name: str) -> Tree | None:
    """None if it has no view of any size."""
    try:
        nodes = _nodes(_hierarchy(source))
    except (expat.ExpatError, ValueError) as error:
        cause = f"it is cut short or damaged ({error})" if hasattr(error, "code") else error
        raise InputError(
            f"Cannot use {name} as a view tree: {cause}. "
            "Give the XML of `uiautomator dump`, or the page source of Appium or uiautomator2."
        ) from None
    tree = Tree(nodes)
    return tree if tree.windows else None


def _hierarchy(source: str | bytes) -> str:
    """That element alone. So no DTD is read, nor the message that `uiautomator` prints after it."""
    if len(source) > MAX_BYTES:
        raise ValueError("it is over the limit of 16 MB")
    if isinstance(source, bytes):
        is_wide = source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell's >
        try:
            source = source.decode("utf-16" if is_wide else "utf-8")
        except UnicodeDecodeError:
            raise ValueError("it is not text in UTF-8") from None
    if (start := source.find("<hierarchy")) < 0:
        raise ValueError("it has no <hierarchy>")
    body, end, _ = source[start:].partition("</hierarchy>")
    return _REFERENCES.sub(_legal_references, _NOT_XML.sub("\ufffd", body + end))


def _legal_references(found: re.Match[str]) -> str:
    """Android writes an emoji as two surrogates, and any control character, which XML forbids."""
    numbers = re.findall(r"(x?)(\w+);", found[0])
    text = "".join(chr(min(int(digits, 16 if x else 10), 0x10FFFF)) for x, digits in numbers)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(f"&#{ord(each)};" for each in _NOT_XML.sub("\ufffd", text))


def _nodes(xml: str) -> list[Node]:
    nodes: list[Node] = []
    path: list[Node | None] = []  # None for <hierarchy>, and for a <display> or a <window>

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(nodes) >= MAX_NODES or len(path) > MAX_DEPTH:
            raise ValueError(f"it is over the limit of {MAX_NODES:,} views, {MAX_DEPTH} deep")
        if tag in ("hierarchy", "display", "window"):
            path.append(None)
            return
        path.append(node := _node(len(nodes), path[-1], tag, attributes))
        nodes.append(node)
        if node.parent:
            node.parent.children.append(node)

    def end(tag: str) -> None:
        if node := path.pop():
            node.last = len(nodes) - 1

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.Parse(xml, True)
    if sum(bool(each.box.area and (each.text or each.description)) for each in nodes) > MAX_LABELS:
        raise ValueError(f"it is over the limit of {MAX_LABELS:,} labels")
    return nodes


def _node(number: int, parent: Node | None, tag: str, attributes: dict[str, str]) -> Node:
    value = {"enabled": "true", "class": tag, **attributes}.get
    bounds = _BOUNDS.fullmatch(value("bounds", "").strip())
    box = Box(*map(int, bounds.groups())) if bounds else Box(0, 0, 0, 0)
    is_hidden = "false" in (value("displayed"), value("visible-to-user"))
    order = value("drawing-order", "")
    return Node(
        number,
        parent,
        Box(0, 0, 0, 0) if is_hidden or box.width <= 0 or box.height <= 0 else box,
        text=value("text", ""),
        description=value("content-desc", ""),
        hint=value("hint", ""),
        id=value("resource-id", ""),
        class_name=value("class", ""),
        package=value("package", ""),
        flags=frozenset(flag for flag in FLAGS if value(flag, "").lower() == "true"),
        drawing_order=int(order) if order.isdecimal() and len(order) < 10 else 0,
    )
