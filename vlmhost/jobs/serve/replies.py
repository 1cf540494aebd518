"""Answers as a chat completion or a text completion: whole, or as server-sent events."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

from vlmhost.jobs.serve import logprobs
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.results import IssuedCall, Piece, Result, new_id
from vlmhost.library.logprobs import TokenLogprob

Json = dict[str, Any]
Tokens = Sequence[TokenLogprob]


class ReplyFormat(Protocol):
    """A stream has `piece` and `end` for each answer, mixed, and then `closing` or `failure`."""

    def whole(self, results: Sequence[Result]) -> Json: ...

    def piece(self, number: int, piece: Piece) -> str:
        """An answer's first piece is empty."""

    def end(self, number: int, result: Result) -> str: ...

    def closing(self, results: Sequence[Result]) -> str: ...

    def failure(self, error: ApiError) -> str: ...


class _Completion(ABC):
    _id_prefix: str
    _kind: str
    _chunk_kind: str

    def __init__(self, model: str, *, include_usage: bool) -> None:
        self._include_usage = include_usage
        self._common = {"id": new_id(self._id_prefix), "created": int(time.time()), "model": model}

    def closing(self, results: Sequence[Result]) -> str:
        usage = self._chunk([], _usage(results)) if self._include_usage else ""
        return f"{usage}data: [DONE]\n\n"

    def failure(self, error: ApiError) -> str:
        return event(error.body())

    def _whole(self, results: Sequence[Result], contents: Sequence[Json]) -> Json:
        choices = [
            self._choice(number, result.finish_reason, result.answer.logprobs, **content)
            | result.fields
            for number, (result, content) in enumerate(zip(results, contents, strict=True))
        ]
        flags = list(dict.fromkeys(flag for result in results for flag in result.answer.flags))
        sources = results[0].answer.sources  # the answers share their pictures
        members = {"object": self._kind, "choices": choices, "usage": _usage(results)}
        return self._common | members | {"flags": flags, "sources": sources}

    def _last_chunk(self, number: int, result: Result, **content: object) -> str:
        choice = self._choice(number, result.finish_reason, None, **content) | result.fields
        return self._chunk([choice], flags=result.answer.flags, sources=result.answer.sources)

    def _next_chunk(self, number: int, tokens: Tokens = (), **content: object) -> str:
        return self._chunk([self._choice(number, None, tokens or None, **content)])

    def _choice(
        self, number: int, finish_reason: str | None, tokens: Tokens | None, **content: object
    ) -> Json:
        stated = None if tokens is None else self._logprobs(number, tokens)
        return {"index": number, **content, "logprobs": stated, "finish_reason": finish_reason}

    @abstractmethod
    def _logprobs(self, number: int, tokens: Tokens) -> Json: ...

    def _chunk(self, choices: list[Json], usage: Json | None = None, **more: object) -> str:
        chunk = self._common | {"object": self._chunk_kind, "choices": choices} | more
        return event(chunk | {"usage": usage} if self._include_usage else chunk)


class ChatCompletion(_Completion):
    _id_prefix, _kind, _chunk_kind = "chatcmpl-", "chat.completion", "chat.completion.chunk"

    def whole(self, results: Sequence[Result]) -> Json:
        return self._whole(results, [{"message": _message(result)} for result in results])

    def piece(self, number: int, piece: Piece) -> str:
        delta = {"content": piece.text} if piece else {"role": "assistant", "content": ""}
        return self._next_chunk(number, piece.logprobs, delta=delta)

    def end(self, number: int, result: Result) -> str:
        """Each call has a chunk of its own, since Home Assistant reads only a chunk's first."""
        deltas = ({"tool_calls": [{"index": at, **_call(c)}]} for at, c in enumerate(result.calls))
        calls = "".join(self._next_chunk(number, delta=delta) for delta in deltas)
        return calls + self._last_chunk(number, result, delta=_reasoning(result))

    def _logprobs(self, number: int, tokens: Tokens) -> Json:
        return {"content": logprobs.entries(tokens), "refusal": None}


class TextCompletion(_Completion):
    _id_prefix, _kind, _chunk_kind = "cmpl-", "text_completion", "text_completion"

    def __init__(self, model: str, prompts: Sequence[str], *, include_usage: bool) -> None:
        """There is a prompt for each answer."""
        super().__init__(model, include_usage=include_usage)
        self._columns = [logprobs.Columns(prompt) for prompt in prompts]

    def whole(self, results: Sequence[Result]) -> Json:
        return self._whole(results, [{"text": result.text} for result in results])

    def piece(self, number: int, piece: Piece) -> str:
        return self._next_chunk(number, piece.logprobs, text=piece.text)

    def end(self, number: int, result: Result) -> str:
        return self._last_chunk(number, result, text="")

    def _logprobs(self, number: int, tokens: Tokens) -> Json:
        return self._columns[number].of(tokens)


def event(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _message(result: Result) -> Json:
    message: Json = {"role": "assistant", "content": result.text, "refusal": None}
    if result.calls:
        message |= {"content": result.text or None, "tool_calls": list(map(_call, result.calls))}
    return message | _reasoning(result)


def _call(call: IssuedCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _reasoning(result: Result) -> Json:
    thinking = result.answer.thinking
    return {} if thinking is None else {"reasoning_content": thinking}


def _usage(results: Sequence[Result]) -> Json:
    """A prompt counts once, however many answers it has."""
    prompts = [result.answer for result in results if not result.repeats_prompt]
    read = sum(answer.prompt_tokens for answer in prompts)
    made = sum(result.output_tokens for result in results)
    thoughts = sum(result.answer.thinking_tokens for result in results)
    return {
        "prompt_tokens": read,
        "completion_tokens": made,
        "total_tokens": read + made,
        "prompt_tokens_details": {"cached_tokens": sum(each.cached_tokens for each in prompts)},
        **({"completion_tokens_details": {"reasoning_tokens": thoughts}} if thoughts else {}),
    }
