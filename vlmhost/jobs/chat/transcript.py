"""A conversation for people to read: on the terminal, or as Markdown."""

import base64
import io
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from vlmhost.base.outputs import Kind
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.videos import Clip
from vlmhost.jobs.terminal.console import printable
from vlmhost.library.session import Session

_MARK = "<!-- vlmhost-chat-export"
_VERSION = 1
KIND = Kind.marked("an exported chat", rb"\A" + _MARK.encode())
_THUMBNAIL = (768, 768)

# What Markdown would obey: anywhere, and at the start of a line.
_SYNTAX = re.compile(r"[\\`*_\[\]<>&|~#$]|^[-+=]|(?<=\d)[.)](?=\s|$)")


def as_text(session: Session) -> str:
    lines = [f"system: {session.system}"] if session.system else []
    for number, turn in enumerate(session.turns, 1):
        names = "".join(f"[{Path(each.picture.name).name}] " for each in turn.attachments)
        lines += [f"{number}> {names}{turn.question}", textwrap.indent(turn.answer, "   ")]
    return "\n".join(lines)


def as_markdown(session: Session) -> str:
    """One file: small copies of the pictures are at its end, out of the reader's way."""
    return "\n\n".join(_blocks(session)) + "\n"


def _blocks(session: Session) -> Iterator[str]:
    yield f"{_MARK} {_VERSION} -->"
    yield f"# Chat with {_escaped(session.model.info.name)}"
    if session.system:
        yield from ("## System", _escaped(session.system))
    labels: dict[Picture | Clip, str] = {}
    for turn in session.turns:
        yield "## Question"
        for picture in (each.picture for each in turn.attachments):
            label = labels.setdefault(picture, f"picture-{len(labels) + 1}")
            yield f"![{_escaped(' '.join(Path(picture.name).name.split()))}][{label}]"
        yield from (_escaped(turn.question), "## Answer", _escaped(turn.answer))
    for picture, label in labels.items():
        yield f"[{label}]: {_data_url(picture)}"


def _escaped(text: str) -> str:
    """Markdown that shows `text` as it is, with its line breaks and indentation."""

    def escape(line: str) -> str:
        indent = len(line) - len(line.lstrip())
        return "&nbsp;" * indent + _SYNTAX.sub(r"\\\g<0>", line.strip())

    lines = map(escape, printable(text).strip("\n").split("\n"))
    return re.sub(r"(?<=[^\n])\n(?=[^\n])", "  \n", "\n".join(lines))


def _data_url(picture: Picture | Clip) -> str:
    image, data = picture.decode(), io.BytesIO()
    image.thumbnail(_THUMBNAIL)
    image.save(data, "JPEG", quality=85, comment=b"")
    return f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
