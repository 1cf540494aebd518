"""The files that `read` writes, and how to tell one, which another reading may replace."""

import codecs
import dataclasses
import hashlib
import io
import mimetypes
import re
import shutil
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from PIL import Image

from vlmhost.base.errors import InputError
from vlmhost.base.files import PathLike
from vlmhost.base.outputs import Kind, Output, head
from vlmhost.inputs.marked_pictures import PictureKind
from vlmhost.inputs.pictures import has_picture_name
from vlmhost.jobs.read.blocks import Block
from vlmhost.jobs.read.formats.registry import FORMATS
from vlmhost.jobs.read.formats.style import Style
from vlmhost.jobs.read.page import Page

FIGURE = PictureKind("read")

_MARK = "<!-- Written by vlmhost read -->"
_MARKED = re.compile(
    rb'\A<doctag>|\A\{\s*"schema_name": "DoclingDocument"|\A'
    + _MARK.encode()
    + rb'|<meta name="generator" content="(Docling|vlmhost read)'
)
_OTHER_CONTENT = re.compile(r'\0|\A\s*(\{\s*"|\{%|#!|<!DOCTYPE|<\?xml|(<!-- )?vlmhost-)')
_MARKDOWN_TYPES = (None, "text/plain", "text/markdown")
# Those that `mimetypes` takes for plain text, or may not know.
_OTHER_SUFFIX = re.compile(r"\.(bat|c|cfg|conf|cpp|h|ini|jinja|jsonl|log|toml|ya?ml)")


def _is_markdown(path: Path) -> bool:
    """Markdown has no mark, so it is any text whose name and start claim no other format."""
    name = path.resolve()
    if mimetypes.guess_type(name.name)[0] not in _MARKDOWN_TYPES:
        return False
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(head(path))
    except UnicodeDecodeError:
        return False
    return not (_OTHER_SUFFIX.fullmatch(name.suffix.lower()) or _OTHER_CONTENT.search(text))


READING = Kind(
    "a document that `read` wrote",
    lambda path: bool(_MARKED.search(head(path))) or _is_markdown(path),
)
# For a name that we chose and the user did not: it may be that of their own notes.
MARKED_READING = Kind(READING.name, lambda path: bool(_MARKED.search(head(path))))


def check_reading(output: Output, inputs: Iterable[PathLike | None]) -> None:
    output.check(inputs)
    if has_picture_name(output.path.name):
        raise InputError(
            f"{output.option} gets text, so it cannot be {output.path}. Name a .md file."
        )
    if (folder := _figures_of(output)).exists() and not folder.is_dir():
        raise InputError(f"The figures go to {folder}, which is no folder. Choose another name.")


def write_reading(output: Output, format: str, pages: Iterable[Page], style: Style) -> None:
    """The file appears once the last page has come, and the figures as they do."""
    style = dataclasses.replace(style, save_figure=partial(_save_figure, output))
    with tempfile.TemporaryFile() as written:
        if format == "markdown" and output.kind is MARKED_READING:
            written.write(f"{_MARK}\n\n".encode())
        for piece in FORMATS[format].pieces(pages, style):
            written.write(piece.encode(errors="backslashreplace"))
        written.seek(0)
        with output.open() as file:
            shutil.copyfileobj(written, file)


def png_of(figure: Image.Image) -> bytes:
    data = io.BytesIO()
    FIGURE.save(figure, data, "PNG")
    return data.getvalue()


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another name."
        ) from error


def _figures_of(output: Output) -> Path:
    return output.path.with_name(f"{output.path.stem}_figures")


def _save_figure(output: Output, figure: Block) -> str:
    """It is named by its content, so no other reading's figure is ever replaced."""
    name = f"page-{figure.places[0].page}-{hashlib.sha256(figure.png).hexdigest()[:10]}.png"
    make_folder(folder := _figures_of(output))
    Output(folder / name, FIGURE.kind, output.option).write(figure.png)
    return f"{folder.name}/{name}"
