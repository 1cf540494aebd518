"""A caller's command, and how the keeper takes the caller's place to run it."""

import io
import marshal
import os
import select
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vlmhost.jobs.keep import sockets


class Declined(BaseException):
    """The caller must do something else first. No handler of a command's errors may catch this."""

    def __init__(self, reply: bytes) -> None:
        self.reply = reply


@dataclass(frozen=True)
class Request:
    arguments: list[str]
    environment: dict[str, str]
    folder: str
    umask: int
    descriptors: dict[int, int]  # the caller's number for each open file, and ours

    @classmethod
    def receive(cls, connection: socket.socket) -> Self:
        """Raises OSError or EOFError if the caller has gone."""
        header, received, _, _ = socket.recv_fds(connection, 4, sockets.DESCRIPTORS)
        try:
            with connection.makefile("rb", buffering=0) as stream:
                data, size = b"", int.from_bytes(header, "little")
                while len(data) < size and (more := stream.read(size - len(data))):
                    data += more
            arguments, environment, folder, umask, numbers = marshal.loads(data)
            return cls(
                arguments, environment, folder, umask, dict(zip(numbers, received, strict=True))
            )
        except BaseException:
            for descriptor in received:
                os.close(descriptor)
            raise

    @contextmanager
    def adopted(self) -> Iterator[None]:
        """Have the caller's files, variables and folder. Afterwards nothing of them is held."""
        ours = dict(os.environ)
        streams = sys.stdin, sys.stdout, sys.stderr
        for number, descriptor in self.descriptors.items():
            os.dup2(descriptor, number, inheritable=number <= 2)
            os.close(descriptor)
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_Input(self._is_repeatable)), "utf-8")
        sys.stdout, sys.stderr = outputs = _output(1), _output(2)
        try:
            _set_environment(self.environment)
            os.umask(self.umask)
            try:
                os.chdir(self.folder)
            except OSError:
                raise Declined(sockets.ALONE) from None
            yield
        finally:
            for output in outputs:
                with suppress(OSError):
                    output.close()
            sys.stdin, sys.stdout, sys.stderr = streams
            self.disconnect()
            os.chdir("/")
            _set_environment(ours)

    def disconnect(self) -> None:
        """Let go of the caller's files, whose readers wait for that. Any thread may call this."""
        null = os.open(os.devnull, os.O_RDWR)
        for number in self.descriptors:
            os.dup2(null, number, inheritable=number <= 2)
        os.close(null)

    def _is_repeatable(self) -> bool:
        """Whether the command can begin again, which it cannot if it may have emptied a pipe."""
        for argument in self.arguments:
            for name in (argument, argument.partition("=")[2], argument[2:]):
                with suppress(OSError):
                    if Path(name).is_fifo():
                        return False
        return True


def reserve_descriptors() -> None:
    """Take the low numbers, so that none of the keeper's own files is in a caller's way."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) < sockets.DESCRIPTORS:
        pass
    os.close(descriptor)


def output_is_blocked() -> bool:
    return len(select.select([], [1, 2], [], 0)[1]) < 2


class _Input(io.RawIOBase):
    """The caller's standard input, which the keeper does not wait for.

    What feeds a pipe may need this keeper first, as in `vlmhost ask ... | vlmhost ask -`. And from
    a terminal it would go on reading after Ctrl-Z, and take what is typed to the shell.
    """

    def __init__(self, may_decline: Callable[[], bool]) -> None:
        self._may_decline = may_decline
        self._is_untouched = True

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, buffer: Any) -> int:
        if self._is_untouched and self._may_decline():
            if os.isatty(0):
                raise Declined(sockets.ALONE)
            if not select.select([0], [], [], 0)[0]:
                raise Declined(sockets.LATER)
        self._is_untouched = False
        return os.readv(0, [buffer])


def _output(descriptor: int) -> io.TextIOWrapper:
    return open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in variables.items() if name})
