"""Telling phones apart. With wireless debugging, adb can list one phone under several names."""

from collections.abc import Iterable
from dataclasses import replace

from vlmhost.adb.shell import Link

_SCRIPT = 'echo "$(getprop ro.serialno)"; cat /proc/sys/kernel/random/boot_id'


def identified(link: Link) -> Link:
    """The link with its phone's identity. Raises DeviceLostError unless the phone answers.

    Emulators and cheap boards share a serial number, and containers share a boot id, so it takes
    both. A device that lacks either is known by its name alone.
    """
    serial_number, _, boot_id = map(str.strip, link.run(_SCRIPT).stdout.partition("\n"))
    identity = f"{serial_number}/{boot_id}" if serial_number and boot_id else link.serial
    return replace(link, identity=identity)


def one_for_each_phone(links: Iterable[Link]) -> list[Link]:
    """Of a phone's links, the one by cable, or else the first."""
    best: dict[str, Link] = {}
    for link in links:
        if best.setdefault(link.identity, link).is_wireless and not link.is_wireless:
            best[link.identity] = link
    return list(best.values())


def is_mdns_name(name: str, links: Iterable[Link]) -> bool:
    """Of one of their phones. It holds the serial number, so it tells even when it is offline."""
    return any(name.startswith(f"adb-{link.identity.partition('/')[0]}-") for link in links)
