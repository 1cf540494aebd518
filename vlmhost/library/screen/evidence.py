"""Saves what a check saw, without passwords, so that `-i` and `--tree` can replay it."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from PIL import Image

from vlmhost.base.errors import InputError
from vlmhost.base.files import PathLike
from vlmhost.base.outputs import Kind, Output, check_outputs
from vlmhost.library.screen import marks
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.secrets import masked
from vlmhost.text_layer.screen.tree import FLAGS, Node, Tree
from vlmhost.text_layer.screen.verdict import Verdict

_FILES = {
    "screen.png": marks.KIND,
    "tree.xml": Kind.marked("a tree that `check` saved", rb'<hierarchy saved-by="vlmhost"'),
    "check.jsonl": Kind.marked("a result that `check` saved", rb'\A\{"outcome": '),
}
_GREY = (128, 128, 128)


def check_folder(folder: PathLike, inputs: Iterable[PathLike | None] = ()) -> list[Output]:
    """Makes it if need be, and refuses it if saving would replace a file that is not ours."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot save evidence in {folder}: {cause}. Name a folder.") from None
    outputs = [Output(Path(folder, name), kind, "--evidence") for name, kind in _FILES.items()]
    check_outputs(outputs, inputs)
    return outputs


def save_evidence(folder: PathLike, verdicts: Sequence[Verdict]) -> list[Path]:
    """The screen is that of the first check that does not hold, or else of the last."""
    picture, tree, results = check_folder(folder)
    screen = next((each for each in verdicts if not each), verdicts[-1]).screen
    here = [each for each in verdicts if each.screen is screen]
    frames = [("match", each.box) for verdict in here for each in verdict.matches]
    frames += [("nearest", each.box) for verdict in here for each in verdict.nearest[:1]]
    facts = marks.Facts(screen.app, screen.keyboard, screen.is_off)
    picture.write(marks.marked(_without_passwords(screen), frames, facts))
    results.write("".join(json.dumps(each.to_dict()) + "\n" for each in verdicts))
    if not screen.tree:
        tree.path.unlink(missing_ok=True)  # that of an earlier check would pass for this one's
        return [picture.path, results.path]
    tree.write(_as_xml(screen.tree, screen))
    return [picture.path, tree.path, results.path]


def _without_passwords(screen: Screen) -> Image.Image:
    """A field shows the last letter that was typed, or all of them on request."""

    def is_secret(text: str) -> bool:
        return masked(text, screen.secrets) != text

    nodes = screen.tree.nodes if screen.tree else []
    boxes = [
        each.box for each in nodes if (each.has_password and each.text) or is_secret(each.text)
    ]
    if screen.secrets:
        boxes += [line.box for line in screen.reader.whole.lines if is_secret(line.text)]
    image = screen.image.copy()
    for left, top, right, bottom in boxes:
        image.paste(_GREY, (int(left), int(top), int(right) + 1, int(bottom) + 1))
    return image


def _as_xml(tree: Tree, screen: Screen) -> bytes:
    """In the form of `uiautomator dump`, and the screenshot's pixels."""
    root = Element("hierarchy", {"saved-by": "vlmhost"})
    written: dict[Node | None, Element] = {None: root}
    for node in tree.nodes:
        texts = {
            "text": "" if node.has_password else node.text,
            "content-desc": node.description,
            "hint": node.hint,
        }
        attributes = {
            **{name: masked(text, screen.secrets) for name, text in texts.items()},
            "resource-id": node.id,
            "class": node.class_name,
            "package": node.package,
            **{flag: str(flag in node.flags).lower() for flag in FLAGS},
            "bounds": "[{},{}][{},{}]".format(*map(round, node.box)),
            "drawing-order": str(node.drawing_order),
        }
        written[node] = SubElement(written[node.parent], "node", attributes)
    xml: bytes = tostring(root, "utf-8", xml_declaration=True)
    return xml
