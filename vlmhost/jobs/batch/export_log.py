"""Remembers exports by their hashes, to tell one that was edited from one that was not.

A batch's settings file has its own. The cache has those of all batches, for an export that is
written over by another batch, or by one that has no results file.
"""

import dataclasses
from contextlib import suppress
from pathlib import Path

from vlmhost.base import cache
from vlmhost.jobs.batch.results import Results


class ExportLog:
    def __init__(self, results: Results) -> None:
        self._results = results

    def has(self, digest: str) -> bool:
        stored = self._results.stored()
        return (stored is not None and digest in stored.exports.values()) or _entry(digest).exists()

    def add(self, path: Path, digest: str) -> None:
        with suppress(OSError):
            _entry(digest).parent.mkdir(parents=True, exist_ok=True)
            _entry(digest).touch()
        if stored := self._results.stored():
            file = self._results.settings_file
            exports = {**stored.exports, file.relative(path): digest}
            if exports != stored.exports:
                file.write(dataclasses.replace(stored, exports=exports))


def _entry(digest: str) -> Path:
    return cache.directory() / "exports" / digest
