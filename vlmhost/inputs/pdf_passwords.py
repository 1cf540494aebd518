"""The passwords that PDFs are opened with. They are held in memory, for one command."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from vlmhost.base.defaults import PDF_PASSWORD_VARIABLE as VARIABLE

_ATTEMPTS = 3

Ask = Callable[[str], str | None]  # from a question to what was typed, or None if nobody is there


@dataclass
class _Command:
    ask: Ask
    known: list[str] = field(repr=False)
    asked_about: set[str] = field(default_factory=set)


_command: _Command | None = None
_is_withheld = ContextVar("is_withheld", default=False)


@contextmanager
def asking(ask: Ask) -> Iterator[None]:
    """For a command. The variable is taken away, or an adb server would keep it for days."""
    global _command
    _command = _Command(ask, [given] if (given := os.environ.pop(VARIABLE, "")) else [])
    try:
        yield
    finally:
        _command = None


@contextmanager
def withheld() -> Iterator[None]:
    """For a file from someone else, which the user's password must not open."""
    token = _is_withheld.set(True)
    try:
        yield
    finally:
        _is_withheld.reset(token)


def candidates(name: str) -> Iterator[str]:
    """Those that are known, and then those that the user types. The last one taken is kept."""
    if _is_withheld.get():
        return
    yield from _known()
    command = _command
    is_main = threading.current_thread() is threading.main_thread()
    if command is None or not is_main or name in command.asked_about:
        return
    question = f"Password of {name}: "
    for _ in range(_ATTEMPTS):
        if not (typed := command.ask(question)):
            break
        command.known.append(typed)
        yield typed
        command.known.pop()
        question = "That password does not open it. Try again: "
    command.asked_about.add(name)


def remedy() -> str:
    """For a file that none of the candidates has opened."""
    if _is_withheld.get():
        return "Send a copy that has no password"
    if _known():
        return f"The password that was given does not open it. Put its own in {VARIABLE}"
    return f"Put its password in {VARIABLE}, or type it when asked on a terminal"


def _known() -> list[str]:
    if _command:
        return list(_command.known)
    return [given] if (given := os.environ.get(VARIABLE)) else []
