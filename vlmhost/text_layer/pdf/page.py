"""A page's text layer: its own text where that is believed, and OCR for the rest of its print."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from vlmhost.inputs.pdf_page import PdfPage
from vlmhost.text_layer import doubts
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word
from vlmhost.text_layer.pdf.believed import Ocr, believed_rows
from vlmhost.text_layer.pdf.glyphs import UNKNOWN, Glyph
from vlmhost.text_layer.pdf.grid import Grid
from vlmhost.text_layer.pdf.lines import line_of, rows_of
from vlmhost.text_layer.pdf.own_text import own_text_of
from vlmhost.text_layer.pdf.remainder import may_have_print

Size = tuple[int, int]

_LOGO = 20  # the length of unread print, in its own heights, that a logo or a signature can have


def layer_of(page: PdfPage, ocr: Ocr, before_ocr: Callable[[], None] = lambda: None) -> TextLayer:
    own = own_text_of(page)
    rows, doubted = believed_rows(own.glyphs, own.shown, ocr)
    links = Grid(own.shown.size, own.links)
    lines = [_with_links(line_of(row), links) for row in rows]
    lines += [Line((Word(state, box),), "pdf") for box, state in own.check_boxes]

    remainder = own.without(set(own.glyphs) - set(doubted))
    rest = TextLayer(remainder.size)
    if may_have_print(remainder):
        if not rows:  # a logo beside the page's own text is soon read
            before_ocr()
        rest = ocr.in_image(remainder, page)
        rest = _turned(rest, -rest.turn % 360)  # with its boxes in the page as it lies
    if rows:
        rest = _beside(rest, sum(map(len, rows)))
    lost = _lost_words(doubted, rest)
    is_marred = lost or any(UNKNOWN in word.text for word in _long_words(lines))
    found = rest.doubts or ((doubts.UNREAD_PRINT,) if is_marred else ())
    mixed = replace(rest, lines=(*lines, *rest.lines), doubts=found, unread=(*rest.unread, *lost))
    return _upright(_resized(mixed, own.picture_size))


def _beside(rest: TextLayer, own_characters: int) -> TextLayer:
    """What is left of a page with text is mostly drawing. A logo neither flags nor tilts it."""
    unread = sum(
        max(box.width, box.height) / max(min(box.width, box.height), 1) for box in rest.unread
    )
    is_little = unread < min(_LOGO, own_characters / 10)
    found = tuple(each for each in rest.doubts if not (each == doubts.UNREAD_PRINT and is_little))
    lines = tuple(filter(_is_print, rest.lines))
    is_scan = sum(len(line.text) for line in lines) > own_characters
    return replace(rest, lines=lines, doubts=found, slope=rest.slope if is_scan else 0.0)


def _is_print(line: Line) -> bool:
    characters = [each for each in line.text if each.isalnum()]
    is_sure = line.text.isascii() and line.words[0].confidence > 0.95
    return len(characters) > (0 if is_sure else 1)


def _lost_words(doubted: list[Glyph], read: TextLayer) -> list[Box]:
    """Those that neither source gives. A formula's lone signs do not count."""
    seen = Grid(
        read.size, ((box, None) for box in (*(line.box for line in read.lines), *read.unread))
    )
    boxes = (word.box for word in _long_words(map(line_of, rows_of(doubted))))
    return [box for box in boxes if not seen.covers(box, 0.25)]


def _long_words(lines: Iterable[Line]) -> Iterator[Word]:
    return (word for line in lines for word in line.words if len(word.text) > 2)


def _with_links(line: Line, links: Grid[str]) -> Line:
    def linked(word: Word) -> Word:
        shared, _, target = max(links.overlapping(word.box), default=(0, None, ""))
        return replace(word, link=target) if shared > 0.4 * word.box.area else word

    return replace(line, words=tuple(map(linked, line.words)))


def _upright(layer: TextLayer) -> TextLayer:
    """As most of its characters are."""
    characters = Counter({0: 0})
    for line in layer.lines:
        characters[line.turn] += len(line.text)
    turn = max(characters, key=characters.__getitem__)
    return replace(_turned(layer, turn), turn=turn)


def _turned(layer: TextLayer, turn: int) -> TextLayer:
    """Anticlockwise."""
    for _ in range(turn // 90):
        layer = _quarter_turned(layer)
    return layer


def _quarter_turned(layer: TextLayer) -> TextLayer:
    width, height = layer.size
    layer = _moved(layer, lambda box: box.quarter_turned(width))
    lines = tuple(replace(line, turn=(line.turn - 90) % 360) for line in layer.lines)
    return replace(layer, size=(height, width), lines=lines)


def _resized(layer: TextLayer, size: Size) -> TextLayer:
    if size == layer.size:
        return layer
    x, y = size[0] / layer.size[0], size[1] / layer.size[1]
    moved = _moved(layer, lambda box: Box(box[0] * x, box[1] * y, box[2] * x, box[3] * y), x)
    return replace(moved, size=size)


def _moved(layer: TextLayer, move: Callable[[Box], Box], zoom: float = 1) -> TextLayer:
    def moved(line: Line) -> Line:
        words = (replace(word, box=move(word.box), size=word.size * zoom) for word in line.words)
        return replace(line, words=tuple(words))

    return replace(
        layer, lines=tuple(map(moved, layer.lines)), unread=tuple(map(move, layer.unread))
    )
