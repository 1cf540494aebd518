"""Ties each answer to the content that it is about.

A record's `stamp` is the SHA-256 of its picture's file. The hashes are cached by each file's size
and times, so that resuming a batch reads only the files that were touched.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from vlmhost.base import cache
from vlmhost.base.files import replacing
from vlmhost.jobs.batch.pages import file_and_page
from vlmhost.jobs.batch.sources import Sources

_UNKNOWN = "unknown"  # matches no file, so such an answer is asked for again


class Stamps:
    """Make it before any of the pictures is read."""

    def __init__(self, files: Iterable[str], sources: Sources, results: Path) -> None:
        self._sources = sources
        self._statuses = sources.statuses(files)
        self._cache = cache.directory() / "stamps" / cache.fingerprint(os.path.realpath(results))
        self._earlier: dict[str, str] = {}
        self._hashes: dict[str, str] = {}

    def __enter__(self) -> Self:
        with suppress(OSError, ValueError):
            self._earlier = json.loads(self._cache.read_bytes())
        keys = (cache.fingerprint(*each) for each in self._statuses.items())
        self._hashes = {key: self._earlier[key] for key in keys if key in self._earlier}
        return self

    def __exit__(self, *_: object) -> None:
        if self._hashes != self._earlier:
            with suppress(OSError):  # that only costs the next run some reading
                self._cache.parent.mkdir(parents=True, exist_ok=True)
                with replacing(self._cache) as partial:
                    partial.write_text(json.dumps(self._hashes))

    def of_answer(self, image: str) -> str:
        return self._hash(file_and_page(image)[0]) or _UNKNOWN

    def matches(self, image: str, stamp: str) -> bool | None:
        """Whether the picture is as it was. None if it is missing or cannot be read."""
        file = file_and_page(image)[0]
        if stamp == _UNKNOWN or self._sources.is_pipe(file):
            return False
        return None if (now := self._hash(file)) is None else now == stamp

    def _hash(self, file: str) -> str | None:
        status = self._statuses.get(file)
        if status is None or self._sources.is_pipe(file):
            return None
        key = cache.fingerprint(file, status)
        if key not in self._hashes:
            digest = self._sources.sha256(file)
            # If it has changed during the batch, the model may have seen another content.
            if digest is None or self._sources.statuses([file]).get(file) != status:
                return None
            self._hashes[key] = digest
        return self._hashes[key]
