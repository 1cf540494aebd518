"""Has a keeper run this process's command, and starts one if that is wanted."""

import marshal
import os
import signal
import sys

import vlmhost
from vlmhost.base import defaults
from vlmhost.base.errors import InputError, RunnerError
from vlmhost.jobs.keep import arguments, messages
from vlmhost.jobs.keep.system import channel, streams

_ATTEMPTS = 4  # a keeper can be ending just as we come
_WAITS_BEFORE_NOTE = 8


def run(words: list[str], seconds: float | None) -> int | None:
    """The command's exit status, or None if no keeper has run it."""
    if (folder := channel.folder(create=seconds is not None)) is None:
        return None
    lender = streams.Lender(words)
    if None in (sys.stdin, sys.stdout, sys.stderr) or not lender.is_possible:
        return None
    try:
        request = marshal.dumps((words, dict(os.environ), os.getcwd(), _umask()))
    except OSError:  # our folder has been deleted
        return None

    name = arguments.keeper_name(words, channel.confinement())
    path = os.path.join(folder, name + channel.SUFFIX)
    for _ in range(_ATTEMPTS):
        try:
            connection = channel.connect(path) or (_start_keeper(path) if seconds else None)
        except TimeoutError:
            return None
        if connection is None:
            return None
        with connection:
            # Without --keep a command has never had to wait for another, and it does not now.
            reply = _await_turn(connection, words, waits=seconds is not None)
            if reply == messages.TURN:
                reply = _run(connection, request, lender)
        if reply.startswith(messages.DONE):
            return reply[1]
        if reply == messages.ALONE:
            return None
        if reply == messages.LATER:
            lender.await_input()
    return None


def _await_turn(connection: channel.Connection, words: list[str], *, waits: bool) -> bytes:
    """TURN, ALONE, or nothing if the keeper has ended."""
    count = 0
    try:
        connection.sendall(messages.RUN)
        while (reply := connection.recv(1)) == messages.WAIT:
            if not waits:
                return messages.ALONE
            count += 1
            if count == _WAITS_BEFORE_NOTE and not {"-q", "--quiet"} & set(words):
                print("Waiting for another vlmhost, which uses the kept model...", file=sys.stderr)
    except TimeoutError:
        return messages.ALONE
    except OSError:
        return b""
    return reply


def _run(connection: channel.Connection, request: bytes, lender: streams.Lender) -> bytes:
    """The keeper's last reply, or nothing if it ended before it began the command."""
    connection.settimeout(None)
    try:
        with lender.lend(connection, request):
            return _await_end(connection) if connection.recv(1) == messages.STARTED else b""
    except OSError:
        return b""


def _await_end(connection: channel.Connection) -> bytes:
    interruptions = 0

    def pass_on(*_: object) -> None:
        nonlocal interruptions
        interruptions += 1
        if interruptions > 2:  # two end any command, so the keeper is frozen
            raise KeyboardInterrupt
        connection.sendall(messages.INTERRUPT)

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


def _start_keeper(path: str) -> channel.Connection | None:
    environment = dict(os.environ)
    environment.pop(defaults.PDF_PASSWORD_VARIABLE, None)  # it comes with each command
    if sys.path[0] == os.path.dirname(vlmhost.__path__[0]):
        # `python -m vlmhost` in a clone. -P leaves out the folder that the keeper starts in.
        inherited = environment.get("PYTHONPATH")
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], inherited]))
    command = [sys.executable, "-P", "-m", "vlmhost", arguments.KEEPER_COMMAND, path]
    try:
        with channel.locked(os.path.dirname(path)):
            return channel.connect(path) or channel.start(command, environment, path)
    except OSError as error:
        raise InputError(
            f"--keep cannot start a process that listens at {path}: {error.strerror or error}. "
            f"Leave it out, or {channel.REMEDY}."
        ) from error


def _umask() -> int:
    mask = os.umask(0o77)
    os.umask(mask)
    return mask
