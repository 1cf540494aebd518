"""Finds a label in a screen's text layer, and taps only where a tap is safe."""

from dataclasses import replace
from typing import TYPE_CHECKING

from vlmhost.base.errors import InputError
from vlmhost.inputs import text
from vlmhost.library.pointing.location import Location
from vlmhost.models.catalogue import ALIASES
from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.lettering import has_print
from vlmhost.text_layer.screen import layout, pixels
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.search import search
from vlmhost.text_layer.screen.verdict import judge, judge_target

if TYPE_CHECKING:
    from vlmhost.adb.shell import Link


def checked(thing: str) -> str:
    if not text.checked(thing).strip():
        raise InputError('Say what to locate, such as "Sign in".')
    return thing.strip()


def locate(screen: Screen, query: Query, *, text_layer: bool = True) -> Location:
    """The first match that is not covered, or else the first."""
    may_have_labels = (
        screen.tree or pixels.has_flat_colours(screen.image) or has_print(screen.image)
    )
    if not (text_layer and may_have_labels):  # so a photo needs no OCR models
        return Location(None, screen.image, None, "ocr", screen=screen)
    verdict = judge(screen, query)
    if not verdict:
        return Location(None, screen.image, None, verdict.source, (), verdict.message, screen)
    best = min(verdict.matches, key=lambda each: each.covered)
    left, top, right, bottom = map(round, best.box)
    target = judge_target(screen, query)
    refusal = "" if target else f"{target.reason}."
    box = left, top, right, bottom
    return Location(box, screen.image, None, best.source, verdict.matches, refusal, screen)


def is_for_model(location: Location, query: Query) -> bool:
    """Whether it may be a description. At a label that is hidden, a model would only guess."""
    screen = location.screen
    if location or not screen:
        return False
    if not location.message:  # no label was looked for
        return True
    return query == Query(query.text) and (screen.is_hidden or not search(screen, query).hidden)


def is_known_not_to_point(model: str) -> bool:
    """Without a download, which only an alias allows."""
    alias = ALIASES.get(model.lower())
    return alias is not None and "pointing" not in alias.good_for


def unfound(location: Location, why_no_model: str) -> Location:
    """For a model that cannot point. In a picture without labels it could find nothing at all."""
    screen = location.screen
    if not (location.message and screen and (location.source is None or screen.elements())):
        raise InputError(f"No label matches, and {why_no_model}")
    advice = f"No label matches, and for a description, {why_no_model}"
    return replace(location, message=f"{location.message}\n{advice}")


def why_not_to_tap(location: Location) -> str:
    """Empty if it may be tapped."""
    if not (location.box and location.centre):
        return "Nothing was found, so there is nothing to tap."
    screen, reason = location.screen, location.message
    if screen and location.source == "model":
        reason = _fault_of_box(screen, Box(*location.box))
    return reason and f"Nothing was tapped: {reason}"


def tap(link: "Link", location: Location) -> None:
    from vlmhost.adb import touch

    if (refusal := why_not_to_tap(location)) or not (location.box and location.centre):
        raise InputError(refusal)
    touch.tap(link, location.image, location.box, location.centre)


def _fault_of_box(screen: Screen, box: Box) -> str:
    """A model gives a box for what is absent too. With no tree, only an empty one is told."""
    tree = screen.tree if screen.has_current_tree else None
    control = layout.receiver(tree, *box.centre) if tree else None
    if screen.is_covered(*box.centre, control):
        return "the model's box is covered by a dialog, the keyboard or another view."
    is_field = control is not None and control.is_editable  # an empty one has no ink
    if (tree and not control) or not (
        is_field or pixels.has_ink(screen.image, pixels.grown(box, 2, 2))
    ):
        return "the model's box holds nothing that can be tapped."
    return ""
