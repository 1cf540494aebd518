"""Chinese and Japanese that are written downwards, in lines that follow from right to left.

A quarter turn anticlockwise makes such a page one of level lines that follow from the top down.
"""

import unicodedata
from dataclasses import replace

from vlmhost.text_layer.layer import Line, TextLayer

_TALL, _SQUARE = 1.5, 0.8  # a box's height over its width; a paragraph may end in one character


def parted(layer: TextLayer) -> tuple[list[Line], list[Line]]:
    """The lines that run downwards, and the others. There are none unless they are most of it."""
    tall = sum(len(line.text) for line in layer.lines if _runs_down(line, _TALL))
    if 2 * tall <= sum(len(line.text) for line in layer.lines):
        return [], list(layer.lines)
    downwards: list[Line] = []
    others: list[Line] = []
    for line in layer.lines:
        # A Latin word among them lies on its side.
        (downwards if line.turn == 90 or _runs_down(line, _SQUARE) else others).append(line)
    return downwards, others


def laid_level(line: Line, page_width: float) -> Line:
    words = (replace(word, box=word.box.quarter_turned(page_width)) for word in line.words)
    return Line(tuple(words), line.source)


def _runs_down(line: Line, aspect: float) -> bool:
    text = line.text
    if text.isascii() or line.turn not in (0, 90):
        return False
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return 2 * wide > len(text) and line.box.height > aspect * line.box.width
