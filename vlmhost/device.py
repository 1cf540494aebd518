"""Where a runner runs: on this computer, or on an adb device."""

import os
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from vlmhost.base import cache
from vlmhost.base.progress import Reporter
from vlmhost.modelfile.info import ModelInfo
from vlmhost.runner.process import LocalProcess, Process

if TYPE_CHECKING:
    from vlmhost.adb.device import AdbDevice
    from vlmhost.models.sizes import Footprint


class Device(Protocol):
    name: str

    def target(self) -> str:
        """The build target whose runner works on this device."""

    def stored_model(self, name: str) -> ModelInfo | None:
        """Describe the model file of that name in the device's folder, if there is one."""

    def stored_stamp(self, name: str) -> str:
        """Changes when the file of that name in the device's folder does."""

    def installed(
        self, runner: Path, model: Path | str, *, verify: bool = False
    ) -> AbstractContextManager[list[str]]:
        """Deploy both, and yield the command that starts them. They stay locked meanwhile.

        A `model` that is a string is a stored model's name. With `verify`, files that seem to be
        deployed already are hashed again.
        """

    def state_folder(self) -> str:
        """Where the runner keeps its self-tests' verdicts and what it has compiled."""

    def spawn(self, command: Sequence[str]) -> Process: ...

    def temperature(self) -> float | None:
        """In degrees Celsius, if the device reports one."""

    def is_ready(self) -> bool: ...


@runtime_checkable
class MemoryLimited(Protocol):
    """A device on which a model is checked against the memory before it is deployed."""

    def stored_size(self, name: str) -> int:
        """The size of a file that `stored_model` found."""

    def check_memory(self, need: "Footprint", *, refuse: bool) -> None:
        """Warn if memory is tight. With `refuse`, raise DeviceError if it cannot suffice."""

    def memory_budget(self) -> int:
        """The bytes that a runner can take without harm to the rest."""


class LocalDevice:
    name = "local"

    def __init__(self, phone: str | None = None) -> None:
        self.phone = phone  # the serial of the one whose screen and `device:` files are used

    def target(self) -> str:
        return "host"

    def stored_model(self, name: str) -> ModelInfo | None:
        return None

    def stored_stamp(self, name: str) -> str:
        return ""

    @contextmanager
    def installed(
        self, runner: Path, model: Path | str, *, verify: bool = False
    ) -> Iterator[list[str]]:
        yield [str(runner.absolute()), str(Path(model).absolute())]

    def soc(self) -> str | None:
        return None

    def put_beside_runner(self, file: Path) -> str:
        return str(file)

    def state_folder(self) -> str:
        folder = cache.directory() / "gpu"
        with suppress(OSError):  # the runner also works without it
            folder.mkdir(parents=True, exist_ok=True)
        return str(folder)

    def spawn(self, command: Sequence[str]) -> Process:
        return LocalProcess(command)

    def temperature(self) -> float | None:
        return None

    def is_ready(self) -> bool:
        return True


def local_memory() -> int:
    """The bytes that a runner on this computer may take: half of what it could have."""
    limits = [_physical_memory()]
    with suppress(OSError, ValueError):  # a container's; "max" is none
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits) // 2


def _physical_memory() -> int:
    if sys.platform == "win32":
        import ctypes

        layout = struct.Struct("<IIQ48x")  # MEMORYSTATUSEX: its size, the load, the total, and more
        status = ctypes.create_string_buffer(layout.pack(layout.size, 0, 0), layout.size)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(layout.unpack(status.raw)[2])
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def choose(serial: str | None, local: bool, ddir: str, reporter: Reporter) -> Device:
    """The named device, or else the only one attached, or else this computer."""
    if local:
        return LocalDevice(serial)
    from vlmhost.adb.server import NoAdbError, NoDeviceError

    try:
        return attached(serial, ddir, reporter)
    except NoDeviceError as absence:
        remedy = f" {absence.remedy}." if isinstance(absence, NoAdbError) else ""
        reporter.note(f"Running on this computer: {absence.cause}.{remedy}")
        return LocalDevice()


def attached(serial: str | None, ddir: str, reporter: Reporter) -> "AdbDevice":
    """The named device, or else the only one attached."""
    from vlmhost.adb import server
    from vlmhost.adb.device import AdbDevice

    named = serial or os.environ.get("ANDROID_SERIAL")
    link = server.select(named)
    if not named:
        reporter.note(f"Using the device {link.serial}.")
    return AdbDevice(link, ddir, reporter)
