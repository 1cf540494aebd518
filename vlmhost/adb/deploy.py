"""Our folder on a device: pushes each file once, and removes only the files that it pushed.

Beside the files, DDIR/.vlmhost holds:

    NAME.stamp    "OWNER SHA256 STAT": the file's content, valid while its stat line is unchanged.
                  OWNER is `ours`, or `found` for a file that was there already with that content.
    SHA256.part   a push in progress, which the next run continues
    gpu-*         the self-test's verdict, and the pipeline cache
    tower-*       vision towers compiled for an accelerator, and the verdicts on them
    made          present if we created DDIR itself
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from vlmhost.adb.shell import Link, StdoutReader
from vlmhost.adb.wakelock import RELEASE_ABANDONED
from vlmhost.base import cache, defaults
from vlmhost.base.errors import DeviceError, InputError
from vlmhost.base.formatting import format_size
from vlmhost.base.progress import Progress, Reporter
from vlmhost.models.sizes import smaller_model

_STATE_FOLDER = ".vlmhost"
# Size first. The change time shows even an edit that restores the modification time.
_STAT = "stat -L -c '%s %i %y %z'"
_SPACE = "stat -f -c '%a %S'"
_CHUNK = 1 << 20


@dataclass(frozen=True)
class DeployedFile:
    path: str
    size: int


@dataclass(frozen=True)
class _FileState:
    """One file on the device, with its stamp and any unfinished push of it."""

    stat: str  # empty if there is no such file
    owner: str
    stamped_hash: str
    stamped_stat: str
    partial: int  # bytes of the wanted content already pushed
    free: int | None  # bytes of storage

    @property
    def size(self) -> int | None:
        return int(self.stat.split()[0]) if self.stat else None


def _parse_space(text: str) -> int | None:
    blocks = re.fullmatch(r"(\d+) (\d+)", text.strip())
    return int(blocks[1]) * int(blocks[2]) if blocks else None


def _stamped_hash(line: str) -> str | None:
    """From a file's stat line, a slash, and its stamp. None unless the stamp is valid."""
    stat, _, stamp = line.partition("/")
    _, digest, stamped_stat, *_ = [*stamp.split(" ", 2), "", ""]
    return digest if stat and stat == stamped_stat else None


