"""Text layers that were found before. They are users' text, so only their owner can read them."""

import json
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from vlmhost.base import cache
from vlmhost.base.files import replacing
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word


def folder() -> Path:
    return cache.directory() / "text-layers-v1"


def load(key: str) -> TextLayer | None:
    with suppress(OSError, ValueError, TypeError, KeyError):  # then it is found again
        return _parsed(json.loads((folder() / key).read_bytes()))
    return None


def save(key: str, layer: TextLayer) -> None:
    with suppress(OSError):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        with replacing(folder() / key) as partial:
            partial.write_text(json.dumps(astuple(layer), separators=(",", ":")))


def _parsed(stored: list) -> TextLayer:  # type: ignore[type-arg]
    size, lines, turn, doubts, slope, unread = stored
    return TextLayer(
        tuple(size),
        tuple(
            Line(tuple(Word(text, Box(*box), sure) for text, box, sure, *_ in words), source)
            for words, source, *_ in lines
        ),
        turn,
        tuple(doubts),
        slope,
        tuple(Box(*box) for box in unread),
    )
