"""The one way to put many requests to a model: `batch`, `eval`, `read` and `serve` all use it."""

import dataclasses
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Self, TypeVar

from vlmhost.base.cancel import CancelToken
from vlmhost.library.answer import Answer
from vlmhost.library.model import Model
from vlmhost.library.request import Request
from vlmhost.library.ticket import NO_AFFINITY, Affinity, Ticket

Prepared = TypeVar("Prepared")
Event = TypeVar("Event")

Complete = Callable[[Request], Answer]

_MOST_PREPARERS = 4  # each may hold a whole decoded photo
_WAIT = 0.1  # seconds; Ctrl-C cannot end an endless wait on Windows


@dataclass(frozen=True)
class Task(Generic[Prepared, Event]):
    prepare: Callable[[], Prepared]  # decodes and tiles, shortly before the task's turn
    run: Callable[[Prepared, Complete], Iterable[Event]]  # asks, on a thread of its own
    affinity: Affinity = NO_AFFINITY
    remaining: float = math.inf  # how many tasks come after it, if that is known


@dataclass(eq=False)
class _Active(Generic[Event]):
    ticket: Ticket
    events: deque[Event] = field(default_factory=deque)
    afterwards: list[Event] = field(default_factory=list)  # those that followed it among the tasks
    error: BaseException | None = None
    has_ended: bool = False


class Submission(Generic[Event]):
    """Takes tasks as the devices get room for them. Iterate over it for their events.

    What a task raises is raised in the place of its next event. An event that needs no request can
    stand among the tasks, and comes out in its place.
    """

    def __init__(
        self,
        model: Model,
        tasks: Iterable[Task[Any, Event] | Event],
        width: Callable[[], int],
        *,
        in_order: bool = True,
        parent: CancelToken | None = None,
        preparers: Executor | None = None,
        on_change: Callable[[], None] | None = None,
    ) -> None:
        """`width` is the most tasks that may be begun and not yet read to their end.

        Unless `in_order`, events come as they happen. For a reader that cannot block, `on_change`
        is called, from any thread, when `take` has something to do.
        """
        self._model = model
        self._tasks: Iterator[Task[Any, Event] | Event] | None = iter(tasks)
        self._width = width
        self._in_order = in_order
        self._cancel_token = CancelToken(parent)
        self._preparers = preparers or ThreadPoolExecutor(min(model.devices, _MOST_PREPARERS))
        self._changed = threading.Event()
        self._on_change = on_change or self._changed.set
        self._active: list[_Active[Event]] = []

    def __enter__(self) -> Self:
        try:
            self.feed()
        except BaseException:
            self.cancel()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def __iter__(self) -> Iterator[Event]:
        while not self.has_ended:
            self._changed.clear()
            yield from self.take()
            if self._active and not self._active[0].has_ended:
                self._changed.wait(_WAIT)

    @property
    def has_ended(self) -> bool:
        return self._tasks is None and not self._active

    def cancel(self) -> None:
        """Begin no more tasks, and cancel the answers of those that are under way."""
        self._cancel_token.cancel()
        self._tasks = None
        for active in self._active:
            if self._model.pool.withdraw(active.ticket):
                active.has_ended = True
        self._on_change()

    def take(self) -> Iterator[Event]:
        """The events that are ready, without waiting."""
        self.feed()
        for active in list(self._active):
            has_ended = active.has_ended  # read first, or its last events could be missed
            while active.events:
                yield active.events.popleft()
            if has_ended:
                self._active.remove(active)
                if active.error:
                    raise active.error
                yield from active.afterwards
                self.feed()
            elif self._in_order:
                return

    def feed(self) -> None:
        """Queue tasks until one has to wait for admission, or there is something to read first."""
        while self._tasks and len(self._active) < self._width():
            if self._active and (self._active[0].has_ended or self._active[-1].ticket.on_admitted):
                return
            self._cancel_token.raise_if_cancelled()
            if (task := next(self._tasks, None)) is None:
                self._tasks = None
                return
            if not isinstance(task, Task):
                if not self._active:
                    self._active.append(_Active(Ticket(), has_ended=True))
                self._active[-1].afterwards.append(task)
                continue
            active = _Active[Event](Ticket(task.affinity, task.remaining))
            active.ticket.on_admitted = partial(self._begin, task, active)
            self._active.append(active)
            self._model.pool.enter(active.ticket)

    def _begin(self, task: Task[Any, Event], active: _Active[Event]) -> None:
        prepared = self._preparers.submit(self._prepare, task)
        arguments = [prepared, task.run, active]  # not the task, which may hold a decoded picture
        threading.Thread(target=self._run, args=arguments, daemon=True).start()
        self._on_change()

    def _prepare(self, task: Task[Any, Event]) -> Any:
        self._cancel_token.raise_if_cancelled()
        return task.prepare()

    def _run(
        self,
        prepared: Future[Prepared],
        run: Callable[[Prepared, Complete], Iterable[Event]],
        active: _Active[Event],
    ) -> None:
        answer: Answer | None = None

        def complete(request: Request) -> Answer:
            nonlocal answer
            if answer is not None:  # a task has one ticket, and so one lane
                answer._cancel_and_wait()
            own = dataclasses.replace(request, cancel_token=CancelToken(self._cancel_token))
            answer = self._model.complete(own, active.ticket)
            return answer

        try:
            for event in run(prepared.result(), complete):
                active.events.append(event)
                self._on_change()
        except BaseException as error:  # or else the task would seem to be done
            active.error = error
        finally:
            if answer is not None:
                answer._abandon()
            self._model.pool.leave(active.ticket)
            active.has_ended = True
            self._on_change()
