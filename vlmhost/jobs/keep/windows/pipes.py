"""Named pipes that only this user can open, with the few methods of a socket that we use."""

import _winapi
import os
import sys
import time
from contextlib import suppress
from multiprocessing.connection import PipeConnection

from vlmhost.jobs.keep.messages import TIMEOUT
from vlmhost.jobs.keep.windows import security

assert sys.platform == "win32"

PREFIX = r"\\.\pipe\vlmhost-"
BUFFER = 1 << 16  # bytes that can be sent before the other end reads

_REJECT_REMOTE_CLIENTS = 0x8
_NO_IMPERSONATION = 0x100000  # SECURITY_SQOS_PRESENT, with SECURITY_ANONYMOUS
_POLL = 0.25  # seconds; how soon a wait notices Ctrl-C at the latest


class Connection:
    def __init__(self, handle: int) -> None:
        self._pipe: PipeConnection[bytes, bytes] = PipeConnection(handle)
        self._timeout: float | None = None
        self._received = b""

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pipe.close()

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = seconds

    def sendall(self, message: bytes) -> None:
        self._pipe.send_bytes(message)

    def recv(self, size: int = sys.maxsize) -> bytes:
        """Up to `size` bytes of one message, or nothing once the other end has closed."""
        with suppress(EOFError, BrokenPipeError):
            if not self._received:
                self._await_message()
                self._received = self._pipe.recv_bytes()
        data, self._received = self._received[:size], self._received[size:]
        return data

    def _await_message(self) -> None:
        began = time.monotonic()
        while self._timeout is None or time.monotonic() - began < self._timeout:
            with suppress(InterruptedError):  # by a Ctrl-C whose handler raised nothing
                if self._pipe.poll(_POLL):
                    return
        raise TimeoutError


class Server:
    def __init__(self) -> None:
        """All users' pipes share one namespace, so the name is one that nobody can foresee."""
        self.name = f"{PREFIX}{os.getpid()}-{os.urandom(16).hex()}"
        self._next = self._new_instance(_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE)

    def accept(self) -> Connection:
        connection = self.accept_last()
        self._next = self._new_instance()  # with an instance always open, the name stays ours
        return connection

    def accept_last(self) -> Connection:
        with suppress(BrokenPipeError):  # the client has left already, as the first read will find
            waiting = _winapi.ConnectNamedPipe(self._next, overlapped=True)
            _winapi.WaitForSingleObject(waiting.event, _winapi.INFINITE)
        return Connection(self._next)

    def _new_instance(self, flags: int = 0) -> int:
        with security.owner_only() as attributes:
            return _winapi.CreateNamedPipe(
                self.name,
                _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED | flags,
                _winapi.PIPE_TYPE_MESSAGE | _winapi.PIPE_READMODE_MESSAGE | _REJECT_REMOTE_CLIENTS,
                _winapi.PIPE_UNLIMITED_INSTANCES,
                BUFFER,
                BUFFER,
                _winapi.NMPWAIT_WAIT_FOREVER,
                attributes,
            )


def server_pid(name: str) -> int:
    return int(name.removeprefix(PREFIX).partition("-")[0])


def connect(name: str) -> Connection | None:
    """None if no process of this user listens there. Raises TimeoutError if it takes no call."""
    began = time.monotonic()
    while True:
        try:
            handle = _open(name)
            break
        except OSError as error:
            if error.winerror != _winapi.ERROR_PIPE_BUSY:
                return None
        if time.monotonic() - began > TIMEOUT:
            raise TimeoutError
        with suppress(OSError):
            _winapi.WaitNamedPipe(name, int(_POLL * 1000))
    connection = Connection(handle)
    if security.owner(handle) != security.user():  # anyone can take a dead keeper's name
        connection.close()
        return None
    _winapi.SetNamedPipeHandleState(handle, _winapi.PIPE_READMODE_MESSAGE, None, None)
    return connection


def _open(name: str) -> int:
    access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    flags = _winapi.FILE_FLAG_OVERLAPPED | _NO_IMPERSONATION
    return _winapi.CreateFile(name, access, 0, 0, _winapi.OPEN_EXISTING, flags, 0)
