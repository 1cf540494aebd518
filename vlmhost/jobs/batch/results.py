"""The results file, which is also the only record of what is done.

Each result is one line, added in one write, so a killed batch leaves at worst half a line at the
end. What the answers depend on is in a second file beside it, NAME.settings.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from vlmhost.base.errors import InputError
from vlmhost.base.outputs import Kind, Output
from vlmhost.jobs.batch.changes import Changes, Settings, flags_for
from vlmhost.jobs.batch.jobs import Job
from vlmhost.jobs.batch.lists import Columns
from vlmhost.jobs.batch.records import Record, Records, parse
from vlmhost.jobs.batch.settings_file import SettingsFile, Stored
from vlmhost.jobs.batch.sources import identity, is_on_device
from vlmhost.jobs.batch.stamps import Stamps
from vlmhost.jobs.terminal.console import json_line, write

# Only the settings file can tell results from a list of pictures, so `stored` has the last word.
_KIND = Kind.marked("a batch's results", rb"\A\s*\{")

Question = tuple[str, str]  # a picture's identity, and a prompt


def question_of(record: Record) -> Question:
    return identity(record["image"]), record["prompt"]


class Results:
    def __init__(self, path: Path, *, echo: bool = False, is_private: bool = False) -> None:
        """With `echo`, each new record also goes to stdout."""
        self.path = path
        self.echo = echo
        self.settings_file = SettingsFile(path, is_private=is_private)
        self._output = Output(path, _KIND, is_private=is_private)

    @property
    def outputs(self) -> list[Output]:
        return [self._output, self.settings_file.output]

    @property
    def is_stdout(self) -> bool:
        return self._output.is_stdout

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other batches out. The lock ends with the process, however that ends."""
        real = self.path.resolve()
        lock = real.with_name(f".{real.name}.lock")
        try:
            if lock.exists() and lock.stat().st_size:  # to lock it would empty it
                raise InputError(f"--out needs {lock}, which is taken. Choose another name.")
            held = FileLock(lock).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another batch is writing {self.path}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot lock {self.path}: {error.strerror}. Choose another --out."
            ) from error
        with held:
            yield

    def stored(self) -> Stored | None:
        """How the answers so far were made. None if the batch has not begun."""
        has_begun = self.path.exists() and self.path.stat().st_size > 0
        return self.settings_file.read() if has_begun else None

    def resume(
        self, jobs: Sequence[Job], settings: Settings, stamps: Stamps | None = None
    ) -> list[Job]:
        """What is left to do. The records that are to be replaced are removed."""
        stored = self.stored()
        if stored is None:
            self.settings_file.write(Stored(self.settings_file.relative(Path()), settings, {}))
            self._output.write(b"")
            return list(jobs)
        changes = Changes(stored.settings, settings)
        self._check(stored, changes)
        asked = {identity(job.image): job for job in jobs}
        answered: dict[str, set[str]] = {image: set() for image in asked}
        with self._output.open() as kept:
            for line, record in self._unsuperseded():
                image, prompt = question_of(record)
                job = asked.get(image)
                is_outdated = record.get("outdated") or changes.outdates(record)
                if not job or prompt not in job.prompts:
                    # The mark has it asked again, should its picture come back.
                    marked = json_line(record | {"outdated": True}).encode() if is_outdated else b""
                    kept.write(marked or line)
                    continue
                if "error" in record or is_outdated:
                    continue
                stamp = record.get("stamp")
                matches = stamps.matches(job.image, stamp) if stamps and stamp else True
                if matches is None:  # its picture is absent, which gets an error record
                    kept.write(line)
                elif matches:
                    # The list may have been edited, and the records are to match its rows.
                    if not (rows := job.prompts[prompt]) or stored.version == 1:
                        kept.write(line)
                    elif prompt not in answered[image]:
                        kept.write(_lines_for(record, rows).encode())
                    answered[image].add(prompt)
        if changes.names:  # only now, since the old limits tell which answers are outdated
            self.settings_file.write(dataclasses.replace(stored, settings=settings))
        remaining = (
            (job, {each: rows for each, rows in job.prompts.items() if each not in answered[image]})
            for image, job in asked.items()
        )
        return [dataclasses.replace(job, prompts=left) for job, left in remaining if left]

    def add(self, record: Record, rows: Sequence[Columns] = ()) -> None:
        """The record goes in once for each row of a list that asked for it."""
        lines = _lines_for(record, rows)
        try:
            with self.path.open("ab") as file:
                file.write(lines.encode())
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path}: {error.strerror}. "
                "Make room, and run the same command to go on."
            ) from error
        if self.echo:
            write(lines)

    def drop_superseded(self) -> None:
        with self._output.open() as kept:
            kept.writelines(line for line, _ in self._unsuperseded())

    def records(self) -> Iterator[Record]:
        """All that the file holds, also of pictures and questions that are no longer asked."""
        return (record for _, _, record in self._lines())

    def records_of(self, jobs: Sequence[Job]) -> Records:
        """The latest record for each of these questions, in their order, and once for each row."""
        offsets = {question_of(record): offset for offset, _, record in self._lines()}

        def read() -> Iterator[Record]:
            with self.path.open("rb") as file:
                for job in jobs:
                    for prompt, rows in job.prompts.items():
                        file.seek(offsets[identity(job.image), prompt])
                        record = parse(file.readline())
                        assert record is not None
                        record.pop("columns", None)
                        yield from _for_each_row(record | {"image": job.image}, rows)

        return read

    def _unsuperseded(self) -> Iterator[tuple[bytes, Record]]:
        """Without the answers that --redo has made anew."""
        latest = {question_of(each): each["redo"] for each in self.records() if "redo" in each}
        for _, line, record in self._lines():
            is_old = latest and record.get("redo", 0) < latest.get(question_of(record), 0)
            if "error" in record or not is_old:
                yield line, record

    def _lines(self) -> Iterator[tuple[int, bytes, Record]]:
        """Each record with its offset and its line."""
        offset = 0
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if record := parse(line):
                    yield offset, line.strip() + b"\n", record
                elif line.strip() and line.endswith(b"\n"):
                    raise InputError(
                        f"Cannot go on with {self.path}: line {number} is not a result. "
                        "Remove that line, or choose another --out."
                    )
                offset += len(line)

    def _check(self, stored: Stored, changes: Changes) -> None:
        if conflicts := changes.conflicts(self.records):
            redo = " To ask again with them, add --redo doubtful, --redo FILE or --redo all."
            raise InputError(
                f"{self.path} holds the results of other settings ({flags_for(conflicts)}). "
                f"Choose another --out, or use those in {self.settings_file.output.path}."
                + redo
                * (not changes.is_another_question)
            )
        origin = self.settings_file.origin(stored)
        images = (record["image"] for record in self.records())
        relative = (not (is_on_device(image) or Path(image).is_absolute()) for image in images)
        if origin != Path().resolve() and any(relative):
            raise InputError(
                f"The paths in {self.path} start at {origin}. Run there, or choose another --out."
            )


def _for_each_row(record: Record, rows: Sequence[Columns]) -> list[Record]:
    return [record | {"columns": row} for row in rows] or [record]


def _lines_for(record: Record, rows: Sequence[Columns]) -> str:
    return "".join(map(json_line, _for_each_row(record, rows)))
