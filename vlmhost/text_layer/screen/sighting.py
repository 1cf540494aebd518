"""Whether what OCR reads in a view's box is the text that the tree gives it."""

import re
from collections.abc import Sequence
from enum import Enum
from itertools import dropwhile, islice, pairwise

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from vlmhost.text_layer.layer import Box, Line, Word
from vlmhost.text_layer.ocr.scripts import knows
from vlmhost.text_layer.screen.spelling import skeleton

SURE, DOUBTFUL = 0.9, 0.7  # OCR's confidence in a word's least certain character
_LONGEST = 20_000  # letters that are compared loosely, which takes time
_ELLIPSIS = re.compile(r"\u2026|\.{2,}")
_LETTERS_PER_SLIP = 30  # OCR can be sure and wrong that often, in a long text


class Sight(Enum):
    SHOWN = "shown"
    UNSURE = "unsure"
    HIDDEN = "hidden"


def lines_in(box: Box, lines: Sequence[Line]) -> list[Line]:
    """Whole lines, so that a label that has grown beyond its box is noticed."""
    return [line for line in lines if any(is_in(box, word) for word in line.words)]


def is_in(box: Box, word: Word) -> bool:
    shared = min(box.right, word.box.right) - max(box.left, word.box.left)
    is_level = box.top <= word.box.centre[1] <= box.bottom
    return is_level and shared > min(word.box.width, box.width) / 2


def agrees(text: str, box: Box, lines: Sequence[Line], neighbours: Sequence[str]) -> bool:
    """`neighbours` are the skeletons of the views around it, which OCR can join to its own."""
    wanted = skeleton(text)
    if _is_whole(wanted, lines, neighbours):
        return True
    words = [word for line in lines for word in line.words if is_in(box, word)]
    beyond = (word for line in lines for word in line.words if not is_in(box, word))
    rest = [w.text for w in beyond if not is_stray(w) and (len(w.text) > 1 or w.text.isdigit())]
    if not _is_made_of(skeleton("".join(rest)), neighbours):
        return False
    # The box of a web page's text that wraps takes in the end of the text before it.
    own = list(dropwhile(lambda word: _is_made_of(skeleton(word.text), neighbours), words))
    choices = [words, _without_strays(words, box), *([own] if len(lines) > 1 else [])]
    return any(_is_misread(wanted, some) or _is_cut(text, box, some) for some in choices if some)


def has_line(text: str, lines: Sequence[Line]) -> bool:
    """For one line of a view's text, since the others can be scrolled away."""
    wanted, seen = skeleton(text), skeleton("".join(line.text for line in lines))
    return wanted in seen or (len(wanted) >= _LETTERS_PER_SLIP and _is_part(wanted, seen))


def accounts_for(labels: Sequence[str], read: str) -> bool:
    """Whether OCR's text is that of these views, and not that of a toast over them."""
    seen = skeleton(read)
    if not labels or len(seen) < 2 or not all(map(knows, labels)):
        return bool(labels)
    return is_said(seen, [skeleton(each) for each in labels])


def is_said(seen: str, labels: Sequence[str]) -> bool:
    """Whether most of some print is in these labels. All are skeletons."""
    said = "".join(labels)[:_LONGEST]
    if len(said) < 0.6 * len(seen):
        return False
    return _is_made_of(seen, labels) or fuzz.partial_ratio(seen, said) > 75


def is_stray(word: Word) -> bool:
    """An icon that was read as a character or two."""
    text = word.text
    if len(text) > 1:
        return len(text) == 2 and word.confidence < 0.6
    return not (text.isascii() and text.isalnum()) or word.confidence < SURE


