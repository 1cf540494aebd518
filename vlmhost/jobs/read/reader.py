"""Reads a document with a model that writes DocTags, a few pages at a time."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from PIL import Image, ImageStat

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.progress import Progress, Reporter
from vlmhost.base.settings import Generation
from vlmhost.inputs.page_ranges import PageRanges
from vlmhost.inputs.pages import PagedFile
from vlmhost.inputs.pictures import Picture, PictureSource, as_picture
from vlmhost.inputs.tiles import Tiling
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.jobs.read import doctags
from vlmhost.jobs.read.document import Page
from vlmhost.jobs.read.joining import join
from vlmhost.jobs.read.journal import Journal
from vlmhost.jobs.read.strips import Strip, strips_of
from vlmhost.jobs.read.transcribe import Reading, transcribe
from vlmhost.library.doubts import CUT, EMPTY, LOOP
from vlmhost.library.model import Model
from vlmhost.models.presets import DOCTAGS

DAMAGED = "damaged"

_PROBLEMS = {
    CUT: "it has more text than --max-tokens or the context allows",
    LOOP: "the model began to repeat itself",
    EMPTY: "the model found no text",
}
_FAINTEST_PRINT = 12  # levels of 255

# More would decode a little faster, but the first page comes only once all of them are encoded.
_MOST_AT_ONCE = 4

_Submit = Callable[[Path, Tiling], Future[Reading]]


@dataclass(frozen=True)
class Scan:
    """The pages that are to be read. None is drawn yet."""

    name: str
    file: PagedFile | Picture
    numbers: Sequence[int]

    @classmethod
    def open(cls, source: PictureSource, pages: PageRanges) -> Self:
        if paged := PagedFile.open(source):
            return cls(paged.name, paged, paged.chosen(pages))
        picture = as_picture(source)
        if not pages.among(1):
            raise InputError(f"{picture.name} is a single picture. Leave out --pages.")
        return cls(picture.name, picture, [1])

    def draw(self, number: int) -> Image.Image:
        return (self.file if isinstance(self.file, Picture) else self.file.page(number)).decode()


class Reader:
    def __init__(self, model: Model, generation: Generation, reporter: Reporter) -> None:
        if model.preset is not DOCTAGS:
            raise InputError(
                f"{model.info.name} does not write DocTags, which `read` needs. Use --model "
                f"{defaults.READING_MODEL}, or put a question to this model with `vlmhost ask`."
            )
        self._model = model
        self._reporter = reporter
        self._generation = generation
        spec = BatchSpec([DOCTAGS.prompt], None, True, generation, None)
        self._journal = Journal(spec.settings(model))
        self._has_read = False
        self._at_once = 1  # until the runner has said how many it takes
        self._running: dict[Path, Future[Reading]] = {}  # by their entries in the journal

    def pages(self, scan: Scan, progress: Progress = lambda done, total: None) -> Iterator[Page]:
        """Until `finish`, what has been read is remembered, also by a later process."""
        threads, stopped = ThreadPoolExecutor(_MOST_AT_ONCE), threading.Event()

        def submit(entry: Path, tiling: Tiling) -> Future[Reading]:
            return threads.submit(self._transcribe, entry, tiling, stopped)

        undrawn = deque(scan.numbers)
        begun: deque[Callable[[], Page]] = deque()
        try:
            for done in range(len(scan.numbers)):
                progress(done, len(scan.numbers))
                while undrawn and len(begun) < self._at_once:
                    begun.append(self._begin_page(scan, undrawn.popleft(), submit))
                yield begun.popleft()()
        finally:
            stopped.set()
            threads.shutdown(wait=False, cancel_futures=True)
            self._running.clear()
        progress(len(scan.numbers), len(scan.numbers))

    def finish(self) -> None:
        self._journal.discard()

    def _begin_page(self, scan: Scan, number: int, submit: _Submit) -> Callable[[], Page]:
        """The result waits for the page. Only tiles are kept meanwhile."""
        try:
            image = scan.draw(number)
        except InputError as error:
            if len(scan.numbers) == 1:
                raise
            return partial(Page, number, (1, 1), doctags.serialise([]), (DAMAGED,), str(error))
        label = f"Page {number}" if isinstance(scan.file, PagedFile) else "The picture"
        strips = strips_of(image)
        readings = []
        for part, strip in enumerate(strips, 1):
            self._wait_for_room()
            if len(strips) > 1:
                self._reporter.note(f"[{label} is very long: reading part {part} of {len(strips)}]")
            readings.append(self._begin_reading(strip.of(image), submit))
        size = image.size
        return lambda: _page(number, size, label, strips, [each() for each in readings])

    def _wait_for_room(self) -> None:
        if len(self._running) >= self._at_once:
            wait(self._running.values(), return_when=FIRST_COMPLETED)
        self._running = {at: each for at, each in self._running.items() if not each.done()}

    def _begin_reading(self, image: Image.Image, submit: _Submit) -> Callable[[], Reading]:
        if _is_blank(image):  # the model would make something up
            return lambda: Reading("")
        entry = self._journal.entry(image)
        is_first, self._has_read = not self._has_read, True
        if reading := self._journal.recall(entry):
            if is_first:
                self._reporter.note("Going on from an earlier run, which did not finish.")
            return lambda: reading
        if entry not in self._running:
            tiling = self._model.pictures.attach(image).tiling
            self._at_once = min(self._model.start().lanes, _MOST_AT_ONCE)
            self._running[entry] = submit(entry, tiling)
        return self._running[entry].result

    def _transcribe(self, entry: Path, tiling: Tiling, stopped: threading.Event) -> Reading:
        reading = transcribe(self._model, tiling, self._generation, stopped.is_set)
        if not stopped.is_set():  # or else it may have been cut
            self._journal.keep(entry, reading)
        return reading


def _page(
    number: int,
    size: tuple[int, int],
    label: str,
    strips: Sequence[Strip],
    readings: Sequence[Reading],
) -> Page:
    elements = join(
        [(at, doctags.parse(each.doctags)) for at, each in zip(strips, readings, strict=True)]
    )
    flags = [(at, each.flag) for at, each in zip(strips, readings, strict=True) if each.flag]
    causes = "; ".join(
        (f"from pixel row {at.top} to {at.bottom}, " if len(strips) > 1 else "") + _PROBLEMS[flag]
        for at, flag in flags
    )
    return Page(
        number,
        size,
        doctags.serialise(elements),
        tuple(dict.fromkeys(flag for _, flag in flags)),
        f"{label} was not read whole: {causes}." if flags else None,
    )


def _is_blank(image: Image.Image) -> bool:
    """Stricter than for a screen, whose bars are passed over: a page may hold only its heading."""
    extrema = ImageStat.Stat(image.reduce(4)).extrema
    return all(high - low < _FAINTEST_PRINT for low, high in extrema)
