"""A batch's questions as tasks for the model, and their answers as records."""

import threading
from collections.abc import Generator, Iterator, Sequence
from functools import partial

from vlmhost.base.errors import InputError
from vlmhost.inputs.tiles import Tiling
from vlmhost.jobs.batch.documents import Shown, shown_pages
from vlmhost.jobs.batch.jobs import Job, count_questions
from vlmhost.jobs.batch.pages import page_name
from vlmhost.jobs.batch.records import Record
from vlmhost.jobs.batch.sources import Sources
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.jobs.terminal.printer import why_cut
from vlmhost.library.doubts import CUT
from vlmhost.library.model import Model
from vlmhost.library.request import Request
from vlmhost.library.submission import Complete, Submission, Task
from vlmhost.library.supervisor import RequestError
from vlmhost.library.ticket import Affinity
from vlmhost.library.yes_no import evidence_for

# Questions in flight for each device. Fewer in order, where a slow one keeps later answers unsaved.
_MAX_ORDERED, _MAX_UNORDERED = 32, 128

Answered = tuple[Job, Record]


def answer_all(
    jobs: Sequence[Job], model: Model, spec: BatchSpec, sources: Sources
) -> Generator[Answered, None, None]:
    """One record for each question. If the last device fails too, its error is raised."""
    in_order = model.devices == 1
    window = _MAX_ORDERED if in_order else _MAX_UNORDERED
    tasks = _tasks(jobs, model, spec, sources)
    # A split picture's answer would wait for its neighbours' many tiles, so the first goes alone.
    width = 1 if spec.split and in_order else window
    with (
        model,
        Submission[Answered](
            model, tasks, lambda: width * model.devices, in_order=in_order
        ) as answers,
    ):
        model.start()  # while the first pictures are tiled
        for answered in answers:
            width = window
            yield answered


def _tasks(
    jobs: Sequence[Job], model: Model, spec: BatchSpec, sources: Sources
) -> Iterator[Task[Shown | InputError, Answered]]:
    remaining = count_questions(jobs)
    for job in jobs:
        picture = _SharedPicture(job, model, spec, sources)
        affinity = Affinity(job.image, [job.image])  # so that it is encoded only once
        for prompt in job.prompts:
            remaining -= 1
            yield Task(picture.shown, partial(_ask, job, prompt, spec), affinity, remaining)


class _SharedPicture:
    """Tiled once for all the questions about it."""

    def __init__(self, job: Job, model: Model, spec: BatchSpec, sources: Sources) -> None:
        self._image, self._prompts = job.image, job.prompts
        self._examine = partial(
            evidence_for, constraint=spec.constraint, finder=model.pictures.layers
        )
        self._sources = sources
        self._context = model.context
        self._attach = partial(model.pictures.attach, split=spec.split)
        self._lock = threading.Lock()
        self._outcome: Shown | InputError | None = None

    def shown(self) -> Shown | InputError:
        with self._lock:
            if self._outcome is None:
                try:
                    pages = self._sources.pages_together(self._image)
                    self._outcome = (
                        shown_pages(pages, self._tile, self._context) if pages else self._alone()
                    )
                except InputError as error:
                    self._outcome = InputError(str(error))  # without its frames, and their pixels
            return self._outcome

    def _alone(self) -> Shown:
        attached = self._attach(self._sources.read(self._image))
        evidence = {prompt: self._examine(prompt, shown=[attached]) for prompt in self._prompts}
        return Shown([attached.tiling], evidence=evidence)

    def _tile(self, page: int) -> Tiling:
        return self._attach(self._sources.read(page_name(self._image, page))).tiling


def _ask(
    job: Job, prompt: str, spec: BatchSpec, picture: Shown | InputError, complete: Complete
) -> Iterator[Answered]:
    yield job, {"image": job.image, "prompt": prompt} | _outcome(prompt, spec, picture, complete)


def _outcome(
    prompt: str, spec: BatchSpec, picture: Shown | InputError, complete: Complete
) -> Record:
    if isinstance(picture, InputError):
        return {"error": str(picture)}
    try:
        messages = spec.messages(prompt, picture.tilings)
        evidence = picture.evidence.get(prompt)
        answer = complete(Request(messages, spec.generation, spec.constraint, evidence=evidence))
        answer.wait()
    except (InputError, RequestError) as error:
        return {"error": str(error)}
    if not answer.schema_error:
        return answer.to_dict() | picture.about
    is_cut = CUT in answer.flags
    error_text = why_cut(answer, spec.generation.max_tokens) if is_cut else answer.schema_error
    return {"error": error_text, "schema_error": answer.schema_error}
