"""A caller reads and writes its streams for the keeper, which asks over a pipe of the caller's.

Handing over the handles would not do: a console's work only in the processes attached to it.
"""

import ctypes
import errno
import io
import marshal
import msvcrt
import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPVOID
from typing import Any

from vlmhost.base.win32 import function
from vlmhost.jobs.keep.windows import pipes

assert sys.platform == "win32"

# A call is its serial number and a stream's number, and then what is to be written. A reply is the
# same serial number and an errno or 0, and then what was read.
_HEADER = struct.Struct("<QI")
_CHUNK = pipes.BUFFER // 2
_POLL = 0.25  # seconds; how soon a call ends once the streams are released

_ESCAPE_SEQUENCES = 0x4  # ENABLE_VIRTUAL_TERMINAL_PROCESSING
_get_mode = function("kernel32.GetConsoleMode", BOOL, HANDLE, LPVOID)
_set_mode = function("kernel32.SetConsoleMode", BOOL, HANDLE, DWORD)


class Lender:
    """The caller's side."""

    def __init__(self, arguments: list[str]) -> None:
        self.is_possible = True
        self._has_input = False

    @contextmanager
    def lend(self, connection: pipes.Connection, request: bytes) -> Iterator[None]:
        """Send the request, and serve the streams meanwhile."""
        server = pipes.Server()
        terminals = [stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)]
        # On a thread, so that Ctrl-C is passed on even while a pipe is full.
        threading.Thread(target=_relay, args=[server, self._has_input], daemon=True).start()
        with _as_terminal():
            connection.sendall(marshal.dumps((request, server.name, terminals, self._has_input)))
            yield

    def await_input(self) -> None:
        _stdin().peek()
        self._has_input = True


def _stdin() -> io.BufferedReader:
    assert isinstance(sys.stdin.buffer, io.BufferedReader)
    return sys.stdin.buffer


def _relay(server: pipes.Server, has_peeked: bool) -> None:
    # Without Python's buffers, whose locks this thread would hold if we exit during a call.
    files = [open(number, "wb" if number else "rb", 0, closefd=False) for number in range(3)]  # noqa: SIM115
    with server.accept_last() as keeper, suppress(OSError):
        while call := keeper.recv():
            (serial, number), data = _HEADER.unpack_from(call), call[_HEADER.size :]
            try:
                while data:
                    data = data[files[number].write(data) :]
                if number == 0:
                    data = _stdin().read1() if has_peeked else files[0].read(_CHUNK)
                    has_peeked = False
                reply = _HEADER.pack(serial, 0) + data
            except OSError as error:  # a pipe that nobody reads any more gives EINVAL
                code = errno.EPIPE if error.errno == errno.EINVAL else error.errno
                reply = _HEADER.pack(serial, code or errno.EIO)
            keeper.sendall(reply)


@contextmanager
def _as_terminal() -> Iterator[None]:
    """Have a console obey the escape sequences of the keeper's progress bars."""
    handle, mode = msvcrt.get_osfhandle(2), DWORD()
    with suppress(OSError):  # it is not a console
        _get_mode(handle, ctypes.byref(mode))
        _set_mode(handle, mode.value | _ESCAPE_SEQUENCES)
    try:
        yield
    finally:
        with suppress(OSError):
            _set_mode(handle, mode)


class Borrowed:
    """The keeper's side."""

    def __init__(self, connection: pipes.Connection) -> None:
        """Receives what `Lender.lend` sends. Raises OSError or EOFError if the caller has gone."""
        request, name, self.terminals, has_input = marshal.loads(connection.recv())
        self.request: bytes = request
        self._has_input: bool = has_input
        if (caller := pipes.connect(name)) is None:
            raise EOFError
        caller.settimeout(_POLL)
        self._caller = caller
        self._lock = threading.Lock()  # held during a call
        self._serial = 0
        self._is_released = False

    def adopt(self) -> io.RawIOBase:
        """Make them sys.stdout and sys.stderr, and return the standard input."""
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(_Stream(self, number), "utf-8", "backslashreplace", "\n", True)
            for number in (1, 2)
        )
        return _Stream(self, 0)

    def release(self) -> None:
        """Leave the caller's streams alone from now on. Any thread may call this."""
        self._is_released = True
        if self._lock.acquire(blocking=False):
            self._caller.close()
            self._lock.release()

    def has_input(self) -> bool:
        return self._has_input

    def output_is_blocked(self) -> bool:
        return self._lock.locked()

    def call(self, number: int, data: bytes = b"") -> bytes:
        """Have the caller write that to its stream, or read from stream 0.

        Once the caller has gone, this acts as a null device.
        """
        with self._lock:
            self._serial += 1
            try:
                reply = self._exchange(_HEADER.pack(self._serial, number) + data)
            except OSError:
                reply = b""
        code = _HEADER.unpack_from(reply)[1] if reply else 0
        if code and number != 2:  # a message that nobody can read is no reason to stop
            raise OSError(code, os.strerror(code))
        return reply[_HEADER.size :]

    def _exchange(self, call: bytes) -> bytes:
        if not self._is_released:
            self._caller.sendall(call)
        while not self._is_released:
            with suppress(TimeoutError):
                reply = self._caller.recv()
                if not reply or reply[:8] == call[:8]:  # or it is to a call that Ctrl-C cut short
                    return reply
        return b""


class _Stream(io.RawIOBase):
    """It has no buffer above it, which would repeat a write that Ctrl-C cut short."""

    def __init__(self, borrowed: Borrowed, number: int) -> None:
        self._borrowed = borrowed
        self._number = self.name = number
        self._unread = b""
        self._null = os.open(os.devnull, os.O_RDWR)  # for libraries that want a descriptor

    def close(self) -> None:
        if not self.closed:
            super().close()
            os.close(self._null)

    def readable(self) -> bool:
        return self._number == 0

    def writable(self) -> bool:
        return self._number != 0

    def isatty(self) -> bool:
        return bool(self._borrowed.terminals[self._number])

    def fileno(self) -> int:
        return self._null

    def readinto(self, buffer: Any) -> int:
        available = self._unread or self._borrowed.call(0)
        data, self._unread = available[: len(buffer)], available[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)

    def write(self, data: Any) -> int:
        for at in range(0, len(data), _CHUNK):
            self._borrowed.call(self._number, bytes(data[at : at + _CHUNK]))
        return len(data)
