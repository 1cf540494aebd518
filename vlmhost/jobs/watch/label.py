"""Waits for a label, with no model, and prints a line whenever the outcome changes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from vlmhost.jobs.terminal.console import Console, printable, write, write_json
from vlmhost.jobs.watch.views import Moment, Watched, moments, of_video
from vlmhost.library.picture_loader import reachable
from vlmhost.library.screen.saved import saved_screen
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.verdict import Verdict, judge


@dataclass(frozen=True)
class LabelWatch:
    watched: Watched
    query: Query
    as_json: bool

    def run(self, serial: str | None, console: Console) -> int:
        """Returns the exit status, which is that of `check` at the last look."""
        said = None
        for moment, verdict in self._verdicts(serial, console):
            if said != (said := (verdict.outcome, verdict.reason)):
                self._show(moment, verdict)
            if verdict:
                return 0
        console.warn(f"It did not hold {self.watched.span}. {verdict.message}")
        return verdict.status

    def _verdicts(self, serial: str | None, console: Console) -> Iterator[tuple[Moment, Verdict]]:
        from vlmhost.adb import server
        from vlmhost.library.screen.live import LiveScreen

        finder, serial = LayerFinder(console), serial or os.environ.get("ANDROID_SERIAL")
        if video := self.watched.video:
            video = reachable(video, lambda: server.select(serial))
            for view in of_video(video, self.watched.interval):
                yield view, judge(saved_screen(view.picture, None, finder), self.query)
            return
        live = LiveScreen(server.select(serial), console, finder)
        finder.engine()  # a first download does not count towards the timeout
        # Also while the pixels stay the same, since the tree can lag or fail.
        for moment in moments(self.watched.interval, self.watched.timeout):
            yield moment, live.wait([self.query], 0)[0]

    def _show(self, moment: Moment, verdict: Verdict) -> None:
        if self.as_json:
            write_json(moment.to_dict() | verdict.to_dict())
        else:
            write(f"{moment.label}\t{verdict.outcome}\t{printable(verdict.reason)}\n")
