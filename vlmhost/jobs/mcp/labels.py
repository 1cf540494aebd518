"""The tools that go by the screen's text layer, and load no model."""

import os
from dataclasses import dataclass
from typing import Any

from vlmhost.adb import input, server
from vlmhost.adb.shell import Link
from vlmhost.base.errors import CheckError, DeviceError
from vlmhost.jobs.mcp.worker import Worker
from vlmhost.library.phone import actions
from vlmhost.library.screen import listing
from vlmhost.library.screen.live import LiveScreen
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.screen.element import Element
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.verdict import Verdict


@dataclass
class Listing:
    app: str | None
    width: int
    height: int
    elements: list[dict[str, Any]]
    notes: list[str]


@dataclass
class Outcome:
    outcome: str
    message: str
    source: str | None
    matches: list[dict[str, Any]]

    @classmethod
    def of(cls, verdict: Verdict) -> "Outcome":
        matches = [each.to_dict() for each in verdict.matches]
        return cls(verdict.outcome, verdict.message, verdict.source, matches)


class Labels:
    def __init__(self, serial: str | None, worker: Worker) -> None:
        self._serial = serial or os.environ.get("ANDROID_SERIAL")
        self._worker = worker
        self._finder = LayerFinder(worker)
        self._live: LiveScreen | None = None

    def listed(self) -> Listing:
        record = listing.record_of(self.live().look())
        return Listing(**{name: record[name] for name in Listing.__annotations__})

    def expect(self, query: Query, timeout: float, scroll: bool = False) -> Outcome:
        return Outcome.of(self.live().wait([query], timeout, scroll)[0])

    def type(self, text: str, into: Query | None, timeout: float) -> str:
        live = self.live()
        if not (verdict := actions.type_into(live, text, into, timeout)):
            raise CheckError(verdict.message)
        if not actions.is_plain(verdict):
            live.secrets.add(text)
        return "Typed."

    def press(self, key: str) -> str:
        input.press(self.live().link, key)
        return "Pressed."

    def live(self) -> LiveScreen:
        """Of the same phone as before, or if that has gone, of the one that is there now."""
        if not (self._live and answers(self._live.link)):
            secrets = self._live.secrets if self._live else set()
            self._live = _Cancellable(server.select(self._serial), self._worker, self._finder)
            self._live.secrets = secrets
        return self._live


class _Cancellable(LiveScreen):
    """A call that is cancelled waits, swipes and taps no more."""

    def __init__(self, link: Link, worker: Worker, finder: LayerFinder) -> None:
        super().__init__(link, worker, finder)
        self._worker = worker

    def look(self, **options: Any) -> Screen:
        screen = super().look(**options)
        self._worker.cancel_token.raise_if_cancelled()
        return screen

    def tap_element(self, screen: Screen, element: Element) -> None:
        self._worker.cancel_token.raise_if_cancelled()
        super().tap_element(screen, element)


def answers(link: Link) -> bool:
    try:
        link.probe()
    except DeviceError:
        return False
    return True
