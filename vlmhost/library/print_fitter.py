"""Puts the print of each picture into a conversation, as far as the context has room for it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from vlmhost.inputs import doubts
from vlmhost.preprocess import LayeredTiling
from vlmhost.prompt import printed
from vlmhost.prompt.arrangements import SYSTEM_ROLES
from vlmhost.prompt.builder import PromptBuilder
from vlmhost.prompt.messages import Message, Part

_SHARE = 2 / 3  # of the tokens that all else leaves free; the rest is for answers and follow-ups
_FRAMING = 8  # tokens, roughly, that a template puts around a message


class PrintFitter:
    def __init__(self, builder: PromptBuilder, context: int) -> None:
        self._builder = builder
        self._context = context
        # Cached, because each follow-up fits the whole conversation again.
        self._tokens = lru_cache(maxsize=8192)(lambda text: len(builder.encode_answer(text)))

    def each_alone(self, messages: Sequence[Message]) -> list[Message]:
        """No message depends on a later one, so the runner's cache serves the follow-ups."""
        system = [each for each in messages if each.role in SYSTEM_ROLES and not each.pictures]
        return [
            self.together([*system, each])[-1] if _layered([each]) else each for each in messages
        ]

    def together(self, messages: Sequence[Message]) -> list[Message]:
        """All their pictures share one context."""
        if not (tilings := _layered(messages)):
            return list(messages)
        free = self._context - self._length(part for each in messages for part in each.parts)
        free -= _FRAMING * (len(messages) - 1)
        room = max(int(free * _SHARE), 0)
        question = next(each.text for each in reversed(messages) if _layered([each]))
        fitted = self._fitted(tilings, room, question)

        def spelled_out(part: Part) -> Sequence[Part]:
            return next(fitted) if _adds_to_prompt(part) else [part]

        return [
            replace(each, parts=tuple(new for part in each.parts for new in spelled_out(part)))
            for each in messages
        ]

    def _fitted(
        self, tilings: Sequence[LayeredTiling], room: int, question: str
    ) -> Iterator[Sequence[Part]]:
        """For each picture, the parts of a message that stand in its place."""
        rows = [[self._inert(row) for row in each.print_rows] for each in tilings]
        needs = [printed.tokens_needed(each, self._tokens) for each in rows]
        shares = printed.fair_shares(needs, room)
        room -= sum(shares)
        for tiling, own, need, share in zip(tilings, rows, needs, shares, strict=True):
            tiling, room = self._closer(tiling, room)
            if share < need:
                own = printed.excerpt(own, question, share, self._tokens)
                tiling = replace(tiling, print_rows=tuple(own)).with_doubts(doubts.CUT_PRINT)
            yield [tiling, printed.worded(own)] if own else [tiling]

    def _closer(self, tiling: LayeredTiling, room: int) -> tuple[LayeredTiling, int]:
        """With split tiles if it needs them and they fit, and the room that is then left."""
        if not tiling.close_up:
            return tiling, room
        if tiling.close_up.tokens <= room:  # or else they need not be made
            closer = tiling.closer()
            if (more := self._length([closer]) - self._length([tiling])) <= room:
                return closer, room - more
        return tiling.with_doubts(doubts.SMALL_PRINT), room

    def _length(self, parts: Iterable[Part]) -> int:
        return len(self._builder.encode([Message("user", tuple(parts))]))

    def _inert(self, text: str) -> str:
        """The builder keeps special tokens out of any text, but lets users write the other tags."""
        return self._tags.sub(lambda tag: f"{tag[0][0]} {tag[0][1:]}", text)

    @cached_property
    def _tags(self) -> re.Pattern[str]:
        added = self._builder.tokenizer.get_added_tokens_decoder().values()
        tags = (each.content for each in added if not each.special and each.content[:1] in "<[")
        return re.compile("|".join(map(re.escape, tags)) or "(?!)")


def _adds_to_prompt(part: Part) -> bool:
    return isinstance(part, LayeredTiling) and bool(part.print_rows or part.close_up)


def _layered(messages: Sequence[Message]) -> list[LayeredTiling]:
    pictures = (picture for each in messages for picture in each.pictures)
    return [each for each in pictures if isinstance(each, LayeredTiling) and _adds_to_prompt(each)]
