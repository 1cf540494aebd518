"""Programs on a device, over adb's `shell,v2,raw` service.

That service is binary-safe, keeps stderr apart, reports the exit status, and ends the program when
the connection closes. adbutils has no streaming form of it, so the framing is done here.
"""

import re
import socket
import struct
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace

from vlmhost.adb.services import Address, acknowledge, open_service
from vlmhost.adb.wakelock import WakeLock
from vlmhost.base.errors import DeviceLostError
from vlmhost.runner.process import Output, Result, result_of, wait

_STDIN, _STDOUT, _STDERR, _EXIT, _CLOSE_STDIN = range(5)
_HEADER = struct.Struct("<BI")
_MAX_FRAME = 1 << 16

# A pulled cable closes the connection at once, but a lost wireless link just goes quiet, so after
# some silence we probe the device. Wi-Fi that roams or saves power stalls for seconds, and TCP
# retries meanwhile. A second probe would only queue behind the first, so the one probe waits long.
_SILENCE_BEFORE_PROBE = 2.0
_PROBE_TIMEOUT = 15.0

_MIN_WINDOW, _MAX_WINDOW = 1 << 16, 1 << 24
_MAX_WINDOW_GROWTH = 8


def frames(data: bytes) -> bytes:
    """`data` as frames for the program's stdin."""
    parts = (data[at : at + _MAX_FRAME] for at in range(0, len(data), _MAX_FRAME))
    return b"".join(_HEADER.pack(_STDIN, len(part)) + part for part in parts)


def take_output(buffer: bytearray) -> Output:
    """Remove the complete frames from the start of `buffer`, and return what they hold."""
    streams = {_STDOUT: b"", _STDERR: b"", _EXIT: b""}
    while len(buffer) >= _HEADER.size:
        kind, length = _HEADER.unpack_from(buffer)
        end = _HEADER.size + length
        if len(buffer) < end:
            break
        if kind in streams:
            streams[kind] += buffer[_HEADER.size : end]
        del buffer[:end]
    return Output(streams[_STDOUT], streams[_STDERR], streams[_EXIT][0] if streams[_EXIT] else None)


@dataclass(frozen=True)
class Link:
    """Runs shell scripts on one device."""

    server: Address
    listed_as: str  # by that server
    serial: str  # for messages, and unique among all servers
    identity: str  # the same for all names of a phone, once `identity.identified` has asked it

    @property
    def is_wireless(self) -> bool:
        """Whether it is listed as HOST:PORT, or by an mDNS name."""
        return re.search(r":\d+$|\._tcp\.?$", self.listed_as) is not None

    def start(self, script: str, *, keep_awake: bool = False) -> "ShellProcess":
        """`keep_awake` is for long work: it holds a wake lock whenever the process is read."""
        wake_lock = WakeLock(self.start, is_wireless=self.is_wireless) if keep_awake else None
        return ShellProcess(self, self._open(script), wake_lock)

    def run(self, script: str, stdin: Iterable[bytes] = (), *, keep_awake: bool = False) -> Result:
        """Run a script to its end, however long it takes, feeding it `stdin` piece by piece."""
        pieces, feeding = iter(stdin), True

        def feed() -> None:
            nonlocal feeding
            if feeding and not process.backlog:
                if (piece := next(pieces, None)) is None:
                    process.close_stdin()
                    feeding = False
                else:
                    process.write(piece)

        with closing(self.start(script, keep_awake=keep_awake)) as process:
            return result_of(process, feed)

    def probe(self) -> None:
        """Raise DeviceLostError unless the device answers."""
        self._open("true").close()

    def lost(self, explanation: str | None = None) -> DeviceLostError:
        advice = "the network and that the phone is awake" if self.is_wireless else "the cable"
        explanation = explanation or f"Check {advice}, and try again"
        return DeviceLostError(f"The link to {self.serial} was lost. {explanation}.")

    def _open(self, script: str) -> socket.socket:
        services = (f"host:transport:{self.listed_as}", f"shell,v2,raw:{script}")
        try:
            return open_service(self.server, *services, timeout=_PROBE_TIMEOUT)
        except OSError as error:
            raise self.lost() from error


