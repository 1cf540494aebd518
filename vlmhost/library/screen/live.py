"""A device's screen: looking at it, waiting for a check to hold, scrolling, and tapping."""

import math
import time
from collections.abc import Callable, Sequence

from vlmhost.adb import input, keyboard, pictures, touch, views
from vlmhost.adb.shell import Link
from vlmhost.base.errors import CANNOT_TELL, InputError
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
        settled: dict[Query, Verdict] = {}  # by parts of the list that have been scrolled past
        end: Screen | None = None
        while True:
            screen = self.look(insist=_needs_tree(queries))
            if scroll and not screen.is_hidden and (end is None or has_moved(end, screen)):
                screen, has_ended = self._scroll(decide, queries, screen, settled)
                end = screen if has_ended else None
            is_last = time.monotonic() >= deadline
            verdicts = [settled[q] if q in settled else decide(screen, q) for q in queries]
            if is_last or all(each or each.query in settled for each in verdicts):
                return verdicts
            time.sleep(min(_PAUSE, max(deadline - time.monotonic(), 0)))

    def _scroll(
        self, decide: Judge, queries: Sequence[Query], screen: Screen, settled: dict[Query, Verdict]
    ) -> tuple[Screen, bool]:
        """Down until each label was seen. Returns the last look, and whether the list has ended."""
        doubted: dict[Query, Verdict] = {}
        for _ in range(MAX_SWIPES):
            verdicts = {each: decide(screen, each) for each in queries if each not in settled}
            seen = {q: v for q, v in verdicts.items() if not all(m.covered for m in v.matches)}
            if len(seen) == len(verdicts):
                return screen, False
            after = self._after_swipe(screen, _needs_tree(queries))
            if after.is_hidden or not has_moved(screen, after):
                settled |= {q: v for q, v in doubted.items() if q not in settled and q not in seen}
                return after, not after.is_hidden
            doubted |= {q: v for q, v in verdicts.items() if q.absent and v.status == CANNOT_TELL}
            settled |= seen
            screen = after
        reason = f"the list has not ended after {MAX_SWIPES} swipes"
        for query in queries:
            settled.setdefault(query, Verdict(query, "cannot tell", reason, screen))
        return screen, True

    def _after_swipe(self, screen: Screen, insist: bool) -> Screen:
        area, scale = scrolling_area(screen), self._scale(screen.image.size)
        x = round(area.centre[0] / scale)
        start, end = (round((area.top + share * area.height) / scale) for share in (0.75, 0.25))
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


def _needs_tree(queries: Sequence[Query]) -> bool:
    return any(each.state or each.id for each in queries)
