"""Reads documents a few pages at a time: draws each, finds its text layer, and asks the model."""

import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from PIL import Image

from vlmhost.base import defaults
from vlmhost.base.cancel import CancelToken
from vlmhost.base.errors import InputError
from vlmhost.base.progress import Progress, Reporter
from vlmhost.base.settings import Generation
from vlmhost.families.smolvlm.doctags import DOCTAGS
from vlmhost.inputs.blank import is_blank_page
from vlmhost.inputs.long_pictures import is_tall
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.tiles import Tiling
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.jobs.read.assembly import assemble
from vlmhost.jobs.read.flow.pages import in_context
from vlmhost.jobs.read.journal import Journal
from vlmhost.jobs.read.overrun import Overrun
from vlmhost.jobs.read.page import Page
from vlmhost.jobs.read.prediction import predicted
from vlmhost.jobs.read.scan import Scan
from vlmhost.jobs.read.squeezing import squeezed
from vlmhost.jobs.read.strips import Strip, strips_of
from vlmhost.jobs.read.transcribe import Reading, transcribe
from vlmhost.library.doubts import CUT, EMPTY
from vlmhost.library.model import Model
from vlmhost.library.submission import Complete, Submission, Task
from vlmhost.text_layer.layer import TextLayer, turned

DAMAGED = "damaged"

# More would decode a little faster, but the first page comes only once all of them are encoded.
_MAX_PAGES_IN_FLIGHT = 4  # on each device


class UnreadableError(InputError):
    """A file's only page cannot be read. The files after it still can."""


@dataclass
class _Pending:
    """A strip's reading. Equal strips that are under way together share one."""

    reading: Reading


@dataclass(frozen=True)
class _Drawn:
    """A page that waits for the model. It is decoded again afterwards, to hold less meanwhile."""

    picture: Picture
    layer: TextLayer | None
    strips: Sequence[tuple[Strip, _Pending]]


_Event = tuple[Scan, _Drawn | InputError]