class Folder:
    def __init__(self, link: Link, ddir: str, reporter: Reporter) -> None:
        if not ddir.startswith("/") or "\0" in ddir:
            raise InputError(
                f"--ddir must be an absolute path on the device, such as {defaults.DDIR}."
            )
        self._link = link
        self._ddir = ddir.rstrip("/") or "/"
        self.state_folder = self.path_of(_STATE_FOLDER)
        self._reporter = reporter

    def path_of(self, name: str) -> str:
        return posixpath.join(self._ddir, name)

    def size_of(self, name: str) -> int | None:
        """None unless it is a file. This uses the shell, as adb's stat overflows at 4 GiB."""
        path = quote(self.path_of(name))
        result = self._link.run(f"test -f {path} && stat -L -c %s {path}")
        return int(result.stdout) if result.status == 0 else None

    def stat_of(self, name: str) -> str:
        return self._state(name, "").stat

    def free_space(self) -> int:
        """The bytes free for the folder, which need not exist yet. Raises unless it is writable."""
        result = self._link.run(f"""
            d={quote(self._ddir)}
            until test -e "$d"; do d=$(dirname "$d"); done
            test -d "$d" && test -w "$d" && {_SPACE} "$d"
        """)
        if (free := _parse_space(result.stdout)) is None:
            raise self._write_error(result.stderr or "it is read-only, or not ours")
        return free

    @contextmanager
    def locked(self, names: Sequence[str] = ()) -> Iterator[dict[str, str]]:
        """Make the folder, and keep every other vlmhost, on any computer, from changing it.

        A shell on the device holds the lock, so it is released if we or the link die. To save
        round trips it also looks at the files `names`: this yields the hash of each that is as
        it was stamped.
        """
        ddir, state = quote(self._ddir), quote(self.state_folder)
        looks = "".join(
            f'echo "$({_STAT} {quote(self.path_of(name))} 2>/dev/null)/'
            f'$(head -n 1 {quote(self._stamp_path(name))} 2>/dev/null)"; '
            for name in names
        )
        script = f"""
            test -d {ddir} || {{ mkdir -p {state} && touch {state}/made; }} || exit
            mkdir -p {state} || exit
            hold() {{ echo -n L; {looks}cat; }}
            {{ flock -n 9 || {{ echo -n W; flock 9; }} && hold; }} 9<{ddir}
        """
        with closing(self._link.start(script)) as holder:
            output = StdoutReader(holder)
            if (reply := output.read(1)) == b"W":  # W for waiting, then L for locked
                self._reporter.note(
                    f"Waiting for another vlmhost, which is deploying to {self._link.serial}..."
                )
                reply = output.read(1)
            if reply != b"L":
                raise self._write_error(output.stderr.decode(errors="replace"))
            hashes = {name: _stamped_hash(output.read_line()) for name in names}
            yield {name: digest for name, digest in hashes.items() if digest}

    def put(self, source: Path, name: str, *, program: bool = False, verify: bool = False) -> None:
        """Make `name` a copy of `source`. The folder must be locked.

        A file of that name that we did not put there is replaced only if this is the `program`.
        """
        digest, size = cache.sha256(source), source.stat().st_size
        path = self.path_of(name)
        state = self._state(name, digest)
        if (
            not verify
            and state.stat
            and (state.stamped_hash, state.stamped_stat) == (digest, state.stat)
        ):
            return
        if state.size == size and self._hash(path, name) == digest:
            mode = f"chmod 755 {quote(path)} && " if program else ""
            self._modify(mode + self._stamp_command(name, state.owner or "found", digest))
            return
        if state.stat and state.owner != "ours" and not program:
            raise DeviceError(
                f"{path} on {self._link.serial} is a different file, "
                "which vlmhost did not put there. "
                "Move it away, or use another --ddir."
            )

        part = f"{self.state_folder}/{digest}.part"
        start = state.partial if state.partial <= size else 0
        self._make_room(name, state, size - start, size)
        self._push(source, name, part, start)
        if self._hash(part, name) != digest:
            if start > 0:  # the part that an earlier push left may be the damaged one
                self._push(source, name, part, 0)
            if start == 0 or self._hash(part, name) != digest:
                self._modify(f"rm -f {quote(part)}")
                raise DeviceError(
                    f"{name} arrived damaged on {self._link.serial}. Try another cable."
                )
        # The stamp comes before the rename, so that a crash cannot leave our file unowned.
        self._modify(
            f"chmod {755 if program else 644} {quote(part)} && echo ours "
            f">{quote(self._stamp_path(name))} && "
            f"mv -f {quote(part)} {quote(path)} && {self._stamp_command(name, 'ours', digest)}"
        )

    def our_files(self) -> list[DeployedFile]:
        """What we pushed and nobody has replaced since, unfinished pushes, and compiled towers."""
        listing = self._link.run(
            f"cd {quote(self.state_folder)} && for f in * .*; do printf '%s/' \"$f\"; done"
        )
        entries = []
        for file in listing.stdout.split("/"):
            if re.fullmatch(r"[0-9a-f]{64}\.part|tower-[0-9a-f]{16}\.onnx", file):
                entries.append(
                    DeployedFile(
                        f"{self.state_folder}/{file}", self.size_of(f"{_STATE_FOLDER}/{file}") or 0
                    )
                )
            elif (name := file.removesuffix(".stamp")) != file:
                state, path = self._state(name, ""), self.path_of(name)
                if state.owner != "ours" or state.size is None:
                    continue
                if (
                    state.stamped_stat in ("", state.stat)
                    or self._hash(path, name) == state.stamped_hash
                ):
                    entries.append(DeployedFile(path, state.size))
        return entries

    def remove(self, name: str) -> None:
        """Remove one file, if we put it there."""
        with self.locked():
            if self._state(name, "").owner == "ours":
                self._modify(f"rm -f {quote(self.path_of(name))} {quote(self._stamp_path(name))}")

    def clean(self) -> list[DeployedFile]:
        """Remove `our_files`, the state folder, and DDIR if we made it and it is empty."""
        state = quote(self.state_folder)
        if self._link.run(f"{RELEASE_ABANDONED}test -d {state}").status != 0:
            return []
        with self.locked():
            entries = self.our_files()
            for entry in entries:
                self._modify(f"rm -f {quote(entry.path)}")
            self._modify(f"""
                test -e {state}/made && made=1
                rm -f {state}/made {state}/gpu-* {state}/tower-* || exit
                rm -f {state}/*.stamp {state}/.*.stamp || exit
                rmdir {state} && test -n "$made" && rmdir {quote(self._ddir)}
                true
            """)
        return entries

    def _stamp_path(self, name: str) -> str:
        return f"{self.state_folder}/{name}.stamp"

    def _stamp_command(self, name: str, owner: str, digest: str) -> str:
        path, stamp = quote(self.path_of(name)), quote(self._stamp_path(name))
        return f'echo "{owner} {digest} $({_STAT} {path})" >{stamp}'

    def _state(self, name: str, digest: str) -> _FileState:
        result = self._link.run(f"""
            echo "$({_STAT} {quote(self.path_of(name))})"
            echo "$(cat {quote(self._stamp_path(name))})"
            echo "$(stat -c %s {quote(self.state_folder)}/{digest}.part)"
            echo "$({_SPACE} {quote(self._ddir)})"
        """)
        stat, stamp, partial, space, *_ = [*result.stdout.split("\n"), "", "", ""]
        owner, stamped_hash, stamped_stat, *_ = [*stamp.split(" ", 2), "", ""]
        return _FileState(
            stat, owner, stamped_hash, stamped_stat, int(partial or 0), _parse_space(space)
        )

    def _hash(self, path: str, name: str) -> str:
        with self._reporter.task(f"Checking {name}", brief=True):
            return self._link.run(f"sha256sum <{quote(path)}", keep_awake=True).stdout[:64]

    def _make_room(self, name: str, state: _FileState, needed: int, size: int) -> None:
        """Keep our outdated copy until the new one is complete, unless its space is needed."""
        if state.free is None or needed <= state.free:
            return
        outdated = (state.size or 0) if state.owner == "ours" else 0
        if needed > state.free + outdated:
            raise self._disk_full_error(name, size, state.free)
        self._modify(f"rm -f {quote(self.path_of(name))}")

    def _push(self, source: Path, name: str, part: str, start: int) -> None:
        size = source.stat().st_size

        def chunks(progress: Progress) -> Iterator[bytes]:
            with source.open("rb") as file:
                file.seek(start)
                while chunk := file.read(_CHUNK):
                    yield chunk
                    progress(file.tell(), size)

        # adb's own push cannot resume, and reports a full disk without the cause. After a failure
        # the shell discards the rest of its input, since exiting early could lose the message.
        script = f"cat {'>>' if start else '>'}{quote(part)} || {{ cat >/dev/null; exit 1; }}"
        label = f"{'Resuming' if start else 'Pushing'} {name}"
        with self._reporter.task(label, in_bytes=True) as progress:
            result = self._link.run(script, chunks(progress), keep_awake=True)
        if result.status != 0:
            self._link.run(f"rm -f {quote(part)}")
            if "No space left" in result.stderr:
                raise self._disk_full_error(name, size, self._state(name, "").free or 0)
            raise self._write_error(result.stderr)

    def _modify(self, script: str) -> None:
        if (result := self._link.run(script)).status != 0:
            raise self._write_error(result.stderr)

    def _disk_full_error(self, name: str, size: int, free: int) -> DeviceError:
        smaller = smaller_model(free, size)
        return DeviceError(
            f"{self._link.serial} has {format_size(free)} free in {self._ddir}, and {name} needs "
            f"{format_size(size)}. Make room (`vlmhost clean` removes our files)"
            f"{f', or use {smaller}' if smaller else ''}."
        )

    def _write_error(self, stderr: str) -> DeviceError:
        cause = stderr.strip().rpartition(": ")[2] or "no reason given"
        return DeviceError(
            f"Cannot write to {self._ddir} on {self._link.serial}: {cause}. "
            "Choose a --ddir that is writable and has room, such as one under /data/local/tmp."
        )
