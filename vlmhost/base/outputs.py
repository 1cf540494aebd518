"""The one way to write a file that the user named.

An output may replace an empty file or an earlier output of its kind. It never replaces an input,
another output or a file of another kind, whichever path or link leads there.
"""

import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self

from vlmhost.base.errors import InputError
from vlmhost.base.files import PathLike, replacing
from vlmhost.base.options import options_of
from vlmhost.base.settings import ModelSettings

_HEAD_BYTES = 65_536
_MAX_LINKS = 40  # as in Linux
_STDOUT = 1
_CHECKPOINT_FILE = re.compile(
    r".*\.(safetensors|safetensors\.index\.json|jinja|model)|(.*_)?config\.json"
    r"|(tokenizer|vocab|added_tokens|special_tokens_map|chat_template)\.json|merges\.txt|README\.md"
)


@dataclass(frozen=True)
class Kind:
    """A kind of file that we write."""

    name: str  # completes "it is not ...", as in "a saved chat"
    recognises: Callable[[Path], bool]  # is given only ordinary files that are not empty

    @classmethod
    def marked(cls, name: str, pattern: bytes) -> Self:
        """Files that have this regular expression near their start."""
        return cls(name, lambda path: re.search(pattern, head(path)) is not None)


@dataclass(frozen=True)
class Output:
    path: Path
    kind: Kind
    option: str = "--out"  # what named it, for messages
    allows_stdout: bool = field(default=False, kw_only=True)  # as `-` or /dev/stdout
    is_private: bool = field(default=False, kw_only=True)  # a new file is for its owner alone

    @property
    def is_stdout(self) -> bool:
        return self.path == Path("-") or _descriptor_named(self.path) == _STDOUT

    def check(self, inputs: Iterable[PathLike | None] = ()) -> None:
        """`check_outputs`, for a command's only output."""
        check_outputs([self], inputs)

    def write(self, content: str | bytes) -> None:
        """Text is written as UTF-8, with the line ends that it has."""
        data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        with self.open() as file:
            file.write(data)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The file appears whole if the block succeeds, and otherwise stays as it was."""
        if self.allows_stdout and self.is_stdout:
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        else:
            with self.replacing() as partial, partial.open("wb") as file:
                yield file

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """`open`, for a writer that wants a path."""
        self._check_is_file()
        self._check_replaceable()  # again, since slow work may lie between
        target = Path(os.path.realpath(self.path))
        with self._explained(), replacing(target) as partial:
            old = target.stat() if target.exists() else None
            partial.touch(0o600 if old or self.is_private else 0o666)
            yield partial
            if old:
                _copy_permissions(old, partial)

    def _check_is_file(self) -> None:
        if self.is_stdout:
            raise InputError(f"{self.option} cannot write to standard output. Name a file.")
        with self._explained():
            is_special = self.path.exists() and not self.path.is_file()
        if is_special or _descriptor_named(self.path) is not None:
            raise InputError(f"Cannot write {self.path}: it is not an ordinary file. Name a file.")

    def _check_replaceable(self) -> None:
        with self._explained():
            with suppress(FileNotFoundError):
                if self.path.stat().st_size and not self.kind.recognises(self.path):
                    raise self._refusal(f"is not {self.kind.name}", "or remove that file")
                try:
                    self.path.open("r+b").close()
                except PermissionError:  # on Windows also for a file that Excel has open
                    raise self._refusal("is write-protected, or in use by a program") from None
            tempfile.TemporaryFile(dir=Path(os.path.realpath(self.path)).parent).close()

    def _refusal(self, reason: str, *remedies: str) -> InputError:
        remedy = ", ".join(["Choose another name", *remedies])
        return InputError(f"{self.option} would overwrite {self.path}, which {reason}. {remedy}.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise InputError(
                f"Cannot write {self.path}: {cause}. Choose another folder."
            ) from error


def check_outputs(outputs: Iterable[Output], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse what must not or cannot be written. A command calls this before any slow work.

    `inputs` are the files that it reads. Those that name no file do no harm, so arguments can be
    passed as they came: None, an alias, `device:PATH`. Standard input is always among them.
    """
    files = [each for each in outputs if not (each.allows_stdout and each.is_stdout)]
    if not files:
        return
    taken = {_identity(each): f"is the input {os.fspath(each)}" for each in inputs if each}
    for descriptor, stream in enumerate(["input", "output", "error"]):
        with suppress(OSError):
            taken.setdefault(_inode(os.fstat(descriptor)), f"is standard {stream}")
    for output in files:
        output._check_is_file()
        identity = _identity(output.path)
        if identity is not None and identity in taken:
            raise output._refusal(taken[identity])
        taken[identity] = f"{output.option} writes too"
    for output in files:
        output._check_replaceable()


def model_inputs(settings: ModelSettings) -> Iterator[Path]:
    """The files that these settings name: a model, a checkpoint's files, a template, a runner."""
    for option in options_of(settings):
        if option.is_path and (value := getattr(settings, option.name)):
            yield Path(value)
            with suppress(OSError, ValueError):  # it is not a folder
                files = list(Path(value).iterdir())
                yield from (each for each in files if _CHECKPOINT_FILE.fullmatch(each.name))


def head(path: Path) -> bytes:
    """Enough of a file to tell its kind."""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _identity(path: PathLike) -> Hashable:
    """Equal for all paths and links to one file, whether or not it exists yet."""
    try:
        real = os.path.realpath(path)
    except (OSError, ValueError):
        return None
    with suppress(OSError):
        if inode := _inode(Path(path).stat()):
            return inode
    return real.casefold() if sys.platform in ("darwin", "win32") else real


def _inode(status: os.stat_result) -> tuple[int, int] | None:
    """Some of Windows' network drives number no files."""
    return (status.st_dev, status.st_ino) if status.st_ino else None


def _descriptor_named(path: Path) -> int | None:
    """1 for /dev/stdout. To replace the file behind such a name would empty a log."""
    descriptors = os.path.realpath("/dev/fd")
    with suppress(OSError):  # the last link has been followed
        for _ in range(_MAX_LINKS):
            if path.name.isdecimal() and os.path.realpath(path.parent) == descriptors:
                return int(path.name)
            path = path.parent / path.readlink()
    return None


def _copy_permissions(old: os.stat_result, new: Path) -> None:
    """As far as we may, and as the file system has them."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(new, -1, old.st_gid)
            os.chown(new, old.st_uid, -1)
    with suppress(OSError):
        new.chmod(stat.S_IMODE(old.st_mode))
