"""Paths as people type, paste or drag them into a terminal."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from vlmhost.base.files import as_file_name
from vlmhost.inputs.pictures import ON_DEVICE, has_picture_name
from vlmhost.inputs.videos import has_video_name

_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")
_CLOSING_QUOTES = "".join(pair[1] for pair in _QUOTES)
_WORD = re.compile(r"\S+")
# How a terminal begins a dropped file: its whole path, perhaps in quotes or as a URL.
_ABSOLUTE = re.compile(r"""(?<!\S)(& )?["'\u201c\u2018]?(/(?!/)|~/|file://|[A-Za-z]:\\)""")
_NameTest = Callable[[str], bool]
_MAX_WORDS = 24  # in one path
_MAX_SEARCHED = 50_000  # characters; a longer line is a pasted text


def parse(text: str) -> list[Path]:
    """The files that `text` names: the first reading under which they all exist.

    If there is none, the likeliest reading as one path, which is what a new file needs.
    """
    readings = [
        [_expand(word) for word in words] for words in _readings(as_file_name(text.strip()))
    ]
    for paths in readings:
        if all(os.path.exists(path) for path in paths):  # noqa: PTH110  (this one never raises)
            return paths
    return [paths for paths in readings if len(paths) == 1][-1]


def with_question(
    text: str, is_named: _NameTest = has_picture_name
) -> tuple[list[Path | str], str]:
    """The files that the argument of /img or /video begins with, and the question after them."""
    pictures: list[Path | str] = []
    while text:
        if text.startswith(ON_DEVICE):
            end = _end_of_name(text, is_named)
            pictures.append(text[:end])
        elif found := _leading_file(text, is_named if pictures else None):
            path, end = found
            pictures.append(path)
        elif not pictures or is_named(text.split(maxsplit=1)[0].rstrip(_CLOSING_QUOTES)):
            end = _end_of_name(text, is_named)  # it is missing, and the error will name it
            pictures += parse(text[:end])
        else:
            break
        text = text[end:].lstrip()
    return pictures, text


def dropped(line: str) -> tuple[list[Path], str] | None:
    """The pictures whose paths were pasted or dropped into a line, and the question without them.

    Among other words only a whole path counts, so that a question can still mention cat.png.
    """
    if not line or len(line) > _MAX_SEARCHED or "\n" in line:
        return None
    paths = parse(line)
    exist, named = all(map(_is_file, paths)), all(_is_media(path.name) for path in paths)
    if exist and (named or _ABSOLUTE.match(line)):
        return paths, ""

    pictures, question, position = [], "", 0
    for start in (match.start() for match in _ABSOLUTE.finditer(line)):
        if start >= position and (found := _leading_file(line[start:], _is_media)):
            path, length = found
            question += line[position:start]
            position = start + length
            pictures.append(path)
            if question.strip() and line[position:]:
                question += path.name  # the sentence needs a word here
    if pictures:
        return pictures, (question + line[position:]).strip()
    return (paths, "") if named and _ABSOLUTE.match(line) else None


def _is_media(name: str) -> bool:
    return has_picture_name(name) or has_video_name(name)


def _leading_file(text: str, is_named: _NameTest | None) -> tuple[Path, int] | None:
    """The file that the longest start of `text` names, and the length of that start."""
    ends = [word.end() for word in islice(_WORD.finditer(text, 0, 8192), _MAX_WORDS)]
    for end in reversed(ends):
        for typed in dict.fromkeys((text[:end], text[:end].rstrip("?!.,:;"))):
            if typed and (not is_named or is_named(typed.rstrip(_CLOSING_QUOTES))):
                path, *others = parse(typed)
                if not others and _is_file(path):
                    return path, len(typed)
    return None


def _end_of_name(text: str, is_named: _NameTest) -> int:
    words = islice(_WORD.finditer(text), _MAX_WORDS)
    named = (word for word in words if is_named(word[0].rstrip(_CLOSING_QUOTES)))
    return next((word.end() for word in named), len(text))


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  (this one never raises)


def _readings(text: str) -> Iterator[list[str]]:
    yield [text]
    text = text.removeprefix("& ")  # PowerShell's drag and drop
    if len(text) > 2 and text[0] + text[-1] in _QUOTES:
        yield [text[1:-1]]
    with suppress(ValueError):  # an apostrophe that is only a character
        if os.name != "nt" and (words := shlex.split(text)):
            yield words


def _expand(word: str) -> Path:
    if word.startswith("file://"):
        with suppress(ValueError):
            return Path(url2pathname(urlsplit(word).path))
    return Path(os.path.expanduser(word))  # noqa: PTH111  (this one keeps an unknown ~name)
