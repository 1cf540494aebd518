"""How much of what a free question speaks of is on the screen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.screen.element import Element, quoted
from vlmhost.text_layer.screen.pixels import grown
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.yes_no import labels, parts
from vlmhost.text_layer.yes_no.evidence import Evidence
from vlmhost.text_layer.yes_no.question import CONTROLS, Question, words_of

# What a finding adds to the model's log-odds. Tuned together with the bounds in evidence.py.
_CONFIRMED, _REFUTED = 1.3, 2.0
_WITH_TREE = 0.15  # which has by then refuted most of the controls that a model imagines

_TITLE, _NEAR = 0.2, 0.05  # of the shorter side: how far down a title begins, and a row's gaps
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


@dataclass(frozen=True)
class _Finding:
    name: str  # of something that a question speaks of
    is_there: bool | None
    places: Sequence[Element] = ()  # where it is printed


def weigh_words(screen: Screen, question: Question) -> Evidence:
    named = list(_of_names(screen, question))
    findings = [*named, *_of_topics(screen, question, [e for f in named for e in f.places])]
    if refuted := [each for each in findings if each.is_there is False]:
        return _leaning(question.is_negated, _REFUTED, f"the screen has no {_listed(refuted)}")
    unknown = [each for each in findings if each.is_there is None]
    if unknown or not findings:
        reason = f"nothing on the screen confirms {_listed(unknown) or 'it'}"
    elif not _are_together([each.places for each in findings if each.places], screen):
        reason = f"the screen has {_listed(findings)}, but far apart"
    else:
        return _leaning(not question.is_negated, _CONFIRMED, f"the screen has {_listed(findings)}")
    # A small model overlooks a negation, and takes a menu's entry for the page that it leads to.
    everywhere = screen.elements() if question.names_a_screen else []
    is_entry = any(labels.holding(everywhere, words_of(each.name)) for each in unknown)
    if question.is_negated or is_entry:
        return labels.unsure(reason)
    return Evidence(reason, lean=_WITH_TREE if screen.has_current_tree else 0.0)


def _leaning(is_yes: bool, weight: float, reason: str) -> Evidence:
    return Evidence(reason, lean=weight if is_yes else -weight, excludes=(not is_yes,))


def _of_names(screen: Screen, question: Question) -> Iterator[_Finding]:
    """One that is printed nowhere is not there, unless it can be there without print."""
    may_be_icon = not screen.has_current_tree and not CONTROLS.isdisjoint(question.words)
    is_unsure = may_be_icon or question.names_a_screen or screen.reader.whole.doubts
    elements = _in_scope(screen, question)
    for text in (*question.quotes, *question.labels, *question.names):
        holding = labels.holding(elements, words_of(text))
        whole = [each for each in holding if words_of(each.text) == words_of(text)]
        if whole or (holding and text not in question.labels):
            yield _Finding(text, True, whole or holding)
        else:
            yield _Finding(text, None if holding or is_unsure else False)


def _of_topics(screen: Screen, question: Question, named: Sequence[Element]) -> Iterator[_Finding]:
    """One that is printed nowhere may still be what the screen shows."""
    topics, printed = question.topics, _printed(_in_scope(screen, question))
    if "empty" in topics and "empty" in printed:  # the label need not say what is
        topics = ["empty"]
    for pair in pairwise(topics):  # "zip code" may be printed as one word
        if places := printed.get(_stem("".join(pair))):
            printed |= dict.fromkeys(map(_stem, pair), places)
    is_offered = {"option", "offered", "setting"} & set(question.words)
    is_about_looks = not is_offered and not (parts.COLOURS | {"dimmed"}).isdisjoint(topics)
    for word in topics:
        if is_about_looks and word in _TOOLBAR | _WHOLE:
            continue
        if is_about_looks and word in parts.COLOURS:
            box = _coloured_box(screen, question, named)
            yield _Finding(word, parts.has_colour(screen.image, word, box))
        elif find := parts.PARTS.get(word) or parts.PARTS.get(_stem(word)):
            is_place = word in ("list", "menu") and (
                named or "empty" in topics or "in" in question.words
            )
            if (is_there := find(screen)) is not None or not is_place:
                yield _Finding(word, is_there)
        else:
            places = [each for form in _forms(word) for each in printed.get(form, ())]
            yield _Finding(word, True if places else None, places)


def _in_scope(screen: Screen, question: Question) -> list[Element]:
    """What is said of a dialog is not found behind it, and a screen's name is its title."""
    speaks_of_it = {"dialog", "popup", "modal", "menu"} & set(question.words)
    box = parts.dialog_box(screen) if speaks_of_it and "behind" not in question.words else None
    if question.names_a_screen:
        return [each for each in screen.elements() if _may_be_title(each, screen)]
    return [each for each in screen.elements() if not box or box.contains(*each.centre)]


def _may_be_title(element: Element, screen: Screen) -> bool:
    is_high = element.box.top < _TITLE * min(screen.image.size)
    return is_high and element.kind == "text" and not element.clickable


def _are_together(places: Sequence[Sequence[Element]], screen: Screen) -> bool:
    """Whether one row has them all. "Battery" and "50" in two rows say nothing of each other."""
    reach = _NEAR * min(screen.image.size)

    def is_near(one: Element, other: Element) -> bool:
        return max(one.box.top, other.box.top) - min(one.box.bottom, other.box.bottom) < reach

    first, *others = places or [[]]
    return not others or any(
        all(any(is_near(one, other) for other in each) for each in others) for one in first
    )


def _printed(elements: Sequence[Element]) -> dict[str, list[Element]]:
    """A label such as "No photos" shows that something is empty, and nothing of photos."""
    found: dict[str, list[Element]] = {}
    for element in elements:
        words = words_of(element.text)
        is_denial = "empty" in words or (words and words[0] in labels.DENIALS)
        for word in ["empty"] if is_denial else words:
            found.setdefault(_stem(word), []).append(element)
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


def _listed(findings: Sequence[_Finding]) -> str:
    return ", ".join(dict.fromkeys(quoted(each.name) for each in findings))
