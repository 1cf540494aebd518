"""A batch's results in the forms that other programs read."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from vlmhost.base.errors import InputError
from vlmhost.base.files import saving
from vlmhost.base.formatting import plural
from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch.doubts import flags_of
from vlmhost.jobs.batch.jobs import Job
from vlmhost.jobs.batch.pages import file_and_page
from vlmhost.jobs.batch.results import Record, check_replaceable
from vlmhost.jobs.batch.sources import identity, is_on_device
from vlmhost.jobs.terminal.console import json_line

Records = Callable[[], Iterable[Record]]
"""Reads the results from their start. They are not held in memory."""

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")  # also in full width
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?")


class Export(Protocol):
    @property
    def outputs(self) -> Sequence[Path]:
        """The files to pass over when they are among the batch's paths."""

    def check(self, jobs: Sequence[Job]) -> None:
        """Refuse before anything is asked."""

    def write(self, records: Records, reporter: Reporter) -> bool:
        """Whether it is complete."""


def parse(target: str, *, has_schema: bool) -> Export:
    if target == "captions":
        return _Captions()
    if Path(target).name == "metadata.jsonl":
        return _Metadata(Path(target))
    if target.lower().endswith(".csv"):
        return _Spreadsheet(Path(target), has_schema)
    raise InputError(f"--export takes NAME.csv, FOLDER/metadata.jsonl or captions, not {target}.")


@dataclass(frozen=True)
class _Spreadsheet:
    path: Path
    has_schema: bool

    @property
    def outputs(self) -> Sequence[Path]:
        return [self.path]

    def check(self, jobs: Sequence[Job]) -> None:
        check_replaceable(self.path, rb"\A\xef\xbb\xbfimage,prompt,text,flags,error\b", "--export")

    def write(self, records: Records, reporter: Reporter) -> bool:
        names = dict.fromkeys(name for record in records() for name in self._row(record))
        # Without the byte order mark, Excel reads a file in the system's legacy encoding.
        with (
            saving(self.path) as partial,
            partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(map(_cell, names))
            for row in map(self._row, records()):
                writer.writerow(_cell(row.get(name)) for name in names)
        reporter.note(f"Wrote {self.path}.")
        return True

    def _row(self, record: Record) -> dict[str, Any]:
        row = {name: record.get(name) for name in ("image", "prompt", "text")}
        row |= {"flags": " ".join(flags_of(record)), "error": record.get("error")}
        if probabilities := record.get("probabilities"):
            row["probability"] = round(probabilities[record["text"]], 4)
        if self.has_schema and "text" in record:
            answer = json.loads(record["text"])
            if isinstance(answer, dict):
                row |= {f"text.{name}": value for name, value in answer.items()}
        return row | _carried(record, "image|prompt|text|flags|error|probability|text[.].*")


def _cell(value: object) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def _carried(record: Record, reserved: str) -> dict[str, Any]:
    """The list's columns. One whose name is `reserved` becomes `list.NAME`."""
    return {
        f"list.{name}" if re.fullmatch(f"{reserved}|list[.].*", name, re.DOTALL) else name: value
        for name, value in record.get("columns", {}).items()
    }


@dataclass(frozen=True)
class _Metadata:
    """The file that makes a folder of pictures a data set for Hugging Face's `datasets`."""

    path: Path

    @property
    def outputs(self) -> Sequence[Path]:
        return [self.path]

    def check(self, jobs: Sequence[Job]) -> None:
        check_replaceable(self.path, rb'\A\{"file_name": "[^\n]*", "answered_by": "', "--export")
        for job in jobs:
            if file_and_page(job.image)[1]:
                raise InputError(
                    f"{self.path} can only name files, and {job.image} is a page of one. "
                    "Export a CSV instead."
                )
            if not self._file_name(job.image):
                raise InputError(
                    f"{self.path} can only name pictures in its own folder or below, and "
                    f"{job.image} is not. Export it to a folder that holds them all."
                )

    def write(self, records: Records, reporter: Reporter) -> bool:
        # `datasets` wants the same keys in every line.
        blank = dict.fromkeys(name for row in self._rows(records) for name in row)
        with saving(self.path) as partial, partial.open("wb") as file:
            file.writelines(json_line(blank | row).encode() for row in self._rows(records))
        reporter.note(f"Wrote {self.path}.")
        return True

    def _rows(self, records: Records) -> Iterator[dict[str, Any]]:
        for record in records():
            if "error" not in record and (file_name := self._file_name(record["image"])):
                yield {
                    "file_name": file_name,
                    "answered_by": record["model"],
                    "prompt": record["prompt"],
                    "text": record["text"],
                } | _carried(record, "image|file_names?|answered_by|prompt|text")

    def _file_name(self, image: str) -> str | None:
        if is_on_device(image):
            return None
        path, folder = Path(identity(image)), identity(str(self.path.parent))
        return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else None


class _Captions:
    """NAME.txt beside each picture. No file is ever replaced, so edits to one are safe too."""

    outputs: Sequence[Path] = ()

    def __init__(self) -> None:
        self._asked: dict[str, Job] = {}

    def check(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if is_on_device(job.image):
                raise InputError(f"No caption can be put beside {job.image}. Export a CSV instead.")
            if len(job.prompts) > 1:
                raise InputError(
                    f"A caption file holds one answer, and {job.image} has {len(job.prompts)} "
                    "questions. Ask one, or export a CSV instead."
                )
        self._asked = {identity(job.image): job for job in jobs}

    def write(self, records: Records, reporter: Reporter) -> bool:
        done, problems = set(), {}
        for record in records():
            job = self._asked.get(identity(record["image"]))
            if job and record["prompt"] in job.prompts and record.get("text", "").strip():
                file, page = file_and_page(job.image)
                path = Path(file).with_suffix(f".page{page}.txt" if page else ".txt")
                if problem := _create(path, f"{record['text'].strip()}\n".encode()):
                    problems[job.image] = f"{path}: {problem}"
                else:
                    done.add(path)
        reporter.note(f"{plural(len(done), 'caption file')} in place.")
        if problems:
            shown = [f"  {problem}" for problem in list(problems.values())[:5]]
            more = ["  ..."] if len(problems) > len(shown) else []
            heading = f"{plural(len(problems), 'caption')} could not be written:"
            reporter.warn("\n".join([heading, *shown, *more]))
        return not problems


def _create(path: Path, content: bytes) -> str | None:
    """Why the file cannot have that content, if it cannot."""
    try:
        if os.path.lexists(path):
            fits = path.is_file() and path.stat().st_size == len(content)
            same = fits and path.read_bytes() == content
            return None if same else "it exists with another text. Remove it to get this one."
        file = path.open("xb")
        try:
            with file:
                file.write(content)
        except BaseException:
            path.unlink()  # half a caption would pass for the user's own the next time
            raise
    except OSError as error:
        return f"{error.strerror}."
    return None
