"""Feeds a batch's questions to the devices, and hands the results to the caller's thread.

The next few pictures are decoded and tiled in the background.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.constraints.schema import Schema
from vlmhost.inputs.tiles import Tiling
from vlmhost.jobs.batch.jobs import Job, count_questions
from vlmhost.jobs.batch.results import Record
from vlmhost.jobs.batch.sources import Sources
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.jobs.terminal.printer import why_cut
from vlmhost.library.device_pool import Affinity, DevicePool, RequestError
from vlmhost.library.model import Model
from vlmhost.protocol import MAX_LANES

_MAX_THREADS = 4  # each may hold a whole decoded photo

# On one device results keep their order, so those that are quick wait in memory behind a slow one.
_MOST_UNREPORTED = 4 * MAX_LANES


@dataclass(eq=False)
class _Question:
    """A task of the pool."""

    job: Job
    prompt: str
    behind: float
    affinity: Affinity
    tiling: Tiling | None
    ask: Callable[["_Question", Model], Record]
    changed: threading.Event
    has_begun: bool = False
    is_finished: bool = False
    outcome: Record | Exception | None = None

    def run(self, model: Model) -> None:
        self.has_begun = True
        self.changed.set()
        self.outcome = self.ask(self, model)

    def can_repeat(self) -> bool:
        return True

    def finish(self, error: Exception | None) -> None:
        if error:
            is_its_own = isinstance(error, InputError | RequestError) and self.has_begun
            self.outcome = {"error": str(error)} if is_its_own else error
        self.tiling = None
        self.is_finished = True
        self.changed.set()

    def record(self) -> Record:
        if isinstance(self.outcome, Exception):
            raise self.outcome
        assert self.outcome is not None
        stamp = {"stamp": self.job.stamp} if self.job.stamp else {}
        return {"image": self.job.image, "prompt": self.prompt} | self.outcome | stamp


def answer_all(
    jobs: Sequence[Job],
    models: Sequence[Model],
    spec: BatchSpec,
    sources: Sources,
    reporter: Reporter,
) -> Generator[tuple[Job, Record], None, None]:
    """One record for each question. If the last device fails too, its error is raised."""

    def prepare(image: str) -> Tiling:
        return models[0].pictures.attach(sources.read(image), split=spec.split).tiling

    with DevicePool[_Question](models, reporter) as pool:
        yield from _Feeder(jobs, prepare, pool, len(models), spec).results()


class _Feeder:
    def __init__(
        self,
        jobs: Sequence[Job],
        prepare: Callable[[str], Tiling],
        pool: DevicePool[_Question],
        devices: int,
        spec: BatchSpec,
    ) -> None:
        self._jobs = deque(jobs)
        self._unasked = count_questions(jobs)
        self._prepare = prepare
        self._pool = pool
        self._devices = devices
        self._spec = spec
        self._threads = ThreadPoolExecutor(min(devices, _MAX_THREADS))
        self._preparing: deque[tuple[Job, Future[Tiling]]] = deque()
        self._unreported: deque[_Question] = deque()
        self._changed = threading.Event()
        self._is_closed = False

    def results(self) -> Generator[tuple[Job, Record], None, None]:
        try:
            while self._unasked or self._unreported:
                self._changed.clear()
                self._submit_prepared()
                self._prepare_more()
                if question := self._finished():
                    self._unreported.remove(question)
                    yield question.job, question.record()
                else:
                    self._changed.wait()
        finally:
            self._is_closed = True
            self._threads.shutdown(wait=False, cancel_futures=True)

    def _finished(self) -> _Question | None:
        for question in self._unreported:
            if question.is_finished:
                return question
            if self._devices == 1:
                break
        return None

    def _prepare_more(self) -> None:
        if self._devices == 1 and len(self._unreported) >= _MOST_UNREPORTED:
            return
        waiting = {each.job.image for each in self._unreported if not each.has_begun}
        while self._jobs and len(waiting) + len(self._preparing) <= self._devices:
            job = self._jobs.popleft()
            future = self._threads.submit(self._prepare, job.image)
            future.add_done_callback(lambda _: self._changed.set())
            self._preparing.append((job, future))

    def _submit_prepared(self) -> None:
        while self._preparing and self._preparing[0][1].done():
            job, future = self._preparing.popleft()
            error = future.exception()
            tiling = None if error else future.result()
            affinity = Affinity(job.image, [job.image])  # so that it is encoded only once
            for prompt in job.prompts:
                self._unasked -= 1
                question = _Question(
                    job, prompt, self._unasked, affinity, tiling, self._ask, self._changed
                )
                self._unreported.append(question)
                if isinstance(error, Exception):  # such as the loss of the device that has it
                    question.has_begun = True
                    question.finish(error)
                else:
                    self._pool.submit(question)

    def _ask(self, question: _Question, model: Model) -> Record:
        spec = self._spec
        assert question.tiling is not None
        following = self._pool.claim_next(model)
        upcoming = following.tiling if following else None
        answer = model.complete(
            spec.messages(question.prompt, [question.tiling]),
            spec.generation,
            spec.constraint,
            upcoming=upcoming.tiles if upcoming else (),
            cancelled=lambda: self._is_closed,
        )
        if isinstance(spec.constraint, Schema) and answer.finish_reason != "stop":
            return {"error": why_cut(answer, spec.generation.max_tokens)}
        return {"error": answer.schema_error} if answer.schema_error else answer.to_dict()
