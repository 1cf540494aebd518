"""Finds and reads a batch's pictures, on this computer or on a device."""

import hashlib
import os
import posixpath
import re
import stat
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from vlmhost.base.errors import InputError
from vlmhost.base.files import as_file_name
from vlmhost.base.formatting import plural
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import FrameChoice
from vlmhost.inputs import near_names
from vlmhost.inputs.page_ranges import ALL_PAGES, PageRanges
from vlmhost.inputs.pages import PagedFile
from vlmhost.inputs.pictures import ON_DEVICE, Picture, has_picture_name
from vlmhost.inputs.videos import Video, has_video_name
from vlmhost.jobs.batch.cells import without_apostrophe
from vlmhost.jobs.batch.folders import Walker, clutter_in
from vlmhost.jobs.batch.pages import file_and_page, may_have_pages, page_name

if TYPE_CHECKING:
    from vlmhost.adb.shell import Link

_MAX_PATH = 4096  # Linux's and Android's
_INHERITED = re.compile(r"/dev/stdin|/(dev|proc/self)/fd/\d+")  # as from the shell's <(...)


def is_on_device(image: str) -> bool:
    return image.startswith(ON_DEVICE)


def identity(image: str) -> str:
    """The same for `a.jpg`, `./a.jpg` and its whole path."""
    if is_on_device(image):
        return posixpath.normpath(image)
    return os.path.abspath(image)  # noqa: PTH100  (resolve would fail on some names)


def locate(listed: str, folder: Path) -> str:
    """A list's path starts at the list's folder, or failing that at the current one."""
    if is_on_device(listed) or "\0" in listed or len(listed) > _MAX_PATH:
        return listed
    file, number = file_and_page(listed)
    if number is not None and not os.path.lexists(folder / listed):
        return page_name(locate(file, folder), number)
    spellings = dict.fromkeys(
        [
            os.path.expanduser(as_file_name(listed)),  # noqa: PTH111  (it keeps an unknown ~name)
            listed.replace("\\", "/"),
            without_apostrophe(listed),
            *(unicodedata.normalize(form, listed) for form in ("NFC", "NFD")),  # macOS takes either
        ]
    )
    places = [str(base / as_file_name(each)) for base in (folder, Path()) for each in spellings]
    return next(filter(os.path.exists, places), places[0])


