"""Pictures that come from a device: its screen, and its files."""

import io
import re
import shlex
from contextlib import closing
from functools import lru_cache
from typing import BinaryIO

from vlmhost.adb.remote_file import BLOCK, RemoteFile
from vlmhost.adb.screencap import capture
from vlmhost.adb.shell import Link, StdoutReader
from vlmhost.base.errors import DeviceError, InputError
from vlmhost.inputs import pictures
from vlmhost.inputs.pictures import Picture

_KEPT_BLOCKS = 16
_LARGEST_BLACK_PNG = 100_000  # bytes; spares most screenshots a decode


def screen(link: Link) -> Picture:
    """A screenshot of the display that is in use.

    A foldable has two, and `screencap` takes the first even when it is off. Recent versions warn
    of that, and older ones give a black picture or fail. Only then is the active one looked up.
    """
    picture, message = capture(link)
    doubtful = picture is None or "Multiple displays" in message or is_black(picture)
    if doubtful and (display := active_display(link.run("dumpsys display").stdout)):
        picture = capture(link, f"-d {display}")[0] or picture
    if picture is None:
        raise DeviceError(
            f"Cannot capture the screen of {link.serial} ({message or 'it gave no picture'}). "
            "Unlock it, and leave any app that forbids screenshots."
        )
    return picture


def active_display(dump: str) -> str | None:
    """The id of the physical display in use, from `dumpsys display`. The main one goes first."""
    viewports = (
        dict(re.findall(r"(\w+)='?([^,']*)", fields))
        for fields in re.findall(r"DisplayViewport\{([^}]*)", dump)
    )
    candidates = [
        (viewport.get("isActive") == "false", viewport.get("displayId") != "0", physical[1])
        for viewport in viewports
        if (physical := re.fullmatch(r"local:(\d+)", viewport.get("uniqueId", "")))
    ]
    return min(candidates)[2] if candidates else None


def file(link: Link, path: str) -> Picture:
    name, quoted, size = _located(link, path)
    pictures.check_size(name, size)
    data, stderr = output_of(link, f"cat {quoted}", keep_awake=True)
    if stderr and len(data) < size:
        raise InputError(f"Cannot read {name} ({stderr}). Copy it to /sdcard first.")
    return Picture(name, data)


def open_file(link: Link, path: str) -> BinaryIO:
    """Its blocks are fetched as they are read."""
    name, quoted, size = _located(link, path)

    @lru_cache(_KEPT_BLOCKS)
    def read_block(number: int) -> bytes:
        data, stderr = output_of(link, f"dd if={quoted} bs={BLOCK} skip={number} count=1")
        if len(data) < min(BLOCK, size - number * BLOCK):
            raise InputError(f"Cannot read {name} ({stderr}). Copy it to /sdcard first.")
        return data

    return io.BufferedReader(RemoteFile(name, size, read_block))


def _located(link: Link, path: str) -> tuple[str, str, int]:
    """A file's name for messages, its path for the shell, and its size."""
    name, quoted = f"{path} on {link.serial}", quoted_path(link, path)
    size = link.run(f"test -f {quoted} && stat -L -c %s {quoted}").stdout.strip()
    if not size.isdecimal():
        raise InputError(f"Cannot use {name}: there is no such file. Check it with `adb shell ls`.")
    return name, quoted, int(size)


def exists(link: Link, path: str) -> bool:
    return link.run(f"test -e {quoted_path(link, path)}").status == 0


def quoted_path(link: Link, path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise InputError(
            f"Cannot use {path} on {link.serial}: give a whole path, as in device:/sdcard/x.jpg."
        )
    return shlex.quote(path)


@lru_cache(maxsize=1)  # each screenshot is looked at twice, and the next is often the same
def is_black(picture: Picture) -> bool:
    may_be = len(picture.data) <= _LARGEST_BLACK_PNG or picture.is_uncompressed
    return may_be and picture.decode().getbbox() is None


def output_of(link: Link, command: str, *, keep_awake: bool = False) -> tuple[bytes, str]:
    """Its stdout, and its stderr as one line."""
    with closing(link.start(f"exec {command}", keep_awake=keep_awake)) as process:
        reader = StdoutReader(process)
        output = reader.read(pictures.MAX_BYTES)
    return output, " ".join(reader.stderr.decode(errors="replace").split())
