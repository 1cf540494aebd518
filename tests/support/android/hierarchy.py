"""A view tree as `uiautomator dump` writes it."""

from xml.etree import ElementTree

_FLAGS = (
    "checkable checked clickable enabled focusable focused scrollable long-clickable password "
    "selected"
)


def node(kind, box, package, children=(), *, text="", description="", id="", **flags):
    left, top, right, bottom = box
    attributes = {
        "index": "0",
        "text": text,
        "resource-id": id,
        "class": kind,
        "package": package,
        "content-desc": description,
        **{name: str(bool(flags.get(name.replace("-", "_")))).lower() for name in _FLAGS.split()},
        "bounds": f"[{left},{top}][{right},{bottom}]",
    }
    element = ElementTree.Element("node", attributes)
    for index, child in enumerate(children):
        child.set("index", str(index))
        element.append(child)
    return element


def document(root):
    hierarchy = ElementTree.Element("hierarchy", rotation="0")
    hierarchy.append(root)
    head = "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>"
    return head + ElementTree.tostring(hierarchy, encoding="unicode")


def holds(box, x, y):
    return box[0] <= x < box[2] and box[1] <= y < box[3]
