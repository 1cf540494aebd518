"""How much of what a free question speaks of is on the screen."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.screen.element import Element, quoted
from vlmhost.text_layer.screen.pixels import grown
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.yes_no import labels, parts
from vlmhost.text_layer.yes_no.evidence import Evidence
from vlmhost.text_layer.yes_no.question import CONTROLS, Question, words_of

# What each finding adds to the model's log-odds. Tuned with `evidence._MARGIN`.
_CONFIRMED, _MOSTLY, _PARTLY, _UNCONFIRMED, _REFUTED = 1.3, 0.5, 0.0, 0.0, -2.0

_TOOLBAR = frozenset({"toolbar", "appbar", "actionbar", "titlebar", "header"})
_WHOLE = frozenset({"background", "mode", "theme"})
_SYNONYMS = [
    frozenset(each.split())
    for each in (
        "login signin",
        "logout signout",
        "registration register signup",
        "error failed failure wrong invalid unable",
        "setting preference",
    )
]

Finding = tuple[str, bool | None]
"""Something that a question speaks of, and whether the screen has it."""


def weigh_words(screen: Screen, question: Question) -> Evidence:
    findings = dict(_findings(screen, question))
    confirmed, refuted, unknown = (
        [name for name, found in findings.items() if found is value]
        for value in (True, False, None)
    )
    if refuted:
        reason, is_so = f"the screen has no {_listed(refuted)}", False
    elif confirmed and not unknown:
        reason, is_so = f"the screen has {_listed(confirmed)}", True
    else:
        reason = f"nothing on the screen confirms {_listed(unknown) or 'it'}"
        if question.is_negated:  # a small model overlooks the negation
            return labels.unsure(reason)
        lean = _MOSTLY if len(confirmed) > len(unknown) else _PARTLY if confirmed else _UNCONFIRMED
        return Evidence(reason, lean=lean)
    is_yes = is_so != question.is_negated
    lean = _CONFIRMED if is_so else -_REFUTED
    return Evidence(reason, lean=lean if is_yes else -lean, excludes=(not is_yes,))


def _findings(screen: Screen, question: Question) -> Iterator[Finding]:
    elements = _in_scope(screen, question)
    may_be_icon = not screen.has_current_tree and not CONTROLS.isdisjoint(question.words)
    # An app or a page need not show its own name.
    may_be_unnamed = bool(re.search(r"[A-Z]\w+ (app|screen|page|logo)\b", question.text))
    is_all_read = not screen.reader.whole.doubts
    named: list[Element] = []
    for text in (*question.quotes, *question.labels, *question.names):
        holding = labels.holding(elements, words_of(text))
        whole = [each for each in holding if words_of(each.text) == words_of(text)]
        named += whole or holding
        if holding:
            yield quoted(text), True if whole or text not in question.labels else None
        else:
            yield (
                quoted(text),
                False if is_all_read and not (may_be_icon or may_be_unnamed) else None,
            )

    topics = question.topics
    printed = _printed(elements)
    joined = {word for pair in pairwise(topics) if _stem("".join(pair)) in printed for word in pair}
    has_colour = not parts.COLOURS.isdisjoint(topics)
    is_about_looks = has_colour and not {"option", "offered", "setting"} & set(question.words)
    for word in topics:
        if is_about_looks and word in parts.COLOURS:
            box = _coloured_box(screen, question, named)
            yield word, parts.has_colour(screen.image, word, box)
        elif (is_about_looks or "dimmed" in topics) and word in _TOOLBAR | _WHOLE:
            continue
        elif find := parts.PARTS.get(word) or parts.PARTS.get(_stem(word)):
            if (found := find(screen)) is not None or word not in ("list", "menu"):
                yield word, found
        else:
            yield word, True if word in joined or _forms(word) & printed else None


def _in_scope(screen: Screen, question: Question) -> list[Element]:
    """What a question says of a dialog is not found behind it."""
    speaks_of_it = {"dialog", "popup", "modal", "menu"} & set(question.words)
    box = parts.dialog_box(screen) if speaks_of_it and "behind" not in question.words else None
    return [each for each in screen.elements() if not box or box.contains(*each.centre)]


def _printed(elements: Sequence[Element]) -> set[str]:
    """A label such as "No photos" shows that something is empty, and nothing of photos."""
    found: set[str] = set()
    for element in elements:
        words = words_of(element.text)
        if "empty" in words or (words and words[0] in labels.DENIALS):
            found.add("empty")
        else:
            found.update(map(_stem, words))
    return found


def _forms(word: str) -> frozenset[str]:
    return next((each for each in _SYNONYMS if _stem(word) in each), frozenset({_stem(word)}))


def _stem(word: str) -> str:
    """Only the plural goes: "Log in" does not say that anyone is logged in."""
    if word.endswith(("xes", "ches")):
        return word[:-2]
    return word.removesuffix("s") if len(word) > 3 and not word.endswith("ss") else word


def _coloured_box(screen: Screen, question: Question, named: Sequence[Element]) -> Box | None:
    width, height = screen.image.size
    if len(named) == 1 and "text" not in question.words:
        box = grown(named[0].box, 4, 4)
        return Box(
            max(box.left, 0), max(box.top, 0), min(box.right, width), min(box.bottom, height)
        )
    if _TOOLBAR & set(question.words):
        return Box(0, 0.08 * min(width, height), width, 0.18 * min(width, height))
    if _WHOLE & set(question.words) and not (named or parts.dialog_box(screen)):
        return Box(0, 0.1 * height, width, 0.8 * height)
    return None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(name if name.startswith('"') else f'"{name}"' for name in names)
