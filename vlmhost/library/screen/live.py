"""A device's screen: looking at it, waiting for a check to hold, scrolling, and tapping."""

import math
import time
from collections.abc import Callable, Sequence

from vlmhost.adb import input, keyboard, pictures, touch, views
from vlmhost.adb.shell import Link
from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.library.screen.scrolling import has_moved, scrolling_area
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.screen import tree as trees
from vlmhost.text_layer.screen.element import Element
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.verdict import Verdict, judge, judge_target

MAX_SWIPES = 100

_PAUSE = 0.25  # seconds between two looks
_REST_AFTER_HANG = 20.0  # seconds for which no other dump is tried, unless only a tree can tell
_SWIPE_MS = 600  # slow, so that the list does not fly on past rows that were never seen
_SETTLING = 0.4  # seconds, for a list to stop

Judge = Callable[[Screen, Query], Verdict]


class LiveScreen:
    def __init__(self, link: Link, reporter: Reporter, finder: LayerFinder | None = None) -> None:
        self.link = link
        self.secrets: set[str] = set()  # masked in all that is printed or saved
        self._reporter = reporter
        self._finder = finder or LayerFinder(reporter)
        self._hang: tuple[float, str] = -math.inf, ""  # when a dump last did, and what to say
        self._latest: Screen | None = None

    def look(self, *, tree: bool = True, insist: bool = False) -> Screen:
        """The screenshot is taken last, so the pixels are never older than the tree."""
        found, why_not = self._tree(insist) if tree else (None, "none was asked for")
        picture = pictures.screen(self.link)
        latest = self._latest
        is_same = latest is not None and latest.picture.data == picture.data
        image = latest.image if latest and is_same else picture.decode()
        scale = self._scale(image.size)
        if found:
            found.fit(image.size, scale)
        keys = keyboard.box(self.link, (round(image.width / scale), round(image.height / scale)))
        self._latest = Screen(
            picture,
            found,
            latest.reader if latest and is_same else self._finder,
            image=image,
            app=views.app_in_front(self.link),
            why_no_tree=why_not,
            keyboard=Box(*(edge * scale for edge in keys)) if keys else None,
            is_off=views.is_off(self.link),
            secrets=self.secrets,
        )
        return self._latest

    def wait(self, queries: Sequence[Query], timeout: float, scroll: bool = False) -> list[Verdict]:
        """Until all hold in one look, or with `scroll` each in some part of the list.

        There is always one look, and scrolling goes to the list's end whatever the time.
        """
        return self._until(judge, queries, timeout, scroll)

    def target(
        self, query: Query, timeout: float, scroll: bool = False, decide: Judge = judge_target
    ) -> Verdict:
        """Holds once there is exactly one match that a tap would reach, or as `decide` says."""
        return self._until(decide, [query], timeout, scroll)[0]

    def tap(
        self, query: Query, timeout: float, scroll: bool = False, decide: Judge = judge_target
    ) -> Verdict:
        """Taps only if the verdict holds. A target that still moves is looked for again."""
        deadline = time.monotonic() + timeout
        while verdict := self.target(query, max(deadline - time.monotonic(), 0), scroll, decide):
            try:
                self.tap_element(verdict.screen, verdict.matches[0])
                break
            except touch.ScreenChangedError:
                if time.monotonic() >= deadline:
                    raise
        return verdict

    def tap_element(self, screen: Screen, element: Element) -> None:
        """Provided that the screen still shows it there."""
        left, top, right, bottom = map(round, element.box)
        touch.tap(self.link, screen.image, (left, top, right, bottom), element.centre)

    def _until(
        self, decide: Judge, queries: Sequence[Query], timeout: float, scroll: bool
    ) -> list[Verdict]:
        if not timeout >= 0:
            raise InputError(f"A timeout is 0 seconds or more, not {timeout}.")
        deadline = time.monotonic() + timeout
        insist = any(each.state or each.id for each in queries)
        settled = self._scroll(decide, queries, insist) if scroll else {}
        while True:
            is_last = time.monotonic() >= deadline
            screen = self._latest if scroll and self._latest else self.look(insist=insist)
            verdicts = [settled[q] if q in settled else decide(screen, q) for q in queries]
            is_open = any(not each and each.query not in settled for each in verdicts)
            if is_last or not is_open:
                return verdicts
            scroll = False
            time.sleep(min(_PAUSE, max(deadline - time.monotonic(), 0)))

    def _scroll(
        self, decide: Judge, queries: Sequence[Query], insist: bool
    ) -> dict[Query, Verdict]:
        """Down until each label was seen or the list ends. Returns what no later look changes."""
        settled: dict[Query, Verdict] = {}
        doubted: dict[Query, Verdict] = {}
        screen = self.look(insist=insist)
        for _ in range(MAX_SWIPES):
            seen = set(settled)
            for query in (each for each in queries if each not in settled):
                verdict = decide(screen, query)
                if any(not each.covered for each in verdict.matches):
                    seen.add(query)
                    settled[query] = verdict
                elif verdict.outcome == "cannot tell" and query.absent:
                    doubted.setdefault(query, verdict)
            if seen >= set(queries):  # those of the last look are judged again while we wait
                return {query: each for query, each in settled.items() if each.screen is not screen}
            before, screen = screen, self._after_swipe(screen, insist)
            if screen.is_hidden or not has_moved(before, screen):
                return doubted | settled
        reason = f"the list has not ended after {MAX_SWIPES} swipes"
        endless = {query: Verdict(query, "cannot tell", reason, screen) for query in queries}
        return endless | settled

    def _after_swipe(self, screen: Screen, insist: bool) -> Screen:
        area, scale = scrolling_area(screen), self._scale(screen.image.size)
        x = round(area.centre[0] / scale)
        start, end = (round((area.top + share * area.height) / scale) for share in (0.75, 0.25))
        if not screen.is_hidden:
            input.swipe(self.link, (x, start), (x, end), _SWIPE_MS)
            time.sleep(_SETTLING)
        return self.look(insist=insist)

    def _tree(self, insist: bool) -> tuple[trees.Tree | None, str]:
        """A dump that fails at once is tried again, since the screen may have been changing."""
        if not insist and time.monotonic() - self._hang[0] < _REST_AFTER_HANG:
            return None, self._hang[1]
        for _ in range(2):
            dump = views.dump(self.link)
            failure = dump.failure or "`uiautomator dump` listed no views"
            try:
                if dump.xml and (tree := trees.parse(dump.xml, "the dump")):
                    return tree, ""
            except InputError as error:
                failure = "`uiautomator dump` gave XML that cannot be read"
                self._reporter.detail(str(error))
            if dump.has_hung:
                self._hang = time.monotonic(), failure
                break
        return None, failure

    def _scale(self, size: tuple[int, int]) -> float:
        """The screenshot's pixels for each of the display's, which trees and touches go by."""
        return max(size) / max(touch.display_size(self.link.run("wm size").stdout) or size)
