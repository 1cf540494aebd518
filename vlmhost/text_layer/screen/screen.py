"""One look at a screen: a screenshot, and perhaps the tree of its views."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cached_property

from PIL import Image

from vlmhost.inputs.pictures import Picture
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word
from vlmhost.text_layer.screen import layout, ocr_labels, pixels, sighting, tree_labels
from vlmhost.text_layer.screen.checked_tree import CheckedTree
from vlmhost.text_layer.screen.element import Element, in_reading_order
from vlmhost.text_layer.screen.reader import Reader
from vlmhost.text_layer.screen.secrets import masked
from vlmhost.text_layer.screen.sighting import Sight
from vlmhost.text_layer.screen.tree import Node, Tree


class Screen:
    """Nothing is read until it is needed. The tree's boxes must fit the picture already."""

    def __init__(
        self,
        picture: Picture,
        tree: Tree | None,
        ocr: LayerFinder | Reader,  # a Reader that has the same pixels need not read them again
        *,
        image: Image.Image | None = None,
        app: str = "",
        why_no_tree: str = "none was given",
        keyboard: Box | None = None,
        is_off: bool = False,
        secrets: Collection[str] = (),
    ) -> None:
        self.picture = picture
        self.image = image or picture.decode()
        self.tree = tree
        self.app = app or (tree.app if tree else "")
        self.why_no_tree = why_no_tree
        self.keyboard = keyboard
        self.is_off = is_off
        self.secrets = secrets
        self.reader = ocr if isinstance(ocr, Reader) else Reader(self.image, ocr)
        self.checked = CheckedTree(tree, self.image, self.reader, keyboard) if tree else None

    @cached_property
    def is_hidden(self) -> bool:
        """Whether it is off, secure or empty. Then nothing can be said, whatever the tree lists."""
        windows = [each.box for each in self.tree.windows] if self.tree else []
        return self.is_off or pixels.shows_nothing(
            self.image, max(windows, default=None, key=_area)
        )

    @property
    def has_current_tree(self) -> bool:
        """This reads the whole screen."""
        return self.checked is not None and not self.checked.is_stale

    @property
    def has_unread_print(self) -> bool:
        """Lines that OCR cannot read, as in a script that it does not know. Icons make none."""
        layer, bar = self.reader.whole, pixels.STATUS_BAR * min(self.image.size)
        unread = [box for box in layer.unread if box.width > 2.5 * box.height and box.top > bar]
        return 4 * sum(box.width for box in unread) > sum(line.box.width for line in layer.lines)

    def elements(self) -> list[Element]:
        """All that is shown, in reading order. This reads the whole screen."""
        return self._elements

    def switches(self) -> list[Element]:
        """The labels that have a switch or a check box, if the pixels agree with its state."""
        labels = (each for each in self.elements() if each.text and each.checked is not None)
        return [each for each in labels if self.vouches_for(each, switch=True)]

    def layer(self) -> TextLayer:
        """Its print, with the tree's spelling. Icons' descriptions are no print."""
        shown = (each for each in self.elements() if each.kind in ("text", "hint"))
        lines = (_as_line(each) for each in shown if each.text.strip())
        return replace(self.reader.whole, lines=tuple(lines))

    def field_of(self, element: Element) -> Element | None:
        """The field that a label names: itself, or the one around, beside or below it."""
        if not (self.tree and element.node and (node := layout.field_of(self.tree, element.node))):
            return None
        label, kind = next(tree_labels.labels_of(node))
        return self._placed(tree_labels.element_of(self.tree, node, label, kind, self.secrets))

    def vouches_for(self, element: Element, *, switch: bool) -> bool:
        """Whether the states that the tree gives it can be believed."""
        if not (self.checked and element.node and self.checked.is_current_at(element.node)):
            return False
        own = layout.switch_of(self.checked.tree, element.node) if switch else None
        return own is None or not self.checked.contradicts(own)

    def is_covered(self, x: float, y: float, node: Node | None = None) -> bool:
        """Whether a tap there, meant for that view, would go to a dialog or the keyboard."""
        if self.keyboard and self.keyboard.contains(x, y):
            return True
        if self.checked and node:
            if self.checked.covers.blocks(node):
                return True
        elif self.checked and self.has_current_tree and self.checked.covers.blocks_point(x, y):
            return True
        if not self._dialog or self._dialog.contains(x, y):
            return False
        return node is None or self._is_dialog_unlisted

    def from_tree(self, wanted: Callable[[Element], bool]) -> dict[Sight, list[Element]]:
        """Those of the tree's labels that are wanted, by whether they are shown."""
        return self._sighted(filter(wanted, [*self._listed, *self._listed_parts]))

    def from_ocr(self, wanted: Callable[[Element], bool]) -> list[Element]:
        """Those that only OCR finds, in any grouping of their words."""
        found: list[Element] = []
        for each in filter(wanted, self._read[1]):
            is_new = not any(each.box.overlap(other.box) for other in found)
            if is_new and not self._is_in_tree(each):
                found.append(self._placed(each))
        return found

    @cached_property
    def _elements(self) -> list[Element]:
        if self.is_hidden:
            return []
        read = [self._placed(each) for each in self._read[0] if not self._is_in_tree(each)]
        switches = (each for each in self._listed_parts if "Switch" in each.role)
        labels = [*switches, *(each for each in self._listed if each.label)]
        bare = [each for each in self._listed if not each.label and _is_worth_listing(each)]
        return in_reading_order(
            self._sighted([*labels, *bare], each_label=True)[Sight.SHOWN] + read
        )

    def _sighted(
        self, elements: Iterable[Element], *, each_label: bool = False
    ) -> dict[Sight, list[Element]]:
        """A view counts once, or with `each_label` once for each thing that it says."""
        found: dict[Sight, list[Element]] = {sight: [] for sight in Sight}
        shown: dict[Node | None, set[str]] = {}
        for each in elements:
            said = shown.get(each.node, ())
            is_new = each_label and each.label and not each.label.startswith(tuple(said))
            if not self.checked or (said and not is_new):
                continue
            if (sight := self.checked.sight(each)) is Sight.SHOWN:
                shown.setdefault(each.node, set()).add(each.label)
            found[sight].append(self._placed(each) if sight is Sight.SHOWN else each)
        return found

    def _placed(self, element: Element) -> Element:
        box = self.checked.box_of(element) if self.checked else element.box
        return replace(element, box=box, covered=self.is_covered(*box.centre, element.node))

    def _is_in_tree(self, read: Element) -> bool:
        """Whether it is the print of a view's text, or of a password."""
        there = [each for each in self._listed if each.box.overlap(read.box) > 0.3 * read.box.area]
        if any(each.password and not each.text for each in there if each.kind == "text"):
            return True
        texts = [each for each in there if each.kind in ("text", "hint")]
        texts += [each for each in self._listed_parts if each.node in {e.node for e in texts}]
        shown = self._sighted(texts)[Sight.SHOWN]
        return sighting.accounts_for([each.label for each in shown], read.label)

    @cached_property
    def _listed(self) -> list[Element]:
        return self._of_nodes(tree_labels.labels_of)

    @cached_property
    def _listed_parts(self) -> list[Element]:
        return self._of_nodes(tree_labels.parts_of)

    def _of_nodes(self, labels_of: tree_labels.Labeller) -> list[Element]:
        if not (tree := self.tree):
            return []
        labels = ((node, *each) for node in tree.nodes if node.box.area for each in labels_of(node))
        return [tree_labels.element_of(tree, *each, self.secrets) for each in labels]

    @cached_property
    def _read(self) -> tuple[list[Element], list[Element]]:
        """OCR's labels, and those with all other groupings of their words."""
        groups = ocr_labels.labels_of(self.reader.whole.lines, self.image)
        labels, others = ([self._as_element(line) for line in lines] for lines in groups)
        return [each for each in labels if not self._is_icon(each)], labels + others

    def _is_icon(self, read: Element) -> bool:
        """OCR takes an arrow or a dot for a Chinese character. Such are not listed."""
        others = (each for line in self.reader.whole.lines for each in line.words)
        is_lone = len(read.label) == 1 and not read.label.isascii()
        return is_lone and not any(len(w.text) > 1 and w.text[0] > "\u2e80" for w in others)

    def _as_element(self, line: Line) -> Element:
        return Element(
            text=masked(line.text, self.secrets),
            label=line.text,
            kind="text",
            box=line.box,
            source="ocr",
            confidence=min(word.confidence for word in line.words),
        )

    @cached_property
    def _dialog(self) -> Box | None:
        return pixels.dialog(self.image)

    @cached_property
    def _is_dialog_unlisted(self) -> bool:
        """A bright part of a dark app is in the tree. A dialog that opened since is not."""
        if not (self.checked and self._dialog):
            return True
        lines = sighting.lines_in(self._dialog, self.reader.first_look(self._dialog).lines)
        return 2 * sum(map(self.checked.comparison.lists, lines)) < len(lines)


def _area(box: Box) -> float:
    return box.area


def _is_worth_listing(element: Element) -> bool:
    """A layout's id can be checked too, but would only clutter a listing."""
    node = element.node
    return node is not None and (
        not node.children or bool(node.flags & {"clickable", "scrollable"})
    )


def _as_line(element: Element) -> Line:
    """A tree has no boxes for words, so they share that of their view by their lengths."""
    words, box = element.text.split(), element.box
    step, left, placed = box.width / (len(" ".join(words)) + 1), box.left, []
    for word in words:
        placed.append(Word(word, box._replace(left=left, right=left + step * len(word))))
        left += step * (len(word) + 1)
    return Line(tuple(placed), element.source)
