"""Which devices a command uses: the one of --serial, or those of --all-devices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import ModelSettings
from vlmhost.library.model import Model

if TYPE_CHECKING:
    from vlmhost.adb.device import AdbDevice


@dataclass(frozen=True)
class Devices:
    """The device that the settings choose, or with `use_all` every one of each adb server."""

    settings: ModelSettings
    use_all: bool = False
    other_servers: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.use_all and (self.settings.serial or self.settings.local):
            raise InputError("--all-devices excludes --serial and --local. Give one of them.")
        if self.other_servers and not self.use_all:
            raise InputError("--adb-server needs --all-devices.")

    def model(self, reporter: Reporter) -> Model:
        """A device that cannot be used is reported and left out, unless that leaves none."""
        if not self.use_all:
            return Model(self.settings, reporter)
        known: list[AdbDevice] = []
        return Model(self.settings, reporter, discover=lambda: self._new_devices(known, reporter))

    def _new_devices(self, known: "list[AdbDevice]", reporter: Reporter) -> "list[AdbDevice]":
        """Adds them to `known`. A phone that comes back under another name is not new."""
        from vlmhost.adb import server
        from vlmhost.adb.device import AdbDevice

        new = [
            AdbDevice(link, self.settings.ddir, reporter)
            for link in server.all_links(self.other_servers, reporter)
            if not any(link.identity == each.identity or link.serial == each.name for each in known)
        ]
        if new:
            reporter.note(f"Using {', '.join(each.name for each in new)}{' too' * bool(known)}.")
        known += new
        return new
