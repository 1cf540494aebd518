"""What has been read of an unfinished document, kept in the cache so that reading can resume."""

import dataclasses
import hashlib
import json
from importlib.metadata import version
from pathlib import Path

from PIL import Image

from vlmhost.base import cache
from vlmhost.base.files import replacing
from vlmhost.jobs.read.transcribe import Reading


class Journal:
    """An entry is named by the pixels, the settings and our version, so none can be stale."""

    def __init__(self, settings: object) -> None:
        self._settings = cache.fingerprint(version("vlmhost"), settings)
        self._used: set[Path] = set()

    def entry(self, image: Image.Image) -> Path:
        pixels = hashlib.sha256(image.tobytes()).hexdigest()
        path = _folder() / cache.fingerprint(self._settings, image.size, pixels)
        self._used.add(path)
        return path

    def recall(self, entry: Path) -> Reading | None:
        try:
            return Reading(**json.loads(entry.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def keep(self, entry: Path, reading: Reading) -> None:
        entry.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(entry) as partial:
            partial.write_text(json.dumps(dataclasses.asdict(reading)))

    def discard(self) -> None:
        """People's documents are not to stay in the cache."""
        while self._used:
            self._used.pop().unlink(missing_ok=True)


def _folder() -> Path:
    return cache.directory() / "reading"
