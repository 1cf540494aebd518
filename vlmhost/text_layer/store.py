"""What OCR has read before, by a hash of the picture. On disk, only its owner can read it."""

import json
import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from vlmhost.base import cache
from vlmhost.base.files import replacing
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word

_VERSION = 1  # raise it when the format changes, or OCR comes to read a picture differently
_MEMORY_WORDS = 50_000
DISK_BYTES = 50_000_000  # some 7,000 receipts
_SAVES_PER_PRUNING = 100


class Store:
    def __init__(self) -> None:
        self._recent: LRUCache[str, TextLayer] = LRUCache(_MEMORY_WORDS, _weight)
        self._lock = threading.Lock()
        self._saves = 0

    def load(self, key: str) -> TextLayer | None:
        with self._lock:
            if layer := self._recent.get(key):
                return layer
        with suppress(OSError, ValueError, TypeError):  # then it is read again
            layer = _parsed(json.loads(_path(key).read_bytes()))
            os.utime(_path(key))  # so that it is among the last to go
        return layer

    def save(self, key: str, layer: TextLayer, *, on_disk: bool) -> None:
        with self._lock:
            self._recent[key] = layer
        if not on_disk:
            return
        with suppress(OSError):
            folder().mkdir(0o700, parents=True, exist_ok=True)
            with replacing(_path(key)) as partial:
                partial.write_text(json.dumps(_plain(layer), separators=(",", ":")))
            if self._saves % _SAVES_PER_PRUNING == 0:
                _prune()
            self._saves += 1


def folder() -> Path:
    return cache.directory() / "text-layers-v1"


def sizes() -> list[int]:
    """Of the stored layers, in bytes."""
    return [status.st_size for status, _ in _entries()]


def clear() -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder())


def _path(key: str) -> Path:
    return folder() / f"{_VERSION}-{key}"


def _weight(layer: TextLayer) -> int:
    return min(len(layer.words) + len(layer.unread) + 10, _MEMORY_WORDS)


def _entries() -> list[tuple[os.stat_result, Path]]:
    entries = []
    for path in folder().glob("*"):
        with suppress(FileNotFoundError):  # another process removed it
            entries.append((path.stat(), path))
    return entries


def _prune() -> None:
    """Those that have gone unused the longest make room."""
    total = 0
    for status, path in sorted(_entries(), key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > DISK_BYTES:
            path.unlink(missing_ok=True)


def _plain(layer: TextLayer) -> list[Any]:
    lines = [
        [[(word.text, word.box, word.confidence) for word in line.words], line.source, line.turn]
        for line in layer.lines
    ]
    return [layer.size, lines, layer.turn, layer.doubts, layer.slope, layer.unread]


def _parsed(stored: list[Any]) -> TextLayer:
    (width, height), lines, turn, doubts, slope, unread = stored
    return TextLayer(
        (width, height),
        tuple(
            Line(tuple(Word(text, Box(*box), sure) for text, box, sure, *_ in words), source, way)
            for words, source, way in lines
        ),
        turn,
        tuple(doubts),
        slope,
        tuple(Box(*box) for box in unread),
    )
