"""The questions that the layer decides: whether a text is shown, and the state of a switch."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from vlmhost.text_layer.screen.element import Element, quoted
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.verdict import Verdict, judge
from vlmhost.text_layer.yes_no.evidence import Evidence
from vlmhost.text_layer.yes_no.question import CONTROLS, Question, words_of

DENIALS = frozenset({"no", "not", "never", "nothing", "none"})

_STATES = {
    **dict.fromkeys(("on", "checked", "ticked", "enabled", "selected", "active"), True),
    **dict.fromkeys(("off", "unchecked", "unticked", "disabled", "unselected", "inactive"), False),
    "focused": True,
}
_SWITCH = (
    r"(?:toggle switch|switch|toggle|check ?box|box|radio button|button|option|setting|tab|field)"
)
_STATE = re.compile(
    rf"(?:(?:is|are|has) )?(?:the )?(?:{_SWITCH} (?:for|next to|labell?ed|named) )?(?P<name>.+?)"
    rf"(?: (?P<role>{_SWITCH}))?(?: is)?(?: (?:currently|now|still|been))?(?P<denied> not)?"
    rf"(?: (?:turned|switched|toggled|set to))? (?P<state>{'|'.join(_STATES)})(?: now)?\W*",
    re.IGNORECASE,
)
_OF_SWITCHES = re.compile(r"\b(switch|toggle|check ?box)|\b(and|or)\b.* (on|off)\W*$", re.I)
_STATE_WORD = re.compile(  # but not as in "on the screen", or "the selected size"
    rf" (?!on (?:the|this|an?|screen) |(?<=the )selected)(?:{'|'.join(_STATES)}) "
)
_SENTENCE = 3  # words: so many within a longer text are no label's part by chance


def unsure(reason: str) -> Evidence:
    return Evidence(reason, excludes=(True, False))


def of_quotes(screen: Screen, question: Question) -> Evidence:
    """For a question that only asks for its quotes."""
    found = [presence(screen, text, question) for text in question.quotes]
    worst = min(found, key=lambda each: [False, None, True].index(each.answer))
    if worst.answer is None:
        return worst
    reason = "; ".join(each.reason for each in found) if worst.answer else worst.reason
    return replace(worst, reason=reason, answer=worst.answer != question.is_negated)


def presence(screen: Screen, text: str, question: Question) -> Evidence:
    """Whether it is shown. As a part of a longer label it may or may not be what is meant."""
    verdict = judge(screen, Query(text))
    if not verdict and (bare := text.rstrip("?,.")).strip() and bare != text:  # 'Is it "Done?"'
        verdict = judge(screen, Query(bare)) or verdict
    is_control = not CONTROLS.isdisjoint(question.words)
    if verdict and is_control and all(each.node and not each.clickable for each in verdict.matches):
        return unsure(f"{quoted(text)} is shown, but cannot be tapped")
    if verdict.outcome != "fails":
        return _decided(verdict)
    wanted = words_of(text)
    for element in holding(screen.elements(), wanted):
        reason = f"{quoted(text)} is shown as a part of {element}"
        if is_control or not (question.is_loose or _is_passage(text, element)):
            return unsure(reason)
        return Evidence(reason, True, element.source)
    return _decided(verdict)


def holding(elements: Iterable[Element], wanted: Sequence[str]) -> list[Element]:
    """Those that have the words in a row, unless it is as "Not connected" has "connected"."""

    def has(words: list[str]) -> bool:
        starts = (at for at in range(len(words)) if words[at : at + len(wanted)] == list(wanted))
        return any(at == 0 or words[at - 1] not in DENIALS for at in starts)

    return [each for each in elements if wanted and has(words_of(each.text))]


def of_state(screen: Screen, question: Question) -> Evidence | None:
    """None unless it asks for the state of one thing."""
    if not (asked := _STATE.fullmatch(question.text)):
        return None
    name, state = asked["name"], asked["state"].lower()
    if question.quotes:
        if name[1:-1] != question.quotes[0]:
            return None
        name = question.quotes[0]
    elif not words_of(name) or re.search(r"\b(and|or)\b", name):
        return None
    label = _label_for(screen, name)
    is_tree_state = state in ("enabled", "disabled", "selected", "unselected", "focused")
    if not label:
        if asked["role"] or question.quotes or not is_tree_state:  # or it may be no label at all
            return unsure(f"there is no label {quoted(name)} whose state could be looked up")
        return None
    switches = [each for each in screen.switches() if Query(label).names(each)]
    if switches and state in ("enabled", "disabled") and not all(e.enabled for e in switches):
        return unsure(f"{quoted(label)} is greyed out, so {state} can mean two things")
    if state == "focused" or (is_tree_state and not switches):
        state_asked = {"disabled": "enabled", "unselected": "selected"}.get(state, state)
    else:
        state_asked = "on"
    verdict = judge(screen, Query(label, state=state_asked))
    is_control = asked["role"] or any("Button" in each.role for each in verdict.matches)
    if state_asked == "enabled" and not is_control and verdict.outcome != "cannot tell":
        return unsure(f"{quoted(label)} has no switch, which would tell whether it is {state}")
    if state_asked == "selected" and verdict.outcome == "fails" and not _has_selection(screen):
        return unsure("the view tree marks nothing as selected")
    found = _decided(verdict)
    if found.answer is None:
        return found
    return replace(found, answer=(found.answer == _STATES[state]) != bool(asked["denied"]))


def asks_for_states(screen: Screen, question: Question) -> bool:
    """In other words than `of_state` knows. A small model is as sure of on when a switch is off."""
    if _STATE.fullmatch(question.text) and _OF_SWITCHES.search(question.text):
        return True
    if not _STATE_WORD.search(asked := f" {' '.join(words_of(question.text))} "):
        return False
    names = (f" {' '.join(words_of(each.text))} " for each in screen.switches())
    return any(name in asked and _STATE_WORD.search(asked.replace(name, " it ")) for name in names)


def _label_for(screen: Screen, name: str) -> str | None:
    """The name itself, or the label of the one switch that has it as a part."""
    if judge(screen, Query(name)):
        return name
    labels = {each.text for each in screen.switches() if words_of(each.text) == words_of(name)}
    return labels.pop() if len(labels) == 1 else None


def _has_selection(screen: Screen) -> bool:
    return any(each.selected for each in screen.elements())


def _is_passage(text: str, element: Element) -> bool:
    """Whether it is a whole sentence of the label, or a long part of one."""
    sentences = re.split(r"(?<=[.!?:])\s|\n", element.text)
    return len(words := words_of(text)) >= _SENTENCE or words in map(words_of, sentences)


def _decided(verdict: Verdict) -> Evidence:
    if verdict.outcome == "cannot tell":
        return unsure(verdict.reason)
    return Evidence(verdict.reason, bool(verdict), verdict.source)
