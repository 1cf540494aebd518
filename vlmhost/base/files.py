"""Users' paths, and files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vlmhost.base.errors import InputError

PathLike = str | os.PathLike[str]


def as_file_name(text: str) -> str:
    """A path that was read as text. If the locale cannot spell it, the file's name is UTF-8."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode(errors="replace"))
    return text


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds."""
    name = os.fsencode(path.name)[:200].decode(errors="ignore")  # a name has at most 255 bytes
    partial = path.with_name(f".{name}.{os.urandom(4).hex()}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def saving(path: Path) -> Iterator[Path]:
    """`replacing`, for a path that the user named. An unwritable one is refused at once."""
    check_writable(path)
    with _explained(path), replacing(path.resolve()) as partial:
        partial.touch()
        yield partial


def check_writable(path: Path) -> None:
    import tempfile

    with _explained(path):
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {path}: it is not an ordinary file. Name a file.")
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror
        raise InputError(f"Cannot write {path}: {cause}. Choose another folder.") from error
