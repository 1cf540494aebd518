"""Runs the tools one at a time on a thread, so that the server stays responsive."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from vlmhost.base.cancel import CancelToken
from vlmhost.base.progress import Progress, Reporter

_Result = TypeVar("_Result")

_PROGRESS_INTERVAL = 2.0  # seconds; a client may reset its timeout at each


class Worker(Reporter):
    """As a Reporter it logs, remembers the task at hand, and never asks the user anything."""

    def __init__(self, log: Reporter) -> None:
        self.verbose = log.verbose
        self.cancel_token = CancelToken()  # of the call that is running
        self._log = log
        self._task: str | None = None
        self._thread = ThreadPoolExecutor(1)

    async def run(
        self, work: Callable[[], _Result], report: Callable[[float, None, str], Awaitable[None]]
    ) -> _Result:
        token = CancelToken()

        def begin() -> _Result:
            self.cancel_token = token
            token.raise_if_cancelled()
            return work()

        future = asyncio.wrap_future(self._thread.submit(begin))
        try:
            for count in itertools.count(1):
                if (await asyncio.wait([future], timeout=_PROGRESS_INTERVAL))[0]:
                    break
                await report(count, None, self._task or "Working")
            return future.result()
        finally:
            if future.cancel():
                token.cancel()

    def close(self) -> None:
        """Cancel what runs, and wait for it."""
        self.cancel_token.cancel()
        self._thread.shutdown(cancel_futures=True)

    def note(self, text: str) -> None:
        self._log.note(text)

    def warn(self, text: str) -> None:
        self._log.warn(text)

    def detail(self, text: str) -> None:
        self._log.detail(text)

    @contextmanager
    def task(self, label: str, **style: bool) -> Iterator[Progress]:
        outer, self._task = self._task, label
        try:
            with self._log.task(label, **style) as progress:
                yield progress
        finally:
            self._task = outer
