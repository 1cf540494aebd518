"""A caller's command, and how the keeper takes the caller's place to run it."""

import io
import marshal
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vlmhost.inputs import pdf_passwords
from vlmhost.jobs.keep import messages
from vlmhost.jobs.keep.system import channel, streams


class Declined(BaseException):
    """The caller must do something else first. No handler of a command's errors may catch this."""

    def __init__(self, reply: bytes) -> None:
        self.reply = reply


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    environment: dict[str, str]
    folder: str
    umask: int
    borrowed: streams.Borrowed

    @classmethod
    def receive(cls, connection: channel.Connection) -> Self:
        """Raises OSError or EOFError if the caller has gone."""
        borrowed = streams.Borrowed(connection)
        arguments, environment, folder, umask = marshal.loads(borrowed.request)
        return cls(arguments, environment, folder, umask, borrowed)

    @contextmanager
    def adopted(self) -> Iterator[None]:
        """Have the caller's files, variables and folder. Afterwards nothing of them is held."""
        our_environment, our_folder = dict(os.environ), Path.cwd()
        our_streams = sys.stdin, sys.stdout, sys.stderr
        stdin = self.borrowed.adopt()
        opened = stdin, sys.stdout, sys.stderr
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_Input(stdin, self._check_input)), "utf-8")
        try:
            _set_environment(self.environment)
            os.umask(self.umask)
            try:
                os.chdir(self.folder)
            except OSError:
                raise Declined(messages.ALONE) from None
            with pdf_passwords.asking(lambda question: self._leave_terminal(stdin)):
                yield
        finally:
            for stream in opened:
                with suppress(OSError):
                    stream.close()
            sys.stdin, sys.stdout, sys.stderr = our_streams
            self.borrowed.release()
            os.chdir(our_folder)
            _set_environment(our_environment)

    def _check_input(self, stdin: io.RawIOBase) -> None:
        """The keeper does not wait for the caller's standard input.

        What feeds a pipe may need this keeper first, as in `vlmhost ask ... | vlmhost ask -`. And
        from a terminal it would go on reading after Ctrl-Z, and take what is typed to the shell.
        """
        self._leave_terminal(stdin)
        if self._is_repeatable() and not self.borrowed.has_input():
            raise Declined(messages.LATER)

    def _leave_terminal(self, stdin: io.RawIOBase) -> None:
        """What must be typed is left to the caller, which then runs the command itself."""
        if stdin.isatty() and self._is_repeatable():
            raise Declined(messages.ALONE)

    def _is_repeatable(self) -> bool:
        """Whether the command can begin again, which it cannot if it may have emptied a pipe."""
        for argument in self.arguments:
            for name in (argument, argument.partition("=")[2], argument[2:]):
                with suppress(OSError):
                    if Path(name).is_fifo():
                        return False
        return True


class _Input(io.RawIOBase):
    """Calls `check` before the first read."""

    def __init__(self, stdin: io.RawIOBase, check: Callable[[io.RawIOBase], None]) -> None:
        self._stdin = stdin
        self._check = check
        self._is_untouched = True

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stdin.fileno()

    def readinto(self, buffer: Any) -> int | None:
        if self._is_untouched:
            self._check(self._stdin)
        self._is_untouched = False
        return self._stdin.readinto(buffer)


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in variables.items() if name})
