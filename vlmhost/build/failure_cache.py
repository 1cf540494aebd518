"""Remembers what failed for a target, so that the next question does not wait for it again."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from vlmhost.base import cache
from vlmhost.base.files import replacing


class FailureCache:
    def __init__(self, target: str) -> None:
        self._folder = cache.directory() / "failures-v1" / target

    def remember(self, key: object, reason: str) -> None:
        with suppress(OSError):  # then it is merely tried again
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._file(key)) as partial:
                partial.write_text(reason, encoding="utf-8", errors="replace")

    def recall(self, key: object, *, within: float = float("inf")) -> str | None:
        """The reason, if it failed in the last `within` seconds."""
        with suppress(OSError):
            if abs(time.time() - self._file(key).stat().st_mtime) < within:
                return self._file(key).read_text(encoding="utf-8", errors="replace")
        return None

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _file(self, key: object) -> Path:
        return self._folder / cache.fingerprint(key)
