"""The text of one block or cell: the layer's words, and the model's where the layer has none."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex
from rapidfuzz.distance import Indel

from vlmhost.jobs.read import maths
from vlmhost.jobs.read.blocks import MODEL, Span, Text, plain, text_of
from vlmhost.jobs.read.line_ends import LineEnds
from vlmhost.jobs.read.merge.ink import Ink
from vlmhost.jobs.read.merge.runs import Run, is_number, key_of, rows_of, shared_height
from vlmhost.text_layer.layer import Box, Word

_UNSURE = 0.5  # OCR's confidence below which the model's reading of a word is the better one
_SEEN_SHARE = 0.25  # of the letters of a text that only the model has, for which there must be ink
_BEYOND_OCR = regex.compile(r"(?V1)[\p{L}--[\p{Latin}\p{Han}\p{Hiragana}\p{Katakana}\p{Common}]]")
_AROUND_LINK = re.compile(r"([(\[]?)((?:https?:|www\.|\S+@)\S*?)([.,;:)\]]*)")
_ORDINAL = re.compile(r"st|nd|rd|th|er|re|e|o|a|TM|SM")


@dataclass(frozen=True)
class Wording:
    ink: Ink
    line_ends: LineEnds

    def text(self, runs: Sequence[Run], said: Text, box: Box) -> tuple[Text, frozenset[str]]:
        """`said` is the model's reading of the box. The result comes with its sources."""
        words, tokens = self._words(runs), _tokens(said)
        sources = {run.source for run in runs}
        is_ocr = "ocr" in sources
        chosen: list[Text] = []
        for ours, theirs in _aligned(words, tokens):
            printed, read = words[ours], tokens[theirs]
            if printed:
                is_taken = bool(read) and _is_better(read, printed, is_ocr)
            else:
                before, after = words[: ours.start][-1:], words[ours.stop :][:1]
                is_taken = self.is_seen(sum(read, ()), *_room_between(before, after, box))
            chosen += read if is_taken else map(_spans, printed)
            if is_taken and _key(sum(read, ())) != key_of("".join(w.text for w in printed)):
                sources.add(MODEL)
        return _spaced(chosen), frozenset(sources)

    def is_seen(self, said: Text, *boxes: Box) -> bool:
        """Whether there is ink for it that the layer has not read. If not, the model made it up."""
        letters = max(len(_key(said)), 1)
        return sum(map(self.ink.unread_letters, boxes)) > _SEEN_SHARE * letters

    def _words(self, runs: Sequence[Run]) -> list[Word]:
        """In reading order. One that goes on over a line's end becomes one."""
        words: list[Word] = []
        for row in rows_of(runs):
            first, *rest = (word for run in row for word in run.words)
            if words:
                last = words[-1]
                end, space = self.line_ends.joint(last.text, first.text)
                if not space or (last.link and f"{end}{first.text}".rstrip(".,)") in last.link):
                    first = _fused(words.pop(), end, first)
            words += [first, *rest]
        return words


def spelling_of(said: Text) -> str:
    """As it would be printed."""
    return "".join(maths.as_printed(span.text) if span.is_maths else span.text for span in said)


def is_beyond_ocr(text: str) -> bool:
    """Whether most of its letters are in a script that OCR does not know."""
    return 2 * len(_BEYOND_OCR.findall(text)) > max(sum(map(str.isalpha, text)), 2)


def _key(said: Text) -> str:
    return key_of(spelling_of(said))


def _fused(first: Word, end: str, second: Word) -> Word:
    shifts = first.shifts[: len(end)].ljust(len(end)) + second.shifts.ljust(len(second.text))
    return dataclasses.replace(
        second,
        text=end + second.text,
        confidence=min(first.confidence, second.confidence),
        link=first.link or second.link,
        shifts=shifts if shifts.strip() else "",
    )


def _tokens(said: Text) -> list[Text]:
    """Parted at the spaces outside maths."""
    tokens: list[list[Span]] = [[]]
    for span in said:
        first, *rest = [span.text] if span.is_maths else span.text.split(" ")
        tokens[-1].append(span._replace(text=first))
        tokens += [[Span(each)] for each in rest]
    return list(filter(None, map(text_of, tokens)))


