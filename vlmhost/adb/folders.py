"""The files in a device's folders, and whether they have changed."""

import posixpath
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath

from vlmhost.adb.pictures import output_of, quoted_path
from vlmhost.adb.shell import Link

_MAX_PATH = 4096
_MAX_COMMAND = 30_000  # bytes; adb takes 65,535
# No path that we send has two slashes in a row, so they can part a name from what follows it.
_STAT_LINE = re.compile(r"(/.*?)//([^/]*)//\n", re.DOTALL)


def files_under(link: Link, path: str, warn: Callable[[str], None]) -> list[str] | None:
    """The files in a folder and below it, sorted. None if the path is not a folder.

    Linked folders are followed, each once. Hidden files are left out: Android keeps thumbnails and
    deleted photos under such names.
    """
    if link.run(f"test -d {quoted_path(link, path)}").status:
        return None
    top = posixpath.normpath(path)
    files: list[str] = []
    listed: list[PurePosixPath] = []  # real paths
    folders = deque([top])
    while folders:
        folder = folders.popleft()
        real = _real_path(link, folder)
        if _is_below(real, listed):
            continue
        if listed and (
            real in listed[0].parents
            or _real_path(link, posixpath.dirname(folder)).is_relative_to(real)
        ):
            warn(f"Leaving out {folder} on {link.serial}, a link to a folder above it.")
            continue
        found, stderr = _find(link, folder, "! -type d")
        if stderr:
            warn(f"Not all of {folder} on {link.serial} can be listed ({stderr[:300]}).")
        targets = _stat(link, _find(link, folder, "-type l")[0], "%F")
        for name in found:
            if targets.get(name) == "directory":
                folders.append(name)
            elif not (listed and _is_below(real / PurePosixPath(name).relative_to(folder), listed)):
                files.append(name)
        listed.append(real)
    return sorted(files)


def statuses(link: Link, paths: Iterable[str]) -> dict[str, str]:
    """The size and times of each that is an ordinary file."""
    found = _stat(link, paths, "%F %s %y %z")
    return {path: status for path, status in found.items() if status.startswith("regular")}


def sha256(link: Link, path: str) -> str | None:
    """None if it cannot be read."""
    output, _ = output_of(link, f"sha256sum <{quoted_path(link, path)}", keep_awake=True)
    found = re.match(rb"[0-9a-f]{64}", output)
    return found[0].decode() if found else None


def _find(link: Link, folder: str, test: str) -> tuple[list[str], str]:
    # The slash makes find follow a link, which /sdcard is.
    start = f"{quoted_path(link, folder)}/ -mindepth 1"
    output, stderr = output_of(link, f"find {start} -name '.*' -prune -o {test} -print0")
    names = output.decode(errors="surrogateescape").split("\0")
    return sorted(_with_single_slashes(posixpath.normpath(name)) for name in names if name), stderr


def _real_path(link: Link, path: str) -> PurePosixPath:
    output, _ = output_of(link, f"readlink -f {quoted_path(link, path)}")
    return PurePosixPath(output.decode(errors="surrogateescape").removesuffix("\n") or path)


def _is_below(path: PurePosixPath, folders: Iterable[PurePosixPath]) -> bool:
    """Whether listing one of the folders has come to it."""
    return any(
        not any(name.startswith(".") for name in path.relative_to(folder).parts)
        for folder in folders
        if path.is_relative_to(folder)
    )


def _stat(link: Link, paths: Iterable[str], fields: str) -> dict[str, str]:
    """By path, of those that exist. One command takes many, since each costs a round trip."""
    sent = {
        path: _with_single_slashes(path)
        for path in paths
        if path.startswith("/") and path[-1] != "/" and "\0" not in path and len(path) <= _MAX_PATH
    }
    found: dict[str, str] = {}
    for arguments in _joined(quoted_path(link, path) for path in sent.values()):
        output, _ = output_of(link, f"stat -L -c '%n//{fields}//' {arguments}")
        found.update(_STAT_LINE.findall(output.decode(errors="surrogateescape")))
    return {path: found[name] for path, name in sent.items() if name in found}


def _joined(arguments: Iterable[str]) -> Iterator[str]:
    """In lines that fit a command."""
    line: list[str] = []
    size = 0
    for argument in arguments:
        length = len(argument.encode(errors="surrogateescape")) + 1
        if line and size + length > _MAX_COMMAND:
            yield " ".join(line)
            line, size = [], 0
        line.append(argument)
        size += length
    if line:
        yield " ".join(line)


def _with_single_slashes(path: str) -> str:
    return re.sub("/+", "/", path)
