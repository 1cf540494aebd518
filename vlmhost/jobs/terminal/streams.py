"""Makes the standard streams behave alike on every system, and when they are closed."""

import errno
import io
import os
import sys
from collections.abc import Callable
from typing import Any, TextIO


class ClosedStdoutError(BrokenPipeError):
    """It was closed from the start. Unlike a reader that leaves, that is worth a message."""


def prepare() -> None:
    """Output is UTF-8 whatever the locale, and a pipe or a file gets LF on Windows too."""
    # A closed one's number would go to the next file that we open.
    for descriptor, stream in enumerate([sys.stdin, sys.stdout, sys.stderr]):
        if stream is None:
            _open_null(descriptor, os.O_WRONLY if descriptor == 2 else os.O_RDONLY)
    if sys.stdin is None:
        sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stdout = _text(sys.stdout, _Buffer(1, _raise_named))
    # A message that nobody can read is no reason to stop work, or to skip a clean-up.
    sys.stderr = _text(sys.stderr, _Buffer(2, lambda error: None))


def drop_unwritable_output() -> None:
    """Python flushes stdout once more at exit, and would complain and change the status."""
    try:
        sys.stdout.flush()
    except OSError:
        _open_null(sys.stdout.fileno(), os.O_WRONLY)


class _Buffer(io.BufferedWriter):
    """In a raw stream written in Python, Ctrl-C just after a write would have it repeated."""

    def __init__(self, descriptor: int, on_error: Callable[[OSError], None]) -> None:
        super().__init__(io.FileIO(descriptor, "w", closefd=False))
        self._on_error = on_error

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self._on_error(error)
            return len(data)

    def flush(self) -> None:
        try:
            super().flush()
        except OSError as error:
            self._on_error(error)


def _raise_named(error: OSError) -> None:
    if error.errno == errno.EINVAL and sys.platform == "win32":  # its word for EPIPE
        raise BrokenPipeError(errno.EPIPE, "Broken pipe") from error
    if error.errno == errno.EBADF:
        raise ClosedStdoutError(
            f"Standard output is closed. To discard it, redirect it to {os.devnull}."
        ) from error
    raise error


def _text(stream: TextIO | None, buffer: _Buffer) -> TextIO:
    if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper) and stream.isatty():
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        return stream  # a console is not written as a file is
    return io.TextIOWrapper(buffer, "utf-8", "backslashreplace", "\n", line_buffering=True)


def _open_null(descriptor: int, mode: int) -> None:
    null = os.open(os.devnull, mode)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)