class Sources:
    """`device:` paths are on the device of that serial, or else on the only one."""

    def __init__(
        self,
        serial: str | None,
        reporter: Reporter,
        pages: PageRanges | None = None,
        videos: FrameChoice | None = None,
        *,
        whole_documents: bool = False,
    ) -> None:
        """A folder's PDFs count with `pages` or `whole_documents`, and its videos with `videos`."""
        self._whole_documents = whole_documents
        self._videos = videos
        self._pages = pages
        self._document = lru_cache(maxsize=1)(self._open_document)  # its pages come in a row
        self._serial = serial
        self._reporter = reporter
        self._piped: set[str] = set()
        self._skipped: set[str] = set()
        self._warned: set[str] = set()
        self._walker = Walker(self._warn_once)

    def find(self, argument: str) -> list[str]:
        """The pictures that a file, folder or pattern comes to."""
        if is_on_device(argument):
            found = self._find_on_device(argument.removeprefix(ON_DEVICE))
        elif os.path.isdir(argument):  # noqa: PTH112  (these never raise)
            found = self._pictures_among(self._walker.files_under(argument), argument)
        elif os.path.lexists(argument):
            if argument.lower().endswith((".xlsx", ".xls", ".ods", ".numbers")):
                raise InputError(f"Cannot read the spreadsheet {argument}. Save it as CSV.")
            if _INHERITED.fullmatch(argument):
                self._piped.add(argument)
            return [argument]
        elif re.search(r"[*?[]", argument):
            found = self._pictures_among(self._walker.files_matching(argument), argument)
        elif has_picture_name(argument) or self._is_video(argument) or file_and_page(argument)[1]:
            return [argument]  # for an error record, like any other bad picture
        else:
            raise InputError(f"There is no {argument}. {near_names.remedy(argument)}.")
        if not found:
            remedy = "Check the path"
            if ".pdf" in (skipped := self.skipped(())):
                remedy = "For its PDFs, add --pages all"
            elif any(map(has_video_name, skipped)):
                remedy = "For its videos, add --videos"
            raise InputError(f"There are no pictures in {argument}. {remedy}.")
        return found

    def skipped(self, apart_from: Iterable[str]) -> Counter[str]:
        """How many files of each extension `find` has passed over."""
        files = self._skipped - set(map(identity, apart_from))
        return Counter(Path(file).suffix.lower() or "no extension" for file in sorted(files))

    def report_skipped(self, apart_from: Iterable[str]) -> None:
        if skipped := self.skipped(apart_from):
            kinds = ", ".join(f"{count} {kind}" for kind, count in skipped.most_common())
            remedies = [
                *[" For the PDFs, add --pages all."] * (".pdf" in skipped),
                *[" For the videos, add --videos."] * any(map(has_video_name, skipped)),
            ]
            count = plural(skipped.total(), "other file")
            self._reporter.note(f"Skipped {count}: {kinds}.{''.join(remedies)}")

    def pages_of(self, image: str) -> list[str]:
        """A document's chosen pages. What cannot be read stays, to get its error record."""
        try:
            numbers = self._page_numbers(image)  # which asks for a password now, if need be
        except InputError:
            return [image]
        if self._whole_documents or not numbers:
            return [image]
        return [page_name(image, number) for number in numbers]

    def pages_together(self, image: str) -> list[int]:
        """Those that one question is about. Empty unless it is a document that is taken whole."""
        return self._page_numbers(image) if self._whole_documents else []

    def read(self, image: str) -> Picture | Video:
        """Whatever is wrong with one picture is an InputError, and never a wait."""
        if self._videos and has_video_name(image):
            return self._video(image, self._videos)
        file, number = file_and_page(image)
        if number is None:
            return self._read_file(image)
        if (document := self._document(file)) is None:
            raise InputError(f"{file} is a single picture. Leave out #page={number}.")
        return document.page(number)

    def is_pipe(self, file: str) -> bool:
        return file in self._piped

    def statuses(self, files: Iterable[str]) -> dict[str, str]:
        """The size and times of each ordinary file, which change whenever its content does."""
        found, on_device = {}, {}
        for file in files:
            if is_on_device(file):
                on_device[file] = _path_on_device(file)
            elif status := _status(file):
                found[file] = status
        if on_device:
            from vlmhost.adb import folders

            listed = folders.statuses(self._link, on_device.values())
            found |= {file: listed[path] for file, path in on_device.items() if path in listed}
        return found

    def sha256(self, file: str) -> str | None:
        """None if it cannot be read."""
        if is_on_device(file):
            from vlmhost.adb import folders

            return folders.sha256(self._link, _path_on_device(file))
        try:
            with Path(file).open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest()
        except OSError:
            return None

    def _page_numbers(self, image: str) -> list[int]:
        if not may_have_pages(image) or (document := self._document(image)) is None:
            return []
        pages = self._pages or ALL_PAGES
        return pages.among(len(document)) or [pages.ranges[0][0]]

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._reporter.warn(message)

    def _is_video(self, name: str) -> bool:
        return self._videos is not None and has_video_name(name)

    def _video(self, image: str, choice: FrameChoice) -> Video:
        if not is_on_device(image):
            return Video.of(image, choice)
        from vlmhost.adb import pictures

        return Video.of(pictures.open_file(self._link, _path_on_device(image)), choice)

    def _open_document(self, file: str) -> PagedFile | None:
        is_ordinary = os.path.isfile(file)  # noqa: PTH113  (this one never raises)
        return PagedFile.open(file if is_ordinary else self._read_file(file))

    def _read_file(self, image: str) -> Picture:
        if len(image) > _MAX_PATH:
            raise InputError(f"Cannot use a path of over {_MAX_PATH} characters. Check the list.")
        if is_on_device(image):
            from vlmhost.adb import pictures

            return pictures.file(self._link, _path_on_device(image))
        try:
            mode = Path(image).stat().st_mode
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot use {image}: {cause}. {near_names.remedy(image)}.") from error
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or image in self._piped):
            raise InputError(f"Cannot use {image}: it is not an ordinary file. Copy it into one.")
        return Picture.from_path(image)

    def _pictures_among(self, files: Iterable[str], argument: str) -> list[str]:
        """A folder of clutter counts only if the argument itself names it."""
        named = clutter_in(identity(argument))
        with_pdfs = self._whole_documents or self._pages or argument.lower().endswith(".pdf")
        found = []
        for file in files:
            if clutter_in(identity(file)) <= named:
                is_wanted = with_pdfs or not file.lower().endswith(".pdf")
                if (has_picture_name(file) and is_wanted) or self._is_video(file):
                    found.append(file)
                else:
                    self._skipped.add(identity(file))
        return found

    def _find_on_device(self, path: str) -> list[str]:
        from vlmhost.adb import folders, pictures

        files = folders.files_under(self._link, path, self._warn_once)
        if files is not None:
            return self._pictures_among((ON_DEVICE + file for file in files), ON_DEVICE + path)
        if "*" in path:
            raise InputError(f"{ON_DEVICE}{path} is a pattern. On a device, name a folder or file.")
        is_page = file_and_page(path)[1] is not None
        if not (has_picture_name(path) or is_page or pictures.exists(self._link, path)):
            raise InputError(f"There is no {ON_DEVICE}{path}. Check it with `adb shell ls`.")
        return [ON_DEVICE + path]

    @cached_property
    def _link(self) -> "Link":
        from vlmhost.adb import server

        return server.select(self._serial or os.environ.get("ANDROID_SERIAL"))


def _path_on_device(image: str) -> str:
    return as_file_name(image.removeprefix(ON_DEVICE))


def _status(file: str) -> str | None:
    try:
        status = Path(file).stat()
    except (OSError, ValueError):
        return None
    numbers = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    return " ".join(map(str, numbers)) if stat.S_ISREG(status.st_mode) else None
