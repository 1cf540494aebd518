"""Tapping and typing by label. Each returns a verdict, and does nothing more once one fails."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter

from vlmhost.adb import input, keyboard
from vlmhost.adb.touch import ScreenChangedError
from vlmhost.library.screen.live import Judge, LiveScreen
from vlmhost.text_layer.screen import tree_labels
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.spelling import skeleton
from vlmhost.text_layer.screen.tree import Node
from vlmhost.text_layer.screen.verdict import Verdict, judge, judge_target, only_target

_SETTLING = 2.0  # seconds, for a layout to grow back once the keyboard has gone
_FOCUSED = Query("the focused field")  # only names it in a verdict
# A field that shows its password on request is no longer a password field to the tree.
_SECRET_NAME = re.compile(r"pass.?(word|code|phrase)|passw|pwd|secret|(?<![a-z])pin(?![a-z])", re.I)


def tap(
    live: LiveScreen,
    query: Query,
    timeout: float,
    scroll: bool = False,
    decide: Judge = judge_target,
) -> Verdict:
    """The keyboard is hidden only after a look, and if it may be in the way.

    Suggestions would go with it. And right after an action it may be going by itself, so that Back
    would reach the app.
    """
    if keyboard.is_shown(live.link):
        with suppress(ScreenChangedError):
            if verdict := live.tap(query, 0, decide=decide):
                return verdict
        keyboard.hide(live.link)
    verdict = live.tap(query, timeout, scroll, decide)
    if not verdict and verdict.screen.keyboard:  # it has come up meanwhile
        keyboard.hide(live.link)
        return live.tap(query, min(timeout, _SETTLING), scroll, decide)
    return verdict


def type_into(
    live: LiveScreen, text: str, query: Query | None, timeout: float, scroll: bool = False
) -> Verdict:
    """Replaces the text of the field that `query` names, or else types at the cursor.

    The verdict's match is the field as it was before, if the tree has it.
    """
    input.check_typable(text)
    if query is None:
        verdict = live.target(_FOCUSED, timeout, decide=_judge_any_focus)
    else:
        verdict = _focus(live, query, timeout, scroll)
    if not verdict:
        return verdict
    field = next((each.node for each in verdict.matches), None)
    if field and query and not field.shows_hint and (count := len(field.text)):
        # Most trees do not tell a hint from a text. MOVE_END goes only to the end of one line.
        input.press(live.link, "move_end", *["del"] * count, *["forward_del"] * count)
    input.type_text(live.link, text)
    if field and "password" not in field.flags and skeleton(text) not in ("", skeleton(field.text)):
        taken = live.target(verdict.query, timeout, decide=partial(_judge_change, field))
        return verdict if taken else taken
    return verdict


def is_plain(typed: Verdict) -> bool:
    """Whether the field is known not to be for a password. A stale tree can have an old focus."""
    field = typed.matches[0].node if len(typed.matches) == 1 else None
    if typed.query is _FOCUSED or not (field and field.is_editable) or "password" in field.flags:
        return False
    names = (typed.query.text, field.id.rpartition("/")[2], field.hint, field.description)
    return not any(map(_SECRET_NAME.search, (*names, field.text)))


def _judge_field(screen: Screen, query: Query) -> Verdict:
    """A caption and a hint can both name one field. With no tree, the label itself is tapped."""
    verdict = judge(screen, query)
    if not verdict:
        return verdict
    named = [each for each in verdict.matches if each.editable] or verdict.matches
    fields = {field.node: field for each in named if (field := screen.field_of(each))}
    targets = [*fields.values()] or [each for each in named if each.source == "ocr"]
    if not targets:
        return replace(verdict, outcome="fails", reason=f"{query} is not a text field's label")
    if screen.keyboard and not fields:  # only its coming up can show that a field was tapped
        reason = f"nothing was typed: the keyboard stays up, and no tree has {query}"
        return replace(verdict, outcome="cannot tell", reason=reason)
    return only_target(replace(verdict, matches=targets))


def _focus(live: LiveScreen, query: Query, timeout: float, scroll: bool) -> Verdict:
    """Text must not go to the field that had the focus before, least of all a password.

    A keyboard that comes up after the tap proves that it reached a field, and costs no dump.
    """
    tapped = tap(live, query, timeout, scroll, _judge_field)
    if not tapped or tapped.matches[0].focused:
        return tapped
    if not tapped.screen.keyboard and keyboard.wait_until(live.link, shown=True):
        return tapped
    moved = live.target(query, timeout, decide=partial(_judge_moved_focus, tapped))
    return tapped if moved else moved


def _judge_moved_focus(tapped: Verdict, screen: Screen, query: Query) -> Verdict:
    """A field that is new will do, since a search bar often opens a screen with the real one."""
    before, wanted = tapped.screen, tapped.matches[0].node
    if screen.keyboard and not before.keyboard:
        return Verdict(query, "holds", "the keyboard has come up", screen)
    if not (before.tree and screen.tree):
        lack = (screen if before.tree else before).why_no_tree
        reason = f"nothing was typed: no keyboard came up for {query}, and {lack}"
        return Verdict(query, "cannot tell", reason, screen)
    focused = _focused_field(screen)
    if any(_is_same(each, focused) for each in before.tree.nodes if each is not wanted):
        reason = f"nothing was typed: a tap on {query} left the focus in another field"
        return Verdict(query, "fails", reason, screen)
    return Verdict(query, "holds", "no other field has the focus", screen)


def _judge_any_focus(screen: Screen, query: Query) -> Verdict:
    if screen.tree and (field := _focused_field(screen)):
        found = tree_labels.element_of(screen.tree, field, "", "none", screen.secrets)
        return Verdict(query, "holds", "a field has the focus", screen, [found])
    if screen.keyboard:
        return Verdict(query, "holds", "the keyboard is shown", screen)
    if not screen.tree:
        reason = f"nothing was typed: no keyboard is shown, and {screen.why_no_tree}"
        return Verdict(query, "cannot tell", reason, screen)
    return Verdict(query, "fails", "nothing was typed: no field has the focus. Name one", screen)


def _judge_change(field: Node, screen: Screen, query: Query) -> Verdict:
    """An app may format or cut what is typed, so any change will do."""
    nodes = screen.tree.nodes if screen.tree else []
    now = _focused_field(screen) or next((each for each in nodes if _is_same(field, each)), None)
    if _is_same(field, now) and screen.has_current_tree:
        return Verdict(query, "fails", f"typing changed nothing in {query}", screen)
    return Verdict(query, "holds", "the field has changed", screen)


def _focused_field(screen: Screen) -> Node | None:
    nodes = screen.tree.nodes if screen.tree else []
    return next((each for each in nodes if each.is_editable and "focused" in each.flags), None)


def _is_same(one: Node, other: Node | None) -> bool:
    """In two trees: the same view, with the same text."""
    facts = attrgetter("id", "number", "class_name", "text")
    return other is not None and facts(one) == facts(other)
