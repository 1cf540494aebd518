"""All that can be checked on a screen, as a table's rows and as a record."""

from typing import Any

from vlmhost.text_layer import doubts
from vlmhost.text_layer.screen.element import Element, quoted
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.verdict import HIDDEN_SCREEN, why_no_tree

HEADINGS = ["BOX", "SOURCE", "ID", "STATES", "LABEL"]


def row_of(element: Element) -> list[str]:
    """Being enabled goes without saying."""
    states = [each for each in (*element.states, *element.traits) if each != "enabled"]
    label = quoted(element.text, limit=10_000) if element.text else "-"
    return [
        "{},{},{},{}".format(*map(round, element.box)),
        element.source,
        " ".join(element.id.rpartition(":id/")[2].split()) or "-",
        ",".join(states) or "-",
        label + (" (description)" if element.kind == "description" else ""),
    ]


def why_unlisted(screen: Screen) -> str | None:
    """Why an empty listing says nothing about the screen."""
    if screen.is_hidden:
        return HIDDEN_SCREEN
    return "OCR cannot be had" if doubts.NO_OCR in screen.reader.whole.doubts else None


def notes_on(screen: Screen) -> list[str]:
    """What the listing may lack."""
    if reason := why_unlisted(screen):
        return [f"Cannot tell what is shown: {reason}."]
    notes = [] if screen.has_current_tree else [f"No tree was used: {why_no_tree(screen)}."]
    if screen.has_unread_print:
        notes.append("Much of the print cannot be read, as in a script that OCR does not know.")
    return notes


def record_of(screen: Screen) -> dict[str, Any]:
    return {
        "app": screen.app or None,
        "width": screen.image.width,
        "height": screen.image.height,
        "elements": [each.to_dict() for each in screen.elements()],
        "notes": notes_on(screen),
    }
