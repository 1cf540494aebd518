"""Shares requests among devices that hold the same model. `batch`, `eval` and `serve` use it.

Requests are taken in order of arrival, as many on each device as its runner has lanes. A device
that fails is left out until it answers again, and its requests go to the others.
"""

import itertools
import threading
from collections import deque
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, Protocol, Self, TypeVar

from vlmhost.base.errors import DeviceLostError, InputError, RunnerError, VlmhostError
from vlmhost.base.progress import Reporter
from vlmhost.library.model import Model
from vlmhost.protocol import MAX_LANES

# Seconds between two tries of a device that is left out.
_RETRY_LOST = 2.0
_RETRY_FAULTY = 60.0

_REMEMBERED_KEYS = 4096


class RequestError(RunnerError):
    """The runner failed on this request, and is not known to fail on others."""


@dataclass(frozen=True)
class Affinity:
    """Keeps requests that share a picture or a conversation on the device that has it cached."""

    key: Hashable = None  # what this request leaves in the cache
    follows: Sequence[Hashable] = ()  # the keys of earlier requests, the most useful first


NO_AFFINITY = Affinity()


class Task(Protocol):
    affinity: Affinity
    behind: float  # how many more are to come; infinite if that is not known

    def run(self, model: Model) -> None:
        """Ask, and read the whole answer."""

    def can_repeat(self) -> bool:
        """After a run that failed."""

    def finish(self, error: Exception | None) -> None:
        """Called once, on any thread, and must not block.

        A device's failure comes here only if no device is left, or the task cannot be repeated.
        """


T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class DeviceStatus:
    model: Model
    is_up: bool
    running: int
    finished: int


@dataclass(eq=False)
class _Member:
    model: Model
    threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(MAX_LANES))
    lanes: int = 0  # until its runner has first started
    retry_after: float | None = None  # seconds; only while it is left out
    running: int = 0
    finished: int = 0
    last_turn: int = 0
    is_reserved: bool = False  # for a request that runs alone
    answered_last: bool = False

    @property
    def is_out(self) -> bool:
        return self.retry_after is not None

    @property
    def has_room(self) -> bool:
        return self.running < self.lanes and not self.is_reserved


@dataclass(eq=False)
class _Entry(Generic[T]):
    task: T
    alone_on: _Member | None = None  # where it failed beside others, and is to be tried alone


