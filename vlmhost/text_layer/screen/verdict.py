"""Decides a check. "Cannot tell" is an outcome of its own, and never passes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from vlmhost.base.errors import CANNOT_TELL
from vlmhost.text_layer import doubts
from vlmhost.text_layer.ocr.scripts import knows
from vlmhost.text_layer.screen import pixels
from vlmhost.text_layer.screen.element import Element
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.search import Found, nearest, search
from vlmhost.text_layer.screen.secrets import masked
from vlmhost.text_layer.screen.spelling import has_emoji

Outcome = Literal["holds", "fails", "cannot tell"]

HIDDEN_SCREEN = "the screen is black or empty: it is off, or the app forbids screenshots"
_STALE = "the view tree does not agree with the screenshot"
_LISTED = 8  # matches in one message


@dataclass(frozen=True)
class Verdict:
    """True only if the check holds."""

    query: Query = field(repr=False)
    outcome: Outcome
    reason: str
    screen: Screen = field(repr=False)
    matches: Sequence[Element] = ()

    def __bool__(self) -> bool:
        return self.outcome == "holds"

    @property
    def status(self) -> int:
        return {"holds": 0, "fails": 1, "cannot tell": CANNOT_TELL}[self.outcome]

    @property
    def source(self) -> Literal["tree", "ocr"] | None:
        """What decided. The tree decides only with the pixels."""
        if self.outcome == "cannot tell":
            return None
        if self.matches:
            return self.matches[0].source
        return "tree" if self.screen.has_current_tree else "ocr"

    @cached_property
    def nearest(self) -> list[Element]:
        is_missing = not (self or self.matches or self.query.absent)
        return nearest(self.screen, self.query) if is_missing else []

    @property
    def message(self) -> str:
        screen, lines = self.screen, [f"{self.outcome.capitalize()}: {self.reason}"]
        lines[0] += f" (by {_NAMES[self.source]})." if self.source else "."
        if self.nearest:
            lines.append(f"  Nearest: {listed(self.nearest)}")
        if self.source == "ocr" and not screen.has_current_tree:
            lines.append(f"  No tree was used: {why_no_tree(screen)}.")
        if not self and screen.app:
            lines.append(f"  App in front: {screen.app}")
        return masked("\n".join(lines), screen.secrets)

    def to_dict(self) -> dict[str, Any]:
        query = {
            name: masked(value, self.screen.secrets)
            if name in ("text", "near") and value
            else value
            for name, value in self.query.to_dict().items()
        }
        return {
            "outcome": self.outcome,
            "query": query,
            "source": self.source,
            "matches": [each.to_dict() for each in self.matches],
            "nearest": [each.to_dict() for each in self.nearest],
            "app": self.screen.app or None,
            "message": self.message,
        }


_NAMES = {"tree": "the tree", "ocr": "OCR"}


def status_of(verdicts: Iterable[Verdict]) -> int:
    """One that fails settles it, whatever cannot be told of the others."""
    return min((each.status for each in verdicts if not each), default=0)


def why_no_tree(screen: Screen) -> str:
    return _STALE if screen.tree else screen.why_no_tree


def listed(elements: Sequence[Element]) -> str:
    more = f"; and {len(elements) - _LISTED} more" if len(elements) > _LISTED else ""
    return "; ".join(map(str, elements[:_LISTED])) + more


def judge(screen: Screen, query: Query) -> Verdict:
    if screen.is_hidden:
        return Verdict(query, "cannot tell", HIDDEN_SCREEN, screen)
    found = search(screen, query)
    matches = found.shown[query.nth - 1 : query.nth] if query.nth else found.shown
    if not matches:
        verdict = _of_missing(screen, query, found)
    elif query.state:
        verdict = _of_state(screen, query, matches)
    else:
        verdict = Verdict(query, "holds", f"{query} is shown: {listed(matches)}", screen, matches)
    if query.absent and verdict.outcome != "cannot tell":
        return replace(verdict, outcome="fails" if verdict else "holds")
    return verdict


def judge_target(screen: Screen, query: Query) -> Verdict:
    """Holds only for one match that a tap would reach, and that is enabled."""
    verdict = judge(screen, query)
    return only_target(verdict) if verdict else verdict


def only_target(verdict: Verdict) -> Verdict:
    """The same, among the matches of a verdict that holds."""
    screen, query = verdict.screen, verdict.query
    free = [each for each in verdict.matches if not each.covered]
    if not free:
        reason = f"{query} is covered by a dialog, the keyboard or another view"
    elif len(free) > 1:
        numbered = (f"{n}: {each}" for n, each in enumerate(verdict.matches, 1) if each in free)
        choices = "; ".join(list(numbered)[: 2 * _LISTED])
        reason = (
            f"{query} has {len(free)} matches ({choices}). Choose one with --near, --nth or --id"
        )
    elif free[0].enabled is False:
        reason = f"{query} is disabled"
    else:
        return replace(verdict, matches=free)
    return Verdict(query, "fails", reason, screen, free or verdict.matches)


def _of_missing(screen: Screen, query: Query, found: Found) -> Verdict:
    if doubt := _why_unsure(screen, query, found):
        return Verdict(query, "cannot tell", f"{query} was not found, but {doubt}", screen)
    reason = f"{query} is not shown"
    if found.shown:
        reason += f": there are only {len(found.shown)}"
    elif found.hidden:
        reason += ", though the tree lists it"
    return Verdict(query, "fails", reason, screen)


def _why_unsure(screen: Screen, query: Query, found: Found) -> str | None:
    """A reason for which it may be shown all the same."""
    layer = screen.reader.whole
    if doubts.NO_OCR in layer.doubts:
        return "the pixels cannot be checked without OCR"
    if query.id and not screen.has_current_tree:
        return f"an id needs a view tree, and {why_no_tree(screen)}"
    if found.unsure:
        return f"the pixels neither confirm nor refute {listed(found.unsure)}"
    if not knows(query.text + (query.near or "")):
        return "OCR does not know its script"
    if has_emoji(query.text + (query.near or "")) and not screen.has_current_tree:
        return "OCR does not read emoji"
    if doubts.TOO_MUCH_PRINT in layer.doubts:
        return "the picture has more print than OCR reads"
    if screen.has_unread_print and not screen.has_current_tree:
        return "much of the print cannot be read, as in a script that OCR does not know"
    if pixels.is_mostly_black(screen.image) and not _has_confirmed_view(screen):
        return HIDDEN_SCREEN
    return None


def _has_confirmed_view(screen: Screen) -> bool:
    return any(each.source == "tree" and each.text for each in screen.elements())


def _of_state(screen: Screen, query: Query, matches: list[Element]) -> Verdict:
    def unsure(reason: str) -> Verdict:
        return Verdict(query, "cannot tell", f"{query} {reason}", screen, matches)

    if not screen.tree:
        return unsure(f"is shown, but a state needs a view tree, and {screen.why_no_tree}")
    if not (views := [each for each in matches if each.node]):
        return unsure("is shown, but the view tree lacks it, and so its state")
    of_switch = query.state in ("on", "off")
    if of_switch and not (views := [each for each in views if each.checked is not None]):
        return unsure("is shown, but there is not exactly one switch or check box in its row")
    views = [each for each in views if each.clickable] or views  # not a title of the same name
    if not all(screen.vouches_for(each, switch=of_switch) for each in views):
        return unsure(f"is shown, but {_STALE}")
    answers = {query.state in each.states for each in views}
    if len(answers) > 1:
        return unsure(f"has matches that differ ({listed(views)}). Add --near, --nth or --id")
    is_so = answers.pop()
    reason = f"{query} is {'' if is_so else 'not '}{query.state}"
    return Verdict(query, "holds" if is_so else "fails", reason, screen, views)
