"""Android's sysroot: bionic's headers and stub libraries, all that Zig needs of an NDK."""

import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from vlmhost.base import cache
from vlmhost.base.errors import BuildError, InputError
from vlmhost.base.formatting import format_size
from vlmhost.base.progress import Reporter
from vlmhost.build import download
from vlmhost.build.consent import Consent

API = 28  # Android 9, the first with Vulkan 1.1

# The sysroot is the same in the zips for every host.
OFFICIAL_ZIP = download.Pinned(
    "https://dl.google.com/android/repository/android-ndk-r27d-linux.zip",
    663_956_036,
    "601246087a682d1944e1e16dd85bc6e49560fe8b6d61255be2829178c8ed15d9",
)
TERMS = "https://developer.android.com/studio/terms"
CONSENT = Consent(
    "ndk",
    "VLMHOST_NDK_TERMS",
    "To use the phone's GPU, vlmhost needs some files of Google's Android NDK. It would\n"
    f"download {format_size(OFFICIAL_ZIP.size)} once, and keep 11 MB. "
    f"Google's terms are at\n{TERMS}",
)

_VARIABLES = ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK", "NDK_HOME")
_FOLDERS = {machine: f"usr/lib/{machine}-linux-android/{API}" for machine in ("aarch64", "x86_64")}
_LIBRARIES = ("crtbegin_dynamic.o", "crtend_android.o", "libc.so", "libm.so", "libdl.so")
_FOR_RUNNER = ["usr/include/stdio.h"]
_FOR_RUNNER += [f"{at}/{name}" for at in _FOLDERS.values() for name in _LIBRARIES]
_FOR_LIBRARY = [f"{at}/crt{end}_so.o" for at in _FOLDERS.values() for end in ("begin", "end")]
_REQUIRED = _FOR_RUNNER + _FOR_LIBRARY
_IN_SYSROOT = re.compile(r"(?:^|/)toolchains/llvm/prebuilt/[^/]+/sysroot/(.*[^/])$")
# Zig has its own C++ headers, and netfilter's names clash on disks that ignore case.
_HEADER = re.compile(r"usr/include/(?!c\+\+/|linux/netfilter)")
_MAX_SYSROOT_SIZE = 200_000_000  # a real one has about 11 MB
_BAD_ZIP = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,  # a password, or an unknown compression
    FileExistsError,  # this and the next two: one name for both a file and a folder
    IsADirectoryError,
    NotADirectoryError,
)


def find_sysroot() -> Path | None:
    """That of the NDK that a variable names, or else our copy, or else the newest NDK's."""
    for variable in _VARIABLES:
        if value := os.environ.get(variable):
            if sysroot := _sysroot_of(Path(value).expanduser().absolute()):
                return sysroot
            raise BuildError(
                f"{variable} is {value}, which is not an Android NDK of r19 or later. "
                "Correct or unset it."
            )
    if _is_complete(_our_copy(), _FOR_RUNNER):
        return _our_copy()
    newest = max(filter(_sysroot_of, _usual_folders()), key=_revision, default=None)
    return newest and _sysroot_of(newest)


def suffices(*, for_library: bool) -> bool:
    """Whether there is a sysroot. A copy made for the runner alone cannot link a library."""
    sysroot = find_sysroot()
    return sysroot is not None and (not for_library or _is_complete(sysroot))


def library_folder(sysroot: Path, machine: str) -> Path:
    return sysroot / _FOLDERS[machine]


def remedy(target: str) -> str:
    return (
        f"run `vlmhost build --target {target} --ndk-terms accept`, which accepts {TERMS} "
        f"and downloads the Android NDK ({format_size(OFFICIAL_ZIP.size)})"
    )


def download_sysroot(reporter: Reporter) -> None:
    """Only for a user who has accepted the terms."""
    with cache.locked(_our_copy(), reporter):
        if _is_complete(_our_copy()):
            return
        archive = _our_copy().with_name(f"{OFFICIAL_ZIP.sha256[:16]}.zip.part")
        download.fetch(OFFICIAL_ZIP, archive, "Downloading the Android NDK", reporter)
        try:
            _unpack(archive)
        except (*_BAD_ZIP, OSError) as error:
            archive.unlink()
            raise download.DownloadError(f"it cannot be unpacked: {error}", lasting=True) from error
        archive.unlink()  # not after Ctrl-C, which would lose the whole download


def import_sysroot(archive: Path, reporter: Reporter) -> None:
    """From the zip of any NDK. It replaces the copy that we had."""
    with cache.locked(_our_copy(), reporter):
        try:
            _unpack(archive)
        except _BAD_ZIP as error:
            raise InputError(
                f"{archive} cannot be used: {error}. Name the zip of an Android NDK, r19 or later."
            ) from error


def _our_copy() -> Path:
    return cache.directory() / "ndk" / "sysroot-v1"


def _unpack(archive: Path) -> None:
    new, old = (_our_copy().with_suffix(suffix) for suffix in (".new", ".old"))
    for abandoned in (new, old):
        shutil.rmtree(abandoned, ignore_errors=True)
    try:
        with zipfile.ZipFile(archive) as content:
            for name, member in _needed_members(content).items():
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).write_bytes(content.read(member))  # never as a link
        if _our_copy().exists():
            _our_copy().rename(old)
        new.rename(_our_copy())
    finally:
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)


def _needed_members(content: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """By their paths within the sysroot."""
    members = {}
    for member in content.infolist():
        found = _IN_SYSROOT.search(member.filename)
        if found and (_HEADER.match(name := found[1]) or name in _REQUIRED):
            if ".." in name.split("/") or re.search(r"[\\:]", name):
                raise zipfile.BadZipFile(f"its entry {member.filename} points outside")
            members[name] = member
    if missing := [name for name in _REQUIRED if name not in members]:
        raise zipfile.BadZipFile(f"it has no sysroot with {missing[0]}")
    if sum(member.file_size for member in members.values()) > _MAX_SYSROOT_SIZE:
        raise zipfile.BadZipFile(f"its sysroot is over {format_size(_MAX_SYSROOT_SIZE)}")
    return members


def _usual_folders() -> Iterator[Path]:
    home = Path.home()
    named = filter(None, map(os.environ.get, ("ANDROID_HOME", "ANDROID_SDK_ROOT")))
    sdks = [Path(value).absolute() for value in named]
    sdks += [home / "Android/Sdk", home / "Library/Android/sdk", home / "AppData/Local/Android/Sdk"]
    for sdk in (*sdks, Path("/usr/lib/android-sdk"), Path("/opt/android-sdk")):
        yield from sdk.glob("ndk/*")
        yield sdk / "ndk-bundle"
    for prefix in ("/opt", "/opt/homebrew/share", "/usr/local/share"):
        yield Path(prefix, "android-ndk")


def _sysroot_of(ndk: Path) -> Path | None:
    return next(filter(_is_complete, ndk.glob("toolchains/llvm/prebuilt/*/sysroot")), None)


def _is_complete(sysroot: Path, files: Sequence[str] = _REQUIRED) -> bool:
    return all((sysroot / name).is_file() for name in files)


def _revision(ndk: Path) -> list[int]:
    properties = ndk / "source.properties"
    text = properties.read_text(errors="replace") if properties.is_file() else ""
    revision = re.search(r"Pkg\.Revision\s*=(.*)", text)
    return [int(number) for number in re.findall(r"\d+", revision[1] if revision else "")]
