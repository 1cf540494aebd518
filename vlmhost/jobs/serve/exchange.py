"""From an HTTP request for answers to its response, whole or streamed, on any of the routes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from vlmhost.jobs.serve.answers import Answers, Event
from vlmhost.jobs.serve.asker import Question
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.intake import Body, Intake
from vlmhost.jobs.serve.metrics import Metrics
from vlmhost.jobs.serve.replies import ReplyFormat
from vlmhost.jobs.serve.results import Piece, Result
from vlmhost.library.model import Model

Plan = tuple[Sequence[Question], ReplyFormat]

_UNCACHED = {"Cache-Control": "no-cache"}
_HUNG_UP = 499


class Exchange:
    def __init__(self, model: Model, queue: int, metrics: Metrics) -> None:
        self._model = model
        self._queue = queue
        self._metrics = metrics
        self._intake = Intake()
        # A decoded picture can take hundreds of megabytes. A lock would not do, since malloc keeps
        # what a thread has freed for that thread.
        self._preparer = ThreadPoolExecutor(1)
        self._open: dict[asyncio.Task[None], Answers] = {}  # by the task that awaits a hang-up

    def shut_down(self) -> None:
        for answers in self._open.values():
            answers.cancel(ApiError(503, "The server is shutting down."))

    async def answer(
        self, request: Request, kind: type[Body], plan: Callable[[Body], Plan]
    ) -> Response:
        try:
            with ExitStack() as held:
                body = await self._intake.read(request, kind, held)
                questions, reply = plan(body)
                if self._model.pool.load >= self._model.pool.lanes + self._queue:
                    raise ApiError(429, "The queue is full. Try again soon.", "rate_limit_exceeded")
                answers = Answers(
                    self._model,
                    questions,
                    self._preparer,
                    self._metrics,
                    is_streamed=bool(body.stream),
                )
                watcher = asyncio.create_task(_cancel_on_hang_up(request, answers, held.pop_all()))
            self._open[watcher] = answers
            watcher.add_done_callback(self._open.pop)

            events = answers.events()
            await anext(events)  # a refusal comes first, and so gets its own status
            if body.stream:
                stream = self._stream(events, reply, len(questions))
                return StreamingResponse(stream, headers=_UNCACHED, media_type="text/event-stream")
            results = {number: each async for number, each in events if isinstance(each, Result)}
        except ApiError as error:
            self._metrics.ended(error.status)
            raise
        self._metrics.ended(200)
        return JSONResponse(reply.whole([results[number] for number in sorted(results)]))

    async def _stream(
        self, events: AsyncIterator[Event], reply: ReplyFormat, answers: int
    ) -> AsyncIterator[str]:
        results, status = [], _HUNG_UP
        try:
            # Answers begin in any order, but OpenAI's client lists them as they first appear.
            yield "".join(reply.piece(number, Piece()) for number in range(answers))
            async for number, event in events:
                if isinstance(event, Result):
                    results.append(event)
                    yield reply.end(number, event)
                elif event:
                    yield reply.piece(number, event)
            status, last = 200, reply.closing(results)
        except ApiError as error:
            status, last = error.status, reply.failure(error)
        finally:
            self._metrics.ended(status)
        yield last


async def _cancel_on_hang_up(request: Request, answers: Answers, held: ExitStack) -> None:
    """The server also reports a disconnect when the response is complete, which ends this task."""
    with held:
        while (await request.receive())["type"] != "http.disconnect":
            pass
    answers.cancel(ApiError(_HUNG_UP, "The client hung up."))
