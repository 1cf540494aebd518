"""A batch's results in the forms that other programs read."""

import codecs
import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from vlmhost.base.errors import InputError
from vlmhost.base.outputs import Kind, Output
from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch import sheet
from vlmhost.jobs.batch.captions import Captions
from vlmhost.jobs.batch.cells import csv_line
from vlmhost.jobs.batch.doubts import flags_of
from vlmhost.jobs.batch.export_log import ExportLog
from vlmhost.jobs.batch.jobs import Job
from vlmhost.jobs.batch.pages import file_and_page
from vlmhost.jobs.batch.records import Record, Records
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.batch.sources import identity, is_on_device
from vlmhost.jobs.terminal.console import json_line

# A sheet of fields counts however it was saved, so that its owner is told why it is left alone.
_SPREADSHEET = Kind.marked(
    "an unedited export",
    rb'\A\xef\xbb\xbfimage,prompt,text,flags,error\b|\A(\xef\xbb\xbf)?"?file"?[,;\t].*\breview\b',
)
_METADATA = Kind.marked("an unedited export", rb'\A\{"file_name": "[^\n]*", "answered_by": "')

_Row = dict[str, Any]


class Export(Protocol):
    @property
    def outputs(self) -> Sequence[Output]:
        """The files that the command line names."""

    def check(self, jobs: Sequence[Job]) -> None:
        """Refuse before anything is asked."""

    def look_for_edits(self) -> None:
        """Compare an earlier export with the results, before those change."""

    def write(self, records: Records, reporter: Reporter) -> bool:
        """Whether it is complete."""


def parse(
    target: str, results: Results, *, has_schema: bool, fields: Mapping[str, Any] | None = None
) -> Export:
    if target == "captions":
        return Captions(results)
    if Path(target).name == "metadata.jsonl":
        return _Metadata(Output(Path(target), _METADATA, "--export"), results)
    if target.lower().endswith(".csv"):
        output = Output(Path(target), _SPREADSHEET, "--export")
        if fields:
            return _FieldSheet(output, results, fields)
        return _Spreadsheet(output, results, has_schema)
    raise InputError(f"--export takes NAME.csv, FOLDER/metadata.jsonl or captions, not {target}.")


class _Table(ABC):
    """One file with a row for each result. It replaces only an export that nobody has edited."""

    def __init__(self, output: Output, results: Results) -> None:
        self.path = output.path
        self._output = output
        self._results = results
        self._log = ExportLog(results)

    @property
    def outputs(self) -> Sequence[Output]:
        return [self._output]

    def look_for_edits(self) -> None:
        digest = self._digest()
        if digest is None or self._log.has(digest):
            return
        if not self._matches_old_export(digest):
            raise InputError(
                f"{self.path} has been edited since it was exported, or is another batch's, so it "
                "is left as it is. Give --export another name, or move that file."
            )
        self._log.add(self.path, digest)

    def write(self, records: Records, reporter: Reporter) -> bool:
        content = hashlib.sha256()
        try:
            with self._output.open() as file:
                for line in self._lines(records):
                    file.write(line)
                    content.update(line)
                self.look_for_edits()  # again, since a batch can take hours
                self._log.add(self.path, content.hexdigest())
        except InputError as error:
            reporter.warn(str(error))
            return False
        reporter.note(f"Wrote {self.path}.")
        return True

    @abstractmethod
    def _lines(self, records: Records) -> Iterator[bytes]: ...

    @abstractmethod
    def _has_row(self, record: Record) -> bool: ...

    @abstractmethod
    def _count_rows(self, content: bytes) -> int: ...

    def _digest(self) -> str | None:
        if not self.path.exists() or not self.path.stat().st_size:
            return None
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _matches_old_export(self, digest: str) -> bool:
        """Before version 3, an export was of the whole results file, and its hash was not kept."""
        if self._results.stored() is None:
            return False
        has_grown = self._results.path.stat().st_mtime_ns > self.path.stat().st_mtime_ns
        count = self._count_rows(self.path.read_bytes()) if has_grown else None

        def exported() -> Iterable[Record]:
            return islice(filter(self._has_row, self._results.records()), count)

        content = hashlib.sha256()
        for line in self._lines(exported):
            content.update(line)
        return content.hexdigest() == digest


