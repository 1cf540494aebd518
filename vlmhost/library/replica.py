"""The model on one device: its runner, started when it is needed."""

import threading
import time
from collections.abc import Callable

from vlmhost.base.errors import RunnerError
from vlmhost.library.launcher import Launcher
from vlmhost.runner.capacity import Capacity
from vlmhost.runner.client import Runner


class Replica:
    def __init__(self, launcher: Launcher) -> None:
        self.device = launcher.device
        self.concurrency = Concurrency()
        self.finished = 0  # requests that ended without an error
        self.finished_last = False  # whether the latest one did
        self._launcher = launcher
        self._starting = threading.RLock()
        self._lock = threading.RLock()
        self._runner: Runner | None = None
        self._capacity: Capacity | None = None
        self._stops = 0
        self._load_ms = 0.0

    @property
    def runner(self) -> Runner | None:
        """None before it has started, and once it is known to have failed."""
        runner = self._runner
        return None if runner is None or runner.has_failed else runner

    @property
    def running(self) -> int:
        return runner.capacity.running if (runner := self.runner) else 0

    @property
    def lanes(self) -> int:
        """Those of its latest runner."""
        return self._capacity.lanes if self._capacity else 1

    @property
    def has_loaded(self) -> bool:
        """Whether it has ever had a runner."""
        return self._capacity is not None

    def start(self, cancelled: Callable[[], bool] = lambda: False) -> Runner:
        """Convert, build, deploy and load, as far as needed. This can take minutes."""
        with self._starting:
            if runner := self.runner:
                return runner
            self.stop()
            stops = self._stops
            if cancelled():  # by one whose `stop` came too early to be seen below
                raise _closed()
            runner, load_ms = self._launcher.start()
            with self._lock:
                if stops == self._stops:
                    self._runner, self._capacity, self._load_ms = runner, runner.capacity, load_ms
                    return runner
            runner.close()
            raise _closed()

    def stop(self, only: Runner | None = None) -> None:
        """End the runner, or `only` that one. A start in another thread is not waited for."""
        with self._lock:
            if only and only is not self._runner:
                return
            runner, self._runner = self._runner, None
            self._stops += 1
            if runner:
                runner.close()

    def take_load_ms(self) -> float:
        """How long the runner took to load, for the first answer that asks."""
        with self._lock:
            load_ms, self._load_ms = self._load_ms, 0.0
            return load_ms


class Concurrency:
    """The number of requests under way, integrated over time."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._requests = 0
        self._time = time.perf_counter()
        self._integral = 0.0

    def enter(self) -> tuple[float, float]:
        return self._add(1)

    def leave(self, entered: tuple[float, float]) -> float:
        """The mean number of requests since `enter` gave `entered`."""
        (began, before), (ended, after) = entered, self._add(-1)
        return (after - before) / (ended - began) if ended > began else 1.0

    def _add(self, requests: int) -> tuple[float, float]:
        with self._lock:
            now = time.perf_counter()
            self._integral += self._requests * (now - self._time)
            self._time = now
            self._requests += requests
            return now, self._integral


def _closed() -> RunnerError:
    return RunnerError("The model was closed while it was loading.")