def _aligned(words: Sequence[Word], tokens: Sequence[Text]) -> Iterator[tuple[slice, slice]]:
    """Each word that both have, and each stretch in which they differ."""
    ours = [key_of(word.text) or word.text for word in words]
    theirs = [_key(token) or plain(token) for token in tokens]
    word = token = 0
    for same in Indel.opcodes(ours, theirs).as_matching_blocks():
        if (word, token) != (same.a, same.b):
            yield slice(word, same.a), slice(token, same.b)
        for at in range(same.size):
            yield slice(same.a + at, same.a + at + 1), slice(same.b + at, same.b + at + 1)
        word, token = same.a + same.size, same.b + same.size


def _is_better(read: Sequence[Text], printed: Sequence[Word], is_ocr: bool) -> bool:
    """Whether the model's reading is to stand in place of the layer's."""
    said, text = sum(read, ()), "".join(word.text for word in printed)
    spelling = spelling_of(said)
    if any(word.link for word in printed):
        return False
    if any(span.is_maths for span in said):
        return "$" not in text and _spells(spelling, text, is_ocr)
    if spelling == text:
        # OCR only guesses at spaces, and a PDF has them between spaced-out letters.
        if is_ocr:
            return not is_number(text)
        return len(printed) > 3 and all(len(word.text) == 1 for word in printed) and text.isalpha()
    if not is_ocr:
        return False
    is_unsure = all(word.confidence < _UNSURE for word in printed)
    return is_beyond_ocr(spelling) or (is_unsure and 0.5 < len(spelling) / len(text) < 2)


def _spells(tex: str, printed: str, is_ocr: bool) -> bool:
    """Whether maths has the digits and letters that are printed. OCR's may be a little wrong."""
    ours, theirs = Counter(key_of(printed)), Counter(key_of(tex))
    wrong = (ours - theirs) + (theirs - ours)
    if is_ocr:
        return wrong.total() <= 2 + ours.total() / 2 and not re.search(r"\d{3}", printed)
    has_signs = all(printed.count(sign) <= tex.count(sign) for sign in "+=%")
    return has_signs and not any(each.isascii() for each in wrong)


def _room_between(before: Sequence[Word], after: Sequence[Word], block: Box) -> list[Box]:
    """Where a text would be that comes between two words, either of which may be missing."""
    a = before[0].box if before else Box(block.left, block.top, block.left, block.top)
    b = after[0].box if after else Box(block.right, block.bottom, block.right, block.bottom)
    if shared_height(a, b) > 0.5 * min(a.height, b.height) > 0:
        return [Box(min(a.right, b.right), a.top, max(a.left, b.left), a.bottom)]
    return [
        Box(a.right, a.top, block.right, a.bottom),
        Box(block.left, a.bottom, block.right, b.top),
        Box(block.left, b.top, b.left, b.bottom),
    ]


def _spans(word: Word) -> Text:
    """Raised and lowered characters become maths, or else a power would read as a larger number."""
    if word.link and not word.shifts and (found := _AROUND_LINK.fullmatch(word.text)):
        return Span(found[1]), Span(found[2], word.link), Span(found[3])
    spans = []
    characters = zip(word.text, word.shifts.ljust(len(word.text)), strict=False)
    for shift, group in itertools.groupby(characters, lambda pair: pair[1]):
        text = "".join(character for character, _ in group)
        is_plain = shift == " " or not key_of(text) or (shift == "^" and _ORDINAL.fullmatch(text))
        spans.append(Span(text, word.link) if is_plain else maths.shifted(text, shift))
    return tuple(spans)


def _spaced(tokens: Sequence[Text]) -> Text:
    spans: list[Span] = []
    for token in filter(None, map(text_of, tokens)):
        if spans:
            spans.append(Span(" ", token[0].link if token[0].link == spans[-1].link else ""))
        spans += token
    return text_of(spans)
