"""Makes a masker of a grammar's matcher, which has to go back when a draft is rejected."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from vlmhost.protocol import Masker

if TYPE_CHECKING:
    from llguidance import LLMatcher


class Matcher(Protocol):
    def allowed(self) -> bytes:
        """It is called before each `advance`. After an exception, the matcher is not used again."""

    def advance(self, token: int) -> None: ...

    def undo(self) -> None:
        """Take back the last `advance`."""


@dataclass(frozen=True)
class GrammarMatcher:
    inner: "LLMatcher"
    mask_of: Callable[["LLMatcher"], bytes]

    def allowed(self) -> bytes:
        return self.mask_of(self.inner)

    def advance(self, token: int) -> None:
        self.inner.consume_token(token)

    def undo(self) -> None:
        self.inner.rollback(1)


def masker_of(new_matcher: Callable[[], Matcher]) -> Masker:
    """Raises at once if no answer can begin."""
    masker = _Masker(new_matcher)
    masker(())
    return masker


class _Masker:
    def __init__(self, new_matcher: Callable[[], Matcher]) -> None:
        self._new_matcher = new_matcher
        self._matcher: Matcher | None = None
        self._taken: list[int] = []
        self._bits = b""

    def __call__(self, answer: Sequence[int]) -> bytes:
        matcher, self._matcher = self._matcher, None  # so that an exception discards it
        if matcher is None:
            matcher, self._taken = self._new_matcher(), []
            self._bits = matcher.allowed()
        answer, taken = list(answer), self._taken
        while taken != answer[: len(taken)]:
            matcher.undo()
            taken.pop()
            self._bits = b""
        for token in answer[len(taken) :]:
            matcher.advance(token)
            taken.append(token)
            self._bits = matcher.allowed()
        self._bits = self._bits or matcher.allowed()
        self._matcher = matcher
        return self._bits