def _is_whole(wanted: str, lines: Sequence[Line], neighbours: Sequence[str]) -> bool:
    """Whether it is there, and whatever else is in its first and last line is accounted for."""
    words = [(number, word) for number, line in enumerate(lines) for word in line.words]
    letters = [(number, word, each) for number, word in words for each in skeleton(word.text)]
    seen = "".join(each for _, _, each in letters)

    def in_line(rest: list[tuple[int, Word, str]], line: int) -> str:
        return "".join(each for number, word, each in rest if number == line and not is_stray(word))

    for found in islice(re.finditer(re.escape(wanted), seen), 20):
        before = in_line(letters[: found.start()], letters[found.start()][0])
        after = in_line(letters[found.end() :], letters[found.end() - 1][0])
        ends = not before or any(before.endswith(n) or n.endswith(before) for n in neighbours)
        starts = not after or any(after.startswith(n) or n.startswith(after) for n in neighbours)
        if ends and starts and _is_made_of(before, neighbours) and _is_made_of(after, neighbours):
            return True
    return False


def _is_made_of(text: str, labels: Sequence[str]) -> bool:
    if any(text in label for label in labels):
        return True
    for label in sorted(filter(None, labels), key=len, reverse=True):
        text = text.replace(label, "", 1)
    return not text or any(text in label for label in labels)


def _is_misread(wanted: str, words: Sequence[Word]) -> bool:
    """Whether they differ only where OCR is not sure. Another digit is another text."""
    letters = [(each, word.confidence) for word in words for each in skeleton(word.text)]
    seen, most = "".join(each for each, _ in letters), len(wanted) // 5
    if not seen or Levenshtein.distance(seen, wanted, score_cutoff=most) > most:
        return False
    slips = []
    for edit in Levenshtein.editops(seen, wanted):
        letter, confidence = letters[min(edit.src_pos, len(seen) - 1)]
        other = wanted[min(edit.dest_pos, len(wanted) - 1)]
        if edit.tag == "replace" and {letter, other} == {"i", "1"}:
            continue
        if (letter.isdigit() or other.isdigit()) and confidence >= 0.6:
            return False
        if confidence >= SURE:
            slips.append(edit.src_pos)
    return _are_slips(slips, len(wanted))


def _are_slips(places: list[int], length: int) -> bool:
    """Few, and far apart. Those that come together make another word."""
    are_apart = all(other - one > 5 for one, other in pairwise(places))
    return are_apart and len(places) <= length // _LETTERS_PER_SLIP


def _is_cut(text: str, box: Box, words: Sequence[Word]) -> bool:
    """Whether a part is drawn, and an ellipsis or the lack of room explains the rest."""
    wanted, drawn = skeleton(text), " ".join(word.text for word in words)
    head, *rest = map(skeleton, _ELLIPSIS.split(drawn))
    if rest and len(head + rest[-1]) >= 2:
        is_end = wanted.endswith(rest[-1]) and len(wanted) >= len(head + rest[-1])
        return is_end and _is_part(head, wanted[: len(head) + 1])
    seen = skeleton(drawn)
    if len(seen) < 3 or len(seen) >= len(wanted) or not _is_part(seen, wanted):
        return False
    letter = sum(word.box.width for word in words) / len(seen)
    last = Box.around(word.box for word in words if word.box.bottom > words[-1].box.centre[1])
    return 0.8 * letter * (len(wanted) - len(seen)) > box.width - last.width


def _is_part(part: str, whole: str) -> bool:
    """A letter that is cut in two can be read as another."""
    if part in whole or (len(part) >= 8 and (part[:-1] in whole or part[1:] in whole)):
        return True
    is_long = _LETTERS_PER_SLIP <= len(part) <= len(whole) < _LONGEST
    if not is_long or not (found := fuzz.partial_ratio_alignment(part, whole, score_cutoff=95)):
        return False
    there = whole[found.dest_start : found.dest_end]
    places = [each.src_pos for each in Levenshtein.editops(part, there)]
    inner = [place for place in places if 0 < place < len(part) - 1]
    return _are_slips(inner, len(part)) and re.findall("[1-9]", part) == re.findall("[1-9]", there)


def _without_strays(words: Sequence[Word], box: Box) -> list[Word]:
    """Also without a line that the edge of a list has cut in half."""
    highest = max((word.box.height for word in words), default=0)

    def is_halved(word: Word) -> bool:
        margin = min(word.box.top - box.top, box.bottom - word.box.bottom)
        return margin < 0.15 * highest and word.box.height < 0.7 * highest

    return [word for word in words if not is_stray(word) and not is_halved(word)]
