"""Several files, or folders of them, and where in the output folder each one's reading goes."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from vlmhost.base.errors import InputError
from vlmhost.inputs.pictures import ON_DEVICE, has_picture_name
from vlmhost.jobs.batch.folders import Walker
from vlmhost.jobs.read.written import FIGURE


def wants_folder(files: Sequence[str], out: str | None) -> bool:
    if len(files) > 1 or any(map(os.path.isdir, files)):
        if out is None or out == "-":
            raise InputError("Several files are read into a folder. Name one with --out.")
        return True
    return bool(files and out and (out.endswith(("/", os.sep)) or Path(out).is_dir()))


def destinations(
    arguments: Sequence[str], out: Path, suffix: str, warn: Callable[[str], None]
) -> dict[str, Path]:
    """Subfolders are made again. `a.pdf` becomes `a.md`, or `a.pdf.md` beside `a.png`."""
    if out.exists() and not out.is_dir():
        raise InputError(f"Several files are read into a folder, and {out} is none. Change --out.")
    names = dict(pair for each in arguments for pair in _files_in(each, warn))
    if not names:
        raise InputError(f"There is no PDF or picture in {arguments[0]}. Check the name.")
    # Case is ignored, since the output's file system may do so.
    stems = Counter(str(name.with_suffix("")).casefold() for name in names.values())
    files: dict[str, str] = {}
    paths = {}
    for file, name in names.items():
        stem = name.with_suffix("")
        paths[file] = out / f"{stem if stems[str(stem).casefold()] == 1 else name}{suffix}"
        if (other := files.setdefault(str(paths[file]).casefold(), file)) != file:
            raise InputError(
                f"{other} and {file} would both become {paths[file]}. "
                "Name a folder that holds both, or read them into two folders."
            )
    return paths


def _files_in(argument: str, warn: Callable[[str], None]) -> Iterator[tuple[str, Path]]:
    """Each with its path in the output folder."""
    if argument == "-":
        raise InputError("Standard input has no name to be saved under. Give --out a file.")
    if not os.path.isdir(argument):  # noqa: PTH112  (this one never raises)
        name = Path(argument.removeprefix(ON_DEVICE)).name
        if name in ("", ".."):
            raise InputError(f"Cannot use {argument}: it is not a file. Check the name.")
        yield argument, Path(name)
        return
    for file in Walker(warn).files_under(argument):
        if has_picture_name(file) and not _is_our_figure(Path(file)):
            yield file, Path(file).relative_to(argument)


def _is_our_figure(path: Path) -> bool:
    """An earlier reading may lie in the folder."""
    with suppress(OSError):
        return path.suffix == ".png" and path.is_file() and FIGURE.kind.recognises(path)
    return False
