"""Other ways to lay out a conversation, for chat templates that drop or refuse a part of it.

Many take a system message only in the first place, or not at all. Some want the roles to take
turns, or read one text of each message. Every arrangement keeps all text and pictures, in order.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile

from vlmhost.prompt import tools
from vlmhost.prompt.messages import Message, Part

SYSTEM_ROLES = ("system", "developer")  # the second is OpenAI's newer name for the first


def arrangements(messages: Sequence[Message]) -> Iterator[list[Message]]:
    """The conversation as it is, and then with ever more changed."""
    named = [replace(m, role="system") if m.role in SYSTEM_ROLES else m for m in messages]
    for arrange in (list, _with_one_system_message, _without_system_messages, _as_transcript):
        yield (arranged := arrange(named))
        yield [replace(each, parts=(*each.pictures, each.text)) for each in arranged]


def with_markers(messages: Sequence[Message]) -> tuple[list[Message], dict[str, str]]:
    """Each text between two markers, and the role that each marker belongs to.

    A template may trim, quote or capitalise a text, so the markers are digits.
    """
    prefix, roles = f"{int.from_bytes(os.urandom(4)):010}", dict[str, str]()

    def marker(role: str) -> str:
        roles[made := f"{prefix}{len(roles):06}"] = role
        return made

    def marked(part: Part, role: str) -> Part:
        is_text = isinstance(part, str) and part.strip()
        return f"{marker(role)}{part}{marker(role)}" if is_text else part

    return [replace(m, parts=tuple(marked(p, m.role) for p in m.parts)) for m in messages], roles


def _with_one_system_message(messages: Sequence[Message]) -> list[Message]:
    """A later one keeps its place, as the user's words: it may speak of what came before it."""
    leading = list(takewhile(lambda message: message.role == "system", messages))
    return _merged([*leading, *_without_system_messages(messages[len(leading) :])])


def _without_system_messages(messages: Sequence[Message]) -> list[Message]:
    return _merged([replace(m, role="user") if m.role == "system" else m for m in messages])


def _as_transcript(messages: Sequence[Message]) -> list[Message]:
    labelled = [
        Message("user", (f"{message.role.capitalize()}: ", *message.parts))
        for message in tools.in_words(messages)
    ]
    return [replace(_merged(labelled)[0], functions=messages[-1].functions)]


def _merged(messages: Sequence[Message]) -> list[Message]:
    """Neighbours of one role become paragraphs of one message. Each tool result stays its own."""
    merged: list[Message] = []
    for role, neighbours in groupby(messages, lambda message: message.role):
        run = list(neighbours)
        if role == "tool" or len(run) == 1:
            merged += run
            continue
        parts = [part for message in run for part in ("\n\n", *message.parts)][1:]
        calls = tuple(call for message in run for call in message.calls)
        merged.append(Message(role, tuple(_texts_joined(parts)), calls, run[-1].functions))
    return merged


def _texts_joined(parts: Sequence[Part]) -> Iterator[Part]:
    for is_text, neighbours in groupby(parts, lambda part: isinstance(part, str)):
        run = list(neighbours)
        yield from ["".join(map(str, run))] if is_text else run
