"""A keeper listens on a Unix socket, in a folder that only its user can enter."""

import os
import signal
import socket
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from vlmhost.base.errors import InputError
from vlmhost.jobs.keep.arguments import KEEPER_COMMAND
from vlmhost.jobs.keep.messages import TIMEOUT
from vlmhost.jobs.keep.posix.streams import reserve_descriptors

assert sys.platform != "win32"

Connection = socket.socket

SUFFIX = ".sock"
REMEDY = "set XDG_RUNTIME_DIR to another folder of yours"
TERMINATING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
_LONGEST_PATH = 103  # bytes of a socket's, on macOS; Linux allows 107


def folder(*, create: bool = False) -> str | None:
    """This user's private folder. None if there is no usable one, unless it is to be created."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    if not (os.path.isabs(runtime) and os.access(runtime, os.W_OK)):  # su leaves another user's
        runtime = os.path.abspath(os.environ.get("TMPDIR") or "/tmp")
    path = os.path.join(runtime, f"vlmhost-{os.getuid()}")
    try:
        if create and not os.path.lexists(path):
            os.makedirs(path, 0o700, exist_ok=True)
        found = os.lstat(path)
    except OSError as error:
        fault = error.strerror
    else:
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o77:
            return path
        fault = "it is not a folder that is yours alone"
    if create:
        raise _unusable(path, fault)
    return None


def confinement() -> list[object]:
    """What this process may see and use. A keeper has that from the caller that started it."""
    parts: list[object] = [os.getgid(), os.getgroups(), os.getpriority(os.PRIO_PROCESS, 0)]
    if sys.platform == "linux":
        spaces = (f"/proc/self/ns/{name}" for name in ("mnt", "net", "pid", "user"))
        parts += [os.readlink(space) for space in spaces if os.path.lexists(space)]
        parts.append(sorted(os.sched_getaffinity(0)))
    return parts


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Keep others from adding a socket to it, or removing a dead one."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def connect(path: str) -> Connection | None:
    """None if nobody listens there."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT)
    try:
        connection.connect(path)
    except OSError:
        connection.close()
        return None
    return connection


def start(command: list[str], environment: dict[str, str], path: str) -> Connection | None:
    """Start a keeper, in place of a dead one if there was one. The folder must be locked.

    We make its socket, so that we and later callers can queue there while it starts.
    """
    import subprocess

    if len(os.fsencode(path)) > _LONGEST_PATH:
        raise _unusable(os.path.dirname(path), "its path is too long for a socket")
    if os.path.lexists(path):
        os.unlink(path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        os.chmod(path, 0o600)
        listener.listen(socket.SOMAXCONN)
        subprocess.Popen(
            command,
            stdin=listener.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
            start_new_session=True,
        )
        return connect(path)


class Listener:
    """The keeper's end of `path`. `start` has made the socket its standard input."""

    def __init__(self, path: str) -> None:
        reserve_descriptors()
        self._socket = socket.socket(fileno=os.dup(0))
        self._socket.setblocking(True)
        os.dup2(1, 0)

    def accept(self) -> Connection:
        return self._socket.accept()[0]


def interrupt_main_thread() -> None:
    """As Ctrl-C does."""
    import threading

    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def keeper_pid(path: str) -> int | None:
    """Found by its command line, which ends in `path`: a frozen keeper cannot be asked."""
    ending = os.fsencode(f" vlmhost {KEEPER_COMMAND} {path}")
    lines = _command_lines_in_proc() if sys.platform == "linux" else _command_lines_of_ps()
    return next((pid for pid, line in lines if line.endswith(ending)), None)


def kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def _command_lines_in_proc() -> Iterator[tuple[int, bytes]]:
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
            yield int(pid), file.read().replace(b"\0", b" ").rstrip()


def _command_lines_of_ps() -> Iterator[tuple[int, bytes]]:
    import subprocess

    for line in subprocess.check_output(["/bin/ps", "-Aww", "-opid=", "-oargs="]).splitlines():
        pid, _, command = line.strip().partition(b" ")
        yield int(pid), command


def _unusable(path: str, fault: str | None) -> InputError:
    return InputError(f"--keep cannot use {path}: {fault}. Leave it out, or {REMEDY}.")
