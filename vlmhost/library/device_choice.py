"""Which devices a command uses: the one of --serial, or those of --all-devices."""

from collections.abc import Sequence
from dataclasses import dataclass

from vlmhost.base.errors import DeviceError, InputError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import ModelSettings
from vlmhost.library.model import Model, Retry

_RETRY = Retry(attempts=2)  # a lost device is not waited for: the others take over its work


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

    def models(self, reporter: Reporter, retry: Retry = _RETRY) -> list[Model]:
        """A device that cannot be used is reported and left out, unless that leaves none."""
        if not self.use_all:
            return [Model(self.settings, reporter, retry=retry)]
        from vlmhost.adb import server
        from vlmhost.adb.device import AdbDevice

        models = []
        for link in server.all_links(self.other_servers, reporter):
            try:
                device = AdbDevice(link, self.settings.ddir, reporter)
                models.append(Model(self.settings, reporter, device, retry))
            except DeviceError as error:
                reporter.warn(f"Leaving out {link.serial}. {error}")
        if not models:
            raise DeviceError(f"--all-devices found no usable device. {server.ATTACH}.")
        reporter.note(f"Using {', '.join(model.device.name for model in models)}.")
        return models
