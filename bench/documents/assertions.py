"""Checks a reading against a page's assertions, whose kinds follow those of olmOCR-bench.

present   The text is there, with no character wrong.
absent    The running header, footer or page number is not there, whatever its case.
order     Both texts are there, and the first comes before the second.
cells     A table has a cell that is `text`. Its neighbours are `left`, `right`, `up` and `down`.
          The heading `column` is in the cells above it, and `row` in those to its left.
          Spaces in cells do not count, since narrow columns break their words.
"""

import re

from bench.documents.markdown import normalized

_NEIGHBOURS = {"left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}


def is_present(text, reading):
    return bool(_whole(text).search(reading.text))


def is_absent(text, reading):
    """An empty reading earns nothing."""
    return bool(reading.text) and not _whole(text.lower()).search(reading.text.lower())


def is_in_order(texts, reading):
    first, second = (_whole(text).search(reading.text) for text in texts)
    return bool(first and second) and first.end() <= second.start()


def is_in_table(cell, reading):
    return any(
        all(_holds(key, _tight(text), grid, *place) for key, text in cell.items())
        for grid in reading.tables
        for place in grid
    )


CHECKS = {"present": is_present, "absent": is_absent, "order": is_in_order, "cells": is_in_table}


def results(page, reading):
    """Each assertion's kind, the assertion, and whether it holds."""
    for kind, check in CHECKS.items():
        for assertion in getattr(page, kind):
            yield kind, assertion, check(assertion, reading)


def _whole(text):
    """Finds the text, but not as a part of a longer number: 173 is not in 1.7333 or 1730."""
    text = normalized(text)
    before = r"(?<!\d)(?<!\d[.,])" if text[0].isdigit() else ""
    after = r"(?![.,]?\d)" if text[-1].isdigit() else ""
    return re.compile(before + re.escape(text) + after)


def _holds(key, text, grid, row, column):
    if key == "column":
        return text in _tight("".join(grid.get((above, column), "") for above in range(row)))
    if key == "row":
        return text in _tight("".join(grid.get((row, left), "") for left in range(column)))
    down, right = (0, 0) if key == "text" else _NEIGHBOURS[key]
    return text == _tight(grid.get((row + down, column + right), ""))


def _tight(text):
    return normalized(text).replace(" ", "")
