"""`vlmhost ps` and `vlmhost stop`: this user's keepers, of any version."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

from vlmhost.base.errors import InputError, RunnerError
from vlmhost.jobs.keep import messages
from vlmhost.jobs.keep.system import channel

_STATUS_TIMEOUT = 10.0  # seconds; one that is starting answers only after its imports


@dataclass(frozen=True)
class Kept:
    """The fields of `ps --json`. All that a keeper does not say is None."""

    socket: str
    state: str  # idle, busy, or frozen
    pid: int | None = None
    model: str | None = None
    weights: str | None = None
    device: str | None = None
    ddir: str | None = None
    commands: int | None = None
    seconds_left: float | None = None

    def row(self) -> list[str]:
        left = None if self.seconds_left is None else f"{self.seconds_left:.0f} s"
        cells = (self.pid, self.model, self.weights, self.device, self.state, self.commands, left)
        return ["-" if cell is None else str(cell) for cell in cells]


HEADINGS = ["PID", "MODEL", "WEIGHTS", "DEVICE", "STATE", "COMMANDS", "ENDS IN"]


def running() -> list[Kept]:
    """The sockets of dead ones are removed on the way."""
    if (folder := channel.folder()) is None:
        return []
    found = map(status_at, sorted(map(str, Path(folder).glob(f"*{channel.SUFFIX}"))))
    return [kept for kept in found if kept]


def stop_named(names: Sequence[str]) -> list[Kept]:
    """Stop those with one of these process ids, models or devices. Without any, stop all."""
    found = running()
    known = {kept: {str(kept.pid), kept.model, kept.device} for kept in found}
    for name in names:
        if not any(name in each for each in known.values()):
            raise InputError(f"Nothing is kept as {name}. `vlmhost ps` lists what is.")
    return [stop(kept) for kept in found if not names or known[kept] & set(names)]


def stop_on(device: str, ddir: str) -> list[Kept]:
    """Stop those whose runner is in that folder of that device."""
    there = (kept for kept in running() if kept.device == device and kept.ddir)
    return [stop(kept) for kept in there if Path(kept.ddir or "") == Path(ddir)]


def status_at(path: str) -> Kept | None:
    """None if it is dead."""
    try:
        with channel.locked(str(Path(path).parent)):
            if (connection := channel.connect(path)) is None:
                Path(path).unlink(missing_ok=True)
                return None
        connection.settimeout(_STATUS_TIMEOUT)
        status = json.loads(_exchange(connection, messages.STATUS))
    except TimeoutError:
        return Kept(path, "frozen", channel.keeper_pid(path))
    except (OSError, ValueError):  # it is ending
        return None
    state = "busy" if status.get("seconds_left") is None else "idle"
    return Kept(path, state, **{each.name: status.get(each.name) for each in fields(Kept)[2:]})


def stop(kept: Kept) -> Kept:
    """Return when it has ended."""
    if kept.state != "frozen":
        with suppress(TimeoutError):
            if connection := channel.connect(kept.socket):
                with suppress(ConnectionError):
                    _exchange(connection, messages.STOP)
            return kept
    if (pid := channel.keeper_pid(kept.socket)) is None:
        raise RunnerError(
            f"The keeper at {kept.socket} does not answer. Find its process, and kill it."
        )
    channel.kill(pid)
    return kept


def _exchange(connection: channel.Connection, command: bytes) -> bytes:
    with connection:
        connection.sendall(command)
        return b"".join(iter(lambda: connection.recv(4096), b""))
