"""One model, on one device or on several. Every command that asks anything goes through it.

It keeps no conversation, and a runner is only a cache of the latest. Each request names all its
messages, so a runner that died is replaced by starting another.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Self
from weakref import WeakSet

from vlmhost.base.errors import DeviceError, VlmhostError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import ModelSettings
from vlmhost.device import Device
from vlmhost.inputs.tiles import Tiling
from vlmhost.library.answer import Answer
from vlmhost.library.device_pool import DevicePool
from vlmhost.library.launcher import Launcher
from vlmhost.library.picture_loader import PictureLoader
from vlmhost.library.planner import Planner
from vlmhost.library.replica import Replica
from vlmhost.library.request import Request
from vlmhost.library.supervisor import Supervisor
from vlmhost.library.ticket import Ticket
from vlmhost.prompt.messages import Message
from vlmhost.runner.client import Runner

if TYPE_CHECKING:
    from vlmhost.library.fleet import Fleet

Discover = Callable[[], Sequence[Device]]
"""Gives the devices that it has not given before."""


class Model:
    """Making one checks its settings. `load`, or the first request, loads it.

    Any number of threads may ask at once, and a runner decodes their answers together.
    """

    def __init__(
        self,
        settings: ModelSettings,
        reporter: Reporter | None = None,
        device: Device | None = None,
        *,
        discover: Discover | None = None,
    ) -> None:
        """It runs on `device`, or on all that `discover` finds, or else where the settings say."""
        self.settings = settings
        self._reporter = reporter = reporter or Reporter()
        self._discover = discover
        launchers = list(self._launchers()) if discover else [Launcher(settings, reporter, device)]
        if not launchers:
            from vlmhost.adb.server import ATTACH

            raise DeviceError(f"--all-devices found no usable device. {ATTACH}.")
        first = launchers[0]
        self.info = first.info
        self.context = first.context
        self.precision = first.precision
        self.device = first.device
        self.planner = Planner(self.info, self.context, reporter)
        self.preset = self.planner.preset
        self.prompts = self.planner.prompts
        self.pictures = PictureLoader(
            self.info,
            self.planner.window,
            self.device,
            reporter,
            text_layer=settings.text_layer,
            threads=settings.threads,
        )
        self.pool = DevicePool([Replica(each) for each in launchers])
        self.supervisor = Supervisor(self.pool, reporter)
        self._fleet: Fleet | None = None
        self._lock = threading.Lock()
        self._answers: WeakSet[Answer] = WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def devices(self) -> int:
        """How many it has. With --all-devices, more can come."""
        return len(self.pool.replicas)

    @property
    def is_started(self) -> bool:
        return any(replica.runner for replica in self.pool.replicas)

    def complete(self, request: Request, ticket: Ticket | None = None) -> Answer:
        """The answer is made as it is read. A request that cannot be answered is refused here."""
        answer = Answer(request, self.planner.plan(request), self.supervisor, ticket or Ticket())
        with self._lock:
            self._answers.add(answer)
        return answer

    def encode_ahead(self, tiling: Tiling) -> None:
        """Has the runner begin with a picture that a request will soon show."""
        self.load()
        self.supervisor.send_ahead(tiling.tiles)

    def check_fits(self, messages: Sequence[Message]) -> None:
        self.planner.window.check(self.prompts.build(messages))

    def start(self, *, every_device: bool = False) -> Runner:
        """Get a runner ready. Other devices start in the background, unless they are waited for."""
        if self._discover:
            from vlmhost.library.fleet import Fleet

            self._fleet = self._fleet or Fleet(
                self.pool, self.supervisor, lambda: map(Replica, self._launchers())
            )
            self._fleet.wait_until_started(every_device=every_device)
        return max(self.pool.replicas, key=lambda each: each.runner is not None).start()

    def load(self) -> None:
        """The first `start`, with its minutes of downloads and builds, apart from any answer.

        Later it does nothing, since replacing a runner is a part of the request that needs one.
        """
        if not any(replica.has_loaded for replica in self.pool.replicas):
            self.start()

    def settle(self) -> None:
        """Cancel each unfinished answer and wait for its end, so that the runners are idle."""
        for answer in self._open_answers():
            answer._cancel_and_wait()

    def close(self) -> None:
        """End the answers and the runners. Another request starts a new runner."""
        if fleet := self._fleet:
            self._fleet = None
            fleet.close()
        for answer in self._open_answers():
            answer._abandon()
        for replica in self.pool.replicas:
            replica.stop()

    def _open_answers(self) -> list[Answer]:
        with self._lock:
            return list(self._answers)

    def _launchers(self) -> Iterator[Launcher]:
        """For the devices that are new. One that cannot be used is reported and left out."""
        for device in self._discover() if self._discover else ():
            try:
                yield Launcher(self.settings, self._reporter, device)
            except VlmhostError as error:
                if not (isinstance(error, DeviceError) or self._fleet):
                    raise
                self._reporter.warn(f"Leaving out {device.name}. {error}")
