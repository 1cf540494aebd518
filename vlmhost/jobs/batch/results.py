"""The results file, which is also the only record of what is done.

Each result is one line, added in one write, so a killed batch leaves at worst half a line at the
end. What the answers depend on is in a second file beside it, NAME.settings.
"""

import dataclasses
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vlmhost.base.errors import InputError
from vlmhost.base.files import check_writable, saving
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.jobs.batch.jobs import Job
from vlmhost.jobs.batch.lists import Columns
from vlmhost.jobs.batch.sources import identity, is_on_device
from vlmhost.jobs.terminal.console import json_line, write

FORMAT = "vlmhost-batch"
VERSION = 2  # adds the scoring of choices to the settings, and a list's columns to the records

Record = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class _Stored:
    """The settings file."""

    version: int
    folder: str
    scoring: int
    settings: dict[str, Any]


class Results:
    def __init__(self, path: Path, *, echo: bool = False) -> None:
        """With `echo`, each new record also goes to stdout."""
        self.path = path
        self.settings_path = Path(f"{path}.settings")
        self._echo = echo

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other batches out. The lock ends with the process, however that ends."""
        check_writable(self.path)
        real = self.path.resolve()
        try:
            held = FileLock(real.with_name(f".{real.name}.lock")).acquire(blocking=False)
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

    def scoring(self) -> int | None:
        """How the answers so far had their choices scored. None if there are none yet."""
        return self._stored().scoring if self._has_begun() else None

    def resume(self, jobs: Sequence[Job], settings: Mapping[str, Any]) -> list[Job]:
        """What is left to do. Error records are removed, so that those are tried again."""
        if not self._has_begun():
            self._write_settings(settings)
            return list(jobs)
        stored = self._stored()
        self._check_settings(stored, settings)
        asked = {identity(job.image): job for job in jobs}
        answered: dict[str, set[str]] = {image: set() for image in asked}
        with saving(self.path) as partial, partial.open("wb") as kept:
            for line, record in self._lines():
                image, prompt = identity(record["image"]), record["prompt"]
                job = asked.get(image)
                if job and prompt in job.prompts:
                    if "error" in record or job.stamp not in (None, record.get("stamp")):
                        continue
                    is_first = prompt not in answered[image]
                    answered[image].add(prompt)
                    # The list may have been edited, and the records are to match its rows.
                    if (rows := job.prompts[prompt]) and stored.version > 1:
                        if is_first:
                            kept.write(_lines_for(record, rows).encode())
                        continue
                kept.write(line + b"\n")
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
        if self._echo:
            write(lines)

    def records(self) -> Iterator[Record]:
        return (record for _, record in self._lines())

    def _has_begun(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def _lines(self) -> Iterator[tuple[bytes, Record]]:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if record := _parse(line):
                    yield line.strip(), record
                elif line.strip() and line.endswith(b"\n"):
                    raise InputError(
                        f"Cannot go on with {self.path}: line {number} is not a result. "
                        "Remove that line, or choose another --out."
                    )

    def _folder(self) -> str:
        """Where the records' relative paths start, as seen from the results."""
        return os.path.relpath(Path.cwd(), self.path.resolve().parent)

    def _write_settings(self, settings: Mapping[str, Any]) -> None:
        document = {"format": FORMAT, "version": VERSION, "folder": self._folder()}
        with saving(self.settings_path) as partial:
            partial.write_text(json.dumps(document | {"settings": settings}, indent=2) + "\n")

    def _check_settings(self, stored: _Stored, settings: Mapping[str, Any]) -> None:
        # An option that is newer than the file had its default then.
        defaults = {
            each.name: each.default
            for kind in (ModelSettings, Generation)
            for each in dataclasses.fields(kind)
        }
        wanted, had = json.loads(json.dumps([settings, defaults | stored.settings]))
        wanted.pop("scoring", None)  # no option sets it: a batch goes on with the one it has
        if changed := [name for name in wanted if wanted[name] != had.get(name)]:
            options = ", ".join(f"--{name.replace('_', '-')}" for name in changed)
            raise InputError(
                f"{self.path} holds the results of other settings ({options}). "
                f"Choose another --out, or use those in {self.settings_path}."
            )
        images = (record["image"] for record in self.records())
        relative = (not (is_on_device(image) or Path(image).is_absolute()) for image in images)
        if stored.folder != self._folder() and any(relative):
            origin = (self.path.resolve().parent / stored.folder).resolve()
            raise InputError(
                f"The paths in {self.path} start at {origin}. Run there, or choose another --out."
            )

    def _stored(self) -> _Stored:
        try:
            document = json.loads(self.settings_path.read_bytes())
            if document["version"] > VERSION:
                raise InputError(f"{self.path} was made by a newer vlmhost. Upgrade to go on.")
            settings = dict(document["settings"])
            scoring = int(settings.get("scoring") or 1)
            return _Stored(document["version"], str(document["folder"]), scoring, settings)
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.path} exists, and no readable {self.settings_path.name} says how it was "
                "made. Choose another --out, or remove it."
            ) from None


def check_replaceable(path: Path, mark: bytes, option: str) -> None:
    """Refuse a file that we did not write. Those that we did have the pattern near their start."""
    check_writable(path)
    if path.exists():
        with path.open("rb") as file:
            start = file.read(10_000)
        if start and not re.search(mark, start):
            what = option.removeprefix("--")
            raise InputError(
                f"{option} would overwrite {path}, which is no {what}. Choose another."
            )


def _lines_for(record: Record, rows: Sequence[Columns]) -> str:
    return "".join(json_line(record | {"columns": row}) for row in rows) or json_line(record)


def _parse(line: bytes) -> Record | None:
    try:
        record: Record = json.loads(line)
        texts = [record["image"], record["prompt"], record.get("error", record.get("text"))]
    except (ValueError, KeyError, TypeError):
        return None
    return record if all(isinstance(each, str) for each in texts) else None
