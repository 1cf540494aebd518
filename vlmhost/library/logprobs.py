"""How likely the model found each token of an answer, and what else it could have written."""

import builtins
from dataclasses import dataclass
from typing import Any, Self

from vlmhost.protocol import Token
from vlmhost.stream import Spelling


@dataclass(frozen=True)
class TokenLogprob:
    """The natural logarithm is the model's own, before any penalty, bias, schema or temperature."""

    id: int
    bytes: builtins.bytes  # a token may hold only a part of a character
    logprob: float
    top: tuple[Self, ...] = ()  # the likeliest tokens at this place, best first

    @classmethod
    def of(cls, token: Token, spell: Spelling) -> Self:
        assert token.logprob is not None
        top = tuple(cls(id, spell(id), logprob) for id, logprob in token.top)
        return cls(token.id, spell(token.id), token.logprob, top)

    @property
    def text(self) -> str:
        return self.bytes.decode(errors="replace")

    def to_dict(self) -> dict[str, Any]:
        return self._fields() | {"top": [each._fields() for each in self.top]}

    def _fields(self) -> dict[str, Any]:
        return {"id": self.id, "text": self.text, "bytes": [*self.bytes], "logprob": self.logprob}
