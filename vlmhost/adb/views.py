"""What Android says about its screen: the tree of views, the app in front, and whether it is on."""

import os
import re
import time
from contextlib import closing
from dataclasses import dataclass

from vlmhost.adb.shell import Link

# A dump takes some 2 s. It waits 10 s for a screen that never stands still, and then fails.
DUMP_SECONDS = 6
_GRACE = 2  # seconds, for a device whose own limit does not work
_MAX_BYTES = 16_000_000

# A failed dump exits with 0 and leaves an older file as it is, so each has a file of its own. The
# shell outlives a connection that closes, to remove that file.
_DUMP = """
f=/data/local/tmp/vlmhost-{name}.xml
trap '' HUP PIPE; umask 077
timeout -s KILL {seconds} uiautomator dump $f >&2 </dev/null; status=$?
{{ rm $f; cat; }} 2>/dev/null <$f
exit $status
"""


@dataclass(frozen=True)
class Dump:
    xml: str = ""
    failure: str = ""  # completes "No tree was used: ..."
    has_hung: bool = False


def dump(link: Link, seconds: int = DUMP_SECONDS) -> Dump:
    began, xml, message, status = time.monotonic(), bytearray(), b"", None
    with closing(link.start(_DUMP.format(name=os.urandom(8).hex(), seconds=seconds))) as process:
        while status is None and len(xml) <= _MAX_BYTES:
            if time.monotonic() - began > seconds + _GRACE:
                break
            output = process.read(0.5)
            xml += output.stdout
            message, status = (message + output.stderr)[:2000], output.status
    if b"<hierarchy" in xml:
        return Dump(xml.decode(errors="replace"))
    if time.monotonic() - began >= seconds:
        cause = f"`uiautomator dump` took over {seconds} s, as it does while a screen animates"
        return Dump(failure=cause, has_hung=True)
    return Dump(failure=explain(message.decode(errors="replace"), status))


def explain(message: str, status: int | None) -> str:
    """When another program has the one UiAutomation connection, the dump throws and is killed."""
    if "already registered" in message or status == 137:
        return "`uiautomator dump` was refused, as it is while Appium or Espresso runs"
    lines = (line.strip() for line in message.splitlines() if line.strip())
    return f"`uiautomator dump` failed ({next(lines, f'status {status}')[:200]})"


def app_in_front(link: Link) -> str:
    return app_in(link.run("dumpsys window | grep -E 'mCurrentFocus=|mFocusedApp='").stdout)


def app_in(dump: str) -> str:
    """The package. A pop-up's window has no such name, and then its activity's counts."""
    names = (rf"{key}=.*? u\d+ ([\w.]+)/" for key in ("mCurrentFocus", "mFocusedApp"))
    return next((found[1] for each in names if (found := re.search(each, dump))), "")


def is_off(link: Link) -> bool:
    """A display that is off can still give its last picture, or an always-on clock."""
    state = link.run("dumpsys power | grep mWakefulness=").stdout
    return re.search("mWakefulness=(Asleep|Dozing)", state) is not None
