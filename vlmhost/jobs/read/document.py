"""A document that has been read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from vlmhost.base.files import PathLike
from vlmhost.base.outputs import Output
from vlmhost.jobs.read.formats.registry import FORMATS, format_for
from vlmhost.jobs.read.formats.style import Style
from vlmhost.jobs.read.page import Page
from vlmhost.jobs.read.written import READING, check_reading, write_reading


@dataclass(frozen=True)
class Document:
    """In each format but DocTags, a page with a problem ends with a line that says so."""

    name: str
    pages: Sequence[Page]
    keep_headers: bool = False

    @property
    def is_complete(self) -> bool:
        return not any(page.flags for page in self.pages)

    @property
    def doctags(self) -> str:
        return self._as("doctags")

    @property
    def markdown(self) -> str:
        return self._as("markdown")

    @property
    def html(self) -> str:
        return self._as("html")

    def to_dict(self) -> dict[str, Any]:
        """A DoclingDocument, as JSON holds it."""
        return dict(json.loads(self._as("json")))

    def save(self, path: PathLike) -> None:
        """As `--out` does: in the format that the name says, and with the figures beside it."""
        output = Output(Path(path), READING, "save()")
        check_reading(output, [self.name])
        write_reading(output, format_for(output.path), self.pages, self._style)

    @property
    def _style(self) -> Style:
        return Style(PurePath(self.name).name, self.keep_headers)

    def _as(self, format: str) -> str:
        return "".join(FORMATS[format].pieces(self.pages, self._style)).removesuffix("\n")
