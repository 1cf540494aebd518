"""--all-devices: starts each device in the background, and takes in those that come or return."""

import threading
from collections.abc import Callable, Iterable

from vlmhost.base.errors import DeviceLostError
from vlmhost.library.device_pool import DevicePool
from vlmhost.library.replica import Replica
from vlmhost.library.supervisor import Supervisor

# Seconds
_POLL = 2.0  # between two looks for new devices, and at those that are lost
_REST = 60.0  # before a device that answers, but fails, is tried again
_WAIT = 0.1


class Fleet:
    """Its threads are daemons, since one may be deep in a deployment when all is done."""

    def __init__(
        self, pool: DevicePool, supervisor: Supervisor, discover: Callable[[], Iterable[Replica]]
    ) -> None:
        """`discover` gives the devices that are new since its last call."""
        self._pool = pool
        self._supervisor = supervisor
        self._discover = discover
        self._closed = threading.Event()
        self._changed = threading.Condition()
        self._first_starts: dict[Replica, Exception | None] = {}  # with how each ended
        self._initial = pool.replicas
        for replica in self._initial:
            self._begin(replica)
        threading.Thread(target=self._scan, daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def wait_until_started(self, *, every_device: bool) -> None:
        """Until one device is up, or each has started or failed. Raises if all have failed."""
        with self._changed:
            while not self._first_starts.keys() >= set(self._initial):
                if not every_device and None in self._first_starts.values():
                    return
                self._changed.wait(_WAIT)  # Ctrl-C cannot end an endless wait on Windows
            errors = [error for error in self._first_starts.values() if error]
            if len(errors) == len(self._first_starts):
                raise errors[-1]

    def _scan(self) -> None:
        while not self._closed.wait(_POLL):
            for replica in self._discover():
                self._begin(replica)

    def _begin(self, replica: Replica) -> None:
        self._pool.add_starting(replica)
        threading.Thread(target=self._tend, args=[replica], daemon=True).start()

    def _tend(self, replica: Replica) -> None:
        self._start(replica)
        waited = 0.0
        while not self._closed.wait(_POLL):
            error = self._pool.failure_of(replica)
            waited = waited + _POLL if error else 0.0
            is_due = isinstance(error, DeviceLostError) or waited >= _REST
            if is_due and replica.device.is_ready() and not self._closed.is_set():
                self._start(replica)
                waited = 0.0
        replica.stop()

    def _start(self, replica: Replica) -> None:
        failure = None
        try:
            replica.start(self._closed.is_set)
        except Exception as error:
            failure = error
        if self._closed.is_set():
            return
        if failure:
            self._supervisor.leave_out(replica, failure)
        else:
            self._supervisor.take_in(replica)
        with self._changed:
            self._first_starts.setdefault(replica, failure)
            self._changed.notify_all()
