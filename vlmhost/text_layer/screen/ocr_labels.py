"""From OCR's lines to whole labels, as a reader would group them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from PIL import Image

from vlmhost.text_layer.layer import Line, Word
from vlmhost.text_layer.screen import pixels
from vlmhost.text_layer.screen.layout import in_one_row
from vlmhost.text_layer.screen.sighting import is_stray
from vlmhost.text_layer.screen.spelling import runs_on

# In heights of the print, which are those of its ink.
_LABEL_GAP, _ROW_GAP, _LEADING = 0.9, 1.6, 0.9
_MARGIN = 0.04  # of the screen's width
_SAME_COLOUR = 30  # levels of 255
_MOST_JOINED = 12

Boundary = Callable[[Word, Word, Image.Image], bool]


def labels_of(lines: Sequence[Line], image: Image.Image) -> tuple[list[Line], list[Line]]:
    """The likeliest grouping, and other labels that the same words can make."""
    pieces = pieces_of(lines, image)
    bare = [_without_icons(piece) for piece in pieces]
    labels: list[Line] = []
    others = [piece for piece, each in zip(pieces, bare, strict=True) if piece is not each]
    for stack in _stacks(bare):
        blocks = [stack[0]]
        for above, line in pairwise(stack):
            goes_on = runs_on(above.text, line.text) or _is_overflow(above, line, image)
            if goes_on and _look_alike(above, line, image):
                line = _joined([blocks.pop(), line])
            blocks.append(line)
        labels += blocks
        others += _runs(blocks)
    for one, other in pairwise(bare):
        gap = other.box.left - one.box.right
        if in_one_row(one.box, other.box) and -_height(one) < gap < _ROW_GAP * _height(one):
            others.append(_joined([one, other]))
    for line in pieces:
        if len(parts := _split(line, image, _may_be_apart)) > 1:
            others += parts
    others += [line for line in lines if line not in pieces]
    return labels, others


def pieces_of(lines: Sequence[Line], image: Image.Image) -> list[Line]:
    return [piece for line in lines for piece in _split(line, image, _is_apart)]


def _split(line: Line, image: Image.Image, is_boundary: Boundary) -> list[Line]:
    groups: list[list[Word]] = [[line.words[0]]]
    for before, word in pairwise(line.words):
        if is_boundary(before, word, image):
            groups.append([])
        groups[-1].append(word)
    return [Line(tuple(words), line.source) for words in groups]


def _is_apart(one: Word, other: Word, image: Image.Image) -> bool:
    """Tabs, buttons, or a title and a menu over it can be so close that they are read as a line."""
    letter = min(each.box.width / len(each.text) for each in (one, other))
    if _gap(one, other) > max(_LABEL_GAP * other.box.height, 1.7 * letter):
        return True
    first, second = (pixels.colours(image, each.box)[0] for each in (one, other))
    return _differ(first, second, 2 * _SAME_COLOUR)


def _may_be_apart(one: Word, other: Word, image: Image.Image) -> bool:
    """A link after a question has another colour. So has a logo that is a letter."""
    if other.text[0].islower() and len(one.text) > 1:
        return False
    if min(len(one.text), len(other.text)) == 1 and _gap(one, other) > 0.65 * other.box.height:
        return True
    first, second = (pixels.colours(image, each.box)[1] for each in (one, other))
    return _differ(first, second, 2 * _SAME_COLOUR)


def _gap(one: Word, other: Word) -> float:
    return other.box.left - one.box.right


def _differ(one: pixels.Pixels, other: pixels.Pixels, levels: int) -> bool:
    return int(np.abs(one - other).max()) >= levels


def _without_icons(line: Line) -> Line:
    words = list(line.words)
    for end in (0, -1):
        if len(words) > 1 and is_stray(words[end]) and not words[end].text.isdigit():
            del words[end]
    return line if len(words) == len(line.words) else Line(tuple(words), line.source)


def _stacks(lines: Sequence[Line]) -> list[list[Line]]:
    """Lines that follow each other closely, one under the other."""
    stacks: list[list[Line]] = []
    for line in lines:
        if stack := next((each for each in stacks[-20:] if _is_under(each[-1], line)), None):
            stack.append(line)
        else:
            stacks.append([line])
    return stacks


def _is_under(above: Line, line: Line) -> bool:
    one, other, height = above.box, line.box, max(_height(above), _height(line))
    shifts = (one.left - other.left, one.right - other.right, one.centre[0] - other.centre[0])
    is_aligned = min(map(abs, shifts)) < height
    return is_aligned and -0.4 * height < other.top - one.bottom < _LEADING * height


def _is_overflow(above: Line, line: Line, image: Image.Image) -> bool:
    """Whether it is the short end of a label, whose first word had no room in the line above."""
    if line.box.width > 0.6 * above.box.width or above.text.endswith((".", "?", "!", ":")):
        return False
    end = above.box.right + _height(above) + line.words[0].box.width
    room = above.box._replace(left=above.box.right + 4, right=end)
    return end > image.width * (1 - _MARGIN) or pixels.has_ink(image, room)


def _look_alike(one: Line, other: Line, image: Image.Image) -> bool:
    """A summary under a title is smaller, or paler."""
    widths = [line.box.width / len(line.text) for line in (one, other)]
    first, second = (pixels.colours(image, line.box)[1] for line in (one, other))
    return max(widths) < 1.35 * min(widths) and not _differ(first, second, _SAME_COLOUR)


def _runs(blocks: Sequence[Line]) -> Iterator[Line]:
    """A label can also wrap before a capital letter."""
    for start in range(len(blocks)):
        for end in range(start + 2, min(start + _MOST_JOINED, len(blocks)) + 1):
            yield _joined(blocks[start:end])


def _joined(lines: Sequence[Line]) -> Line:
    return Line(tuple(word for line in lines for word in line.words), "ocr")


def _height(line: Line) -> float:
    return max(word.box.height for word in line.words)
