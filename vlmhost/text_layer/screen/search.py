"""Finds the elements that a query names."""

from dataclasses import dataclass, replace

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from vlmhost.text_layer.screen import layout
from vlmhost.text_layer.screen.element import Element, in_reading_order
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.sighting import DOUBTFUL, Sight
from vlmhost.text_layer.screen.spelling import ELLIPSIS, as_read, folded

_NEAREST = 5
_NEAR = 0.06  # of the shorter side, between two rows: some 22 dp


@dataclass(frozen=True)
class Found:
    shown: list[Element]  # in reading order
    unsure: list[Element]  # they may be what is asked for, and may be shown
    hidden: list[Element]  # the tree lists them


def search(screen: Screen, query: Query) -> Found:
    """Ignores `nth`. The whole screen is read only if the tree has too few that are shown."""
    sights = screen.from_tree(query.names)
    anchors = search(screen, Query(query.near)) if query.near else None
    listed = _one_for_each_control(sights[Sight.SHOWN])
    shown, unsure = _near(screen, listed, anchors), sights[Sight.UNSURE]
    if len(shown) < (query.nth or 1) and not query.id:
        listed += screen.from_ocr(query.names)
        shown = _near(screen, listed, anchors)
        unsure += screen.from_ocr(lambda each: _may_be(each, query))
    if anchors:
        unsure = _near(screen, unsure, anchors) + (anchors.unsure if listed else [])
    return Found(in_reading_order(shown), unsure, sights[Sight.HIDDEN])


def nearest(screen: Screen, query: Query) -> list[Element]:
    """What is shown and spelled most like it, each label once."""

    def name(element: Element) -> str:
        return folded(element.text if query.text else element.id.rpartition("/")[2])

    def likeness(element: Element) -> float:
        return fuzz.ratio(wanted, name(element)) + fuzz.partial_ratio(wanted, name(element))

    wanted = folded(query.text or (query.id or "").rpartition("/")[2])[:200]
    named = {name(each): each for each in reversed(screen.elements()) if name(each)}
    best = sorted(in_reading_order([*named.values()]), key=likeness, reverse=True)[:_NEAREST]
    return best if query.text else [replace(each, text="") for each in best]


def _may_be(element: Element, query: Query) -> bool:
    """Whether it is the label cut short, or nearly it where OCR is in doubt."""
    if query.regex or query.names(element):
        return False
    seen, wanted = as_read(element.label), as_read(query.text)
    if seen.endswith(ELLIPSIS) and len(seen) > 4 and not query.contains:
        return len(wanted) >= len(seen) and wanted.startswith(seen[:-1])
    most = min(len(wanted) // 4, 2)
    is_close = Levenshtein.distance(seen, wanted, score_cutoff=most) <= most
    return is_close and element.confidence < DOUBTFUL


def _one_for_each_control(elements: list[Element]) -> list[Element]:
    """A tab's icon, its text and the tab itself can all have its label. Text goes first."""
    kept: dict[object, Element] = {}
    texts = [each for each in elements if each.kind != "description"]
    for each in texts:
        kept[each.node] = each
    taken = {_control(each) for each in texts}
    for each in elements:
        if each.kind == "description" and _control(each) not in taken:
            taken.add(_control(each))
            kept[each.node] = each
    nodes = [each.node for each in kept.values() if each.node]
    outer = {above for node in nodes for above in node.lineage() if above is not node}
    return [each for each in kept.values() if each.node not in outer]


def _control(element: Element) -> object:
    return element.node and (layout.control_of(element.node) or element.node)


def _near(screen: Screen, elements: list[Element], anchors: Found | None) -> list[Element]:
    """For each anchor, the nearest one in its row, or just above or below it."""
    if anchors is None:
        return list(elements)
    chosen: list[Element] = []
    for anchor in anchors.shown:
        close = [each for each in elements if _are_near(screen, anchor, each)]
        distances = [layout.distance(anchor.box, each.box) for each in close]
        chosen += (each for each, d in zip(close, distances, strict=True) if d == min(distances))
    return list(dict.fromkeys(chosen))


def _are_near(screen: Screen, one: Element, other: Element) -> bool:
    if one.box == other.box and one.label == other.label:
        return False
    if one.node and other.node:
        if layout.in_different_rows(one.node, other.node):
            return False
        if _control(one) is _control(other) and one.clickable:
            return True
    return layout.gaps(one.box, other.box)[1] <= _NEAR * min(screen.image.size)
