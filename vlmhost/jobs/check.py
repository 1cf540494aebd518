"""`vlmhost check` and `vlmhost screen`. Neither loads a vision-language model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from vlmhost.base.errors import CannotTellError, InputError
from vlmhost.inputs.pictures import ON_DEVICE, Picture
from vlmhost.jobs.terminal.console import Console, printable, table, write, write_json
from vlmhost.library.screen import listing
from vlmhost.library.screen.evidence import check_folder, save_evidence
from vlmhost.library.screen.saved import saved_screen
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.verdict import judge, status_of

if TYPE_CHECKING:
    from vlmhost.adb.shell import Link
    from vlmhost.library.screen.live import LiveScreen


@dataclass(frozen=True)
class ScreenSource:
    """A saved screenshot with its tree, or else a device."""

    image: str | None
    tree: str | None
    serial: str | None

    def __post_init__(self) -> None:
        if self.tree is not None and self.image is None:
            raise InputError("--tree needs -i, the screenshot that it is checked against.")

    def look(self, console: Console) -> Screen:
        if self.image is None:
            return self.live(console).look()
        if self.image.startswith(ON_DEVICE):
            from vlmhost.adb import pictures

            picture = pictures.file(self.link, self.image.removeprefix(ON_DEVICE))
        else:
            picture = Picture.from_argument(self.image)
        return saved_screen(picture, self.tree, console)

    def live(self, console: Console) -> "LiveScreen":
        from vlmhost.library.screen.live import LiveScreen

        return LiveScreen(self.link, console)

    @cached_property
    def link(self) -> "Link":
        from vlmhost.adb import server

        return server.select(self.serial or os.environ.get("ANDROID_SERIAL"))


@dataclass(frozen=True, kw_only=True)
class Check:
    source: ScreenSource
    queries: Sequence[Query]
    timeout: float
    scroll: bool
    evidence: str | None
    as_json: bool

    def __post_init__(self) -> None:
        if self.scroll and self.source.image is not None:
            raise InputError("--scroll needs a device's screen. Leave out -i, or --scroll.")
        if not self.timeout >= 0:
            raise InputError(f"--timeout is 0 seconds or more, not {self.timeout:g}.")

    def run(self, console: Console) -> int:
        """Returns the exit status."""
        if self.evidence is not None:
            check_folder(self.evidence, [self.source.image, self.source.tree])
        if self.source.image is None:
            verdicts = self.source.live(console).wait(self.queries, self.timeout, self.scroll)
        else:
            screen = self.source.look(console)
            verdicts = [judge(screen, each) for each in self.queries]
        for verdict in verdicts:
            if self.as_json:
                write_json(verdict.to_dict())
            elif not (verdict and console.quiet):
                write(printable(verdict.message) + "\n")
        if self.evidence is not None:
            paths = save_evidence(self.evidence, verdicts)
            console.note(f"Saved {', '.join(map(str, paths))}.")
        return status_of(verdicts)


def list_screen(source: ScreenSource, console: Console, *, as_json: bool) -> None:
    screen = source.look(console)
    if as_json:
        write_json(listing.record_of(screen))
    elif elements := screen.elements():
        write(table([listing.HEADINGS, *map(listing.row_of, elements)]))
    if screen.app:
        console.note(f"App in front: {screen.app}")
    for note in listing.notes_on(screen):
        if listing.why_unlisted(screen):
            raise CannotTellError(note)
        console.warn(note)
