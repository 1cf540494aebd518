"""Runs a request on a lane of the pool. This is the one place where a request is sent again."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from vlmhost.base.errors import DeviceLostError, InputError, RunnerError, VlmhostError
from vlmhost.base.progress import Reporter
from vlmhost.inputs.tiles import Tile
from vlmhost.library.completion import IsCancelled, Update
from vlmhost.library.device_pool import DevicePool
from vlmhost.library.planner import AnswerPlan
from vlmhost.library.replica import Replica
from vlmhost.library.ticket import Lease, Ticket
from vlmhost.runner.exits import KilledError

_ATTEMPTS = 3  # on one device; the last has the runner to itself
_DEVICE_POLL = 0.5  # seconds


class RequestError(RunnerError):
    """The runner fails on this request, and is not known to fail on others."""


@dataclass(frozen=True)
class Started:
    """The request has a lane. This comes again if it has to move to another runner."""

    device: str
    backend: dict[str, str]
    load_ms: float


@dataclass(frozen=True)
class Shared:
    """Other requests were under way beside this one."""

    concurrency: float  # their mean number, with this one


@dataclass
class _Attempt:
    number: int = 1
    lease: Lease | None = None  # None while it waits, or starts a runner
    has_reply: bool = False


class Supervisor:
    def __init__(self, pool: DevicePool, reporter: Reporter) -> None:
        self.device_wait = 0.0  # seconds for the last device to return, when it is lost
        self._pool = pool
        self._reporter = reporter
        self._reported: VlmhostError | None = None  # all requests of a runner get the same error

    @property
    def first_device(self) -> str:
        return self._pool.replicas[0].device.name

    def run(
        self, plan: AnswerPlan, ticket: Ticket, cancelled: IsCancelled
    ) -> Generator[Started | Shared | Update, None, None]:
        """After a failure the answer goes on from its last token, on any device."""
        attempt = _Attempt()
        while not cancelled():
            try:
                yield from self._attempt(attempt, plan, ticket, cancelled)
                return
            except (InputError, RequestError):
                raise
            except VlmhostError as error:
                if not cancelled():
                    attempt = self._recover(error, attempt, ticket, cancelled)
            finally:
                self._pool.leave(ticket)

    def send_ahead(self, tiles: Sequence[Tile]) -> None:
        """For an idle pool's next request, which is also left to deal with any failure."""
        ticket = Ticket()
        try:
            with suppress(VlmhostError):
                if not self._pool.load and (lease := self._pool.lend(ticket, 1, (), lambda: False)):
                    lease.lane.send_ahead(tiles)
        finally:
            self._pool.leave(ticket)

    def leave_out(self, replica: Replica, error: Exception) -> bool:
        """Whether any other device is left."""
        has_others = self._pool.has_others(replica)
        if self._pool.leave_out(replica, error) and has_others:
            self._reporter.warn(f"The others take over from {replica.device.name}. {error}")
        return has_others

    def take_in(self, replica: Replica) -> None:
        if self._pool.take_in(replica) and len(self._pool.replicas) > 1:
            self._reporter.warn(f"{replica.device.name} is back.")

    def _attempt(
        self, attempt: _Attempt, plan: AnswerPlan, ticket: Ticket, cancelled: IsCancelled
    ) -> Iterator[Started | Shared | Update]:
        attempt.lease = lease = self._pool.lend(ticket, plan.tokens, plan.prompt.tiles, cancelled)
        if lease is None:
            return
        replica, runner = lease.replica, lease.runner
        entered = replica.concurrency.enter()
        try:
            yield Started(replica.device.name, runner.backend, replica.take_load_ms())
            for reply in plan.completion.run(lease.lane, cancelled, lease.upcoming):
                attempt.has_reply = True
                yield reply
        except BaseException as error:
            lease.lane.abandon()
            if isinstance(error, RunnerError) and not runner.has_failed:  # it refused this one
                raise RequestError(str(error)) from error
            # A request that breaks off ends the runner, unless that is well and others need it.
            if runner.has_failed or self._pool.load == 1:
                replica.stop(only=runner)
            raise
        finally:
            concurrency = round(replica.concurrency.leave(entered), 2)
        replica.finished += 1
        replica.finished_last = True
        if self._pool.failure_of(replica) and not self._pool.has_others(replica):
            self.take_in(replica)
        if concurrency > 1:
            yield Shared(concurrency)

    def _recover(
        self, error: VlmhostError, attempt: _Attempt, ticket: Ticket, cancelled: IsCancelled
    ) -> _Attempt:
        """The next attempt, or else the request's failure."""
        replica = ticket.replica
        assert replica
        has_attempts = attempt.number < _ATTEMPTS
        # Then the runner died, or the link broke, while nothing was asked of it.
        was_idle = attempt.number == 1 and not attempt.has_reply and replica.finished > 0

        if attempt.lease and isinstance(error, RunnerError):
            if has_attempts:
                if not (was_idle and isinstance(error, KilledError)):
                    self._report(error, "Starting the runner again.")
                ticket.alone_on = replica if attempt.number + 1 == _ATTEMPTS else None
                return _Attempt(attempt.number + 1)
            if replica.finished_last:  # a device is blamed for its first request, or two in a row
                replica.finished_last = False
                raise RequestError(str(error)) from error

        ticket.alone_on = None
        if self.leave_out(replica, error):
            return _Attempt()
        self._pool.leave(ticket)
        may_return = isinstance(error, DeviceLostError) and (was_idle or self.device_wait)
        if has_attempts and may_return and self._returns(replica, error, cancelled):
            return _Attempt(attempt.number + 1)
        raise error

    def _returns(self, replica: Replica, error: VlmhostError, cancelled: IsCancelled) -> bool:
        """Wait for a lost device. Asking after a wireless one connects it again."""
        if self.device_wait:
            self._report(error, f"Waiting for {replica.device.name}. Ctrl-C gives up.")
        deadline = time.monotonic() + self.device_wait
        while not (cancelled() or replica.device.is_ready()):
            if time.monotonic() >= deadline:
                return False
            time.sleep(_DEVICE_POLL)
        return True

    def _report(self, error: VlmhostError, plan: str) -> None:
        if error is not self._reported:
            self._reported = error
            self._reporter.warn(f"{error}\n{plan}")
