"""The background process: it takes callers in turn, and ends when it is idle.

Commands run on the main thread, where Ctrl-C works as it does without a keeper. Each connection has
a thread of its own, so that `ps`, `stop` and waiting callers are answered meanwhile.
"""

import json
import os
import signal
import socket
import sysconfig
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from vlmhost.build import sources
from vlmhost.jobs.keep import request, sockets
from vlmhost.jobs.keep.holder import Holder, holding
from vlmhost.jobs.keep.request import Declined, Request

_TICK = 0.25  # seconds
_STALLED_TICKS = 8  # of a command that waits for its own streams, after which others go on alone
_GRACE = 5.0  # seconds for a command to end, after each of two interruptions


@dataclass(eq=False)
class _Visit:
    connection: socket.socket
    request: Request | None = None
    is_abandoned: bool = False
    ended: threading.Event = field(default_factory=threading.Event)


class Keeper:
    def __init__(self, path: str, run: Callable[[list[str]], int]) -> None:
        """The listening socket is standard input. `run` takes arguments, and gives a status."""
        request.reserve_descriptors()
        self._listener = socket.socket(fileno=os.dup(0))
        self._listener.setblocking(True)
        os.dup2(1, 0)
        self._path = Path(path)
        self._inode = self._path.stat().st_ino
        self._run = run
        self._code = _code_stamp()
        self._holder = Holder()
        self._changed = threading.Condition()  # guards the next five
        self._queue: deque[_Visit] = deque()  # the first has its turn
        self._running: _Visit | None = None
        self._deadline = time.monotonic() + sockets.PATIENCE
        self._is_ending = False
        self._commands = 0
        self._is_interruptible = False

    def serve(self) -> None:
        signal.signal(signal.SIGINT, self._on_interrupt)
        signal.signal(signal.SIGTERM, lambda *_: _start(self._stop))
        os.chdir("/")
        _start(self._accept)
        try:
            with holding(self._holder):
                while visit := self._next():
                    self._serve(visit)
        finally:
            self._close_door()
            self._holder.drop()

    def _next(self) -> _Visit | None:
        with self._changed:
            while not self._is_ending:
                if self._queue and self._queue[0].request:
                    self._running = self._queue[0]
                    return self._running
                if not self._queue and (time.monotonic() >= self._deadline or not self._has_door()):
                    self._close_door()
                    break
                self._changed.wait(min(max(self._deadline - time.monotonic(), _TICK), 2.0))
        return None

    def _serve(self, visit: _Visit) -> None:
        assert visit.request is not None
        if _code_stamp() != self._code:  # the caller finds the door closed, and starts another
            self._close_door()
            return
        try:
            with visit.request.adopted():
                reply = sockets.DONE + bytes([self._status(visit, visit.request.arguments)])
        except Declined as declined:
            reply = declined.reply
        with self._changed:
            self._commands += reply.startswith(sockets.DONE)
            self._deadline = time.monotonic() + self._holder.seconds
            self._running = None
            self._queue.popleft()
            if not self._queue and not self._holder.seconds:
                self._close_door()
            self._changed.notify_all()
        visit.ended.set()
        if not visit.is_abandoned:
            with suppress(OSError):
                visit.connection.sendall(reply)

    def _status(self, visit: _Visit, arguments: list[str]) -> int:
        try:
            try:
                self._is_interruptible = True
                visit.connection.sendall(sockets.STARTED)
                return self._run(arguments)
            finally:
                self._is_interruptible = False
        except (KeyboardInterrupt, OSError):  # outside the command, or in reporting its error
            return 128 + signal.SIGINT

    def _on_interrupt(self, *_: object) -> None:
        if self._is_interruptible:
            raise KeyboardInterrupt

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:  # out of descriptors, until a caller leaves
                time.sleep(_TICK)
            else:
                _start(self._attend, connection)

    def _attend(self, connection: socket.socket) -> None:
        with connection, suppress(OSError, EOFError, ValueError):
            wish = connection.recv(1)
            if wish == sockets.RUN:
                self._host(_Visit(connection))
            elif wish in (sockets.STATUS, sockets.STOP):
                connection.sendall(json.dumps(self._describe()).encode())
                if wish == sockets.STOP:
                    self._stop()
                    threading.Event().wait()  # the connection closes when the process has ended

    def _host(self, visit: _Visit) -> None:
        with self._changed:
            self._queue.append(visit)
        try:
            if self._await_turn(visit):
                visit.connection.sendall(sockets.TURN)
                visit.connection.settimeout(sockets.PATIENCE)
                received = Request.receive(visit.connection)
                visit.connection.settimeout(None)
                visit.request = received
        finally:
            with self._changed:
                if visit.request is None:
                    self._queue.remove(visit)
                self._changed.notify_all()
        if visit.request is None:
            return
        with suppress(OSError):
            while visit.connection.recv(1):
                self._interrupt(visit)
        self._abandon(visit)

    def _await_turn(self, visit: _Visit) -> bool:
        stalled = 0
        while stalled < _STALLED_TICKS:
            with self._changed:
                has_turn = self._changed.wait_for(lambda: self._queue[0] is visit, _TICK)
                if self._is_ending:
                    return False
            if has_turn:
                return True
            visit.connection.sendall(sockets.WAIT)
            # Such a command may be waiting for this very caller, at the other end of a pipe.
            is_stalled = not self._holder.is_in_use or request.output_is_blocked()
            stalled = stalled + 1 if is_stalled else 0
        visit.connection.sendall(sockets.ALONE)
        return False

    def _interrupt(self, visit: _Visit) -> None:
        with self._changed:
            if self._running is visit:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    def _abandon(self, visit: _Visit) -> None:
        """End a command that nobody waits for. If it will not end, the keeper does."""
        with self._changed:
            visit.is_abandoned = True
            if self._running is visit and visit.request:
                visit.request.disconnect()
        for _ in range(2):
            self._interrupt(visit)
            if visit.ended.wait(_GRACE):
                return
        self._close_door()
        os._exit(1)  # the runner ends when its pipes close

    def _stop(self) -> None:
        self._close_door()
        if visit := self._running:
            self._abandon(visit)

    def _has_door(self) -> bool:
        """Logging out removes the socket, and nobody could then reach or stop us."""
        try:
            return self._path.stat().st_ino == self._inode
        except OSError:
            return False

    def _close_door(self) -> None:
        with self._changed:
            if not self._is_ending and self._has_door():
                self._path.unlink(missing_ok=True)
            self._is_ending = True
            self._changed.notify_all()

    def _describe(self) -> dict[str, object]:
        with self._changed:
            left = None if self._queue else round(max(0, self._deadline - time.monotonic()), 1)
            return {
                "pid": os.getpid(),
                **self._holder.description,
                "commands": self._commands,
                "seconds_left": left,
            }


def _start(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _code_stamp() -> list[tuple[str, int]]:
    """Changes when vlmhost is upgraded or edited, and when pip adds or removes any package."""
    packages = sysconfig.get_path("purelib")
    stamp = []
    with suppress(OSError):
        stamp.append((packages, Path(packages).stat().st_mtime_ns))
    folders = [os.fspath(Path(__file__).parents[2]), os.fspath(sources.FOLDER)]
    for folder in folders:
        with suppress(OSError):  # an upgrade is under way
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                if not entry.is_dir():
                    stamp.append((entry.path, entry.stat().st_mtime_ns))
                elif entry.name not in ("__pycache__", "_native"):
                    folders.append(entry.path)
    return stamp
