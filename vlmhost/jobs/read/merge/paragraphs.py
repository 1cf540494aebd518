"""The paragraphs, headings and items of one column of print."""

import itertools
import re
import statistics
import unicodedata
from collections.abc import Sequence

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import BULLETS
from vlmhost.jobs.read.merge.runs import Row, Run, box_of, flat, is_right_to_left, rows_of

_BULLET = re.compile(rf"[{BULLETS}]|([-\u2013*]) (?!\1)\D")  # but not * * *
_NUMBER = re.compile(r"(?:\d{1,3}[.)]|\[\d+\]|\(\w{1,3}\)) ")
_CAPTION = re.compile(r"(?i)(?:fig(?:ure|\.)?|table|tabelle|abb(?:ildung|\.)) ?\d[\d.-]*[.:]")
_SENTENCE_END = tuple(".!?:\u3002")
_LONGEST_HEADING = 120  # characters


def paragraphs_of(runs: Sequence[Run]) -> list[list[Run]]:
    rows = rows_of(runs)
    pitches = [b[0].middle - a[0].middle for a, b in itertools.pairwise(rows)]
    usual = sorted(pitches)[len(pitches) // 4] if len(pitches) > 3 else 0
    boxes = list(map(box_of, rows))
    paragraphs = [[rows[0]]]
    for at, row in enumerate(rows[1:], 1):
        above, height = rows[at - 1], max(rows[at - 1][0].height, row[0].height)
        right = max(box.right for box in boxes[max(at - 4, 0) : at + 3])
        is_spaced = pitches[at - 1] > min(
            max(1.3 * usual, 1.2 * height if usual else 1.8 * height), 3 * height
        )
        is_first = len(paragraphs[-1]) == 1
        if is_spaced or _differ(above, row) or _begins_anew(above, row, right, is_first):
            paragraphs.append([])
        paragraphs[-1].append(row)
    return list(map(flat, paragraphs))


def kind_of(paragraph: Sequence[Run], body_size: float) -> str:
    text = " ".join(run.text for run in flat(rows_of(paragraph)))
    if _CAPTION.match(text):
        return blocks.CAPTION
    if _BULLET.match(text):
        return blocks.ITEM
    size = statistics.median(run.size for run in paragraph) / body_size
    if size < 0.93 and (paragraph[0].words[0].shifts[:1] == "^" or text[0] in "*\u2020\u2021"):
        return blocks.FOOTNOTE
    is_bold = all(run.is_bold for run in paragraph)
    stands_out = size > _size_step(paragraph[0]) or (is_bold and size > 0.95)
    has_words = sum(map(str.isalpha, text)) > len(text) / 2 and not text[0].islower()
    if stands_out and has_words and len(text) < _LONGEST_HEADING and text[-1] not in ".,;":
        return blocks.TEXT if paragraph[0].is_turned else blocks.HEADING
    return blocks.ITEM if _NUMBER.match(text) and text[0].isdigit() else blocks.TEXT


def _size_step(run: Run) -> float:
    """The least ratio that shows another size. OCR has only the height of the letters."""
    return 1.12 if run.words[0].size else 1.5


def _differ(above: Row, row: Row) -> bool:
    upper, lower = (max(each, key=lambda run: len(run.text)) for each in (above, row))
    if lower.text[0].islower():
        return False
    smaller, larger = sorted([upper.size, lower.size])
    return larger > _size_step(lower) * smaller or upper.is_bold != lower.is_bold


def _begins_anew(above: Row, row: Row, right: float, is_first: bool) -> bool:
    """`right` is the column's edge. `is_first` says that `above` began a paragraph."""
    first, last = row[0], above[-1]
    start = " ".join(run.text for run in row[:2])
    if _BULLET.match(start):
        return True
    if first.text[0].islower() or is_right_to_left(first.text):
        return False
    has_ended = last.text.endswith(_SENTENCE_END)
    # A word that would have fitted in the line above was put on a new one on purpose.
    is_unspaced = unicodedata.east_asian_width(first.text[0]) == "W"
    word = first.height if is_unspaced else first.words[0].box.width
    is_short = last.box.right + word + 2 * first.height < right
    is_indented = first.box.left - above[0].box.left > 0.7 * first.height and not is_first
    return is_short or (has_ended and (is_indented or bool(_NUMBER.match(start))))
