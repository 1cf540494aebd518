"""NAME.settings, beside a batch's results: what the answers depend on."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlmhost.base.errors import InputError
from vlmhost.base.outputs import Kind, Output

FORMAT = "vlmhost-batch"
# 2 adds the scoring of choices to the settings, and a list's columns to the records.
# 3 adds `exports` and `redo` here, and `stamp`, `outdated`, `redo` and `settings` to the records.
VERSION = 3

_KIND = Kind.marked("a batch's settings", rf'"format":\s*"{FORMAT}"'.encode())


@dataclass(frozen=True)
class Stored:
    folder: str  # where the records' relative paths start, as seen from the results
    settings: Mapping[str, Any]
    exports: Mapping[str, str]  # the SHA-256 of each, as it was last written
    version: int = VERSION
    redos: int = 0  # how many rounds of --redo have begun
    unfinished_redo: str | None = None  # a fingerprint of the last one, until it has ended

    @property
    def scoring(self) -> int:
        return int(self.settings.get("scoring") or 1)


class SettingsFile:
    def __init__(self, results: Path, *, is_private: bool) -> None:
        self._results = results
        self.output = Output(Path(f"{results}.settings"), _KIND, is_private=is_private)

    def read(self) -> Stored:
        try:
            document = json.loads(self.output.path.read_bytes())
            if document["version"] > VERSION:
                raise InputError(f"{self._results} was made by a newer vlmhost. Upgrade to go on.")
            settings, exports = dict(document["settings"]), dict(document.get("exports", {}))
            redo = dict(document.get("redo", {}))
            rounds = int(redo.get("rounds", 0)), redo.get("unfinished")
            return Stored(str(document["folder"]), settings, exports, document["version"], *rounds)
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self._results} exists, and no readable {self.output.path.name} says how it was "
                "made. Choose another --out, or remove it."
            ) from None

    def write(self, stored: Stored) -> None:
        document = {
            "format": FORMAT,
            "version": VERSION,
            "folder": stored.folder,
            "settings": stored.settings,
            "exports": stored.exports,
        }
        if stored.redos:
            document["redo"] = {"rounds": stored.redos, "unfinished": stored.unfinished_redo}
        self.output.write(json.dumps(document, indent=2) + "\n")

    def relative(self, path: Path) -> str:
        """As seen from the results, so that both can be moved together."""
        try:
            return Path(os.path.relpath(path.resolve(), self._results.resolve().parent)).as_posix()
        except ValueError:  # on Windows, it is on another drive
            return str(path.resolve())

    def origin(self, stored: Stored) -> Path:
        """The folder that the batch was begun in."""
        return (self._results.resolve().parent / stored.folder).resolve()
