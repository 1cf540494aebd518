"""The body of a request to continue plain text."""

from typing import ClassVar

from pydantic import Field, field_validator

from vlmhost.inputs import text
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.request import MAX_ANSWERS, Alternatives, RequestBody


class TextRequest(RequestBody):
    unsupported: ClassVar = {"best_of": (1,), "suffix": ("",)}

    prompt: list[str] = Field(min_length=1, max_length=MAX_ANSWERS, fail_fast=True)
    echo: bool | None = None
    logprobs: Alternatives | None = None

    @field_validator("prompt", mode="before")
    @classmethod
    def _from_one_prompt(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    def alternatives(self, default: int | None) -> int | None:
        return default if self.logprobs is None else self.logprobs

    def check(self) -> None:
        if self.echo and self.logprobs is not None:
            cause = "The prompt's own logprobs are not computed. Leave out echo, or logprobs."
            raise ApiError(400, cause, "unsupported_parameter", "echo")
        if len(self.prompt) * (self.n or 1) > MAX_ANSWERS:
            cause = f"The prompts times n are over the limit of {MAX_ANSWERS} answers. Send fewer."
            raise ApiError(400, cause, param="n")
        if not all(self.prompt):
            raise ApiError(400, "A prompt is empty. Give a text to continue.", param="prompt")
        text.checked("".join(self.prompt))