class _Spreadsheet(_Table):
    def __init__(self, output: Output, results: Results, has_schema: bool) -> None:
        super().__init__(output, results)
        self._has_schema = has_schema

    def check(self, jobs: Sequence[Job]) -> None:
        """It can hold any picture's answers."""

    def _lines(self, records: Records) -> Iterator[bytes]:
        names = dict.fromkeys(name for record in records() for name in self._row(record))
        yield codecs.BOM_UTF8  # without it, Excel reads a file in the system's legacy encoding
        yield csv_line(names)
        for row in map(self._row, records()):
            yield csv_line(map(row.get, names))

    def _has_row(self, record: Record) -> bool:
        return True

    def _count_rows(self, content: bytes) -> int:
        unquoted = b"".join(content.split(b'"')[::2])
        return max(unquoted.count(b"\n") - 1, 0)

    def _row(self, record: Record) -> _Row:
        row = {name: record.get(name) for name in ("image", "prompt", "text")}
        row |= {"flags": " ".join(flags_of(record)), "error": record.get("error")}
        if probabilities := record.get("probabilities"):
            row["probability"] = round(probabilities[record["text"]], 4)
        if self._has_schema and "text" in record:
            with suppress(ValueError):  # results of other settings are refused only later
                if isinstance(answer := json.loads(record["text"]), dict):
                    row |= {f"text.{name}": value for name, value in answer.items()}
        return row | _list_columns(record, "image|prompt|text|flags|error|probability|text[.].*")


class _FieldSheet(_Spreadsheet):
    def __init__(self, output: Output, results: Results, fields: Mapping[str, Any]) -> None:
        super().__init__(output, results, has_schema=True)
        self._fields = fields
        self._has_several_prompts = False

    def check(self, jobs: Sequence[Job]) -> None:
        self._has_several_prompts = len({prompt for job in jobs for prompt in job.prompts}) > 1

    def _row(self, record: Record) -> _Row:
        return sheet.row_of(record, self._fields, with_prompt=self._has_several_prompts)


def _list_columns(record: Record, reserved: str) -> _Row:
    """The list's columns. One whose name is `reserved` becomes `list.NAME`."""
    return {
        f"list.{name}" if re.fullmatch(f"{reserved}|list[.].*", name, re.DOTALL) else name: value
        for name, value in record.get("columns", {}).items()
    }


class _Metadata(_Table):
    """The file that makes a folder of pictures a data set for Hugging Face's `datasets`."""

    def check(self, jobs: Sequence[Job]) -> None:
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

    def _lines(self, records: Records) -> Iterator[bytes]:
        # `datasets` wants the same keys in every line.
        blank = dict.fromkeys(name for row in self._rows(records) for name in row)
        return (json_line(blank | row).encode() for row in self._rows(records))

    def _has_row(self, record: Record) -> bool:
        return "error" not in record and self._file_name(record["image"]) is not None

    def _count_rows(self, content: bytes) -> int:
        return content.count(b"\n")

    def _rows(self, records: Records) -> Iterator[_Row]:
        for record in filter(self._has_row, records()):
            yield {
                "file_name": self._file_name(record["image"]),
                "answered_by": record["model"],
                "prompt": record["prompt"],
                "text": record["text"],
            } | _list_columns(record, "image|file_names?|answered_by|prompt|text")

    def _file_name(self, image: str) -> str | None:
        if is_on_device(image):
            return None
        path, folder = Path(identity(image)), identity(str(self.path.parent))
        return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else None
