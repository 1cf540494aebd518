"""The formats by name."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from vlmhost.jobs.read.formats.docling import docling
from vlmhost.jobs.read.formats.html import html
from vlmhost.jobs.read.formats.markdown import markdown
from vlmhost.jobs.read.formats.style import Style
from vlmhost.jobs.read.page import Page


class Format(NamedTuple):
    suffix: str
    pieces: Callable[[Iterable[Page], Style], Iterator[str]]


def _doctags(pages: Iterable[Page], style: Style) -> Iterator[str]:
    return (f"{page.doctags}\n" for page in pages)


FORMATS = {
    "markdown": Format(".md", markdown),
    "html": Format(".html", html),
    "json": Format(".json", docling),
    "doctags": Format(".doctags", _doctags),
}


def format_for(path: Path) -> str:
    """By its name."""
    names = {".htm": "html"} | {each.suffix: name for name, each in FORMATS.items()}
    return names.get(path.suffix.lower(), "markdown")
