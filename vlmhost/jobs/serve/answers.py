"""The answers to one HTTP request, from the model's threads to the event loop."""

import asyncio
import dataclasses
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial

from vlmhost.jobs.serve.asker import Question
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.metrics import Metrics
from vlmhost.jobs.serve.results import Piece, Reader, Result, pieces_of
from vlmhost.library.model import Model
from vlmhost.library.request import Request
from vlmhost.library.submission import Complete, Submission, Task

Event = tuple[int, Piece | Result]
"""The number of an answer, with a piece of its text or, at its end, with all of it."""

_Prepared = tuple[Request, Reader] | ApiError


class Answers:
    """They share the lanes that are free now. On a busy server they take one place in the queue."""

    def __init__(
        self,
        model: Model,
        questions: Sequence[Question],
        preparer: Executor,
        metrics: Metrics,
        *,
        is_streamed: bool,
    ) -> None:
        self._metrics = metrics
        self._is_streamed = is_streamed
        self._arrived = time.perf_counter()
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._cancelled: ApiError | None = None
        tasks = (
            Task(partial(_prepare, each), partial(self._answer, number, each), each.affinity)
            for number, each in enumerate(questions)
        )
        width = max(1, model.pool.lanes - model.pool.load)
        self._submission = Submission[Event | ApiError](
            model, tasks, lambda: width, in_order=False, preparers=preparer, on_change=self._wake
        )
        self._submission.feed()

    def cancel(self, reason: ApiError) -> None:
        self._cancelled = self._cancelled or reason
        self._submission.cancel()

    async def events(self) -> AsyncIterator[Event]:
        """As they come. Each answer begins with an empty piece, when it has its first token."""
        with self._submission:
            while not self._submission.has_ended:
                await self._changed.wait()
                self._changed.clear()
                self._raise(self._cancelled)
                for event in self._submission.take():
                    if isinstance(event, ApiError):
                        self._raise(event)
                    else:
                        yield event
                    await asyncio.sleep(0)  # a backlog must not keep the loop from seeing a hang-up
                    self._raise(self._cancelled)
        self._raise(self._cancelled)

    def _answer(
        self, number: int, question: Question, prepared: _Prepared, complete: Complete
    ) -> Iterator[Event | ApiError]:
        if isinstance(prepared, ApiError):
            yield prepared
            return
        request, reader = prepared
        try:
            answer = complete(request)
            next(iter(answer), None)
            if not number:
                self._metrics.first_token(time.perf_counter() - self._arrived)
            yield number, Piece()
            for piece in pieces_of(answer) if self._is_streamed else [Piece(answer.text)]:
                if shown := reader.push(piece):
                    yield number, shown
            if answer.finish_reason == "cancelled":
                return
            self._metrics.answered(answer)
            result = reader.finish(answer)
        except Exception as error:
            yield _detached(error)
            return
        if result.unsent:
            yield number, result.unsent
        yield number, dataclasses.replace(result, repeats_prompt=question.repeats_prompt)

    def _wake(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._changed.set)

    @staticmethod
    def _raise(error: ApiError | None) -> None:
        if error:
            raise _detached(error)


def _prepare(question: Question) -> _Prepared:
    try:
        return question.prepare()
    except Exception as error:
        return _detached(error)


def _detached(error: Exception) -> ApiError:
    """A copy with no traceback, whose frames would keep their pictures in memory."""
    return dataclasses.replace(ApiError.of(error))
