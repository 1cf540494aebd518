"""Users' text, as it arrives from arguments, pipes and files."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import cast

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.formatting import format_size

MAX_BYTES = 1_000_000

_NOT_IN_WINDOWS_1252 = re.compile("[\x81\x8d\x8f\x90\x9d]")  # but common in, say, Shift JIS


def checked(text: str, what: str = "The prompt") -> str:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        size = len(text)
        if size <= MAX_BYTES:
            raise InputError(f"{what} is not valid UTF-8. Save or convert it as UTF-8.") from None
    if size > MAX_BYTES:
        raise InputError(f"{what} is over the limit of 1 MB. Shorten it.")
    return text


def system_prompt(text: str | None) -> str | None:
    return text and checked(text, "The system prompt")


def question(text: str, *, has_pictures: bool, default: str = defaults.PROMPT) -> str:
    """Check a question. An empty one about pictures becomes `default`."""
    if checked(text).strip():
        return text
    if not has_pictures:
        raise InputError("The prompt is empty. Give a question, or a picture to describe.")
    return default


def read_file(path: Path, limit: int, *, on_legacy: Callable[[], None] | None = None) -> str:
    """A text file in UTF-8 or UTF-16, as editors save it, with LF for line ends.

    With `on_legacy`, a file in Windows-1252 is read too, and that is called for it.
    """
    from ftfy import guess_bytes

    not_utf8 = InputError(f"Cannot use {path}: it is not UTF-8. Save the file as UTF-8.")
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise InputError(f"Cannot use {path}: it is over the limit of {format_size(limit)}.")
        text, encoding = guess_bytes(data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError:
        raise not_utf8 from None
    if not encoding.startswith("utf"):
        if on_legacy is None or _NOT_IN_WINDOWS_1252.search(text):
            raise not_utf8
        on_legacy()
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def stdin() -> BufferedReader:
    return cast(BufferedReader, sys.stdin.buffer)


def read_lines(stream: BufferedReader) -> Iterator[str]:
    """Yield each line as soon as it is complete, without its ending.

    The input is UTF-8, or UTF-16 with a byte order mark; lines end in LF, CRLF or CR. What is wrong
    with one line is left for `checked` to find, so that it costs only that line. Of an overlong
    line only the start is yielded, which is still over the limit.
    """
    encoding = json.detect_encoding(stream.peek())  # by the byte order mark, for any text
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    text = TextIOWrapper(stream, encoding, errors)
    try:
        while line := text.readline(MAX_BYTES + 1):
            yield line.removesuffix("\n")
            while len(line) > MAX_BYTES and not line.endswith("\n"):
                line = text.readline(MAX_BYTES + 1)
    finally:
        text.detach()  # or it would close the stream


def read_prompt(stream: BufferedReader) -> str:
    """The whole of a stream as one prompt, without the newlines at its end."""
    lines, size = [], 0
    for line in read_lines(stream):
        lines.append(line)
        size += len(line) + 1
        if size > MAX_BYTES + 1:
            return checked("\n".join(lines))
    return checked("\n".join(lines).rstrip("\n"))
