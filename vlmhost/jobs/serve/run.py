"""One request on its way through the scheduler, as the event loop sees it."""

import asyncio
import dataclasses
import time
from collections.abc import AsyncIterator, Sequence
from functools import partial

from vlmhost.jobs.serve.asker import Question
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.metrics import Metrics
from vlmhost.jobs.serve.results import Piece, Result
from vlmhost.jobs.serve.scheduler import Scheduler
from vlmhost.library.answer import Answer

Event = tuple[int, Piece | Result]
"""The number of an answer, with a piece of its text or, at its end, with all of it."""


class Run:
    """Each of several answers takes its own turn, so the request holds one place in the queue."""

    def __init__(
        self, questions: Sequence[Question], scheduler: Scheduler, metrics: Metrics, *, stream: bool
    ) -> None:
        self._questions = questions
        self._scheduler = scheduler
        self._metrics = metrics
        self._arrived = time.perf_counter()
        self._submit = partial(scheduler.submit, is_streamed=stream)
        self._job = self._submit(questions[0].begin, questions[0].affinity)
        self._cancelled: ApiError | None = None

    def cancel(self, reason: ApiError) -> None:
        self._cancelled = reason
        self._scheduler.cancel(self._job, reason)

    async def events(self) -> AsyncIterator[Event]:
        """An empty piece comes first, as soon as the request is known not to be refused."""
        for number, question in enumerate(self._questions):
            if self._cancelled:
                raise dataclasses.replace(self._cancelled)
            if number:
                self._job = self._submit(question.begin, question.affinity, is_admitted=True)
            event = await self._job.next()
            if not number:
                self._metrics.first_token(time.perf_counter() - self._arrived)
                yield number, Piece()
            reader = question.reader()
            while not isinstance(event, Answer):
                if piece := reader.push(event):
                    yield number, piece
                event = await self._job.next()
            self._metrics.answered(event)
            result = await asyncio.to_thread(reader.finish, event)  # validating can take seconds
            if result.unsent:
                yield number, result.unsent
            yield number, dataclasses.replace(result, repeats_prompt=question.repeats_prompt)