class Reader:
    def __init__(self, model: Model, generation: Generation, reporter: Reporter) -> None:
        self._has_structure = model.preset is DOCTAGS
        if not self._has_structure:
            lack = f"{model.info.name} does not write DocTags"
            if not model.settings.text_layer:
                raise InputError(
                    f"{lack}, which `read --no-text-layer` needs. Use --model "
                    f"{defaults.READING_MODEL}, or put a question to this model with `vlmhost ask`."
                )
            reporter.warn(
                f"{lack}, so it is not asked, and the layout comes from the text layer alone. "
                f"--model {defaults.READING_MODEL} reads figures and formulas too."
            )
        self._model = model
        self._reporter = reporter
        self._generation = generation
        spec = BatchSpec([DOCTAGS.prompt], None, True, generation, None)
        self._journal = Journal(spec.settings(model))
        self._pending = WeakValueDictionary[Path, _Pending]()  # by journal entry
        self._has_asked = self._has_resumed = False

    def load(self) -> None:
        """Apart from any page, since a first start takes minutes."""
        if self._has_structure:
            self._model.load()

    def pages(
        self,
        scan: Scan,
        progress: Progress = lambda done, total: None,
        parent: CancelToken | None = None,
    ) -> Generator[Page, None, None]:
        progress(0, len(scan.numbers))
        with closing(self.documents([scan], progress, parent)) as documents:
            for _, pages in documents:
                yield from pages

    def documents(
        self,
        scans: Iterable[Scan],
        progress: Progress = lambda done, total: None,
        parent: CancelToken | None = None,
    ) -> Generator[tuple[Scan, Iterator[Page]], None, None]:
        """Take each one's pages before the next. Until `finish`, a later process can resume."""
        model = self._model
        tasks = (task for scan in scans for at in scan.numbers for task in self._tasks(scan, at))
        with Submission[_Event](
            model, tasks, lambda: _MAX_PAGES_IN_FLIGHT * model.devices, parent=parent
        ) as read:
            for scan, events in itertools.groupby(read, lambda event: event[0]):
                pages = self._assembled(scan, (page for _, page in events), progress)
                yield scan, in_context(pages, self._is_word, is_paged=scan.is_paged)

    def finish(self) -> None:
        self._journal.discard()

    def _tasks(self, scan: Scan, number: int) -> Iterator[Task[Tiling | None, _Event] | _Event]:
        """One for each strip that is to be read, and then the page, which comes out after them."""
        try:
            picture = scan.page(number)
            image = picture.decode()
            layer = self._layer_of(picture, image)
        except InputError as error:
            yield scan, error
            return
        image = turned(image, layer.turn) if layer else image
        strips, readings, is_asked = strips_of(image), [], False
        prediction = ""
        for part, strip in enumerate(strips, 1):
            if len(strips) > 1:
                label = scan.label(number)
                self._reporter.note(f"[{label} is very long: reading part {part} of {len(strips)}]")
            cut = strip.of(image)
            pending: _Pending | None
            if known := self._without_model(cut, layer, len(strips)):
                pending = _Pending(known)
            elif not (pending := self._recall(entry := self._journal.entry(cut))):
                self._model.load()
                self._pending[entry] = pending = _Pending(Reading(""))
                self._has_asked = is_asked = True
                prediction = prediction or (predicted(layer, image, self._is_word) if layer else "")
                run = partial(self._transcribe, entry, pending, layer, prediction)
                yield Task(partial(self._tiling, cut, layer), run)
            readings.append((strip, pending))
        if self._pending and not is_asked:
            # It counts as in flight, or else all such pages would be drawn while one is read.
            yield Task(lambda: None, lambda *_: ())
        yield scan, _Drawn(picture, layer, readings)

    def _layer_of(self, picture: Picture, image: Image.Image) -> TextLayer | None:
        if not self._model.settings.text_layer:
            return None

        def encode_ahead() -> None:
            """Later pages' OCR runs while the runner has an earlier one."""
            if self._has_structure and not (self._has_asked or is_tall(image.size)):
                self._model.encode_ahead(self._tiling(image))

        return self._model.pictures.layers.find(picture, image, encode_ahead)

    def _without_model(
        self, cut: Image.Image, layer: TextLayer | None, strips: int
    ) -> Reading | None:
        if is_blank_page(cut):  # the model would make something up
            return Reading("")
        if not self._has_structure:
            return Reading("", None if layer and layer.lines and not layer.unread else EMPTY)
        if layer and len(layer.words) > strips * self._model.context:
            return Reading("", CUT)  # after minutes, and with print too small for it to read
        return None

    def _recall(self, entry: Path) -> _Pending | None:
        if pending := self._pending.get(entry):
            return pending
        if not (reading := self._journal.recall(entry)):
            return None
        if not (self._has_asked or self._has_resumed):
            self._reporter.note("Going on from an earlier run, which did not finish.")
        self._has_resumed = True
        return _Pending(reading)

    def _tiling(self, image: Image.Image, layer: TextLayer | None = None) -> Tiling:
        if layer:
            image = squeezed(image, layer, self._model.info.preprocessing)
        return self._model.pictures.attach(image, text_layer=False).tiling

    def _transcribe(
        self,
        entry: Path,
        pending: _Pending,
        layer: TextLayer | None,
        prediction: str,
        tiling: Tiling,
        complete: Complete,
    ) -> tuple[()]:
        is_whole = layer and layer.lines and not (layer.doubts or layer.unread)
        has_overrun = Overrun(layer) if layer and is_whole else None
        pending.reading = transcribe(
            self._model, tiling, self._generation, complete, has_overrun, prediction
        )
        self._journal.keep(entry, pending.reading)
        return ()

    def _assembled(
        self, scan: Scan, pages: Iterable[_Drawn | InputError], progress: Progress
    ) -> Iterator[Page]:
        for done, (number, drawn) in enumerate(zip(scan.numbers, pages, strict=False), 1):
            if isinstance(drawn, _Drawn):
                layer, label = drawn.layer, scan.label(number)
                image = turned(drawn.picture.decode(), layer.turn if layer else 0)
                readings = [(strip, pending.reading) for strip, pending in drawn.strips]
                page = assemble(number, label, image, layer, readings, self._is_word)
            elif len(scan.numbers) == 1:
                raise UnreadableError(str(drawn)) from drawn
            else:
                page = Page(number, (1, 1), flags=(DAMAGED,), problem=str(drawn))
            progress(done, len(scan.numbers))
            yield page

    def _is_word(self, word: str) -> bool:
        """Whether it is common enough to be one token."""
        tokenizer = self._model.prompts.tokenizer
        return len(tokenizer.encode(f" {word}", add_special_tokens=False).ids) == 1
