"""The body of a request for a chat completion."""

import dataclasses
import math
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from vlmhost.base.defaults import UNLIMITED
from vlmhost.base.settings import Generation
from vlmhost.constraints.schema import Schema
from vlmhost.inputs import text
from vlmhost.jobs.serve.content import MAX_ITEMS, ChatMessage
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.request import Alternatives, RequestBody
from vlmhost.jobs.serve.tools import ToolChoice, Tools
from vlmhost.modelfile.tool_calls import Function

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
# The most tokens for thoughts, as a multiple of --think-tokens.
_THOUGHTS = {"minimal": 1 / 16, "low": 1 / 4, "medium": 1, "high": 2, "xhigh": 4, "max": 8}


class NamedSchema(BaseModel):
    document: dict[str, Any] | None = Field(None, alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class TemplateOptions(BaseModel):
    enable_thinking: bool | None = None


class ToolRequest(RequestBody):
    """What a chat completion and a response share."""

    tools: Tools | None = None
    tool_choice: ToolChoice | None = None
    parallel_tool_calls: bool | None = None
    top_logprobs: Alternatives | None = None
    reasoning_effort: Effort | None = None
    chat_template_kwargs: TemplateOptions | None = None

    @property
    def must_call(self) -> bool:
        return self.tool_choice is not None and self.tool_choice.mode == "required"

    @property
    def names_one(self) -> bool:
        """Then the answer is exactly one call."""
        return self.must_call and len((self.tool_choice and self.tool_choice.tools) or ()) == 1


class ChatRequest(ToolRequest):
    unsupported: ClassVar = {"functions": ([],), "modalities": (["text"],)}

    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_ITEMS, fail_fast=True)
    response_format: ResponseFormat | None = None
    logprobs: bool | None = None

    @property
    def is_json(self) -> bool:
        return self.must_call or bool(self.response_format and self.response_format.type != "text")

    def alternatives(self, default: int | None) -> int | None:
        if self.logprobs is None:
            return default
        return (self.top_logprobs or 0) if self.logprobs else None

    def with_effort(self, defaults: Generation) -> Generation:
        """As OpenAI's and vLLM's clients ask for thoughts. Our own `think` overrides both."""
        if effort := self.reasoning_effort:
            tokens = min(math.ceil(defaults.think_tokens * _THOUGHTS.get(effort, 1)), UNLIMITED)
            defaults = dataclasses.replace(defaults, think=effort != "none", think_tokens=tokens)
        stated = self.chat_template_kwargs and self.chat_template_kwargs.enable_thinking
        return dataclasses.replace(defaults, think=stated) if isinstance(stated, bool) else defaults

    def generation(self, defaults: Generation, number: int = 0) -> Generation:
        """Stopped anywhere, JSON or a call is of no use."""
        generation = super().generation(defaults, number)
        return dataclasses.replace(generation, stop=()) if self.is_json else generation

    def answer_schema(self) -> Schema | None:
        wanted = self.response_format
        if wanted is None or wanted.type == "text":
            return None
        stated = wanted.json_schema if wanted.type == "json_schema" else None
        if stated is None or stated.document is None:
            return Schema({"type": "object"})
        return Schema(stated.document)

    def functions(self) -> tuple[Function, ...]:
        """Those that the answer may call. Of two with one name, the later counts."""
        offered = {tool.function.name: tool.offered() for tool in self.tools or ()}
        choice = self.tool_choice
        if choice and choice.mode == "none":
            return ()
        if choice and choice.tools is not None:
            names = [tool.function.name for tool in choice.tools]
            if unknown := set(names) - offered.keys():
                cause = f"tool_choice names {min(unknown)}, which is not among the tools."
                raise ApiError(400, cause, param="tool_choice")
            offered = {name: offered[name] for name in names}
        if self.must_call and not offered:
            raise ApiError(400, "tool_choice asks for a call. Give tools too.", param="tool_choice")
        return tuple(offered.values())

    def conversation(self) -> tuple[list[ChatMessage], str]:
        """The messages up to the question, and the words that its answer is to go on from."""
        *earlier, last = self.messages
        if last.tool_calls:
            cause = 'The last message has calls. Add their results, with the role "tool".'
            raise ApiError(400, cause, param="messages")
        messages, prefill = (
            (earlier, last.text) if last.role == "assistant" else (self.messages, "")
        )
        if messages and all(message.role in ("system", "developer") for message in messages):
            # Templates want a question, and these instructions are all that is asked.
            messages = [*messages[:-1], messages[-1].model_copy(update={"role": "user"})]
        if not messages or messages[-1].role not in ("user", "tool"):
            cause = "The last message must be the user's, a tool's, or the start of the answer."
            raise ApiError(400, cause, param="messages")
        if prefill and self.is_json:
            cause = "JSON or a call cannot be continued. Leave out the assistant's last message."
            raise ApiError(400, cause, param="messages")
        return _in_order_of_calls(messages), prefill

    def check(self) -> None:
        if self.top_logprobs and not self.logprobs:
            raise ApiError(400, "top_logprobs needs logprobs: true.", param="top_logprobs")
        earlier = None
        for index, message in enumerate(self.messages):
            where = f"messages[{index}]"
            for part in message.content:
                if getattr(part, part.type) is None:
                    raise ApiError(400, f"{where} has a part without its {part.type}.", param=where)
            if message.urls and message.role not in ("user", "tool"):
                cause = "Only a user's or a tool's message can have pictures."
                raise ApiError(400, cause, param=where)
            if message.tool_calls and message.role != "assistant":
                raise ApiError(400, "Only the assistant's message can have calls.", param=where)
            if message.role != "tool":
                earlier = message
            elif not (earlier and earlier.role == "assistant"):
                cause = f"{where} is a tool's result. Put the assistant's call before it."
                raise ApiError(400, cause, param=where)
        self._check_size()
        self.functions()
        self.conversation()

    def _check_size(self) -> None:
        """Before any call's arguments are parsed, since those were not counted as values."""
        calls = (call for message in self.messages for call in message.tool_calls or ())
        data = "".join(each.function.model_dump_json() for each in (*calls, *(self.tools or ())))
        text.checked("".join(each.text for each in self.messages) + data, "The conversation")


def _in_order_of_calls(messages: list[ChatMessage]) -> list[ChatMessage]:
    """A template shows no ids, so only its place tells which call a result belongs to."""
    places, turn = [], 0
    ids: dict[str | None, int] = {}
    for index, message in enumerate(messages):
        if message.role == "tool":
            places.append((turn, ids.get(message.tool_call_id, len(ids)), index))
        else:
            turn, ids = index, {call.id: at for at, call in enumerate(message.tool_calls or ())}
            places.append((turn, -1, index))
    return [messages[index] for *_, index in sorted(places)]
