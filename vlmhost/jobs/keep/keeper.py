"""The background process: it takes callers in turn, and ends when it is idle.

Commands run on the main thread, where Ctrl-C works as it does without a keeper. Each connection has
a thread of its own, so that `ps`, `stop` and waiting callers are answered meanwhile.
"""

import json
import os
import signal
import sys
import sysconfig
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from vlmhost.build import sources
from vlmhost.jobs.keep import messages
from vlmhost.jobs.keep.command import Command, Declined
from vlmhost.jobs.keep.holder import Holder, holding
from vlmhost.jobs.keep.system import channel

_TICK = 0.25  # seconds
_STALLED_TICKS = 8  # of a command that waits for its own streams, after which others go on alone
_GRACE = 5.0  # seconds for a command to end, after each of two interruptions


@dataclass(eq=False)
class _Caller:
    connection: channel.Connection
    command: Command | None = None
    is_abandoned: bool = False
    ended: threading.Event = field(default_factory=threading.Event)


class Keeper:
    def __init__(self, path: str, run: Callable[[list[str]], int]) -> None:
        """`path` is its socket. `run` takes arguments, and gives a status."""
        self._listener = channel.Listener(path)
        self._path = Path(path)
        self._inode = self._path.stat().st_ino
        self._run = run
        self._installation = _installation_stamp()
        self._holder = Holder()
        self._changed = threading.Condition()  # guards the next five
        self._queue: deque[_Caller] = deque()  # the first has its turn
        self._running: _Caller | None = None
        self._deadline = time.monotonic() + messages.TIMEOUT
        self._is_ending = False
        self._commands = 0
        self._is_interruptible = False

    def serve(self) -> None:
        signal.signal(signal.SIGINT, self._on_interrupt)
        for number in channel.TERMINATING_SIGNALS:
            signal.signal(number, lambda *_: _start_thread(self._stop))
        os.chdir(Path(sys.executable).anchor)
        _start_thread(self._accept)
        try:
            with holding(self._holder):
                while caller := self._next():
                    self._serve(caller)
        finally:
            self._stop_listening()
            self._holder.drop()

    def _next(self) -> _Caller | None:
        with self._changed:
            while not self._is_ending:
                if self._queue and self._queue[0].command:
                    self._running = self._queue[0]
                    return self._running
                is_expired = time.monotonic() >= self._deadline
                if not self._queue and (is_expired or not self._socket_exists()):
                    self._stop_listening()
                    break
                self._changed.wait(min(max(self._deadline - time.monotonic(), _TICK), 2.0))
        return None

    def _serve(self, caller: _Caller) -> None:
        assert caller.command is not None
        if _installation_stamp() != self._installation:
            self._stop_listening()  # the caller then starts another keeper
            return
        try:
            with caller.command.adopted():
                reply = messages.DONE + bytes([self._run_command(caller, caller.command.arguments)])
        except Declined as declined:
            reply = declined.reply
        with self._changed:
            self._commands += reply.startswith(messages.DONE)
            self._deadline = time.monotonic() + self._holder.seconds
            self._running = None
            self._queue.popleft()
            if not self._queue and not self._holder.seconds:
                self._stop_listening()
            self._changed.notify_all()
        caller.ended.set()
        if not caller.is_abandoned:
            with suppress(OSError):
                caller.connection.sendall(reply)

    def _run_command(self, caller: _Caller, arguments: list[str]) -> int:
        try:
            try:
                self._is_interruptible = True
                caller.connection.sendall(messages.STARTED)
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
                connection = self._listener.accept()
            except OSError:  # out of descriptors, until a caller leaves
                time.sleep(_TICK)
            else:
                _start_thread(self._handle_connection, connection)

    def _handle_connection(self, connection: channel.Connection) -> None:
        with connection, suppress(OSError, EOFError, ValueError):
            message = connection.recv(1)
            if message == messages.RUN:
                self._handle_run(_Caller(connection))
            elif message in (messages.STATUS, messages.STOP):
                connection.sendall(json.dumps(self._describe()).encode())
                if message == messages.STOP:
                    self._stop()
                    threading.Event().wait()  # the connection closes when the process has ended

    def _handle_run(self, caller: _Caller) -> None:
        with self._changed:
            self._queue.append(caller)
        try:
            if self._await_turn(caller):
                caller.connection.sendall(messages.TURN)
                caller.connection.settimeout(messages.TIMEOUT)
                received = Command.receive(caller.connection)
                caller.connection.settimeout(None)
                caller.command = received
        finally:
            with self._changed:
                if caller.command is None:
                    self._queue.remove(caller)
                self._changed.notify_all()
        if caller.command is None:
            return
        with suppress(OSError):
            while caller.connection.recv(1):
                self._interrupt(caller)
        self._abandon(caller)

    def _await_turn(self, caller: _Caller) -> bool:
        stalled = 0
        while stalled < _STALLED_TICKS:
            with self._changed:
                has_turn = self._changed.wait_for(lambda: self._queue[0] is caller, _TICK)
                if self._is_ending:
                    return False
            if has_turn:
                return True
            caller.connection.sendall(messages.WAIT)
            # Such a command may be waiting for this very caller, at the other end of a pipe.
            is_stalled = not self._holder.is_in_use or self._output_is_blocked()
            stalled = stalled + 1 if is_stalled else 0
        caller.connection.sendall(messages.ALONE)
        return False

    def _output_is_blocked(self) -> bool:
        running = self._running
        return bool(running and running.command and running.command.borrowed.output_is_blocked())

    def _interrupt(self, caller: _Caller) -> None:
        with self._changed:
            if self._running is caller:
                channel.interrupt_main_thread()

    def _abandon(self, caller: _Caller) -> None:
        """End a command that nobody waits for. If it will not end, the keeper does."""
        with self._changed:
            caller.is_abandoned = True
            if self._running is caller and caller.command:
                caller.command.borrowed.release()
        for _ in range(2):
            self._interrupt(caller)
            if caller.ended.wait(_GRACE):
                return
        self._stop_listening()
        os._exit(1)  # the runner ends when its pipes close

    def _stop(self) -> None:
        self._stop_listening()
        if caller := self._running:
            self._abandon(caller)

    def _socket_exists(self) -> bool:
        """Logging out removes the socket, and nobody could then reach or stop us."""
        try:
            return self._path.stat().st_ino == self._inode
        except OSError:
            return False

    def _stop_listening(self) -> None:
        with self._changed:
            if not self._is_ending and self._socket_exists():
                with suppress(OSError):
                    self._path.unlink()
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


def _start_thread(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _installation_stamp() -> list[tuple[str, int]]:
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
