"""Makes SIGTERM and SIGHUP unwind a command as Ctrl-C does, so that it cleans up."""

import atexit
import os
import signal
import sys
import threading

_GRACE = 10.0  # seconds to clean up, after which the process ends as it is

# What comes when the terminal closes.
if sys.platform == "win32":
    _HANGUP = signal.SIGBREAK
else:
    _HANGUP = signal.SIGHUP

_received: int | None = None
_is_unwinding = False


class Terminated(KeyboardInterrupt):
    """Unlike after Ctrl-C, not even an interactive chat goes on."""


def unwind_on_termination() -> None:
    signal.signal(signal.SIGTERM, _on_terminate)
    if signal.getsignal(_HANGUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(_HANGUP, _on_hangup)
    atexit.register(_end_by_signal)


def end_at_once_on_termination() -> None:
    """For a command that has nothing to clean up, and cannot be unwound."""
    for number in (signal.SIGTERM, _HANGUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def raise_if_terminated() -> None:
    """For a loop that goes on after a KeyboardInterrupt."""
    if _received:
        raise Terminated


def interrupted_status() -> int:
    """The exit status of a command that a KeyboardInterrupt has ended."""
    return 128 + (_received or signal.SIGINT)


def _on_hangup(number: int, _: object) -> None:
    """It is passed on as SIGTERM, which uvicorn takes over while it serves."""
    _record(number)
    signal.raise_signal(signal.SIGTERM)


def _on_terminate(number: int, _: object) -> None:
    """`timeout` and a closing terminal signal twice, which must not interrupt the clean-up."""
    global _is_unwinding
    _record(number)
    if not _is_unwinding:
        _is_unwinding = True
        raise Terminated


def _record(number: int) -> None:
    global _received
    if _received is None:
        _received = number
        deadline = threading.Timer(_GRACE, os._exit, [128 + number])
        deadline.daemon = True
        deadline.start()


def _end_by_signal() -> None:
    """A shell shows 128 plus the number either way, but to systemd only this is a clean stop."""
    if _received and sys.platform != "win32":
        signal.signal(_received, signal.SIG_DFL)
        signal.raise_signal(_received)
