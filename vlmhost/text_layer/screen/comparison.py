"""Compares one view's text with what is drawn in its box."""

from collections.abc import Iterator

from PIL import Image
from rapidfuzz import fuzz

from vlmhost.text_layer import doubts
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word
from vlmhost.text_layer.screen import ocr_labels, pixels, sighting
from vlmhost.text_layer.screen.reader import Reader
from vlmhost.text_layer.screen.sighting import DOUBTFUL, SURE, Sight
from vlmhost.text_layer.screen.spelling import skeleton
from vlmhost.text_layer.screen.tree import Node, Tree

_SHORT = 5  # characters
_ONLY_LATIN = set("dfijqsvz")  # OCR does not take a Cyrillic or Greek letter for these


class Comparison:
    def __init__(self, tree: Tree, image: Image.Image, reader: Reader) -> None:
        self.labelled = [each for each in tree.nodes if each.text or each.description or each.hint]
        self._image = image
        self._reader = reader
        self._sights: dict[tuple[Node, str], Sight] = {}

    def sight(self, node: Node, text: str) -> Sight:
        if (node, text) not in self._sights:
            self._sights[node, text] = self._compare(node, text)
        return self._sights[node, text]

    def has_line(self, node: Node, text: str) -> bool:
        """Whether this much is drawn, whatever else is."""
        return sighting.has_line(text, self._lines(node.box))

    def words(self, node: Node) -> list[Word]:
        words = (word for line in self._lines(node.box) for word in line.words)
        return [word for word in words if sighting.is_in(node.box, word)]

    def print_in(self, node: Node) -> str:
        return skeleton("".join(word.text for word in self.words(node)))

    def shows_other_script(self, node: Node, text: str) -> bool:
        """Whether Latin words stand where a text should be that OCR cannot read."""
        seen = (skeleton(each.text) for each in self.words(node) if each.confidence > SURE)
        return any(len(s) > 3 and _ONLY_LATIN & set(s) and s not in skeleton(text) for s in seen)

    def is_overprinted(self, node: Node) -> bool:
        """Whether print that is not in the tree runs across it, as that of a menu or a toast."""
        return any(
            len(line.text) > 3
            and min(word.confidence for word in line.words) > SURE
            and line.box.overlap(node.box) < 0.8 * line.box.area
            and not self.lists(line)
            for line in self._lines(node.box)
        )

    def lists(self, line: Line) -> bool:
        """Whether the views that are there have this print in their labels."""
        seen = skeleton(" ".join(w.text for w in line.words if not sighting.is_stray(w)))
        return sighting.is_said(seen, list(self._labels_at(line.box)))

    def _compare(self, node: Node, text: str) -> Sight:
        box, wanted = node.box, skeleton(text)
        if not pixels.has_ink(self._image, box):
            return Sight.HIDDEN
        neighbours = list(self._labels_at(pixels.grown(box, self._image.width, 0), node, text))
        for layer in self._reader.both_looks(box):
            if sighting.agrees(text, box, self._lines(box, layer), neighbours):
                return Sight.SHOWN
        if words := self.words(node):
            is_doubtful = any(word.confidence < DOUBTFUL for word in words)
            is_close = fuzz.ratio(self.print_in(node), wanted) > 60
            is_unsure = (is_doubtful and is_close) or self._is_partly_covered(box, wanted)
            return Sight.UNSURE if is_unsure else Sight.HIDDEN
        is_small = len(text) <= _SHORT and box.width < _SHORT * box.height
        if is_small and skeleton(self._reader.as_one_line(box)) == wanted:
            return Sight.SHOWN
        is_unread = any(box.overlap(each) > min(box.area, each.area) / 2 for each in layer.unread)
        return Sight.UNSURE if is_unread or doubts.NO_OCR in layer.doubts else Sight.HIDDEN

    def _is_partly_covered(self, box: Box, wanted: str) -> bool:
        """Whether an end of the text is there, and something lies across the box, as a toast."""
        pieces = (skeleton(line.text) for line in self._lines(box))
        ends = (each for each in pieces if len(wanted) > len(each) > max(len(wanted) / 4, 3))
        has_end = any(wanted.startswith(each) or wanted.endswith(each) for each in ends)
        return has_end and pixels.is_crossed(self._image, box)

    def _lines(self, box: Box, layer: TextLayer | None = None) -> list[Line]:
        lines = sighting.lines_in(box, (layer or self._reader.first_look(box)).lines)
        return sighting.lines_in(box, ocr_labels.pieces_of(lines, self._image))

    def _labels_at(self, box: Box, own: Node | None = None, text: str = "") -> Iterator[str]:
        """Their skeletons, but for that text of that view. A switch can draw its state."""
        for node in self.labelled:
            if node.box.overlap(box):
                labels = [node.text, node.description, node.hint]
                labels = [each for each in labels if not (node is own and text in each)]
                labels += ["on", "off"] if "checkable" in node.flags else []
                yield from filter(None, map(skeleton, labels))
