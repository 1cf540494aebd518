"""Asking the adb server for a service.

adbutils can do this too, but its import takes longer than all our exchanges with a device, and it
makes a second connection for each, to ask for the server's version.
"""

import socket
import sys
import time
from contextlib import ExitStack

from vlmhost.runner.process import wait

Address = tuple[str, int]


def open_service(address: Address, *services: str, timeout: float) -> socket.socket:
    """A connection on which the server has granted each in turn. Any failure is an OSError."""
    with ExitStack() as on_failure:
        stream = on_failure.enter_context(socket.create_connection(address, timeout))
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for service in services:
            request = service.encode(errors="surrogateescape")
            stream.sendall(b"%04x%s" % (len(request), request))
            if (status := _read(stream, 4)) != b"OKAY":
                cause = read_text(stream) if status == b"FAIL" else f"it replied {status!r}"
                raise ConnectionError(cause)
        acknowledge(stream)
        on_failure.pop_all()
    return stream


def acknowledge(stream: socket.socket) -> None:
    """The server holds a small reply back until its last is acknowledged, which can take 40 ms."""
    if sys.platform == "linux":
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def read_text(stream: socket.socket) -> str:
    """A reply that comes behind its length."""
    length = _read(stream, 4)
    if not set(length.lower()) <= set(b"0123456789abcdef"):
        raise ConnectionError(f"it replied {length!r}")
    return _read(stream, int(length, 16)).decode(errors="replace")


def _await_data(stream: socket.socket) -> None:
    """In short waits, since on Windows Ctrl-C does not interrupt one."""
    deadline = time.monotonic() + (stream.gettimeout() or 0)
    while not wait([stream.fileno()], [], 0.2)[0]:
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")


def _read(stream: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        _await_data(stream)
        if not (more := stream.recv(size - len(data))):
            raise ConnectionError("it closed the connection")
        data += more
    return data
