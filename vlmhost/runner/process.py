"""A running program and its standard streams, on this computer or on a device."""

import os
import selectors
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from selectors import EVENT_READ, EVENT_WRITE
from threading import Thread
from typing import IO, Protocol

from vlmhost.base.errors import RunnerError

if sys.platform == "win32":
    from vlmhost.runner.windows_child import WindowsChild, signal_of

_CHUNK = 1 << 16
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


@dataclass(frozen=True)
class Output:
    """The result of one `Process.read`. Every field may be empty."""

    stdout: bytes = b""
    stderr: bytes = b""
    status: int | None = None  # once it has ended; 128 plus the number for a signal
    sent: int = 0  # how many of the bytes queued for its stdin went out


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str


class Process(Protocol):
    def write(self, data: bytes) -> None:
        """Queue data for its stdin. This never blocks, so a stuck program cannot hold us."""

    def read(self, timeout: float) -> Output:
        """Send queued input and collect output, waiting up to `timeout` seconds for either."""

    def close(self) -> None:
        """End it, if it still runs."""


class LocalProcess:
    """A child that Ctrl-C does not reach, and that cannot outlive us."""

    def __init__(self, command: Sequence[str]) -> None:
        try:
            if sys.platform == "win32":
                self._child = WindowsChild(command)
            else:  # it ends when its pipes close
                pipe = subprocess.PIPE
                self._child = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
                )
        except OSError as error:
            raise RunnerError(
                f"Cannot start {command[0]}: {error.strerror}. "
                "It must be a runner built for this computer."
            ) from error
        stdin, stdout, stderr = self._child.stdin, self._child.stdout, self._child.stderr
        assert stdin is not None
        assert stdout is not None
        assert stderr is not None
        kind = _ThreadedPipes if sys.platform == "win32" else _PolledPipes
        self._pipes = kind(stdin, {"stdout": stdout, "stderr": stderr})

    def write(self, data: bytes) -> None:
        self._pipes.write(data)

    def read(self, timeout: float) -> Output:
        if self._pipes.outputs:
            return self._pipes.read(timeout)
        status = self._child.wait()
        if sys.platform == "win32" and (number := signal_of(status)):
            return Output(stderr=b"Windows status 0x%08X\n" % status, status=128 + number)
        return Output(status=128 - status if status < 0 else status)

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._pipes.close()


class _PolledPipes:
    def __init__(self, stdin: IO[bytes], outputs: dict[str, IO[bytes]]) -> None:
        os.set_blocking(stdin.fileno(), False)
        self.outputs = {pipe.fileno(): name for name, pipe in outputs.items()}  # until they end
        self._pipes = [stdin, *outputs.values()]
        self._stdin = stdin.fileno()
        self._unsent = bytearray()

    def write(self, data: bytes) -> None:
        self._unsent += data

    def read(self, timeout: float) -> Output:
        readable, writable = wait(
            list(self.outputs), [self._stdin] if self._unsent else [], timeout
        )
        sent = 0
        if writable:
            try:
                sent = os.write(self._stdin, self._unsent)
                del self._unsent[:sent]
            except BrokenPipeError:
                self._unsent.clear()
        received = {}
        for fd in readable:
            received[self.outputs[fd]] = data = os.read(fd, _CHUNK)
            if not data:
                del self.outputs[fd]
        return Output(received.get("stdout", b""), received.get("stderr", b""), sent=sent)

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()


class _ThreadedPipes:
    """Windows cannot poll pipes. So each has a thread, which closes it when the child has ended."""

    def __init__(self, stdin: IO[bytes], outputs: dict[str, IO[bytes]]) -> None:
        self.outputs = set(outputs)  # until they end
        self._unsent: SimpleQueue[bytes | None] = SimpleQueue()
        self._moved: SimpleQueue[tuple[str, bytes]] = SimpleQueue()  # by each stream's name
        Thread(target=self._send, args=[stdin], daemon=True).start()
        for name, pipe in outputs.items():
            Thread(target=self._receive, args=[name, pipe], daemon=True).start()

    def write(self, data: bytes) -> None:
        for at in range(0, len(data), _CHUNK):
            self._unsent.put(data[at : at + _CHUNK])

    def read(self, timeout: float) -> Output:
        moved = dict.fromkeys(("stdin", "stdout", "stderr"), b"")
        with suppress(Empty):
            for _ in range(max(1, self._moved.qsize())):
                name, data = self._moved.get(timeout=timeout)
                moved[name] += data
                if not data:
                    self.outputs.remove(name)
        return Output(moved["stdout"], moved["stderr"], sent=len(moved["stdin"]))

    def close(self) -> None:
        self._unsent.put(None)

    def _send(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while data := self._unsent.get():
                pipe.write(data)
                pipe.flush()
                self._moved.put(("stdin", data))

    def _receive(self, name: str, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while data := os.read(pipe.fileno(), _CHUNK):
                self._moved.put((name, data))
        self._moved.put((name, b""))


def result_of(process: Process, feed: Callable[[], None] = lambda: None) -> Result:
    """Read a process until it exits, however long that takes. `feed` is called before each wait."""
    stdout = stderr = b""
    while True:
        feed()
        output = process.read(0.5)
        stdout += output.stdout
        stderr += output.stderr
        if output.status is not None:
            return Result(
                output.status, stdout.decode(errors="replace"), stderr.decode(errors="replace")
            )


def wait(to_read: list[int], to_write: list[int], timeout: float) -> tuple[list[int], list[int]]:
    """Like select.select, without its limit on descriptor numbers. Windows takes only sockets."""
    with _Selector() as selector:
        for fd in {*to_read, *to_write}:
            selector.register(fd, (fd in to_read) * EVENT_READ | (fd in to_write) * EVENT_WRITE)
        ready = selector.select(timeout)
    return (
        [key.fd for key, events in ready if events & EVENT_READ and key.fd in to_read],
        [key.fd for key, events in ready if events & EVENT_WRITE and key.fd in to_write],
    )
