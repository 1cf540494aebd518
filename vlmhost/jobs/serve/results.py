"""Tells an answer's text from its calls, as the answer comes."""

import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vlmhost.base.errors import SchemaError
from vlmhost.constraints.calls import PlainCall, TaggedCalls
from vlmhost.constraints.schema import Schema
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.library.answer import Answer
from vlmhost.library.logprobs import TokenLogprob


@dataclass(frozen=True)
class Piece:
    """Of an answer's text, with the logprobs of the tokens that have come since the last."""

    text: str = ""
    logprobs: tuple[TokenLogprob, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.text or self.logprobs)


def pieces_of(answer: Answer) -> Iterator[Piece]:
    given = 0
    for text in answer:
        new = tuple(answer.logprobs_so_far[given:])
        given += len(new)
        yield Piece(text, new)


@dataclass(frozen=True)
class IssuedCall:
    id: str
    name: str
    arguments: str  # JSON


@dataclass(frozen=True)
class Result:
    answer: Answer
    text: str
    unsent: Piece  # the end, which was held back
    calls: list[IssuedCall]
    finish_reason: str
    repeats_prompt: bool = False  # of the answer before

    @property
    def fields(self) -> dict[str, Any]:
        """As a member of a reply. It has none without a schema, or with calls."""
        fields = {path: each.to_dict() for path, each in self.answer.fields.items()}
        return {"fields": fields} if fields and not self.calls else {}

    @property
    def output_tokens(self) -> int:
        return len(self.answer.token_ids) + self.answer.thinking_tokens


class Reader:
    """For one answer. A call is given only when it is whole and known to fit its schema."""

    def __init__(
        self,
        calls: PlainCall | TaggedCalls | None = None,
        schema: Schema | None = None,
        echo: str = "",
    ) -> None:
        self._calls = calls
        self._schema = schema
        self._sent = ""
        self._held = echo
        self._sent_logprobs = 0
        self._in_calls = isinstance(calls, PlainCall)

    def push(self, piece: Piece) -> Piece:
        """The text that is known to be no part of a call, or of the white space before one."""
        text = self._held + piece.text
        end = 0 if self._in_calls else len(text)
        # In a schema's answer, the tag can only be a part of a string.
        calls = self._calls
        if isinstance(calls, TaggedCalls) and not (self._in_calls or (self._schema and self._sent)):
            start = calls.start_tag
            tag = next(at for at in range(end + 1) if start.startswith(text[at : at + len(start)]))
            end = len(text[:tag].rstrip())
            self._in_calls = text.startswith(start, tag) and not (self._schema and end)
        self._sent, self._held = self._sent + text[:end], text[end:]
        self._sent_logprobs += len(piece.logprobs)
        return Piece(text[:end], piece.logprobs)

    def finish(self, answer: Answer) -> Result:
        """A cut answer is no error: its finish_reason says so, which is where clients look."""
        try:
            if self._in_calls:
                return self._with_calls(answer)
            if self._schema and answer.finish_reason == "stop":
                self._schema.parse(answer.text, "stop")
        except SchemaError as error:
            param = "tools" if self._in_calls else "response_format"
            raise ApiError(422, str(error), "json_validate_failed", param) from None
        unsent = self._unsent(self._held, answer)
        return Result(answer, self._sent + self._held, unsent, [], answer.finish_reason)

    def _unsent(self, text: str, answer: Answer) -> Piece:
        return Piece(text, tuple((answer.logprobs or ())[self._sent_logprobs :]))

    def _with_calls(self, answer: Answer) -> Result:
        assert self._calls
        has_ended = answer.finish_reason == "stop"
        is_readable = has_ended or isinstance(self._calls, TaggedCalls)
        calls = [
            IssuedCall(new_id("call_"), call.name, json.dumps(call.arguments, ensure_ascii=False))
            for call in (self._calls.parse(self._held.lstrip()) if is_readable else ())
        ]
        reason = "tool_calls" if calls and has_ended else "length"
        return Result(answer, self._sent, self._unsent("", answer), calls, reason)


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)
