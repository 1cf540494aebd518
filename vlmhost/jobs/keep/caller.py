"""Has a keeper run this process's command, and starts one if that is wanted."""

import marshal
import os
import select
import signal
import socket
import sys

import vlmhost
from vlmhost.base.errors import InputError, RunnerError, VlmhostError
from vlmhost.jobs.keep import arguments, sockets

_ATTEMPTS = 4  # a keeper can be ending just as we come
_WAITS_BEFORE_NOTE = 8
_INTERRUPTED = 128 + signal.SIGINT


def hand_over() -> None:
    """Exit with the command's status if a keeper has run it. If not, nothing is done."""
    try:
        status = _status(sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except VlmhostError as error:
        print(f"vlmhost: {error}", file=sys.stderr)
        status = error.exit_status
    if status is not None:
        sys.exit(status)


def _status(words: list[str]) -> int | None:
    if sys.platform == "win32" or not words or words[0] not in arguments.COMMANDS:
        return None
    seconds = arguments.seconds(words)
    if seconds == 0 or "--help" in words or "-h" in words:
        return None
    if (folder := sockets.folder(create=seconds is not None)) is None:
        return None
    descriptors = [0, 1, 2, *arguments.descriptors(words)]
    if None in (sys.stdin, sys.stdout, sys.stderr) or descriptors[-1] >= sockets.DESCRIPTORS:
        return None
    try:
        request = marshal.dumps((words, dict(os.environ), os.getcwd(), _umask(), descriptors))
    except OSError:  # our folder has been deleted
        return None

    path = os.path.join(folder, arguments.keeper_name(words) + sockets.SUFFIX)
    for _ in range(_ATTEMPTS):
        connection = sockets.connect(path) or (_start_keeper(path) if seconds else None)
        if connection is None:
            return None
        with connection:
            # Without --keep a command has never had to wait for another, and it does not now.
            reply = _await_turn(connection, words, waits=seconds is not None)
            if reply == sockets.TURN:
                reply = _run(connection, request, descriptors)
        if reply.startswith(sockets.DONE):
            return reply[1]
        if reply == sockets.ALONE:
            return None
        if reply == sockets.LATER:
            select.select([0], [], [])
    return None


def _await_turn(connection: socket.socket, words: list[str], *, waits: bool) -> bytes:
    """TURN, ALONE, or nothing if the keeper has ended."""
    count = 0
    try:
        connection.sendall(sockets.RUN)
        while (reply := connection.recv(1)) == sockets.WAIT:
            if not waits:
                return sockets.ALONE
            count += 1
            if count == _WAITS_BEFORE_NOTE and not {"-q", "--quiet"} & set(words):
                print("Waiting for another vlmhost, which uses the kept model...", file=sys.stderr)
    except TimeoutError:
        return sockets.ALONE
    except OSError:
        return b""
    return reply


def _run(connection: socket.socket, request: bytes, descriptors: list[int]) -> bytes:
    """The keeper's last reply, or nothing if it ended before it began the command."""
    connection.settimeout(None)
    try:
        socket.send_fds(connection, [len(request).to_bytes(4, "little")], descriptors)
        connection.sendall(request)
        if connection.recv(1) != sockets.STARTED:
            return b""
    except OSError:
        return b""

    interruptions = 0

    def pass_on(*_: object) -> None:
        nonlocal interruptions
        interruptions += 1
        if interruptions > 2:  # two end any command, so the keeper is frozen
            raise KeyboardInterrupt
        connection.send(sockets.INTERRUPT)

    previous = signal.getsignal(signal.SIGINT)
    if previous is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, pass_on)
    try:
        reply = connection.recv(2)
    except OSError:
        reply = b""
    finally:
        signal.signal(signal.SIGINT, previous)
    if not reply:
        raise RunnerError("The kept model was stopped during this command. Run it again.")
    return reply


def _start_keeper(path: str) -> socket.socket | None:
    """We make its socket, so that we and later callers can queue there while it starts."""
    import subprocess

    environment = dict(os.environ)
    if sys.path[0] == os.path.dirname(vlmhost.__path__[0]):
        # `python -m vlmhost` in a clone. -P leaves out the folder that the keeper starts in.
        inherited = environment.get("PYTHONPATH")
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], inherited]))
    try:
        with sockets.locked(os.path.dirname(path)):
            if connection := sockets.connect(path):
                return connection
            with sockets.listen(path) as listener:
                subprocess.Popen(
                    [sys.executable, "-P", "-m", "vlmhost", sockets.KEEPER_COMMAND, path],
                    stdin=listener.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=environment,
                    start_new_session=True,
                )
                return sockets.connect(path)
    except OSError as error:
        raise InputError(
            f"--keep cannot start a process that listens at {path}: {error.strerror or error}. "
            "Leave it out, or set XDG_RUNTIME_DIR to another folder of yours."
        ) from error


def _umask() -> int:
    mask = os.umask(0o77)
    os.umask(mask)
    return mask
