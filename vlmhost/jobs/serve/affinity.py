"""Recognises a follow-up, although the API gives a conversation no name."""

from collections.abc import Sequence

from vlmhost.jobs.serve.content import ChatMessage
from vlmhost.library.ticket import Affinity


def conversation_affinity(messages: Sequence[ChatMessage]) -> Affinity:
    """A request follows those that it begins with. A first question may go anywhere.

    Only what was asked counts: clients reword answers, and put the time in system messages.
    A collision of the hashes would cost no more than a cache miss.
    """
    key, earlier = 0, []
    for message in messages:
        if message.role == "assistant" and key:
            earlier.append(key)
        elif message.role in ("user", "tool"):
            key = hash((key, *message.parts))
    return Affinity(key, [key, *reversed(earlier)] if earlier else [])