class DevicePool(Generic[T]):
    """Starts the models in the background, and closes them at its own end."""

    def __init__(self, models: Sequence[Model], reporter: Reporter) -> None:
        self._reporter = reporter
        self._members = [_Member(model) for model in models]
        self._changed = threading.Condition()
        self._queue: deque[_Entry[T]] = deque()
        self._homes: dict[Hashable, _Member] = {}  # the least recently used first
        self._turns = itertools.count(1)
        self._is_closed = False
        self._start_error: Exception | None = None  # set once every device has failed to start
        # Daemons, since one may be deep in a deployment when all is done.
        self._keepers = [
            threading.Thread(target=self._keep, args=[member], daemon=True)
            for member in self._members
        ]
        for keeper in self._keepers:
            keeper.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Tasks that wait are dropped, and answers that are under way are cancelled."""
        with self._changed:
            self._is_closed = True
            self._queue.clear()
            self._changed.notify_all()
        for keeper in self._keepers:
            keeper.join(0.5)

    def wait_until_started(self) -> None:
        """Until each device has started or failed. Raises if all have failed."""
        with self._changed:
            self._changed.wait_for(lambda: all(m.lanes or m.is_out for m in self._members))
            if self._start_error:
                raise self._start_error

    @property
    def lanes(self) -> int:
        """How many tasks can run at once."""
        with self._changed:
            return sum(member.lanes for member in self._usable())

    def status(self) -> list[DeviceStatus]:
        with self._changed:
            return [
                DeviceStatus(m.model, m.lanes > 0 and not m.is_out, m.running, m.finished)
                for m in self._members
            ]

    def submit(self, task: T) -> None:
        with self._changed:
            self._queue.append(_Entry(task))
            self._dispatch()

    def withdraw(self, task: T) -> bool:
        """Whether it was waiting. Then it is neither run nor finished."""
        with self._changed:
            if entry := next((each for each in self._queue if each.task is task), None):
                self._queue.remove(entry)
                self._dispatch()
            return entry is not None

    def claim_next(self, model: Model) -> T | None:
        """For a device with one lane, its next task, whose pictures can then travel early."""
        with self._changed:
            (member,) = (each for each in self._members if each.model is model)
            if member.lanes > 1:
                return None
            for entry in self._queue:
                home = self._home(entry, self._usable())
                if home is member or (home is None and self._is_fair(entry, member)):
                    self._remember(entry.task.affinity.key, member)
                    return entry.task
            return None

    def _usable(self) -> list[_Member]:
        """When all are left out, each request tries one, so that none waits for ever."""
        present = [member for member in self._members if not member.is_out]
        return [member for member in present or self._members if member.lanes]

    def _dispatch(self) -> None:
        while self._start_error and self._queue:
            self._queue.popleft().task.finish(self._start_error)
        usable = self._usable()
        free = [member for member in usable if member.has_room and not self._is_closed]
        for entry in list(self._queue) if free else ():
            home = self._home(entry, usable)
            able = [member for member in free if self._can_take(member, entry, home)]
            if able:
                self._begin(entry, min(able, key=lambda each: (each.running, each.last_turn)))
            # Later tasks must not keep busy the device that this one waits for.
            free = [member for member in free if member.has_room and (able or member is not home)]
            if not free:
                return

    def _home(self, entry: _Entry[T], usable: Sequence[_Member]) -> _Member | None:
        homes = [entry.alone_on, *map(self._homes.get, entry.task.affinity.follows)]
        return next((home for home in homes if home in usable), None)

    def _can_take(self, member: _Member, entry: _Entry[T], home: _Member | None) -> bool:
        if home is None:
            return self._is_fair(entry, member)
        return member is home and not (entry.alone_on is member and member.running)

    def _is_fair(self, entry: _Entry[T], member: _Member) -> bool:
        """A device takes on more only if each other is left as many, so that all end together."""
        others = sum(not each.is_out for each in self._members if each is not member)
        return entry.task.behind >= member.running * others

    def _remember(self, key: Hashable, member: _Member) -> None:
        if key is not None:
            self._homes.pop(key, None)
            self._homes[key] = member
        if len(self._homes) > _REMEMBERED_KEYS:
            del self._homes[next(iter(self._homes))]

    def _begin(self, entry: _Entry[T], member: _Member) -> None:
        self._queue.remove(entry)
        self._remember(entry.task.affinity.key, member)
        member.running += 1
        member.last_turn = next(self._turns)
        member.is_reserved = entry.alone_on is member
        member.threads.submit(self._run, entry, member)

    def _run(self, entry: _Entry[T], member: _Member) -> None:
        try:
            self._attempt(entry, member)
        except Exception as error:
            self._end(entry, member, error)
        else:
            self._end(entry, member, None)

    def _attempt(self, entry: _Entry[T], member: _Member) -> None:
        """The device is to blame if it fails at its first request, or at two in a row."""
        try:
            entry.task.run(member.model)
        except RunnerError as error:
            if not (_ran_alone(entry, member) and member.answered_last):
                raise
            member.answered_last = False
            member.model.start()  # a runner that no longer starts is not the request's fault
            raise RequestError(str(error)) from error
        member.answered_last = True

    def _end(self, entry: _Entry[T], member: _Member, error: Exception | None) -> None:
        with self._changed:
            member.running -= 1
            member.is_reserved = False
            if error is None and all(each.is_out for each in self._members):
                self._take_in(member)
            if error and self._goes_on(entry, member, error) and entry.task.can_repeat():
                self._queue.appendleft(entry)
            else:
                member.finished += error is None
                entry.task.finish(error)
            self._dispatch()

    def _goes_on(self, entry: _Entry[T], member: _Member, error: Exception) -> bool:
        """Deals with a failure, and says whether another attempt might succeed."""
        if isinstance(error, InputError | RequestError) or not isinstance(error, VlmhostError):
            return False
        if isinstance(error, RunnerError) and not _ran_alone(entry, member):
            entry.alone_on = member  # another request may have brought the runner down
            return True
        return self._leave_out(member, error)

    def _leave_out(self, member: _Member, error: Exception) -> bool:
        """Whether any other device is left."""
        has_others = any(not each.is_out for each in self._members if each is not member)
        if has_others and not (member.is_out or self._is_closed):
            self._reporter.warn(f"The others take over from {member.model.device.name}. {error}")
        member.retry_after = _RETRY_LOST if isinstance(error, DeviceLostError) else _RETRY_FAULTY
        if all(each.is_out and not each.lanes for each in self._members):
            self._start_error = error
        self._changed.notify_all()
        return has_others

    def _take_in(self, member: _Member) -> None:
        if member.is_out and len(self._members) > 1 and not self._is_closed:
            self._reporter.warn(f"{member.model.device.name} is back.")
        member.retry_after = self._start_error = None

    def _keep(self, member: _Member) -> None:
        """A device's own thread: it starts the runner, and again after each drop-out."""
        with member.threads, member.model:  # closing the model ends the threads' answers
            self._start(member)
            while self._awaits_retry(member):
                if member.model.device.is_ready():  # which reconnects a wireless one
                    self._start(member)

    def _start(self, member: _Member) -> None:
        try:
            lanes = member.model.start().lanes
        except Exception as error:
            with self._changed:
                self._leave_out(member, error)
                self._dispatch()
            return
        with self._changed:
            member.lanes = lanes
            self._take_in(member)
            self._changed.notify_all()
            self._dispatch()

    def _awaits_retry(self, member: _Member) -> bool:
        """Waits until the device has been out for a while. False once the pool is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or member.is_out)
            return not self._changed.wait_for(lambda: self._is_closed, member.retry_after)


def _ran_alone(entry: _Entry[T], member: _Member) -> bool:
    return member.lanes == 1 or entry.alone_on is member
