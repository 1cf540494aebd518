"""Spreads a request's answers over the lanes that are free, so that they are decoded together."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Sequence

from vlmhost.jobs.serve.asker import Question
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.metrics import Metrics
from vlmhost.jobs.serve.run import Event, Run
from vlmhost.jobs.serve.scheduler import Scheduler


class FanOut:
    """On a busy server it is a single run, which holds one place in the queue."""

    def __init__(
        self, questions: Sequence[Question], scheduler: Scheduler, metrics: Metrics, *, stream: bool
    ) -> None:
        width = max(1, min(len(questions), scheduler.free_lanes))
        self._runs: list[Run] = []
        try:
            for first in range(width):
                self._runs.append(Run(questions[first::width], scheduler, metrics, stream=stream))
        except ApiError as refusal:
            self.cancel(dataclasses.replace(refusal))  # a device may have been lost meanwhile
            raise

    def cancel(self, reason: ApiError) -> None:
        for run in self._runs:
            run.cancel(reason)

    async def events(self) -> AsyncIterator[Event]:
        """Those of all the runs, as they come, after the first answer's empty piece."""
        streams = [run.events() for run in self._runs]
        yield await anext(streams[0])

        async def next_of(first: int) -> Event | None:
            event = await anext(streams[first], None)
            return None if event is None else (first + event[0] * len(streams), event[1])

        awaited = {asyncio.create_task(next_of(first)): first for first in range(len(streams))}
        try:
            while awaited:
                done, _ = await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    first = awaited.pop(task)
                    if event := task.result():
                        yield event
                        awaited[asyncio.create_task(next_of(first))] = first
        finally:
            for task in awaited:
                task.cancel()
