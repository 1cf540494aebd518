"""The attached devices, as `vlmhost devices` lists them."""

from dataclasses import dataclass, replace

from vlmhost.adb import facts
from vlmhost.adb.identity import identified, one_for_each_phone
from vlmhost.adb.server import Server
from vlmhost.adb.shell import Link
from vlmhost.base.errors import DeviceError
from vlmhost.base.formatting import format_size

HEADINGS = ["SERIAL", "STATE", "MODEL", "ABI", "MEMORY", "GPU"]


@dataclass(frozen=True)
class Overview:
    """The fields are those of the JSON. Only a usable device has more than the first two."""

    serial: str
    state: str
    model: str | None = None
    abi: str | None = None
    memory_total: int | None = None
    memory_available: int | None = None
    gpu: str | None = None
    same_as: str | None = None  # for a phone's second name, the one that is preferred

    def row(self) -> list[str]:
        free, total = self.memory_available, self.memory_total
        memory = f"{format_size(free)} free of {format_size(total)}" if free and total else None
        model = f"same as {self.same_as}" if self.same_as else self.model
        cells = [self.serial, self.state, model, self.abi, memory, self.gpu]
        return [cell or "-" for cell in cells]


def of_all_devices() -> list[Overview]:
    server = Server()
    overviews, links = [], {}
    for listing in server.devices():
        overview = Overview(listing.serial, listing.state)
        if listing.ready:
            try:
                links[listing.serial] = identified(server.link(listing.serial))
                overview = _of_usable(links[listing.serial])
            except DeviceError:
                overview = Overview(listing.serial, "offline")
        overviews.append(overview)
    preferred = {link.identity: link.serial for link in one_for_each_phone(links.values())}
    same_as = {
        serial: preferred[link.identity]
        for serial, link in links.items()
        if serial not in preferred.values()
    }
    return [replace(each, same_as=same_as.get(each.serial)) for each in overviews]


def _of_usable(link: Link) -> Overview:
    known = facts.read(link, name_gpu=True)
    return Overview(
        link.serial,
        "device",
        known.model,
        known.abi,
        known.memory_total,
        known.memory_available,
        known.gpu,
    )
