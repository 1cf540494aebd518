"""`vlmhost read`, from its argument to its output."""

import sys
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

from vlmhost.base.errors import InputError
from vlmhost.base.formatting import plural
from vlmhost.base.outputs import Output, model_inputs
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.inputs.page_ranges import PageRanges
from vlmhost.inputs.pictures import ON_DEVICE, from_arguments, has_picture_name, measure
from vlmhost.jobs.keep.holder import open_model
from vlmhost.jobs.read.document import Document, Page, require_docling
from vlmhost.jobs.read.reader import Reader, Scan
from vlmhost.jobs.read.written import READING
from vlmhost.jobs.terminal.console import Console, json_line, write
from vlmhost.library.device_choice import Devices
from vlmhost.library.model import Model

_FORMATS: dict[str, Callable[[Document], str]] = {
    "markdown": lambda document: document.markdown,
    "html": lambda document: document.html,
    "json": lambda document: json_line(document.to_dict()).rstrip(),
    "doctags": lambda document: document.doctags,
}
_SUFFIXES = {".html": "html", ".htm": "html", ".json": "json", ".doctags": "doctags"}
_PAGE_BY_PAGE = {"markdown": "\n", "doctags": ""}  # with what goes between two pages


@dataclass(frozen=True, kw_only=True)
class Read:
    file: str | None  # None is the device's screen
    pages: PageRanges
    format: str | None  # None goes by the name of `out`
    out: Path | None
    generation: Generation

    def run(self, devices: Devices, console: Console, keep: float | None = None) -> bool:
        """Whether every page was read whole."""
        format = self.format or _SUFFIXES.get(
            self.out.suffix.lower() if self.out else "", "markdown"
        )
        if format != "doctags":
            require_docling()
        output = self._checked_output(devices.settings)
        scan = None
        if self.file is not None and not self.file.startswith(ON_DEVICE):
            scan = Scan.open(from_arguments([self.file])[0], self.pages)  # before any download

        if devices.use_all:  # a keeper holds a model on one device only
            opened: AbstractContextManager[Model] = devices.model(console)
        else:
            opened = open_model(devices.settings, console, keep)
        with opened as model:
            reader = Reader(model, self.generation, console)
            if scan is None:
                loader = model.pictures
                source = loader.fetched(self.file) if self.file else loader.screen()
                scan = Scan.open(measure(source)[0], self.pages)
            model.load()
            streams = output is None and format in _PAGE_BY_PAGE
            pages: list[Page] = []
            between = ""
            with closing(_with_progress(reader, scan, console, streams)) as read:
                for page in read:
                    pages.append(page)
                    if streams and (text := _FORMATS[format](Document(scan.name, [page]))):
                        write(f"{between}{text}\n")
                        between = _PAGE_BY_PAGE[format]
                    if page.problem:
                        console.warn(page.problem)

        document = Document(scan.name, pages)
        if output:
            output.write(f"{_FORMATS[format](document)}\n")
            console.note(f"Wrote {plural(len(pages), 'page')} to {self.out}.")
        elif not streams:
            write(f"{_FORMATS[format](document)}\n")
        reader.finish()
        return document.is_complete

    def _checked_output(self, settings: ModelSettings) -> Output | None:
        """None for standard output."""
        if self.out is None or (output := Output(self.out, READING)).is_stdout:
            return None
        output.check([self.file, *model_inputs(settings)])
        if has_picture_name(self.out.name):
            raise InputError(f"--out gets text, so it cannot be {self.out}. Name a .md file.")
        return output


def _with_progress(
    reader: Reader, scan: Scan, console: Console, streams: bool
) -> Generator[Page, None, None]:
    """A bar would be drawn over pages that are printed, and a log has none. Those get lines."""
    count = len(scan.numbers)
    if sys.stderr.isatty() and not (streams and sys.stdout.isatty()):
        with console.task(f"Reading {plural(count, 'page')}", counted=True) as progress:
            yield from reader.pages(scan, progress)
        return

    def say(done: int, total: int) -> None:
        if done < total:
            console.note(f"[Reading page {scan.numbers[done]}, {done + 1} of {total}]")

    yield from reader.pages(scan, say)
