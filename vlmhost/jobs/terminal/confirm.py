"""Questions that are asked only where a person is there to answer them."""

import asyncio
import os
import sys
import threading

from prompt_toolkit import PromptSession
from prompt_toolkit.output import create_output

from vlmhost.jobs.terminal import bars

_PATIENCE = 120  # seconds; a script that was started on a terminal looks just like a person
_ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "": False}


def confirm(question: str) -> bool | None:
    """None if nobody can be asked, or if no clear answer comes."""
    if not (_is_attended() and sys.stdout and sys.stdout.isatty()):
        return None
    answer = _answer(PromptSession(f"{question} [y/N] "))
    return None if answer is None else _ANSWERS.get(answer.strip().lower())


def ask_password(question: str) -> str | None:
    """On stderr, since stdout may be the document. None if nobody answers."""
    if not _is_attended():
        return None
    with bars.paused():
        return _answer(PromptSession(question, is_password=True, output=create_output(sys.stderr)))


def _answer(editor: PromptSession[str]) -> str | None:
    try:
        answer = asyncio.run(asyncio.wait_for(_read(editor), _PATIENCE))
    except (TimeoutError, EOFError):
        return None
    if answer is None:
        raise KeyboardInterrupt
    return answer


async def _read(editor: PromptSession[str]) -> str | None:
    """None for Ctrl-C, which asyncio would report as an unhandled error of the task."""
    try:
        return await editor.prompt_async()
    except KeyboardInterrupt:
        return None


def _is_attended() -> bool:
    if threading.current_thread() is not threading.main_thread() or os.environ.get("CI"):
        return False
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        return False
    try:  # a background job would be stopped as soon as it read
        return sys.platform == "win32" or os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return False
