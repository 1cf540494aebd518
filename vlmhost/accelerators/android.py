"""Gets the libraries for a phone's NPU: those that the user names, or else a download."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vlmhost.accelerators import android_files as files
from vlmhost.accelerators import android_packages as packages
from vlmhost.accelerators.android_files import Found, SourceError
from vlmhost.accelerators.chips import CHIPS, Chip
from vlmhost.accelerators.libraries import Libraries
from vlmhost.base import cache
from vlmhost.base.errors import BuildError, InputError
from vlmhost.base.progress import Reporter
from vlmhost.build.download import DownloadError
from vlmhost.build.failure_cache import FailureCache

VARIABLE = "VLMHOST_QNN_LIBRARIES"
DOWNLOAD_COMMAND = "vlmhost build --target android-arm64 --qnn-terms accept"

_RETRY_DOWNLOAD_AFTER = 3600  # seconds
_RETRY = f"To try again, run `{DOWNLOAD_COMMAND}`"
_WHAT_TO_NAME = (
    "the .aar files of onnxruntime-android, onnxruntime-android-qnn and qnn-runtime, "
    "or a folder with their libraries"
)


class Unavailable(BuildError):  # noqa: N818
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"The phone's NPU cannot be used, as {cause}. {remedy}.")
        self.cause = cause
        self.remedy = remedy


def is_present(chip: Chip) -> bool:
    """Whether `libraries` needs no download."""
    try:
        return _at_hand(chip) is not None
    except Unavailable:
        return False


def check(chip: Chip, reporter: Reporter) -> None:
    """Is quick, and asks the user what has to be asked. `libraries` does the slow work."""
    if _at_hand(chip):
        return
    if not packages.CONSENT.obtain(reporter):
        raise Unavailable(
            "it needs Qualcomm's libraries",
            f"To get them, run `{DOWNLOAD_COMMAND}`, which accepts {packages.TERMS} "
            f"and downloads {packages.SIZE}",
        )
    recall = _failures().recall
    if cause := recall("download", within=_RETRY_DOWNLOAD_AFTER) or recall(packages.PACKAGES):
        raise Unavailable(cause, _RETRY)


def libraries(chip: Chip, reporter: Reporter) -> Libraries:
    """Those that this chip needs, and no others."""
    if not (found := _at_hand(chip)):
        check(chip, reporter)
        _download(reporter)
        found = files.find([_downloaded()])
    with _blaming_the_variable(), _writing():
        paths = [_as_file(name, found[name], reporter) for name in files.needed_by(chip)]
        version = cache.fingerprint(*map(cache.sha256, paths))
    runtime, plugin, *others = paths
    return Libraries(runtime, plugin, tuple(others), version)


def download_libraries(reporter: Reporter) -> None:
    """Only for a user who has accepted the terms. What failed before is tried again."""
    _failures().forget()
    _download(reporter)


def import_libraries(sources: Sequence[Path], reporter: Reporter) -> None:
    """Keeps a copy, which replaces the last such copy and is preferred to a download."""
    try:
        found = files.find(sources)
        if lacking := min((files.missing(found, chip) for chip in CHIPS.values()), key=len):
            raise SourceError(_no_such(lacking))
        with _writing(), cache.locked(_imported(), reporter):
            _keep(found, _imported(), reporter)
    except SourceError as error:
        raise InputError(
            f"The files of --qnn-libraries cannot be used: {error}. Name {_WHAT_TO_NAME}."
        ) from error


def _at_hand(chip: Chip) -> dict[str, Found] | None:
    """One source supplies them all, since libraries of different releases do not work together."""
    if named := [part for part in os.environ.get(VARIABLE, "").split(os.pathsep) if part]:
        with _blaming_the_variable():
            found = files.find(Path(part).expanduser().absolute() for part in named)
            if lacking := files.missing(found, chip):
                raise SourceError(_no_such(lacking))
        return found
    for folder in filter(os.path.isdir, (_imported(), _downloaded())):
        if not files.missing(found := files.find([folder]), chip):
            return found
    return None


def _as_file(name: str, found: Found, reporter: Reporter) -> Path:
    if found.member is None:
        return found.path
    path = _folder() / "unpacked-v1" / cache.fingerprint(cache.identity(found.path)) / name

    def unpack(target: Path) -> None:
        with reporter.task(f"Unpacking {name}", brief=True):
            found.copy_to(target)

    return cache.produce(path, unpack, reporter)


def _download(reporter: Reporter) -> None:
    """Keeps the libraries of every chip, so that another phone needs no second download."""
    folder = _downloaded()
    with _writing(), cache.locked(folder, reporter):
        if folder.is_dir() and not _lacking_for_any_chip(files.find([folder])):
            return
        try:
            _keep_packages(packages.fetch(folder.parent, reporter), reporter)
        except DownloadError as error:
            cause = f"its libraries could not be downloaded: {error.cause}"
            _failures().remember(packages.PACKAGES if error.lasting else "download", cause)
            raise Unavailable(cause, _RETRY) from error


def _keep_packages(archives: list[Path], reporter: Reporter) -> None:
    failure = None
    try:
        found = files.find(archives)
        if lacking := _lacking_for_any_chip(found):
            raise SourceError(_no_such(lacking))
        _keep(found, _downloaded(), reporter)
    except (SourceError, OSError) as error:
        failure = error
    for archive in archives:  # not after Ctrl-C, which would lose the whole download
        archive.unlink()
    if failure:
        raise DownloadError(f"they cannot be unpacked: {failure}", lasting=True) from failure


def _keep(found: dict[str, Found], folder: Path, reporter: Reporter) -> None:
    new = folder.with_suffix(".new")
    shutil.rmtree(new, ignore_errors=True)
    try:
        new.mkdir()
        with reporter.task("Unpacking the NPU's libraries", brief=True):
            for name, each in found.items():
                each.copy_to(new / name)
        shutil.rmtree(folder, ignore_errors=True)
        new.rename(folder)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def _lacking_for_any_chip(found: dict[str, Found]) -> list[str]:
    return sorted({name for chip in CHIPS.values() for name in files.missing(found, chip)})


def _no_such(names: list[str]) -> str:
    return f"there is no {' or '.join(names)} for Android on arm64"


@contextmanager
def _blaming_the_variable() -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise Unavailable(
            f"the files of {VARIABLE} will not do: {error}",
            f"Unset it, or have it name {_WHAT_TO_NAME}",
        ) from error


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            f"its libraries cannot be put in the cache: {error}",
            "Check the files' permissions, make room, or set VLMHOST_CACHE to another folder",
        ) from error


def _failures() -> FailureCache:
    return FailureCache("qnn-android")


def _folder() -> Path:
    return cache.directory() / "qnn"


def _imported() -> Path:
    return _folder() / "imported-v1"


def _downloaded() -> Path:
    return _folder() / f"downloaded-{cache.fingerprint(*(p.sha256 for p in packages.PACKAGES))}"
