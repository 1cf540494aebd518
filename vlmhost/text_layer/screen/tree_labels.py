"""What a tree lists, as elements. Whether they are shown is another matter."""

from collections.abc import Callable, Collection, Iterator

from vlmhost.text_layer.ocr.scripts import knows
from vlmhost.text_layer.screen import layout, spelling
from vlmhost.text_layer.screen.element import Element, Kind
from vlmhost.text_layer.screen.secrets import masked
from vlmhost.text_layer.screen.tree import Node, Tree

Labeller = Callable[[Node], Iterator[tuple[str, Kind]]]


def labels_of(node: Node) -> Iterator[tuple[str, Kind]]:
    """Its whole labels. A view that can be checked by its id or state has at least an empty one."""
    text = node.text or node.hint
    if has_text := bool(spelling.folded(text)):
        yield text, "hint" if node.shows_hint else "text"
    if spelling.folded(node.description):
        yield node.description, "description"
    if node.id or node.is_editable or ("checkable" in node.flags and not has_text):
        yield "", "none"


def parts_of(node: Node) -> Iterator[tuple[str, Kind]]:
    """Those parts of its labels that a reader takes for whole ones."""
    if node.has_password:
        return
    for label, kind in labels_of(node):
        if len(paragraphs := spelling.paragraphs(label)) > 1:
            yield from ((each, kind) for each in paragraphs)
        elif kind == "text" and "Switch" in node.role:
            words = label.split()  # some versions add the state, in one word or two
            counts = (1, 2) if knows(label) else (1,) if label[-2:].isupper() else ()
            yield from ((" ".join(words[:-n]), kind) for n in counts if len(words) > n)


def element_of(tree: Tree, node: Node, label: str, kind: Kind, secrets: Collection[str]) -> Element:
    """Not yet with whether it is covered."""
    switch, views = layout.switch_of(tree, node), layout.up_to_control(node)
    is_password = node.has_password and kind == "text"
    return Element(
        text="" if is_password else masked(label, secrets),
        label=label,
        kind=kind,
        box=node.box,
        source="tree",
        id=node.id,
        role=node.role,
        checked="checked" in switch.flags if switch else None,
        enabled=all("enabled" in each.flags for each in (*views, switch or node)),
        selected=any("selected" in each.flags for each in views),
        focused=any("focused" in each.flags for each in views),
        clickable=layout.control_of(node) is not None,
        editable=node.is_editable,
        password="password" in node.flags,
        node=node,
    )