class _SendWindow:
    """Flow control: limits what is in flight to about one second's worth of the link's speed.

    Socket buffers and the adb server accept megabytes at once, and pass them on in packets of up to
    1 MiB. On a slow link that would look like silence, and a probe would time out behind it. So
    after each window we wait for a probe, which the device answers once the data ahead has arrived.
    """

    def __init__(self, probe: Callable[[], None]) -> None:
        self._probe = probe
        self._size = self.remaining = _MIN_WINDOW
        self._began = 0.0

    def consume(self, count: int) -> None:
        if self.remaining == self._size:
            self._began = time.perf_counter()
        self.remaining -= count
        if self.remaining == 0:
            self._probe()
            per_second = int(self._size / (time.perf_counter() - self._began))
            size = min(per_second, _MAX_WINDOW_GROWTH * self._size, _MAX_WINDOW)
            self._size = self.remaining = max(size, _MIN_WINDOW)


class ShellProcess:
    def __init__(self, link: Link, stream: socket.socket, wake_lock: WakeLock | None) -> None:
        stream.setblocking(False)
        self._link = link
        self._stream = stream
        self._wake_lock = wake_lock
        self._window = _SendWindow(link.probe)
        self._unsent = bytearray()
        self._received = bytearray()
        self._status: int | None = None
        self._silence = 0.0  # seconds spent waiting since any byte moved

    @property
    def backlog(self) -> int:
        return len(self._unsent)

    def write(self, data: bytes) -> None:
        self._unsent += frames(data)

    def close_stdin(self) -> None:
        self._unsent += _HEADER.pack(_CLOSE_STDIN, 0)

    def read(self, timeout: float) -> Output:
        if self._status is not None:
            return Output(status=self._status)
        try:
            return self._exchange(timeout)
        except DeviceLostError as error:
            if explanation := self._wake_lock and self._wake_lock.why_asleep():
                raise self._link.lost(explanation) from error
            raise

    def close(self) -> None:
        self._stream.close()
        if self._wake_lock:
            self._wake_lock.release()

    def _exchange(self, timeout: float) -> Output:
        if self._wake_lock:
            self._wake_lock.renew()
        readable, writable = self._wait(timeout)
        sent = self._send() if writable else 0
        if readable:
            self._receive()
        output = take_output(self._received)
        self._status = output.status
        return replace(output, sent=sent)

    def _wait(self, timeout: float) -> tuple[bool, bool]:
        """Wait until the connection is readable or writable, and probe a device that is silent."""
        fd, began = self._stream.fileno(), time.monotonic()
        timeout = min(timeout, _SILENCE_BEFORE_PROBE - self._silence)
        readable, writable = wait([fd], [fd] if self._unsent else [], timeout)
        self._silence = 0 if readable or writable else self._silence + time.monotonic() - began
        if self._silence >= _SILENCE_BEFORE_PROBE:
            self._link.probe()
            self._silence = 0
        return bool(readable), bool(writable)

    def _send(self) -> int:
        try:
            count = self._stream.send(self._unsent[: self._window.remaining])
        except BlockingIOError:
            return 0
        except OSError:
            self._unsent.clear()  # the program or the link has ended; the next read tells which
            return 0
        del self._unsent[:count]
        self._window.consume(count)
        return count

    def _receive(self) -> None:
        try:
            data = self._stream.recv(1 << 18)
            acknowledge(self._stream)
        except OSError as error:
            raise self._link.lost() from error
        if not data:
            raise self._link.lost()
        self._received += data


class StdoutReader:
    """A program's stdout as a file-like object, fetched only as far as it is read."""

    def __init__(self, process: ShellProcess) -> None:
        self._process = process
        self._buffer = bytearray()
        self.stderr = b""

    def read(self, size: int, /) -> bytes:
        while len(self._buffer) < size:
            output = self._process.read(0.5)
            self._buffer += output.stdout
            self.stderr += output.stderr
            if output.status is not None:
                break
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def read_line(self) -> str:
        """Without its ending."""
        line = b""
        while (byte := self.read(1)) not in (b"", b"\n"):
            line += byte
        return line.decode(errors="replace")
