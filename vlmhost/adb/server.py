"""The adb server: reaching it, listing its devices, and choosing one."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache

from vlmhost.adb import program
from vlmhost.adb.identity import identified, is_mdns_name, one_for_each_phone
from vlmhost.adb.services import open_service, read_text
from vlmhost.adb.shell import Link
from vlmhost.base.errors import DeviceError, DeviceLostError, InputError
from vlmhost.base.progress import Reporter

_TIMEOUT = 10.0
_DISCOVERY_TIME = 2.0  # seconds for a new server to find paired phones by mDNS, and connect
_PORT = "5037"
_LOOPBACK = ("127.0.0.1", "localhost")

ATTACH = "Plug in a phone with USB debugging switched on in its developer options"
_REMEDIES = {
    "unauthorized": "Unlock it and allow USB debugging from this computer",
    "offline": "Unplug it and plug it in again, or run `adb reconnect offline`",
    "no permissions": (
        "Give your user access to it (Debian and Ubuntu: "
        "apt install android-sdk-platform-tools-common)"
    ),
    "authorizing": "Wait a moment and try again",
    "connecting": "Wait a moment and try again",
}


class NoDeviceError(DeviceError):
    """No device was named, and none can be seen. Some commands then use this computer."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"A device is needed, but {cause}. {remedy}.")
        self.cause = cause
        self.remedy = remedy


class NoAdbError(NoDeviceError):
    def __init__(self) -> None:
        cause = "the adb program is not installed, so no phone can be seen"
        super().__init__(cause, program.how_to_install())


@dataclass(frozen=True)
class Listing:
    serial: str
    state: str

    @property
    def ready(self) -> bool:
        return self.state == "device"

    @property
    def remedy(self) -> str:
        return _REMEDIES.get(self.state, "Start Android on it normally")


def parse_listing(text: str) -> list[Listing]:
    """Read the reply to `host:devices`. A state can be followed by a long explanation."""
    rows = (line.split("\t", 1) for line in text.splitlines() if "\t" in line)
    return [Listing(serial, re.split(r"[(;]", state)[0].strip()) for serial, state in rows]


def address() -> tuple[str, int]:
    """Where the server listens, by the variables of adb itself and of adbutils."""
    host = os.getenv("ANDROID_ADB_SERVER_HOST") or os.getenv("ANDROID_ADB_SERVER_ADDRESS")
    port = os.getenv("ANDROID_ADB_SERVER_PORT") or _PORT
    if spec := os.getenv("ADB_SERVER_SOCKET"):
        if not (parts := re.fullmatch(r"tcp:(?:([^:]+):)?(\d+)", spec)):
            raise InputError(f"ADB_SERVER_SOCKET is {spec}, and must be tcp:HOST:PORT or tcp:PORT.")
        host, port = parts.groups()
    return _checked_address(host, port)


def _checked_address(host: str | None, port: str) -> tuple[str, int]:
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise InputError(f"The adb server's port must be a number from 1 to 65535, not {port}.")
    return _LOOPBACK[0] if not host or host in _LOOPBACK else host, int(port)


class Server:
    def __init__(self, other: tuple[str, int] | None = None) -> None:
        """The default server, which is started if need be, or the `other` one, which never is."""
        self.host, self.port = other or address()
        self._is_other = other is not None
        self._discovery_ends = 0.0
        if not self._listens():
            self._start()

    def devices(self, awaited: Callable[[Listing], bool] = lambda _: True) -> list[Listing]:
        """A server that we have just started gets a moment to find an `awaited` device."""
        while True:
            with self._as_device_errors():
                listings = parse_listing(self._ask("host:devices"))
            is_found = any(each.ready and awaited(each) for each in listings)
            if is_found or time.monotonic() >= self._discovery_ends:
                return listings
            time.sleep(0.1)

    def find(self, serial: str) -> Listing | None:
        """Look a device up. A wireless one is connected first, if need be."""

        def look() -> Listing | None:
            return next((found for found in self.devices(is_it) if found.serial == serial), None)

        def is_it(listing: Listing) -> bool:
            return listing.serial == serial

        if is_address := re.fullmatch(r".+:\d+", serial):
            self._discovery_ends = 0.0
        found = look()
        if is_address and not (found and found.ready):
            with suppress(OSError):
                if found and found.state == "offline":
                    self._ask(f"host:disconnect:{serial}")
                self._ask(f"host:connect:{serial}")
            return look() or found
        return found

    def link(self, serial: str) -> Link:
        # Two servers can each have an emulator-5554.
        name = f"{serial}@{self.host}:{self.port}" if self._is_other else serial
        return Link((self.host, self.port), serial, name, identity=name)

    def phones(self, listings: Sequence[Listing]) -> list[Listing]:
        """The listings without any phone's second names. A lone one costs no round trip."""
        if len(listings) < 2:
            return list(listings)
        links = []
        for listing in listings:
            if listing.ready:
                with suppress(DeviceLostError):
                    links.append(identified(self.link(listing.serial)))
        kept = {link.listed_as for link in one_for_each_phone(links)}
        known = {link.listed_as for link in links}
        known |= {each.serial for each in listings if is_mdns_name(each.serial, links)}
        return [each for each in listings if each.serial in kept or each.serial not in known]

    def _ask(self, service: str) -> str:
        with open_service((self.host, self.port), service, timeout=_TIMEOUT) as stream:
            return read_text(stream)

    def _listens(self) -> bool:
        try:
            socket.create_connection((self.host, self.port), timeout=_TIMEOUT).close()
        except OSError:
            return False
        return True

    def _start(self) -> None:
        if self._is_other or self.host not in _LOOPBACK:
            remedy = "leave out --adb-server" if self._is_other else "unset the variable for it"
            raise DeviceError(
                f"The adb server at {self.host}:{self.port} does not answer. Start it there with "
                f"`adb -a server`, or {remedy}."
            )
        if (adb := program.find()) is None:
            raise NoAdbError
        with suppress(OSError, subprocess.TimeoutExpired):
            null = subprocess.DEVNULL
            command = [adb, "-L", f"tcp:{self.port}", "start-server"]
            subprocess.run(command, stdin=null, stdout=null, stderr=null, timeout=30, check=False)
        if not self._listens():
            raise NoDeviceError(
                "the adb server does not start", "Run `adb start-server` to see why"
            )
        if os.getenv("ADB_MDNS") != "0":
            self._discovery_ends = time.monotonic() + _DISCOVERY_TIME

    @contextmanager
    def _as_device_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DeviceError(
                f"The adb server at {self.host}:{self.port} failed ({error}). "
                "Run `adb kill-server` and try again, or use --local."
            ) from error


