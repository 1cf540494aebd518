"""Users' paths, and files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def as_file_name(text: str) -> str:
    """A path that was read as text. The file's name is UTF-8, even if the locale is not."""
    return os.fsdecode(text.encode(errors="surrogateescape"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds.

    This is for our own files. One that the user named is written by `outputs.Output`.
    """
    name = os.fsencode(path.name)[:200].decode(errors="ignore")  # a name has at most 255 bytes
    partial = path.with_name(f".{name}.{os.urandom(4).hex()}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
