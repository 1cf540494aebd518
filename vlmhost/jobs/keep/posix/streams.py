"""A caller passes its open files over the socket, and the keeper uses them as its own."""

import io
import marshal
import os
import select
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

assert sys.platform != "win32"

_DESCRIPTORS = 64  # a caller's files below this number keep their numbers in the keeper


class Lender:
    """The caller's side."""

    def __init__(self, arguments: list[str]) -> None:
        self._descriptors = [0, 1, 2, *_named_descriptors(arguments)]
        self.is_possible = self._descriptors[-1] < _DESCRIPTORS

    @contextmanager
    def lend(self, connection: socket.socket, request: bytes) -> Iterator[None]:
        """Send the request, and with it the streams."""
        message = marshal.dumps((request, self._descriptors))
        socket.send_fds(connection, [len(message).to_bytes(4, "little")], self._descriptors)
        connection.sendall(message)
        yield

    def await_input(self) -> None:
        select.select([0], [], [])


class Borrowed:
    """The keeper's side."""

    def __init__(self, connection: socket.socket) -> None:
        """Receives what `Lender.lend` sends. Raises OSError or EOFError if the caller has gone."""
        header, received, _, _ = socket.recv_fds(connection, 4, _DESCRIPTORS)
        try:
            message, size = b"", int.from_bytes(header, "little")
            while len(message) < size and (more := connection.recv(size - len(message))):
                message += more
            request, numbers = marshal.loads(message)
            self.request: bytes = request
            self._descriptors = dict(zip(numbers, received, strict=True))  # the caller's, and ours
        except BaseException:
            for descriptor in received:
                os.close(descriptor)
            raise

    def adopt(self) -> io.RawIOBase:
        """Make them sys.stdout and sys.stderr, and return the standard input."""
        from vlmhost.jobs.terminal.streams import prepare

        for number, descriptor in self._descriptors.items():
            os.dup2(descriptor, number, inheritable=number <= 2)
            os.close(descriptor)
        prepare()
        return io.FileIO(0, closefd=False)

    def release(self) -> None:
        """Let go of the caller's files, whose readers wait for that. Any thread may call this."""
        null = os.open(os.devnull, os.O_RDWR)
        for number in self._descriptors:
            os.dup2(null, number, inheritable=number <= 2)
        os.close(null)

    def has_input(self) -> bool:
        return bool(select.select([0], [], [], 0)[0])

    def output_is_blocked(self) -> bool:
        return len(select.select([], [1, 2], [], 0)[1]) < 2


def reserve_descriptors() -> None:
    """Take the low numbers, so that none of the keeper's own files is in a caller's way."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) < _DESCRIPTORS:
        pass
    os.close(descriptor)


def _named_descriptors(arguments: list[str]) -> list[int]:
    """The open files that they name, such as the /dev/fd/63 which a shell makes of <(...)."""
    numbers = (argument.rpartition("/fd/") for argument in arguments)
    named = {
        int(last) for _, found, last in numbers if found and last.isdecimal() and len(last) < 9
    }
    return sorted(number for number in named if number > 2 and os.path.exists(f"/dev/fd/{number}"))
