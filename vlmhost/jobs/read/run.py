"""`vlmhost read`, from its arguments to its output."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath

from vlmhost.base.errors import InputError
from vlmhost.base.formatting import plural
from vlmhost.base.outputs import Output, check_outputs, model_inputs
from vlmhost.base.progress import Progress
from vlmhost.base.settings import Generation
from vlmhost.inputs.page_ranges import PageRanges
from vlmhost.inputs.pictures import ON_DEVICE, from_arguments, measure
from vlmhost.jobs.keep.holder import open_model
from vlmhost.jobs.read import blocks, written
from vlmhost.jobs.read.folders import destinations, wants_folder
from vlmhost.jobs.read.formats.registry import FORMATS, format_for
from vlmhost.jobs.read.formats.style import Style
from vlmhost.jobs.read.page import Page
from vlmhost.jobs.read.reader import Reader, UnreadableError
from vlmhost.jobs.read.scan import Scan
from vlmhost.jobs.terminal.console import Console, write
from vlmhost.library.device_choice import Devices
from vlmhost.library.model import Model


@dataclass(frozen=True, kw_only=True)
class Read:
    files: Sequence[str]  # none is the device's screen
    pages: PageRanges
    format: str | None  # None goes by the name of `out`
    out: str | None
    generation: Generation
    keep_headers: bool = False

    def run(self, devices: Devices, console: Console, keep: float | None = None) -> bool:
        """Whether every page was read whole."""
        run = _Run(self, devices, console, keep)
        if wants_folder(self.files, self.out):
            run.into_folder(Path(self.out or ""))
        else:
            run.one(next(iter(self.files), None))
        if run.dropped:
            console.note(
                f"Left out {plural(run.dropped, 'line')} of running headers, footers and page "
                "numbers. --keep-headers keeps them."
            )
        return run.is_complete


class _Run:
    def __init__(self, job: Read, devices: Devices, console: Console, keep: float | None) -> None:
        self.is_complete = True
        self.dropped = 0  # headers and footers
        self._job = job
        self._devices = devices
        self._console = console
        self._keep = keep

    def one(self, file: str | None) -> None:
        job = self._job
        named = Output(Path(job.out or "-"), written.READING)
        format, output = job.format or format_for(named.path), None if named.is_stdout else named
        if output:
            written.check_reading(output, [file, *model_inputs(self._devices.settings)])
        scan = None
        if file is not None and not file.startswith(ON_DEVICE):
            scan = Scan.open(from_arguments([file])[0], job.pages)  # before any download
        with self._model() as model:
            reader = Reader(model, job.generation, self._console)
            scan = scan or self._open(file, model)
            reader.load()
            prints = output is None and format != "json"
            with (
                self._progress(scan, prints) as progress,
                closing(reader.pages(scan, progress)) as read,
            ):
                pages, style = self._watched(read, format), self._style(scan)
                if output:
                    written.write_reading(output, format, pages, style)
                else:
                    for piece in FORMATS[format].pieces(pages, style):
                        write(piece)
        if output:
            self._console.note(f"Wrote {plural(len(scan.numbers), 'page')} to {job.out}.")
        reader.finish()

    def into_folder(self, folder: Path) -> None:
        """A file that cannot be read costs only itself."""
        job, console, format = self._job, self._console, self._job.format or "markdown"
        paths = destinations(job.files, folder, FORMATS[format].suffix, console.warn)
        from_arguments([file for file in job.files if not Path(file).exists()])  # a slip in a name
        outputs = {file: Output(path, written.MARKED_READING) for file, path in paths.items()}
        for parent in dict.fromkeys(path.parent for path in paths.values()):
            written.make_folder(parent)
        check_outputs(outputs.values(), [*paths, *model_inputs(self._devices.settings)])
        opened: dict[Scan, Output] = {}

        def scans(model: Model) -> Iterator[Scan]:
            for file, output in outputs.items():
                with self._costing_only_itself(InputError):
                    opened[scan := self._open(file, model)] = output
                    yield scan

        done = 0
        with self._model() as model:
            reader = Reader(model, job.generation, console)
            reader.load()
            with closing(reader.documents(scans(model))) as documents:
                for scan, pages in documents:
                    console.note(f"[Reading {scan.name}, {plural(len(scan.numbers), 'page')}]")
                    with self._costing_only_itself(UnreadableError):
                        watched = self._watched(pages, format, f"{scan.name}: ")
                        written.write_reading(opened.pop(scan), format, watched, self._style(scan))
                        done += 1
        console.note(f"Wrote {done} of {plural(len(outputs), 'document')} to {folder}.")
        reader.finish()

    def _model(self) -> AbstractContextManager[Model]:
        if self._devices.use_all:  # a keeper holds a model on one device only
            return self._devices.model(self._console)
        return open_model(self._devices.settings, self._console, self._keep)

    def _open(self, file: str | None, model: Model) -> Scan:
        source = model.pictures.fetched(file) if file else model.pictures.screen()
        return Scan.open(measure(source)[0], self._job.pages)

    def _style(self, scan: Scan) -> Style:
        is_screen = not self._job.files  # whose top and bottom are no page's
        return Style(PurePath(scan.name).name, self._job.keep_headers or is_screen)

    def _watched(self, pages: Iterable[Page], format: str, name: str = "") -> Iterator[Page]:
        for page in pages:
            if page.problem:
                self._console.warn(name + page.problem)
                self.is_complete = False
            elif page.mended:
                self._console.detail(f"{name}Page {page.number} was finished from its text layer.")
            if self._job.files and not self._job.keep_headers and format in ("markdown", "html"):
                self.dropped += sum(b.kind in (blocks.HEADER, blocks.FOOTER) for b in page.blocks)
            yield page

    @contextmanager
    def _costing_only_itself(self, kind: type[InputError]) -> Iterator[None]:
        try:
            yield
        except kind as error:
            self._console.warn(str(error))
            self.is_complete = False

    @contextmanager
    def _progress(self, scan: Scan, prints: bool) -> Iterator[Progress]:
        """A bar would be drawn over pages that are printed, and a log has none. Those get lines."""

        def say(done: int, total: int) -> None:
            if done < total:
                self._console.note(f"[Reading page {scan.numbers[done]}, {done + 1} of {total}]")

        if sys.stderr.isatty() and not (prints and sys.stdout.isatty()):
            label = f"Reading {plural(len(scan.numbers), 'page')}"
            with self._console.task(label, counted=True) as progress:
                yield progress
        else:
            yield say