def select(serial: str | None) -> Link:
    """The named device, or the only one. An unusable one is an error, not skipped."""
    try:
        server = Server()
    except NoDeviceError as absence:
        if serial:  # this computer must not stand in for a named device
            raise DeviceError(str(absence)) from absence
        raise
    chosen = server.find(serial) if serial else None
    devices = [chosen] if chosen and chosen.ready else server.devices()
    if not serial:
        if not devices:
            raise NoDeviceError("no phone is attached", ATTACH)
        phones = server.phones(devices)
        chosen = phones[0] if len(phones) == 1 else None
    if chosen and chosen.ready:
        return server.link(chosen.serial)

    if chosen:
        problem = f"The device {chosen.serial} is {chosen.state}. {chosen.remedy}, or use --local."
    elif serial:
        problem = f"There is no device {serial}. Check the serial and the cable or network."
    else:
        problem = (
            "Several devices are attached. Choose one with --serial or ANDROID_SERIAL, "
            "or use --local."
        )
    listed = ", ".join(f"{found.serial} ({found.state})" for found in devices)
    raise DeviceError(f"{problem}\nAttached: {listed or 'none'}.")


def reconnect(link: Link) -> Link:
    """A link on which that phone answers now: the same, or one by another of its names."""
    is_of_default_server = link.listed_as == link.serial
    server = Server(None if is_of_default_server else link.server)
    if is_of_default_server:
        server.find(link.listed_as)
    with suppress(DeviceLostError):
        return identified(link)
    if link.identity != link.serial:
        for listing in server.devices():
            with suppress(DeviceLostError):
                if listing.ready and listing.serial != link.listed_as:
                    other = identified(server.link(listing.serial))
                    if other.identity == link.identity:
                        return other
    raise link.lost()


def all_links(others: Sequence[str], reporter: Reporter) -> list[Link]:
    """A link to each usable phone of the default server and of the `others`, each HOST[:PORT].

    This can be polled. When it is called again with the same arguments, it asks only new devices
    who they are, repeats no warning, and passes over a server that has stopped answering.
    """
    return _scanner(tuple(others), reporter).scan()


class _Scanner:
    def __init__(self, others: Sequence[str], reporter: Reporter) -> None:
        parts = (other.removeprefix("tcp:").partition(":") for other in others)
        addresses = dict.fromkeys(_checked_address(host, port or _PORT) for host, _, port in parts)
        self._servers = [Server(other) for other in addresses if other != address()]
        try:
            self._servers.insert(0, Server())
        except NoDeviceError:
            if not self._servers:
                raise
        self._reporter = reporter
        self._known: dict[str, Link] = {}  # what was usable at the last scan, by serial
        self._warned: set[str] = set()

    def scan(self) -> list[Link]:
        usable: dict[str, Link] = {}
        unusable: list[tuple[Link, Listing]] = []
        for server in self._servers:
            for listing in self._listings_of(server):
                link = server.link(listing.serial)
                if not listing.ready:
                    unusable.append((link, listing))
                    continue
                try:
                    usable[link.serial] = self._known.get(link.serial) or identified(link)
                except DeviceLostError as error:
                    self._warn_once(link.serial, f"Leaving out {link.serial}. {error}")
        self._known = usable
        self._warned |= usable.keys()  # whoever uses a device reports its loss
        for link, listing in unusable:
            if not is_mdns_name(listing.serial, usable.values()):
                warning = f"Leaving out {link.serial}, which is {listing.state}. {listing.remedy}."
                self._warn_once(link.serial, warning)
        return one_for_each_phone(usable.values())

    def _listings_of(self, server: Server) -> list[Listing]:
        try:
            return server.devices()
        except DeviceError as error:
            self._warn_once(f"server {server.host}:{server.port}", str(error))
            return []

    def _warn_once(self, subject: str, warning: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            self._reporter.warn(warning)


_scanner = lru_cache(maxsize=4)(_Scanner)
