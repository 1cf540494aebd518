"""From a line's characters to words with boxes. The gaps in its ink say where they end."""

from itertools import pairwise
from statistics import median

from vlmhost.text_layer.layer import Box, Line, Word
from vlmhost.text_layer.ocr.ink import Stretch
from vlmhost.text_layer.ocr.reading import Character, Reading

_COLUMN_GAP = 2.0  # in heights of the print, as all gaps here are
_ICON = 0.5  # a lone character that is less sure than this is taken for an icon beside a label
_AFTER_SKIPPED_INK = 0.5  # the confidence in a word that may have lost a letter


def lines_of(reading: Reading) -> list[Line]:
    """Several, if the region reaches over the gap between two columns."""
    lines: list[list[Word]] = []
    end = 0.0
    for characters, (left, right) in _words(reading):
        confidence = min(each.confidence for each in characters)
        text = "".join(each.text for each in characters)
        if len(text) == 1 and confidence < _ICON and not text.isdecimal():
            continue
        if not lines or left - end > _COLUMN_GAP * reading.ink.height:
            lines.append([])
        if _has_lost_a_letter(reading, characters, (left, right)):
            confidence = min(confidence, _AFTER_SKIPPED_INK)
        box = Box(*(round(edge, 1) for edge in reading.box(left, right)))
        lines[-1].append(Word(text, box, round(confidence, 3)))
        end = right
    return [Line(tuple(words), "ocr", reading.region.turn) for words in lines]


def losses(reading: Reading) -> list[bool]:
    """For each word, whether it has lost a letter, as many in Vietnamese do."""
    return [_has_lost_a_letter(reading, *word) for word in _words(reading)]


def _has_lost_a_letter(reading: Reading, characters: list[Character], stretch: Stretch) -> bool:
    pieces = sum(3 if each.is_broad else 1 for each in characters)  # faded ones fall apart
    ink = reading.ink
    return reading.skipped(*stretch) > 0.25 * ink.height or ink.letters(*stretch) > pieces


def _words(reading: Reading) -> list[tuple[list[Character], Stretch]]:
    characters, ink = reading.characters, reading.ink
    if not characters:
        return []
    gaps = [_gap(reading, *pair) for pair in pairwise(characters)]
    widths = [(stop - start) / ink.height for start, stop in gaps]
    usual = median(widths or [0])
    words, first, left = [], 0, characters[0].x - reading.reach(characters[0])
    for index, pair in enumerate(pairwise(characters)):
        if _is_space(*pair, widths[index], usual):
            words.append((characters[first : index + 1], ink.bounds(left, gaps[index][0])))
            first, left = index + 1, gaps[index][1]
    right = characters[-1].x + reading.reach(characters[-1])
    return [*words, (characters[first:], ink.bounds(left, right))]


def _gap(reading: Reading, before: Character, after: Character) -> Stretch:
    """A long stretch in which nothing was read is a gap, even with a row of dots in it."""
    start, stop = before.x + reading.reach(before), after.x - reading.reach(after)
    if stop - start > _COLUMN_GAP * reading.ink.height:
        return reading.ink.bounds(before.x, start)[1], reading.ink.bounds(stop, after.x)[0]
    return reading.ink.gap(before.x, after.x)


def _is_space(before: Character, after: Character, gap: float, usual: float) -> bool:
    """The network drops spaces, above all in display type and on receipts.

    A gap alone proves little: in a fixed pitch, that around a 1 or a point is as wide as a space.
    """
    if after.space_before == 1 or gap > max(1, 3 * usual):
        return True
    if before.is_wide or after.is_wide or before.text in "(.," or after.text in ".,:;)%":
        return False
    if after.space_before > 0.1 and (before.text + after.text).isalpha():
        return gap > max(0.18, 1.3 * usual)
    if after.space_before > 0.2:
        return gap > max(0.2, 2 * usual)
    return after.space_before > 0.02 and gap > max(0.4, 3 * usual)
