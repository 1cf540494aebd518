"""A tree, checked against the pixels. It can list what is hidden, or be of the screen before."""

from collections import Counter
from functools import cached_property
from itertools import islice

from PIL import Image
from rapidfuzz import fuzz

from vlmhost.text_layer import doubts
from vlmhost.text_layer.layer import Box, Line
from vlmhost.text_layer.ocr.scripts import knows
from vlmhost.text_layer.screen import layout, pixels, sighting, toggles
from vlmhost.text_layer.screen.comparison import Comparison
from vlmhost.text_layer.screen.element import Element
from vlmhost.text_layer.screen.reader import Reader
from vlmhost.text_layer.screen.sighting import Sight
from vlmhost.text_layer.screen.spelling import is_right_to_left, skeleton
from vlmhost.text_layer.screen.tree import Node, Tree

_FIRST_WITNESSES, _WITNESSES = 2, 7
_THINNEST = 0.025  # of the shorter side: a row of which less is in view cannot be read


class CheckedTree:
    def __init__(self, tree: Tree, image: Image.Image, reader: Reader, keyboard: Box | None):
        self.tree = tree
        self.covers = layout.Covers(tree)
        self.comparison = Comparison(tree, image, reader)
        self._image = image
        self._reader = reader
        self._keyboard = keyboard

    def sight(self, element: Element) -> Sight:
        """Whether what the tree lists is shown."""
        node, label = element.node, element.label
        assert node
        if self._is_under_keyboard(node):
            return Sight.HIDDEN
        if element.kind in ("description", "none") or not (knows(label) and skeleton(label)):
            return self._of_unreadable(element, node)
        if label != (node.text or node.hint):
            return self._of_part(label, node)
        sight = self.comparison.sight(node, label)
        if sight is Sight.HIDDEN and self._lacks_only_its_state(node):
            return Sight.UNSURE if self.contradicts(node) else Sight.SHOWN
        if sight is not Sight.SHOWN and self._is_drawn_as_icon(node):
            return self._of_unreadable(element, node)
        return Sight.HIDDEN if sight is Sight.UNSURE and not self._is_in_view(node) else sight

    def is_current_at(self, node: Node) -> bool:
        """Whether the texts nearest to a view are shown as listed. They vouch for the rest."""
        nearest = sorted(self._witnesses, key=lambda each: layout.distance(each.box, node.box))
        first = [*nearest[:_FIRST_WITNESSES], *self._witnesses[-1:]]
        if first and all(self._testimony(each) is Sight.SHOWN for each in first):
            return True
        own = (each for each in nearest[:_WITNESSES] if node.box.contains(*each.box.centre))
        if not node.text and {self._testimony(each) for each in own} == {Sight.HIDDEN}:
            return False
        sights = (sight for sight in map(self._testimony, nearest) if sight is not Sight.UNSURE)
        told = Counter(islice(sights, _WITNESSES))
        if told[Sight.SHOWN] >= max(2 * told[Sight.HIDDEN], 1):
            return True
        has_ocr = doubts.NO_OCR not in self._reader.whole.doubts
        return has_ocr and (told[Sight.SHOWN] > 0 or not told) and self._lists_the_print

    @cached_property
    def is_stale(self) -> bool:
        """Whether the pixels contradict most of it. This reads the whole screen."""
        shown, hidden = self._votes
        return (hidden > shown or not shown) and not self._lists_the_print

    @cached_property
    def _lists_the_print(self) -> bool:
        """A current tree can list much that is hidden, but lacks little that is drawn."""
        lacking = sum(map(self._is_unaccounted, self._reader.whole.lines))
        shown, hidden = self._votes
        return 2 * lacking <= shown if shown else lacking <= 1 and not hidden

    @cached_property
    def _votes(self) -> tuple[int, int]:
        """How many witnesses are shown, and how many are not."""
        _ = self._reader.whole  # cheaper than all their boxes
        sights = Counter(map(self._testimony, self._witnesses))
        return sights[Sight.SHOWN], sights[Sight.HIDDEN]

    def contradicts(self, switch: Node) -> bool:
        """Whether a switch is drawn in the other state, as when the tree is from before a tap."""
        if any(is_right_to_left(node.text) for node in self.tree.nodes):
            return False
        return toggles.looks_on(self._image, switch) == ("checked" not in switch.flags)

    def box_of(self, element: Element) -> Box:
        """Its view's, unless that is from the screen before and only overlaps the label."""
        node = element.node
        if not node or element.kind not in ("text", "hint"):
            return element.box
        boxes = [word.box for word in self.comparison.words(node)]
        if not boxes or Box.around(boxes).contains(*node.box.centre) or self.is_current_at(node):
            return node.box
        return Box.around(boxes)

    def _of_part(self, label: str, node: Node) -> Sight:
        """One line of a view's text, or a Switch's text without the "ON" after it."""
        if "\n" not in node.text:
            is_all_drawn = self.comparison.has_line(node, node.text)
            return Sight.HIDDEN if is_all_drawn else self.comparison.sight(node, label)
        if (whole := self.comparison.sight(node, node.text)) is not Sight.SHOWN:
            return whole
        return Sight.SHOWN if self.comparison.has_line(node, label) else Sight.HIDDEN

    def _lacks_only_its_state(self, node: Node) -> bool:
        """The tree's text counts, though a Switch does not draw the "ON" at its end."""
        label, _, state = node.text.rpartition(" ")
        is_switch = "Switch" in node.role and state.isupper() and bool(skeleton(label))
        return is_switch and self.comparison.sight(node, label) is Sight.SHOWN

    def _of_unreadable(self, element: Element, node: Node) -> Sight:
        """OCR cannot confirm it, so it needs ink, nothing over it, and a tree that is current."""
        is_bare = element.kind == "none" or (node.is_editable and element.kind == "description")
        may_be_empty = is_bare and (node.is_editable or not skeleton(node.text))
        if self.covers.hides(node) or not (may_be_empty or pixels.has_ink(self._image, node.box)):
            return Sight.HIDDEN
        if not self.is_current_at(node):
            return Sight.UNSURE
        if is_bare or node.children:
            return Sight.SHOWN
        if element.kind == "description" and self._draws_other_description(node):
            return Sight.HIDDEN
        if element.kind != "description" and not knows(element.label):
            is_doubtful = self.comparison.shows_other_script(node, element.label)
        else:
            is_doubtful = self.comparison.is_overprinted(node)
        return Sight.UNSURE if is_doubtful else Sight.SHOWN

    def _draws_other_description(self, node: Node) -> bool:
        """Outside a web page, a description may well differ from the print, but not slightly."""
        if not _draws_its_description(node) or self._testimony(node) is not Sight.HIDDEN:
            return False
        likeness = fuzz.ratio(self.comparison.print_in(node), skeleton(node.description))
        return _is_in_page(node) or likeness >= 70

    def _is_drawn_as_icon(self, node: Node) -> bool:
        """A web page gives a picture or an icon's button a text, and not a description."""
        may_be = "Image" in node.role or ("Button" in node.role and _is_in_page(node))
        return may_be and all(map(sighting.is_stray, self.comparison.words(node)))

    def _testimony(self, node: Node) -> Sight:
        """All that tells against an icon, or against a script that OCR lacks, is an empty box."""
        label = node.text or node.description
        if not pixels.has_ink(self._image, node.box):
            return Sight.HIDDEN
        if not knows(label) or self._is_drawn_as_icon(node):
            return Sight.UNSURE
        if not node.text and len(seen := self.comparison.print_in(node)) < 3:
            return Sight.UNSURE
        if not node.text and seen in skeleton(label):
            return Sight.SHOWN
        return self.comparison.sight(node, label)

    def _is_unaccounted(self, line: Line) -> bool:
        """Whether the tree should list this print, and does not."""
        under = [each for each in self.tree.nodes if each.box.contains(*line.box.centre)]
        is_in_app = bool(under) and line.box.top > pixels.STATUS_BAR * min(self._image.size)
        is_listable = is_in_app and len(line.text) > 3 and not any(map(layout.draws_itself, under))
        return is_listable and not self.comparison.lists(line)

    def _is_under_keyboard(self, node: Node) -> bool:
        return self._keyboard is not None and self._keyboard.contains(*node.box.centre)

    def _is_in_view(self, node: Node) -> bool:
        is_thin = node.box.height < _THINNEST * min(self._image.size)
        return not (is_thin or self._is_under_keyboard(node) or self.covers.hides(node))

    @cached_property
    def _witnesses(self) -> list[Node]:
        """The views whose text is surely drawn if the tree is current."""
        plain = filter(_has_plain_text, self.comparison.labelled)
        return list(filter(self._is_in_view, plain))


def _has_plain_text(node: Node) -> bool:
    """A launcher's icon has a text and a description, and can show neither."""
    if node.children or node.has_password or "checkable" in node.flags or "Image" in node.role:
        return False
    return _draws_its_description(node) or (len(skeleton(node.text)) > 1 and not node.description)


def _draws_its_description(node: Node) -> bool:
    """As the views of Flutter and of older web views do, which have no text."""
    return node.role in ("View", "Button") and bool(node.description) and not node.text


def _is_in_page(node: Node) -> bool:
    return any(each.role == "WebView" for each in node.lineage())
