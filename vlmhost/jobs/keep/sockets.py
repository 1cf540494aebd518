"""Where keepers listen, and what is said there."""

import os
import socket
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from vlmhost.base.errors import InputError

# A connection begins with one of these. Only RUN is private to one version of vlmhost: the other
# two are answered with JSON, and must go on working between versions.
RUN, STATUS, STOP = b"r", b"?", b"x"

# To RUN, the keeper replies with one byte at a time.
WAIT = b"w"  # another caller is being served; this comes again and again
TURN = b"t"  # send the request
STARTED = b"s"
DONE = b"d"  # the exit status follows
ALONE = b"a"  # nothing has been done: run the command yourself
LATER = b"l"  # nothing has been done: come back when there is something on your standard input

INTERRUPT = b"i"  # from the caller, at any time after its request

KEEPER_COMMAND = "_keeper"  # `vlmhost _keeper SOCKET` is the keeper
DESCRIPTORS = 64  # a caller's files below this number keep their numbers in the keeper
PATIENCE = 20.0  # seconds of silence after which a keeper counts as frozen
SUFFIX = ".sock"
_LONGEST_PATH = 103  # bytes of a socket's, on macOS; Linux allows 107


def check_supported() -> None:
    if sys.platform == "win32":
        raise InputError(
            "A model cannot be kept on Windows, as that needs Unix sockets. Leave out --keep and "
            "VLMHOST_KEEP, and use `vlmhost batch`, `vlmhost serve` or WSL."
        )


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


def connect(path: str) -> socket.socket | None:
    """None if nobody listens there."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(PATIENCE)
    try:
        connection.connect(path)
    except OSError:
        connection.close()
        return None
    return connection


def listen(path: str) -> socket.socket:
    """Take the place of a dead keeper, if there was one. The folder must be locked."""
    if len(os.fsencode(path)) > _LONGEST_PATH:
        raise _unusable(os.path.dirname(path), "its path is too long for a socket")
    if os.path.lexists(path):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    os.chmod(path, 0o600)
    listener.listen(socket.SOMAXCONN)
    return listener


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Keep others from adding a socket to that folder, or removing a dead one."""
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _unusable(path: str, fault: str | None) -> InputError:
    return InputError(
        f"--keep cannot use {path}: {fault}. Set XDG_RUNTIME_DIR to another folder of yours."
    )
