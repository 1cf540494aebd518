"""A message of a request, and the texts, pictures and videos in it."""

import base64
import binascii
import re
from contextlib import suppress
from typing import Annotated, Literal, Self
from urllib.parse import unquote

from pydantic import BaseModel, Field, field_validator, model_validator

from vlmhost.inputs import pdf_passwords
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.videos import Video
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.tools import ToolCall

MAX_ITEMS = 10_000  # messages, and parts or calls in one
Detail = Literal["auto", "low", "high", "original"]
Images = Annotated[list[str], Field(max_length=MAX_ITEMS, fail_fast=True)]


class ImageUrl(BaseModel, frozen=True):
    url: str
    detail: Detail | None = None

    def picture(self) -> Picture:
        with pdf_passwords.withheld():
            return Picture("the picture", _data(self.url, "image_url"))


class VideoUrl(BaseModel, frozen=True):
    url: str
    frames: int | None = None
    start: float | str | None = Field(None, alias="from")
    end: float | str | None = Field(None, alias="to")

    def video(self) -> Video:
        return Video(_data(self.url, "video_url"), self.frames, self.start, self.end)


class Part(BaseModel):
    type: Literal["text", "image_url", "video_url"]
    text: str | None = None
    image_url: ImageUrl | None = None
    video_url: VideoUrl | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, data: object) -> object:
        """The API's way to send a PDF, which is a picture to us."""
        match data:
            case {"type": "file", "file": {"file_data": str(url)}}:
                return {"type": "image_url", "image_url": url}
            case {"type": "file"}:
                raise ValueError("the server keeps no files, so give the file's file_data")
        return data

    @field_validator("image_url", "video_url", mode="before")
    @classmethod
    def _from_bare_url(cls, value: object) -> object:
        return {"url": value} if isinstance(value, str) else value


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: list[Part] = Field(max_length=MAX_ITEMS, fail_fast=True)
    tool_calls: Annotated[list[ToolCall], Field(max_length=MAX_ITEMS, fail_fast=True)] | None = None
    tool_call_id: str | None = None
    images: Images | None = None  # as Ollama takes them; they become the first of the parts

    @model_validator(mode="before")
    @classmethod
    def _without_content(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        if unread := [name for name in ("audio", "function_call", "videos") if data.get(name)]:
            raise ValueError(f"{unread[0]} is not supported, so leave it out")
        may_lack_it = data.get("role") in ("assistant", "tool") or data.get("images")
        return data | {"content": ""} if may_lack_it and data.get("content") is None else data

    @model_validator(mode="after")
    def _with_images(self) -> Self:
        urls = (url if ":" in url[:10] else f"data:;base64,{url}" for url in self.images or ())
        self.content[:0] = (Part(type="image_url", image_url=ImageUrl(url=url)) for url in urls)
        self.images = None
        return self

    @field_validator("content", mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return [{"type": "text", "text": value}] if isinstance(value, str) else value

    @property
    def parts(self) -> list[str | ImageUrl | VideoUrl]:
        """In the client's order. Texts with no picture between them are joined as lines."""
        parts: list[str | ImageUrl | VideoUrl] = []
        for part in self.content:
            if url := part.image_url or part.video_url:
                parts.append(url)
            elif part.text and parts and isinstance(parts[-1], str):
                parts[-1] += f"\n{part.text}"
            elif part.text:
                parts.append(part.text)
        return parts

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def urls(self) -> list[ImageUrl | VideoUrl]:
        return [part for part in self.parts if not isinstance(part, str)]


def _data(url: str, field: str) -> bytes:
    def refusal(cause: str) -> ApiError:
        return ApiError(400, f"Each {field} {cause}.", f"invalid_{field}", "messages")

    start = re.match(r"data:[^,]{0,200};base64,", url, re.IGNORECASE)
    if not start:
        raise refusal("must be a base64 data URL: the server fetches and opens nothing")
    with suppress(ValueError):  # the usual form needs none of the copies below
        return binascii.a2b_base64(url[start.end() :], strict_mode=True)
    encoded = "".join(unquote(url[start.end() :]).split()).rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), b"-_", validate=True)
    except ValueError:
        raise refusal("must hold its file, and one is not valid base64") from None
