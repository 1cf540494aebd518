"""Where a batch's results go."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from vlmhost.base import cache
from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.batch.sources import is_on_device
from vlmhost.jobs.batch.spec import BatchSpec

_FOLDER = ".vlmhost"


@dataclass(frozen=True)
class Outputs:
    out: str | None  # "-" is stdout
    report: Path | None = None
    exports: Sequence[str] = ()
    as_json: bool = False  # stdout is to have the results, if there is no `out`


@contextmanager
def results_for(
    outputs: Outputs, paths: Sequence[str], spec: BatchSpec, reporter: Reporter
) -> Iterator[Results]:
    """Without --out, those of --fields are kept beside their sheet or report, for the next run."""
    out = "-" if outputs.out is None else outputs.out
    files = [Path(each) for each in (*outputs.exports, outputs.report) if each]
    if outputs.out is None and spec.fields and files and not outputs.as_json:
        with _folder_beside(files[0]) as folder:
            yield Results(folder / _name(paths, spec, folder.parent), is_private=True)
    elif Results(Path(out)).is_stdout:  # a report and exports still need a file to read
        with tempfile.TemporaryDirectory() as temporary:
            yield Results(Path(temporary, "results"), echo=True)
    else:
        if out.lower().endswith((".csv", ".tsv", ".xlsx", ".xls", ".ods")):
            stem = out.rpartition(".")[0]
            reporter.warn(
                f"{out} gets JSON Lines, whatever its name. For a spreadsheet, use "
                f"--out {stem}.jsonl --export {stem}.csv."
            )
        yield Results(Path(out))


@contextmanager
def _folder_beside(file: Path) -> Iterator[Path]:
    folder = file.parent / _FOLDER
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot keep the results beside {file}: {error.strerror}. Choose another folder."
        ) from error
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()  # which is empty only if the command was refused


def _name(paths: Sequence[str], spec: BatchSpec, beside: Path) -> str:
    """By the folders and the question, since the sheet gets another name once it has been edited.

    The folders are as seen from the sheet, so that all can be moved together.
    """
    folders = sorted({_seen_from(beside, _folder_of(each)) for each in paths})
    key = cache.fingerprint(folders, _seen_from(beside, "."), spec.fields, sorted(spec.prompts))
    names = re.sub(r"\W+", "-", " ".join(spec.fields), flags=re.ASCII)[:40].strip("-")
    return f"{names or 'fields'}-{key[:8]}.jsonl"


def _folder_of(path: str) -> str:
    """`a/*.jpg` is the same batch when the shell finds one more file."""
    is_folder = is_on_device(path) or os.path.isdir(path)  # noqa: PTH112  (this one never raises)
    return path.rstrip("/") or path if is_folder else str(Path(path).parent)


def _seen_from(start: Path, folder: str) -> str:
    with suppress(ValueError):  # on Windows, it is on another drive
        if not is_on_device(folder):
            return Path(os.path.relpath(folder, start)).as_posix()
    return folder
