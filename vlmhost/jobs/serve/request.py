"""What the bodies of all requests for an answer share: their limits, and how to sample."""

import dataclasses
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, Field, ValidationError, field_validator

from vlmhost.base.defaults import UNLIMITED
from vlmhost.base.errors import InputError
from vlmhost.base.options import options_of
from vlmhost.base.settings import Generation
from vlmhost.jobs.serve.errors import ApiError

# Parsed, a value takes about a hundred times the two bytes that it can be written in.
MAX_VALUES = 200_000
MAX_ANSWERS = 128  # to one request

Alternatives = Annotated[int, Field(ge=0, le=20)]  # likeliest tokens, with each logprob

# How other servers take pictures or sound beside the messages. Passed over, they would go unseen.
_OTHER_MEDIA: dict[str, tuple[object, ...]] = dict.fromkeys(
    ("images", "image_data", "videos", "audios"), ([],)
)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class RequestBody(BaseModel, extra="allow"):
    # Parameters that would change the answer, with the values under which they don't. Any other
    # that we don't know, such as `user` or `store`, is passed over.
    unsupported: ClassVar[dict[str, tuple[object, ...]]] = {}

    n: int | None = Field(None, ge=1, le=MAX_ANSWERS)
    max_completion_tokens: int | None = Field(None, ge=1)
    max_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=0)
    repeat_penalty: float | None = None  # as llama.cpp and Ollama call it
    logit_bias: dict[int, float] | None = None
    seed: int | None = None
    stop: list[str] | None = Field(None, max_length=64)
    special_tokens: bool | None = None
    think: bool | None = None
    text_layer: bool | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    @field_validator("stop", mode="before")
    @classmethod
    def _from_one(cls, value: object) -> object:
        """An empty string is a form's way to give none."""
        stops = [value] if isinstance(value, str) else value
        return [each for each in stops if each != ""] if isinstance(stops, list) else stops

    @field_validator("max_completion_tokens", "max_tokens", mode="before")
    @classmethod
    def _from_no_limit(cls, value: object) -> object:
        return UNLIMITED if value == -1 else value

    @field_validator("top_k", mode="before")
    @classmethod
    def _from_off(cls, value: object) -> object:
        return 0 if value == -1 else value

    @classmethod
    def parse(cls, body: bytes) -> Self:
        _check_values(body)
        try:
            request = cls.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            param = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in first["loc"])
            message = f"{param[1:] or 'The body'}: {first['msg']}."
            raise ApiError(400, message, param=param[1:] or None) from None
        request._check_supported()
        try:
            request.check()
        except InputError as error:
            raise ApiError.of(error) from None
        return request

    def check(self) -> None:
        """Refuse what the types of the fields allow, but makes no sense."""

    @property
    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)

    def alternatives(self, default: int | None) -> int | None:
        """As `Generation.logprobs`. Each route has its own way to ask for them."""
        return default

    def generation(self, defaults: Generation, number: int = 0) -> Generation:
        """For the answer with that `number` among the `n`, each of which has its own seed.

        A field of `Generation` that the API has no name of its own for goes by ours.
        """
        seed = defaults.seed if self.seed is None else self.seed
        given: dict[str, Any] = {
            each.name: getattr(self, each.name, None) for each in options_of(Generation)
        } | {
            "max_tokens": self.max_completion_tokens or self.max_tokens,
            "temp": self.temperature,
            "logit_bias": self.logit_bias,
            "seed": None if seed is None else (seed + number) % 2**64,  # the API's seeds are signed
        }
        if (self.n or 1) > 1 and given["temp"] is None and defaults.temp is None:
            given["temp"] = 1.0  # the API's default; greedy answers would all be the same
        if given["repetition_penalty"] is None:
            given["repetition_penalty"] = self.repeat_penalty
        changes = {name: value for name, value in given.items() if value is not None}
        changes["logprobs"] = self.alternatives(defaults.logprobs)
        return dataclasses.replace(defaults, **changes)

    def _check_supported(self) -> None:
        for name, harmless in (self.unsupported | _OTHER_MEDIA).items():
            if (self.model_extra or {}).get(name) not in (None, *harmless):
                message = f"{name} is not supported. Leave it out."
                raise ApiError(400, message, "unsupported_parameter", name)


def _check_values(body: bytes) -> None:
    """Count them without parsing: each value follows a comma or a bracket that is in no string."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') <= 4 * MAX_VALUES:  # a key and a string have two each
        syntax = b"".join(unescaped.split(b'"')[::2])
        if sum(map(syntax.count, b",[{")) <= MAX_VALUES:
            return
    message = f"The request has over {MAX_VALUES:,} JSON values. Send fewer messages or parts."
    raise ApiError(413, message, "request_too_large")
