"""Keeps a runner going for the requests of any number of threads, and replaces one that fails."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from vlmhost.base.errors import DeviceLostError, RunnerError, VlmhostError
from vlmhost.library.answer import Loaded, Shared
from vlmhost.library.completion import Completion, IsCancelled, Reply
from vlmhost.library.launcher import Launcher
from vlmhost.runner.client import Runner

_DEVICE_POLL = 0.5  # seconds


@dataclass(frozen=True)
class Retry:
    """What to do when the runner or the link fails during a request. By default, give up."""

    attempts: int = 1
    mid_answer: bool = True  # whether to go on with an answer that has begun
    device_wait: float | None = None  # seconds for a lost device to return; None gives it up
    on_failure: Callable[[VlmhostError], None] = lambda error: None  # before each further attempt


class Supervisor:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._lock = threading.RLock()
        self._runner: Runner | None = None
        self._load_ms = 0.0  # not yet reported by any answer
        self._load = _Load()

    @property
    def backend(self) -> dict[str, str]:
        return runner.backend if (runner := self._runner) else {}

    @property
    def is_started(self) -> bool:
        return self._runner is not None

    def start(self) -> Runner:
        with self._lock:
            if self._runner is not None and self._runner.has_failed:
                self.stop()
            if self._runner is None:
                self._runner, self._load_ms = self._launcher.start()
            return self._runner

    def stop(self) -> None:
        with self._lock:
            runner, self._runner = self._runner, None
            if runner is not None:
                runner.close()

    def run(
        self, completion: Completion, tokens: int, retry: Retry, cancelled: IsCancelled
    ) -> Generator[Loaded | Shared | Reply, None, None]:
        """The one place where a request is sent again. Its sequence has at most `tokens`."""
        for attempts_left in reversed(range(retry.attempts)):
            if cancelled():
                return
            try:
                yield from self._attempt(completion, tokens, cancelled)
                return
            except (DeviceLostError, RunnerError) as error:
                if cancelled():
                    return
                if not attempts_left or (completion.has_begun and not retry.mid_answer):
                    raise
                self._recover(error, retry, cancelled)

    def _attempt(
        self, completion: Completion, tokens: int, cancelled: IsCancelled
    ) -> Iterator[Loaded | Shared | Reply]:
        with self._in_use() as (runner, load_ms):
            began, before = self._load.totals()
            yield Loaded(runner.backend, load_ms)
            with runner.lane(tokens, cancelled) as lane:
                if lane is not None:
                    yield from completion.run(lane, cancelled)
            ended, after = self._load.totals()
        if ended > began and (mean := round((after - before) / (ended - began), 2)) > 1:
            yield Shared(mean)

    @contextmanager
    def _in_use(self) -> Iterator[tuple[Runner, float]]:
        """A request that breaks off ends the runner, unless that is well and others need it."""
        with self._lock:
            runner = self.start()
            load_ms, self._load_ms = self._load_ms, 0.0
            self._load.add(1)
        try:
            yield runner, load_ms
        except BaseException:
            with self._lock:
                if runner is self._runner and (runner.has_failed or self._load.requests == 1):
                    self.stop()
            raise
        finally:
            self._load.add(-1)

    def _recover(self, error: VlmhostError, retry: Retry, cancelled: IsCancelled) -> None:
        """Return when another attempt can be made or is no longer wanted, or raise `error`."""
        retry.on_failure(error)
        if not isinstance(error, DeviceLostError):
            return
        if retry.device_wait is None:
            raise error
        deadline = time.monotonic() + retry.device_wait
        while not (cancelled() or self._launcher.device.is_ready()):
            if time.monotonic() >= deadline:
                raise error
            time.sleep(_DEVICE_POLL)


class _Load:
    """The number of requests under way, and its integral over time."""

    def __init__(self) -> None:
        self.requests = 0
        self._lock = threading.RLock()
        self._time = time.perf_counter()
        self._integral = 0.0

    def add(self, requests: int) -> None:
        with self._lock:
            self.totals()
            self.requests += requests

    def totals(self) -> tuple[float, float]:
        """The time, and the integral so far."""
        with self._lock:
            now = time.perf_counter()
            self._integral += self.requests * (now - self._time)
            self._time = now
            return now, self._integral
