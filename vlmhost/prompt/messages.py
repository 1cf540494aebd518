"""A conversation as the chat template takes it, and the prompt that it becomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

from vlmhost.inputs.tiles import Tile, Tiling
from vlmhost.modelfile.tool_calls import Call, Function

Part = str | Tiling
"""Text, or a picture or video."""


@dataclass(frozen=True)
class Message:
    role: str
    parts: tuple[Part, ...]  # in the order in which the model reads them
    calls: tuple[Call, ...] = ()  # the assistant's; each result is a message with the role "tool"
    functions: tuple[Function, ...] = ()  # in the last message: those that its answer may call

    def __post_init__(self) -> None:
        """A picture that has parts of its own gives way to them."""
        runs = ((isinstance(each, Tiling) and each.parts) or [each] for each in self.parts)
        object.__setattr__(self, "parts", tuple(part for run in runs for part in run))

    @classmethod
    def of(
        cls, role: str, text: str, pictures: Iterable[Tiling] = (), offsets: Sequence[int] = ()
    ) -> Self:
        """Each picture stands at its offset in the text. Without any, the pictures come first."""
        if not any(offsets):
            return cls(role, (*pictures, text))
        parts: list[Part] = []
        for picture, start, end in zip(pictures, (0, *offsets), offsets, strict=False):
            parts += [text[start:end], picture]
        return cls(role, tuple(part for part in (*parts, text[offsets[-1] :]) if part))

    @property
    def offsets(self) -> list[int]:
        """For each picture, how much of the text comes before it."""
        lengths = accumulate(len(part) if isinstance(part, str) else 0 for part in self.parts)
        return [n for n, part in zip(lengths, self.parts, strict=True) if isinstance(part, Tiling)]

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def pictures(self) -> list[Tiling]:
        return [part for part in self.parts if isinstance(part, Tiling)]

    def with_frames(self) -> Self:
        """With each video spelled out, as its tiles among their captions."""
        parts: list[Part] = []
        for part in self.parts:
            if isinstance(part, str) or not part.captions:
                parts.append(part)
                continue
            for caption, tile in zip(part.captions, part.tiles, strict=False):
                parts += [caption, Tiling((tile,))]
            parts.append(part.captions[-1])
        return replace(self, parts=tuple(parts))


@dataclass(frozen=True)
class Prompt:
    """What the runner is asked to continue."""

    ids: list[int]
    pictures: tuple[Tiling, ...] = ()
    doubts: tuple[str, ...] = ()  # flags for its answer: about the latest message's pictures

    @property
    def tiles(self) -> list[Tile]:
        return [tile for picture in self.pictures for tile in picture.tiles]
