"""The body of a request to the Responses API, which becomes one for a chat completion."""

from functools import cached_property
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from vlmhost.base.options import options_of
from vlmhost.base.settings import Generation
from vlmhost.jobs.serve.chat_request import (
    ChatRequest,
    Effort,
    NamedSchema,
    ResponseFormat,
    ToolRequest,
)
from vlmhost.jobs.serve.content import MAX_ITEMS, ChatMessage, Detail, Images, ImageUrl, Part
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.tools import CalledFunction, ToolCall


class InputPart(BaseModel):
    type: Literal["input_text", "output_text", "text", "input_image", "input_file"]
    text: str = ""
    image_url: str | None = None
    file_data: str | None = None
    detail: Detail | None = None

    def part(self) -> Part:
        if self.type.endswith("text"):
            return Part(type="text", text=self.text)
        if not (url := self.image_url or self.file_data):
            cause = "The server keeps and fetches no files. Give image_url or file_data."
            raise ApiError(400, cause, param="input")
        return Part(type="image_url", image_url=ImageUrl(url=url, detail=self.detail))


class Item(BaseModel):
    type: Literal[
        "message", "function_call", "function_call_output", "reasoning", "item_reference"
    ] = "message"
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: list[InputPart] = Field([], max_length=MAX_ITEMS, fail_fast=True)
    output: list[InputPart] = Field([], max_length=MAX_ITEMS, fail_fast=True)
    call_id: str | None = None
    name: str | None = None
    arguments: str = ""
    images: Images | None = None

    @field_validator("content", "output", mode="before")
    @classmethod
    def _from_text(cls, value: object, info: ValidationInfo) -> object:
        if value is None or info.data.get("type") == "reasoning":
            return []
        return [{"type": "input_text", "text": value}] if isinstance(value, str) else value

    def message(self) -> ChatMessage:
        if self.type == "function_call_output":
            parts = [each.part() for each in self.output]
            return ChatMessage(role="tool", content=parts, tool_call_id=self.call_id)
        if self.type == "function_call" and self.name:
            function = CalledFunction(name=self.name, arguments=self.arguments)
            call = ToolCall(id=self.call_id, function=function)
            return ChatMessage(role="assistant", content=[], tool_calls=[call])
        if self.type == "message" and self.role:
            parts = [each.part() for each in self.content]
            return ChatMessage(role=self.role, content=parts, images=self.images)
        if self.type == "item_reference":
            raise _stateless("input")
        raise ApiError(400, "A message needs its role, and a call its name.", param="input")


class Format(NamedSchema):
    type: Literal["text", "json_object", "json_schema"]


class TextOptions(BaseModel):
    format: Format | None = None


class Reasoning(BaseModel):
    effort: Effort | None = None


class ResponseRequest(ToolRequest):
    unsupported: ClassVar = {"background": (False,)}

    input: list[Item] = Field([], max_length=MAX_ITEMS, fail_fast=True)
    include: list[str] | None = Field(None, max_length=64)
    instructions: str | None = None
    max_output_tokens: int | None = Field(None, ge=1)
    n: Literal[1] | None = None
    reasoning: Reasoning | None = None
    text: TextOptions | None = None

    @field_validator("input", mode="before")
    @classmethod
    def _from_question(cls, value: object) -> object:
        return [{"role": "user", "content": value}] if isinstance(value, str) else value

    def check(self) -> None:
        for name in ("previous_response_id", "conversation", "prompt"):
            if (self.model_extra or {}).get(name):
                raise _stateless(name)
        self.chat.check()

    @cached_property
    def chat(self) -> ChatRequest:
        names = [*ToolRequest.model_fields, *(each.name for each in options_of(Generation))]
        shared: dict[str, Any] = {name: getattr(self, name, None) for name in names}
        stated = self.text and self.text.format
        wanted = ResponseFormat(type=stated.type, json_schema=stated) if stated else None
        has_logprobs = self.top_logprobs or "message.output_text.logprobs" in (self.include or ())
        own: dict[str, Any] = {
            "logprobs": True if has_logprobs else None,
            "messages": self._messages(),
            "response_format": wanted,
            "max_completion_tokens": self.max_output_tokens or self.max_completion_tokens,
            "reasoning_effort": (self.reasoning and self.reasoning.effort) or self.reasoning_effort,
        }
        return ChatRequest.model_construct(**shared | own)

    def _messages(self) -> list[ChatMessage]:
        """Templates take one system message, and an assistant's text and calls as one message."""
        messages: list[ChatMessage] = []
        if self.instructions:
            messages.append(
                ChatMessage(role="system", content=[Part(type="text", text=self.instructions)])
            )
        for message in (item.message() for item in self.input if item.type != "reasoning"):
            last = messages[-1] if messages else None
            if last and last.role == "assistant" and message.tool_calls:
                last.tool_calls = last.tool_calls or []
                last.tool_calls += message.tool_calls
            elif last and {last.role, message.role} <= {"system", "developer"}:
                last.content += message.content
            else:
                messages.append(message)
        if not messages:
            raise ApiError(400, "The request has no input.", param="input")
        return messages


def _stateless(param: str) -> ApiError:
    cause = "The server stores nothing. Send the whole conversation as input, with store: false."
    return ApiError(400, cause, "unsupported_parameter", param)
