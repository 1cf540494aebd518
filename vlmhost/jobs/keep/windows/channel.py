"""A keeper listens on a named pipe. Its socket is a file that holds the pipe's name."""

import msvcrt
import os
import signal
import subprocess
import sys
import time
from contextlib import AbstractContextManager, suppress
from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

from vlmhost.base.errors import InputError
from vlmhost.base.win32 import function
from vlmhost.jobs.keep.messages import TIMEOUT
from vlmhost.jobs.keep.windows import pipes, security

assert sys.platform == "win32"

Connection = pipes.Connection

SUFFIX = ".pipe"
REMEDY = "set LOCALAPPDATA to a folder of yours"
TERMINATING_SIGNALS = (signal.SIGBREAK,)

_GENERIC_READ, _SHARE_ALL, _OPEN_EXISTING = 0x80000000, 0x7, 3
_create_file = function(
    "kernel32.CreateFileW", HANDLE, LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
)


def folder(*, create: bool = False) -> str | None:
    """None if there is none, unless it is to be created."""
    data = os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local")
    path = os.path.abspath(os.path.join(data, "vlmhost", "Keepers", security.integrity_level()))
    try:
        if create:
            os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"--keep cannot use {path}: {error.strerror}. Leave it out, or {REMEDY}."
        ) from error
    return path if os.path.isdir(path) else None


def confinement() -> list[object]:
    """What this process may see and use. A keeper has that from the caller that started it."""
    return [security.user()]


def locked(folder: str) -> AbstractContextManager[object]:
    """Keep others from adding a socket to it, or removing a dead one."""
    from filelock import FileLock

    return FileLock(os.path.join(folder, "lock"))


def connect(path: str) -> Connection | None:
    """None if nobody listens there. Raises TimeoutError if a keeper does, but takes no call."""
    if (name := _pipe_name(path)) is None or (connection := pipes.connect(name)) is None:
        return None
    connection.settimeout(TIMEOUT)
    return connection


def start(command: list[str], environment: dict[str, str], path: str) -> Connection | None:
    """Start a keeper, in place of a dead one if there was one. The folder must be locked."""
    with suppress(FileNotFoundError):
        os.unlink(path)
    # A folder cannot be removed while a process is in it, and a venv's python.exe stays where it
    # starts. So that is none of the user's, and paths must not depend on it.
    if search := environment.get("PYTHONPATH"):
        absolute = map(os.path.abspath, search.split(os.pathsep))
        environment = environment | {"PYTHONPATH": os.pathsep.join(absolute)}
    keeper = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment,
        cwd=os.environ["SYSTEMROOT"],
        creationflags=subprocess.CREATE_NO_WINDOW,
    )
    while (connection := connect(path)) is None and keeper.poll() is None:
        time.sleep(0.02)
    return connection


class Listener:
    """The keeper's end of `path`."""

    def __init__(self, path: str) -> None:
        self._server = pipes.Server()
        with open(path, "x", encoding="ascii") as file:
            file.write(self._server.name)

    def accept(self) -> Connection:
        return self._server.accept()


def interrupt_main_thread() -> None:
    """As Ctrl-C does."""
    signal.raise_signal(signal.SIGINT)


def keeper_pid(path: str) -> int | None:
    """Found without its help: a frozen keeper cannot be asked."""
    return pipes.server_pid(name) if (name := _pipe_name(path)) else None


def kill(pid: int) -> None:
    with suppress(OSError):  # it has ended
        os.kill(pid, signal.SIGTERM)


def _pipe_name(path: str) -> str | None:
    """While Python's own `open` holds a file, the keeper could not remove it."""
    try:
        handle = _create_file(path, _GENERIC_READ, _SHARE_ALL, None, _OPEN_EXISTING, 0, None)
    except OSError:
        return None
    with open(msvcrt.open_osfhandle(handle, os.O_RDONLY), "rb") as file:
        name = file.read().decode("ascii", "replace")
    return name if name.startswith(pipes.PREFIX) else None
