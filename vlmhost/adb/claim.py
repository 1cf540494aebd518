"""Keeps a phone for one test run, or for one worker of it.

The lock is on the phone, so it holds between users, containers and computers, and under any of the
phone's names. It ends with its connection, or with its lease if the link has only gone quiet.
"""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from vlmhost.adb import server
from vlmhost.adb.shell import Link, ShellProcess, StdoutReader
from vlmhost.base.errors import DeviceError, DeviceLostError
from vlmhost.base.progress import Reporter

_LEASE = 30  # seconds
_RENEWAL_INTERVAL = 5.0
_PATIENCE = 1.0  # seconds for the lock of a run that was just killed to go

_LOCK_FILE = "/data/local/tmp/.vlmhost-tests"
_HOLD = f"""
touch {_LOCK_FILE} 2>/dev/null
{{
    flock -n 9 || {{ echo taken; exit; }}
    echo ours
    while read -t {_LEASE} renewal; do :; done
}} 9<{_LOCK_FILE}
"""


class Claim:
    def __init__(self, link: Link, holder: ShellProcess) -> None:
        self.link = link
        self._holder = holder
        self._lock = threading.Lock()
        self._released = threading.Event()
        threading.Thread(target=self._keep, daemon=True).start()

    def renew(self) -> bool:
        """False if it has ended, as when the cable was pulled."""
        with self._lock, suppress(DeviceLostError):
            if not self._released.is_set():
                self._holder.write(b"\n")
                return self._holder.read(0).status is None
        return False

    def release(self) -> None:
        with self._lock:
            self._released.set()
            self._holder.close()

    def _keep(self) -> None:
        while not self._released.wait(_RENEWAL_INTERVAL) and self.renew():
            pass


def claim(serials: Sequence[str], *, any_attached: bool, reporter: Reporter) -> Claim:
    """The first free one of the named phones, or else of those in ANDROID_SERIAL.

    If none is named, it is the only one attached, or with `any_attached` the first free one.
    """
    named = serials or os.environ.get("ANDROID_SERIAL", "").replace(",", " ").split()
    links = _named(named, reporter) if named else _attached(any_attached, reporter)
    deadline = time.monotonic() + _PATIENCE
    while True:
        for link in links:
            if holder := _hold(link):
                return Claim(link, holder)
        if time.monotonic() > deadline:
            raise DeviceError(
                f"No phone is free: another test run, or another worker of this one, is using "
                f"{' and '.join(link.serial for link in links)}. Attach a phone for each, or run "
                f"at most {len(links)} at a time."
            )
        time.sleep(_PATIENCE / 4)


def _named(serials: Sequence[str], reporter: Reporter) -> list[Link]:
    """One that cannot be used is left out, unless that leaves none."""
    links, problems = [], []
    for serial in serials:
        try:
            links.append(server.select(serial))
        except DeviceError as error:
            problems.append(str(error).replace(", or use --local", ""))
    if not links:
        raise DeviceError("\n".join(problems))
    for problem in problems:
        reporter.warn(problem)
    return links


def _attached(allows_several: bool, reporter: Reporter) -> list[Link]:
    links = server.all_links((), reporter)
    if len(links) > 1 and not allows_several:  # a test taps, types and clears data
        raise DeviceError(
            f"Several phones are attached: {', '.join(link.serial for link in links)}. "
            "Choose one with ANDROID_SERIAL."
        )
    if links:
        return links
    if unusable := server.Server().devices():
        return _named([listing.serial for listing in unusable], reporter)
    raise server.NoDeviceError("no phone is attached", server.ATTACH)


def _hold(link: Link) -> ShellProcess | None:
    holder = link.start(_HOLD)
    output = StdoutReader(holder)
    if (reply := output.read_line()) == "ours":
        return holder
    holder.close()
    if reply != "taken" or output.stderr:
        cause = " ".join(output.stderr.decode(errors="replace").split())
        raise DeviceError(f"Cannot lock {_LOCK_FILE} on {link.serial} ({cause}). Delete that file.")
    return None
