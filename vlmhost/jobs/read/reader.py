"""Reads a document with a model that writes DocTags, a few pages at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from PIL import Image, ImageStat

from vlmhost.base import defaults
from vlmhost.base.cancel import CancelToken
from vlmhost.base.errors import InputError
from vlmhost.base.progress import Progress, Reporter
from vlmhost.base.settings import Generation
from vlmhost.families.smolvlm.doctags import DOCTAGS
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
from vlmhost.library.submission import Complete, Submission, Task

DAMAGED = "damaged"

_PROBLEMS = {
    CUT: "it has more text than --max-tokens or the context allows",
    LOOP: "the model began to repeat itself",
    EMPTY: "the model found no text",
}
_FAINTEST_PRINT = 12  # levels of 255

# More would decode a little faster, but the first page comes only once all of them are encoded.
_MAX_PAGES_IN_FLIGHT = 4  # on each device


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


@dataclass(frozen=True)
class _Layout:
    """Of a page. Each strip's reading is under its journal entry, unless the strip is blank."""

    number: int
    size: tuple[int, int]
    label: str
    strips: Sequence[Strip]
    entries: Sequence[Path | None]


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
        self._readings: dict[Path, Reading | None] = {}  # by journal entry; None while under way

    def pages(
        self,
        scan: Scan,
        progress: Progress = lambda done, total: None,
        parent: CancelToken | None = None,
    ) -> Iterator[Page]:
        """Until `finish`, what has been read is remembered, also by a later process."""
        model, total = self._model, len(scan.numbers)
        tasks = (task for number in scan.numbers for task in self._tasks(scan, number))
        progress(0, total)
        with Submission[_Layout | Page](
            model, tasks, lambda: _MAX_PAGES_IN_FLIGHT * model.devices, parent=parent
        ) as read:
            for done, page in enumerate(read, 1):
                yield page if isinstance(page, Page) else self._assembled(page)
                progress(done, total)

    def finish(self) -> None:
        self._journal.discard()

    def _tasks(
        self, scan: Scan, number: int
    ) -> Iterator[Task[Tiling, _Layout | Page] | _Layout | Page]:
        """One for each strip that is to be read, and then the page, which comes out after them."""
        try:
            image = scan.draw(number)
        except InputError as error:
            if len(scan.numbers) == 1:
                raise
            yield Page(number, (1, 1), doctags.serialise([]), (DAMAGED,), str(error))
            return
        label = f"Page {number}" if isinstance(scan.file, PagedFile) else "The picture"
        strips, entries = strips_of(image), list[Path | None]()
        for part, strip in enumerate(strips, 1):
            if len(strips) > 1:
                self._reporter.note(f"[{label} is very long: reading part {part} of {len(strips)}]")
            cut = strip.of(image)
            # The model would make something up about a blank one.
            entries.append(entry := None if _is_blank(cut) else self._journal.entry(cut))
            if entry and not self._is_known(entry):
                self._model.load()
                self._readings[entry] = None
                yield Task(partial(self._tiling, cut), partial(self._transcribe, entry))
        yield _Layout(number, image.size, label, strips, entries)

    def _is_known(self, entry: Path) -> bool:
        if entry in self._readings:
            return True
        if reading := self._journal.recall(entry):
            if not self._readings:
                self._reporter.note("Going on from an earlier run, which did not finish.")
            self._readings[entry] = reading
        return reading is not None

    def _tiling(self, image: Image.Image) -> Tiling:
        return self._model.pictures.attach(image, text_layer=False).tiling

    def _transcribe(self, entry: Path, tiling: Tiling, complete: Complete) -> tuple[()]:
        reading = transcribe(self._model, tiling, self._generation, complete)
        self._journal.keep(entry, reading)
        self._readings[entry] = reading
        return ()

    def _assembled(self, layout: _Layout) -> Page:
        readings = [(at and self._readings[at]) or Reading("") for at in layout.entries]
        return _page(layout, readings)


def _page(layout: _Layout, readings: Sequence[Reading]) -> Page:
    strips = layout.strips
    elements = join(
        [(at, doctags.parse(each.doctags)) for at, each in zip(strips, readings, strict=True)]
    )
    flags = [(at, each.flag) for at, each in zip(strips, readings, strict=True) if each.flag]
    causes = "; ".join(
        (f"from pixel row {at.top} to {at.bottom}, " if len(strips) > 1 else "") + _PROBLEMS[flag]
        for at, flag in flags
    )
    return Page(
        layout.number,
        layout.size,
        doctags.serialise(elements),
        tuple(dict.fromkeys(flag for _, flag in flags)),
        f"{layout.label} was not read whole: {causes}." if flags else None,
    )


def _is_blank(image: Image.Image) -> bool:
    """Stricter than for a screen, whose bars are passed over: a page may hold only its heading."""
    extrema = ImageStat.Stat(image.reduce(4)).extrema
    return all(high - low < _FAINTEST_PRINT for low, high in extrema)
