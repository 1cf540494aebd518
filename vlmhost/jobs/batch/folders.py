"""The files in this computer's folders, and which of a folder's contents are clutter."""

import glob
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from vlmhost.base.errors import InputError

# Thumbnails and deleted files: Synology's, QNAP's, Windows' and those of a zip made by macOS.
_CLUTTER = frozenset(
    ["@eadir", "#recycle", "#snapshot", "@recycle", "@__thumb", "$recycle.bin", "__macosx"]
)
# Apple Photos, iPhoto and Aperture keep smaller copies of each photo in these folders of a library.
_LIBRARY = re.compile(r".*\.(photos|photo|migratedphoto|ap)library")
_PREVIEWS = frozenset(["resources", "private", "previews", "thumbnails"])

_ANY_DEPTH = re.compile(r"(?:^|(?<=[/\\]))\*\*(?:[/\\]+|$)")


def clutter_in(path: str) -> set[str]:
    """The folders on a whole path that hold thumbnails, previews or deleted files."""
    found, in_library, parent = set(), False, ""
    for name in Path(path.lower()).parts:
        if name in _CLUTTER or (in_library and name in _PREVIEWS):
            found.add(name)
        elif (parent, name) == ("resources", "derivatives"):  # of a library that was renamed
            found.add(parent)
        in_library = in_library or _LIBRARY.fullmatch(name) is not None
        parent = name
    return found


class Walker:
    """Follows linked folders, each once. Hidden files are thumbnails, or macOS's `._` files."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn

    def files_under(self, top: str) -> Iterator[str]:
        try:
            os.scandir(top).close()
        except OSError as error:
            raise InputError(
                f"Cannot list {top}: {error.strerror}. Check its permissions."
            ) from error
        return self._files(top)

    def files_matching(self, pattern: str) -> list[str]:
        """With those in the folders that match."""
        files: list[str] = []
        for match in sorted(self._matches(pattern)):
            if not os.path.isdir(match):  # noqa: PTH112  (this one never raises)
                files.append(match)
            elif not self._links_to_ancestor(match, match):
                files += self._files(match)
        # A file that is found in its own folder and through a link keeps its own path.
        folders = {file: Path(file).parent for file in files}
        real = {folder: _realpath(folder) for folder in set(folders.values())}
        links = {folder: _count_links(folder) for folder in real}
        chosen: dict[Path, str] = {}
        for file in sorted(folders, key=lambda file: links[folders[file]]):
            chosen.setdefault(real[folders[file]] / Path(file).name, file)
        kept = set(chosen.values())
        return [file for file in folders if file in kept]

    def _matches(self, pattern: str) -> Iterator[str]:
        """glob's own `**` goes round a cycle of links until the path is too long."""
        start, *rest = _ANY_DEPTH.split(pattern, maxsplit=1)
        matches = glob.glob(start or os.curdir)  # noqa: PTH207
        if not rest or not rest[0]:
            yield from matches
            return
        for top in matches:
            for folder, _ in self._walk(top):
                yield from self._matches(str(Path(glob.escape(str(folder)), rest[0])))

    def _files(self, top: str) -> Iterator[str]:
        return (str(folder / name) for folder, names in self._walk(top) for name in names)

    def _walk(self, top: str) -> Iterator[tuple[Path, list[str]]]:
        """Each folder with its files' names. Links come last, so a folder keeps its own path."""
        own_clutter = clutter_in(str(Path(top).absolute()))
        visited: set[Path] = set()
        folders, links = [Path(top)], deque[Path]()
        while folders or links:
            folder = folders.pop() if folders else links.popleft()
            if (real := _realpath(folder)) in visited:
                continue
            if folder != Path(top) and self._links_to_ancestor(str(folder), top):
                continue
            visited.add(real)
            names, subfolders = self._list(folder)
            yield folder, names
            wanted = [
                each for each in subfolders if clutter_in(str(each.absolute())) <= own_clutter
            ]
            folders += [each for each in reversed(wanted) if not os.path.islink(each)]  # noqa: PTH114
            links += filter(os.path.islink, wanted)

    def _list(self, folder: Path) -> tuple[list[str], list[Path]]:
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            self._warn(f"Leaving out {folder}, which cannot be listed: {error.strerror}.")
            return [], []
        names, subfolders = [], []
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                subfolders.append(folder / entry.name)
            elif entry.is_symlink() and "." not in entry.name and not os.path.exists(entry):  # noqa: PTH110
                self._warn(f"Leaving out {folder / entry.name}, a link whose target is missing.")
            else:
                names.append(entry.name)
        return names, subfolders

    def _links_to_ancestor(self, folder: str, top: str) -> bool:
        """A link to a folder that holds it would bring in all else there, up to a whole drive."""
        if not os.path.islink(folder):  # noqa: PTH114
            return False
        real = _realpath(Path(folder))
        leads_up = (
            _realpath(Path(folder).parent).is_relative_to(real) or real in _realpath(top).parents
        )
        if leads_up:
            self._warn(f"Leaving out {folder}, a link to a folder above it.")
        return leads_up


def _realpath(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def _count_links(folder: Path) -> int:
    return sum(map(os.path.islink, [folder, *folder.parents]))
