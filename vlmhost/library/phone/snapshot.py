"""Checks on a screenshot that another tool took, such as Appium or uiautomator2."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.files import PathLike
from vlmhost.base.progress import Reporter
from vlmhost.inputs.pictures import PictureSource
from vlmhost.library.phone.checks import Checks, step
from vlmhost.library.screen.saved import TreeSource, saved_screen
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.verdict import Verdict, judge

if TYPE_CHECKING:
    from vlmhost.library.session import Session


class Snapshot(Checks):
    """A screenshot, and its view tree as XML or a path. Nothing waits, since nothing changes.

    `secrets` are kept out of messages, and of what a failure saves in the folder `evidence`.
    `model` is for `ask`, and runs on this computer.
    """

    @step
    def __init__(
        self,
        screenshot: PictureSource,
        tree: TreeSource | None = None,
        *,
        evidence: PathLike | None = None,
        secrets: Iterable[str] = (),
        model: PathLike = defaults.MODEL,
    ) -> None:
        super().__init__(evidence, secrets)
        self._model = model
        self._screen = saved_screen(screenshot, tree, _finder(), self.secrets)

    def _judge(
        self, queries: Sequence[Query], timeout: float | None, scroll: bool
    ) -> Sequence[Verdict]:
        if scroll or timeout:
            raise InputError("A Snapshot cannot scroll or wait. Take another one when you have.")
        return [judge(self._screen, query) for query in queries]

    def _look(self) -> Screen:
        return self._screen

    def _session(self) -> "Session":
        return _session_of(os.fspath(self._model))


@cache
def _session_of(model: str) -> "Session":
    """Its runner serves all snapshots, and ends with this process."""
    from vlmhost.library.session import Session

    return Session(model, local=True)


@cache
def _finder() -> LayerFinder:
    """OCR is loaded once for all snapshots."""
    return LayerFinder(Reporter())
