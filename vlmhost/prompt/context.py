"""Fits a conversation into the context window."""

import dataclasses
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache

from vlmhost.base.errors import ContextError
from vlmhost.inputs.tiles import Tiling
from vlmhost.modelfile.info import ModelInfo
from vlmhost.prompt.arrangements import SYSTEM_ROLES
from vlmhost.prompt.builder import PromptBuilder
from vlmhost.prompt.messages import Message, Prompt

_FIRST_TRY = 8  # turns


class ContextWindow:
    def __init__(self, model: ModelInfo, builder: PromptBuilder, size: int) -> None:
        self._model = model
        self._builder = builder
        self._size = size

    @property
    def size(self) -> int:
        return self._size

    def check(self, prompt: Prompt, answer_tokens: int = 1) -> Prompt:
        """Refuse a prompt that leaves no room for an answer."""
        needed, limit = len(prompt.ids) + answer_tokens, self._model.max_context
        if needed <= self._size:
            return prompt
        for_pictures = sum(tile.tokens for tile in prompt.tiles)
        share = f", {for_pictures} of them for pictures" if for_pictures else ""
        remedies = ["Shorten it"]
        if for_pictures:
            remedies += self._smaller_pictures(any(picture.rows for picture in prompt.pictures))
        if needed <= limit:
            remedies.append(f"raise --context (this model allows {limit})")
        raise ContextError(
            f"The prompt has {len(prompt.ids)} tokens{share}, which leaves no room for an answer "
            f"in a context of {self._size}. {', or '.join(remedies)}."
        )

    def check_pictures(self, needed: int, *, split: bool, paged: bool = False) -> None:
        """Refuse pictures that fill the context by themselves."""
        if needed >= self._size:
            fewer = "Choose fewer pages with --pages" if paged else "Give fewer pictures"
            remedies = [fewer, *self._smaller_pictures(split)]
            if needed < self._model.max_context:
                remedies.append(f"raise --context (this model allows {self._model.max_context})")
            raise ContextError(
                f"The prompt has at least {needed} tokens for pictures, which leaves no room for "
                f"an answer in a context of {self._size}. {', or '.join(remedies)}."
            )

    def room_beside(self, text: str) -> int:
        """The tokens that pictures and videos may take, if the videos can be thinned.

        Follow-ups need room too, or the first of them would push the video's turn out.
        """
        beside = self._size - self._size // 8 - len(self._builder.encode_answer(text))
        return min(self._size - self._size // 4, beside)

    def most_for_prompt(self, max_tokens: int) -> int:
        """The tokens that leave enough room for an answer."""
        return self._size - max(min(max_tokens, self._size // 4), 1)

    def tokens_of(self, video: Tiling) -> int:
        """With its captions, and what the template puts around a question."""
        return len(self._builder.encode([Message("user", (video,))]))

    def _smaller_pictures(self, split: bool) -> list[str]:
        has_budget = self._model.preprocessing.token_budget(split) is not None
        return ["lower --image-tokens"] if has_budget else ["leave out --split"] * split

    def fit(
        self,
        messages: Sequence[Message],
        max_tokens: int,
        prefill_ids: Sequence[int] = (),
        think: bool = False,
    ) -> tuple[Prompt, int]:
        """The prompt, and how many of the oldest turns it leaves out to make room for an answer.

        A turn is a question and its answer. System messages and the last question always stay,
        and so do `prefill_ids`, with which the answer begins.
        """
        questions = [at for at, message in enumerate(messages) if message.role == "user"]
        starts = [0, *questions[1:]]
        turns = len(starts) - 1

        @cache
        def keeping(kept: int) -> Prompt:
            start = starts[turns - kept]
            system = [message for message in messages[:start] if message.role in SYSTEM_ROLES]
            prompt = self._builder.build([*system, *messages[start:]], think)
            return dataclasses.replace(prompt, ids=[*prompt.ids, *prefill_ids])

        def length(kept: int) -> int:
            return len(keeping(kept).ids)

        self.check(keeping(0))
        limit = self.most_for_prompt(max_tokens)
        # Doubling from the newest turn, the template never sees much more than the context holds.
        # That matters because some templates take quadratic time.
        tried = min(_FIRST_TRY, turns)
        while tried < turns and length(tried) <= limit:
            tried = min(2 * tried, turns)
        if length(tried) <= limit:
            return keeping(turns), 0
        # What stays must be prefilled again, so free enough that the next turns need not.
        kept = bisect_right(range(1, tried), limit - self._size // 8, key=length)
        return keeping(kept), turns - kept
