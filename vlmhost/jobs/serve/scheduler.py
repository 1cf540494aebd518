"""Between the event loop and the devices' threads: limits the queue, and relays the answers."""

import asyncio
import dataclasses
import math
from collections.abc import Callable, Sequence

from vlmhost.base.progress import Reporter
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.results import Piece, pieces_of
from vlmhost.library.answer import Answer
from vlmhost.library.device_pool import Affinity, DevicePool, DeviceStatus
from vlmhost.library.model import Model

Begin = Callable[[Model], Answer]
"""Prepares a request's pictures and prompt, and asks that model. Any thread may call it."""


class Job:
    """One request. Its events are pieces of text, and then the whole answer or an error.

    Unless it `is_streamed`, only an empty piece comes before the end, so that it can begin again
    on another device.
    """

    behind = math.inf

    def __init__(
        self, begin: Begin, affinity: Affinity, is_streamed: bool, on_end: Callable[["Job"], None]
    ) -> None:
        self.affinity = affinity
        self._begin = begin
        self._is_streamed = is_streamed
        self._on_end = on_end
        self._cancelled = False
        self._has_begun = False
        self._answer: Answer | None = None
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[Piece | Answer | ApiError] = asyncio.Queue()

    async def next(self) -> Piece | Answer:
        await asyncio.sleep(0)  # a backlog of pieces must not keep the loop from seeing a hang-up
        event = await self._events.get()
        if isinstance(event, ApiError):
            raise dataclasses.replace(event)  # itself, it would hold this frame in a cycle
        return event

    def stop(self, reason: ApiError) -> None:
        self._post(reason)
        self._cancelled = True
        if answer := self._answer:
            answer.cancel()

    def run(self, model: Model) -> None:
        self._answer = answer = self._begin(model)
        if self._cancelled:
            answer.cancel()
        for piece in pieces_of(answer):
            if self._is_streamed or not self._has_begun:
                self._post(piece if self._is_streamed else Piece())
            self._has_begun = True

    def can_repeat(self) -> bool:
        return not self._cancelled and not (self._is_streamed and self._has_begun)

    def finish(self, error: Exception | None) -> None:
        answer, self._answer = self._answer, None
        self._on_end(self)  # before its client hears of the end, and sends the next
        if error:
            self._post(dataclasses.replace(ApiError.of(error)))  # without the frames' pictures
            return
        assert answer is not None
        if not self._is_streamed:
            self._post(Piece(answer.text))
        self._post(answer)

    def _post(self, event: Piece | Answer | ApiError) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._events.put_nowait, event)


class Scheduler:
    def __init__(self, models: Sequence[Model], queue: int, reporter: Reporter) -> None:
        self.model = models[0]  # all have its name, context and way to prepare a request
        self._queue = queue
        self._jobs: set[Job] = set()  # waiting or running
        self._pool = DevicePool[Job](models, reporter)

    def wait_until_started(self) -> None:
        self._pool.wait_until_started()

    @property
    def load(self) -> int:
        return len(self._jobs)

    @property
    def free_lanes(self) -> int:
        return max(0, self._pool.lanes - self.load)

    def devices(self) -> list[DeviceStatus]:
        return self._pool.status()

    def is_ready(self) -> bool:
        """Whether any device answers. Asking one can take seconds."""
        likeliest_first = sorted(self.devices(), key=lambda each: not each.is_up)
        return any(each.model.device.is_ready() for each in likeliest_first)

    def submit(
        self, begin: Begin, affinity: Affinity, *, is_streamed: bool, is_admitted: bool = False
    ) -> Job:
        """The further answers of a request that `is_admitted` get in even if the queue is full."""
        if self.load >= self._pool.lanes + self._queue and not is_admitted:
            raise ApiError(429, "The queue is full. Try again soon.", "rate_limit_exceeded")
        job = Job(begin, affinity, is_streamed, self._jobs.discard)
        self._jobs.add(job)
        self._pool.submit(job)
        return job

    def cancel(self, job: Job, reason: ApiError) -> None:
        """Take it out of the queue, or stop its answer."""
        job.stop(reason)
        if self._pool.withdraw(job):
            self._jobs.discard(job)

    def cancel_all(self) -> None:
        for job in self._jobs.copy():
            self.cancel(job, ApiError(503, "The server is shutting down."))

    def close(self) -> None:
        self.cancel_all()
        self._pool.close()
