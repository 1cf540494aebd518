"""Reads a chat's lines from a terminal: editing, history, completion and multi-line paste."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.output import create_output

from vlmhost.base import signals, state
from vlmhost.jobs.chat.chat import COMMANDS
from vlmhost.jobs.chat.settings import SETTINGS


def entries() -> Iterator[str]:
    """Yield what the user enters, until Ctrl-D. Ctrl-C only clears the line."""
    editor: PromptSession[str] = PromptSession(
        "> ",
        prompt_continuation="  ",
        history=_history(),
        completer=_Completer(),
        complete_while_typing=False,
        reserve_space_for_menu=4,
        output=create_output(sys.stderr),
    )
    while True:
        signals.raise_if_terminated()
        try:
            entry = editor.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        # A paste is one question, but commands at its top are still commands.
        while entry.startswith("/") and not entry.startswith("//") and "\n" in entry:
            command, _, entry = entry.partition("\n")
            yield command
        yield entry


def _history() -> History:
    path = state.file("chat-history")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        return FileHistory(path)
    return InMemoryHistory()


class _Completer(Completer):
    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterable[Completion]:
        name, space, argument = document.text_before_cursor.partition(" ")
        if not space:
            return _starting_with(name, COMMANDS) if name else []
        if name == "/set":
            return _starting_with(argument, SETTINGS)
        if name in ("/img", "/image", "/video", "/save", "/load", "/export", "/model"):
            typed = Document(argument.lstrip().lstrip("'\""))
            found = PathCompleter(expanduser=True).get_completions(typed, complete_event)
            # A folder's slash is typed for the user, so that the next Tab goes into it.
            return [
                Completion(
                    each.text + "/" * each.display_text.endswith("/"), display=each.display_text
                )
                for each in found
            ]
        return []


def _starting_with(typed: str, words: Iterable[str]) -> list[Completion]:
    return [Completion(word, -len(typed)) for word in words if word.startswith(typed)]
