"""`--export captions`: NAME.txt beside each picture."""

import os
from collections.abc import Sequence
from pathlib import Path

from vlmhost.base.errors import InputError
from vlmhost.base.formatting import plural
from vlmhost.base.outputs import Kind, Output
from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch.jobs import Job
from vlmhost.jobs.batch.pages import file_and_page
from vlmhost.jobs.batch.records import Record, Records
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.batch.sources import identity, is_on_device


class Captions:
    """A caption replaces only an earlier answer of this batch about the same picture."""

    outputs: Sequence[Output] = ()

    def __init__(self, results: Results) -> None:
        self._results = results
        self._earlier: dict[str, bytes] = {}  # the unedited captions, by picture

    def check(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if is_on_device(job.image):
                raise InputError(f"No caption can be put beside {job.image}. Export a CSV instead.")
            if len(job.prompts) > 1:
                raise InputError(
                    f"A caption file holds one answer, and {job.image} has {len(job.prompts)} "
                    "questions. Ask one, or export a CSV instead."
                )

    def look_for_edits(self) -> None:
        for record in self._results.records() if self._results.stored() else ():
            if (caption := _caption(record)) and _has_content(_path(record), caption):
                self._earlier[identity(record["image"])] = caption

    def write(self, records: Records, reporter: Reporter) -> bool:
        done: set[Path] = set()
        problems = {}
        for record in records():
            if caption := _caption(record):
                path = _path(record)
                earlier = None if path in done else self._earlier.get(identity(record["image"]))
                if problem := _write(path, caption, earlier):
                    problems[record["image"]] = problem
                else:
                    done.add(path)
        reporter.note(f"{plural(len(done), 'caption file')} in place.")
        if problems:
            shown = [f"  {problem}" for problem in list(problems.values())[:5]]
            more = ["  ..."] if len(problems) > len(shown) else []
            heading = f"{plural(len(problems), 'caption')} could not be written:"
            reporter.warn("\n".join([heading, *shown, *more]))
        return not problems


def _caption(record: Record) -> bytes | None:
    text = record.get("text", "").strip()
    return f"{text}\n".encode() if text else None


def _path(record: Record) -> Path:
    file, page = file_and_page(record["image"])
    return Path(file).with_suffix(f".page{page}.txt" if page else ".txt")


def _has_content(path: Path, content: bytes) -> bool:
    try:
        fits = path.is_file() and path.stat().st_size == len(content)
        return fits and path.read_bytes() == content
    except (OSError, ValueError):
        return False


def _write(path: Path, caption: bytes, earlier: bytes | None) -> str | None:
    """Why the file cannot have that caption, if it cannot."""
    if _has_content(path, caption):
        return None
    # An empty file is refused too: to a trainer, that is a caption.
    if os.path.lexists(path) and not (earlier and _has_content(path, earlier)):
        return f"{path}: it exists with another text. Remove it to get this one."
    kind = Kind("an earlier caption", lambda path: _has_content(path, earlier or caption))
    try:
        Output(path, kind, "--export").write(caption)
    except InputError as error:
        return str(error)
    return None
