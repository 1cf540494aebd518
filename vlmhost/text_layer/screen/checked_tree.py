"""A tree, checked against the pixels. It can list what is hidden, or be of the screen before."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from PIL import Image
from rapidfuzz import fuzz

from vlmhost.text_layer import doubts
from vlmhost.text_layer.layer import Box, Line
from vlmhost.text_layer.ocr.scripts import knows
from vlmhost.text_layer.screen import layout, pixels, sighting, toggles
from vlmhost.text_layer.screen.element import Element
from vlmhost.text_layer.screen.reader import Reader
from vlmhost.text_layer.screen.sighting import SURE, Sight
from vlmhost.text_layer.screen.spelling import is_right_to_left, skeleton
from vlmhost.text_layer.screen.tree import Node, Tree

_FIRST_WITNESSES, _WITNESSES = 2, 7
_SHORT = 5  # characters
_THINNEST = 0.02  # of the shorter side: a row of which less is in view cannot be read


class CheckedTree:
    def __init__(self, tree: Tree, image: Image.Image, reader: Reader, keyboard: Box | None):
        self.tree = tree
        self.covers = layout.Covers(tree)
        self._image = image
        self._reader = reader
        self._keyboard = keyboard
        self._sights: dict[tuple[Node, str], Sight] = {}

    def sight(self, element: Element) -> Sight:
        """Whether what the tree lists is shown."""
        node = element.node
        assert node
        if self._is_under_keyboard(node):
            return Sight.HIDDEN
        if element.kind in ("description", "none") or not _can_be_read(element.label):
            return self._of_icon(element, node)
        whole = node.text or node.hint
        if element.label != whole:
            return self._of_part(element.label, node)
        sight = self._of_text(node, whole)
        if sight is Sight.HIDDEN and self._is_drawn_as_icon(node):
            return self._of_icon(element, node)
        return sight

    def is_current_at(self, node: Node) -> bool:
        """Whether the texts nearest to a view are shown as listed. They vouch for the rest."""
        nearest = sorted(self._witnesses, key=lambda each: layout.distance(each.box, node.box))
        first = {*nearest[:_FIRST_WITNESSES], *self._witnesses[-1:]}
        if first and all(self._testimony(each) is Sight.SHOWN for each in first):
            return True
        sights = (sight for sight in map(self._testimony, nearest) if sight is not Sight.UNSURE)
        if told := list(islice(sights, _WITNESSES)):
            return told.count(Sight.SHOWN) >= 2 * told.count(Sight.HIDDEN)
        return doubts.NO_OCR not in self._reader.whole.doubts and not self.is_stale

    @cached_property
    def is_stale(self) -> bool:
        """Whether the pixels contradict most of it. This reads the whole screen."""
        lines, sights = self._reader.whole.lines, Counter(map(self._testimony, self._witnesses))
        if sights[Sight.SHOWN] or sights[Sight.HIDDEN]:
            return sights[Sight.HIDDEN] > sights[Sight.SHOWN]
        return sum(map(self._is_unaccounted, lines)) > 1

    def contradicts(self, switch: Node) -> bool:
        """Whether a switch is drawn in the other state, as when the tree is from before a tap."""
        if any(is_right_to_left(node.text) for node in self.tree.nodes):
            return False
        return toggles.looks_on(self._image, switch) == ("checked" not in switch.flags)

    def lists(self, line: Line) -> bool:
        """Whether a view that is there has this print in its text."""
        seen = skeleton(" ".join(w.text for w in line.words if not sighting.is_stray(w)))
        return sighting.is_said(seen, list(self._labels_at(line.box)))

    def print_of(self, element: Element) -> Box:
        """Its view's box, unless that is from the screen before and only overlaps the label."""
        node = element.node
        if not node or element.kind not in ("text", "hint"):
            return element.box
        words = self._reader.first_look(node.box).words
        boxes = [word.box for word in words if sighting.is_in(node.box, word)]
        if not boxes or Box.around(boxes).contains(*node.box.centre) or self.is_current_at(node):
            return node.box
        return Box.around(boxes)

    def _is_unaccounted(self, line: Line) -> bool:
        """Whether the tree should list this print, and does not."""
        under = [each for each in self.tree.nodes if each.box.contains(*line.box.centre)]
        is_in_app = bool(under) and line.box.top > pixels.STATUS_BAR * min(self._image.size)
        is_drawn = any(layout.draws_itself(each) and each.box.overlap(line.box) for each in under)
        return len(line.text) > 3 and is_in_app and not is_drawn and not self.lists(line)

    def _of_text(self, node: Node, text: str) -> Sight:
        if (node, text) not in self._sights:
            self._sights[node, text] = self._compare(node, text)
        return self._sights[node, text]

    def _compare(self, node: Node, text: str) -> Sight:
        if not pixels.has_ink(self._image, node.box):
            return Sight.HIDDEN
        around = pixels.grown(node.box, self._image.width, 0)
        neighbours = list(self._labels_at(around, but=node))
        for layer in self._reader.both_looks(node.box):
            if sighting.agrees(
                text, node.box, sighting.lines_in(node.box, layer.lines), neighbours
            ):
                return Sight.SHOWN
        if self.covers.hides(node) or node.box.height < _THINNEST * min(self._image.size):
            return Sight.HIDDEN
        words = [word for word in layer.words if sighting.is_in(node.box, word)]
        is_small = len(text) <= _SHORT and node.box.width < _SHORT * node.box.height
        if (
            is_small
            and not words
            and skeleton(self._reader.as_one_line(node.box)) == skeleton(text)
        ):
            return Sight.SHOWN
        seen = skeleton("".join(word.text for word in words))
        is_close = fuzz.ratio(seen, skeleton(text)) > 60 and any(w.confidence < 0.7 for w in words)
        is_unread = any(node.box.contains(*box.centre) for box in layer.unread) and not words
        is_blind = doubts.NO_OCR in layer.doubts
        return Sight.UNSURE if is_close or is_unread or is_blind else Sight.HIDDEN

    def _of_part(self, label: str, node: Node) -> Sight:
        """One line of a view's text, or a Switch's text without the "ON" after it."""
        if "\n" not in node.text:
            return Sight.HIDDEN if self._has(node, node.text) else self._of_text(node, label)
        whole = self._of_text(node, node.text)
        return whole if whole is not Sight.SHOWN or self._has(node, label) else Sight.HIDDEN

    def _has(self, node: Node, text: str) -> bool:
        lines = (
            sighting.lines_in(node.box, each.lines) for each in self._reader.both_looks(node.box)
        )
        return any(sighting.has_line(text, each) for each in lines)

    def _of_icon(self, element: Element, node: Node) -> Sight:
        """OCR cannot confirm it, so it needs ink, nothing over it, and a tree that is current."""
        is_bare = element.kind == "none" or node.is_editable
        if self.covers.hides(node) or not (is_bare or pixels.has_ink(self._image, node.box)):
            return Sight.HIDDEN
        if not self.is_current_at(node):
            return Sight.UNSURE
        if element.kind == "description" and _draws_its_description(node):
            is_in_page = any(each.role == "WebView" for each in node.lineage())
            if self._of_description(node) is Sight.HIDDEN and (
                is_in_page or self._has_changed(node)
            ):
                return Sight.HIDDEN
        is_leaf = not is_bare and not node.children and knows(element.label)
        return Sight.UNSURE if is_leaf and self._is_overprinted(node) else Sight.SHOWN

    def _of_description(self, node: Node) -> Sight:
        """As if it were drawn. Unsure if there is no print, as for an icon."""
        if not pixels.has_ink(self._image, node.box):
            return Sight.HIDDEN
        if len(seen := self._print_in(node)) < 3 or not knows(node.description):
            return Sight.UNSURE
        is_part = seen in skeleton(node.description)
        return Sight.SHOWN if is_part else self._of_text(node, node.description)

    def _has_changed(self, node: Node) -> bool:
        """Print that is nearly its description is what that has changed to."""
        return fuzz.ratio(self._print_in(node), skeleton(node.description)) >= 70

    def _print_in(self, node: Node) -> str:
        words = self._reader.first_look(node.box).words
        inside = (each for each in words if sighting.is_in(node.box, each))
        return skeleton("".join(each.text for each in inside))

    def _is_overprinted(self, node: Node) -> bool:
        """Whether print that is not in the tree runs across it, as that of a menu or a toast."""
        return any(
            len(line.text) > 3
            and min(word.confidence for word in line.words) > SURE
            and line.box.overlap(node.box) < 0.8 * line.box.area
            and not self.lists(line)
            for line in sighting.lines_in(node.box, self._reader.first_look(node.box).lines)
        )

    def _is_drawn_as_icon(self, node: Node) -> bool:
        """A web page gives a picture or an icon's button a text, and not a description."""
        if "Image" not in node.role and node.role != "Button":
            return False
        words = [
            each for each in self._reader.part(node.box).words if sighting.is_in(node.box, each)
        ]
        return all(map(sighting.is_stray, words))

    def _is_under_keyboard(self, node: Node) -> bool:
        return self._keyboard is not None and self._keyboard.contains(*node.box.centre)

    def _labels_at(self, box: Box, but: Node | None = None) -> Iterator[str]:
        for node in self._labelled:
            if node.box.overlap(box):
                own = ["on", "off"] if "checkable" in node.flags else []
                texts = [node.description, node.hint, "" if node is but else node.text, *own]
                yield from filter(None, map(skeleton, texts))

    def _testimony(self, node: Node) -> Sight:
        if not node.text:
            return self._of_description(node)
        if not knows(node.text):  # all that tells against it is an empty box
            return Sight.UNSURE if pixels.has_ink(self._image, node.box) else Sight.HIDDEN
        sight = self._of_text(node, node.text)
        return Sight.UNSURE if sight is Sight.HIDDEN and self._is_drawn_as_icon(node) else sight

    @cached_property
    def _labelled(self) -> list[Node]:
        return [each for each in self.tree.nodes if each.text or each.description or each.hint]

    @cached_property
    def _witnesses(self) -> list[Node]:
        """The views whose text is surely drawn if the tree is current."""
        least = 1.5 * _THINNEST * min(self._image.size)
        return [
            node
            for node in filter(_has_plain_text, self._labelled)
            if node.box.height > least
            and not (self._is_under_keyboard(node) or self.covers.hides(node))
        ]


def _has_plain_text(node: Node) -> bool:
    """A launcher's icon has a text and a description, and can show neither."""
    if node.children or node.has_password or "checkable" in node.flags or "Image" in node.role:
        return False
    return _draws_its_description(node) or (len(skeleton(node.text)) > 1 and not node.description)


def _can_be_read(text: str) -> bool:
    return knows(text) and bool(skeleton(text))


def _draws_its_description(node: Node) -> bool:
    """As Flutter's views do, which have no text."""
    return node.role in ("View", "Button") and bool(node.description) and not node.text
