"""Starting an app as its icon does."""

import re
import shlex

from vlmhost.adb.shell import Link
from vlmhost.base.errors import DeviceError, InputError

_NAME = re.compile(r"([A-Za-z]\w*(?:\.\w+)*)(/[\w.$]+)?", re.ASCII)
_LAUNCHER = "-a android.intent.action.MAIN -c android.intent.category.LAUNCHER"


def launch(link: Link, app: str, *, clear: bool = False) -> None:
    """`app` is a package, or PACKAGE/ACTIVITY. It starts anew, with `clear` without its data.

    `monkey` would need no activity, but it switches the phone's auto-rotation on.
    """
    if not (name := _NAME.fullmatch(app)):
        raise InputError(f"{app!r} is not an app's package, such as org.example.app.")
    package = name[1]
    activity = app if name[2] else _launcher_activity(link, package)
    if clear and "Success" not in (said := _output(link, f"pm clear {package}")):
        raise DeviceError(
            f"Cannot clear the data of {package} on {link.serial} ({_cause(said)}). Check that it "
            'is installed. Some phones need "USB debugging (Security settings)" for this.'
        )
    link.run(f"am force-stop {package}")
    said = _output(link, f"am start -W {_LAUNCHER} -n {shlex.quote(activity)}")
    if not re.search("(?m)^Status: ", said):  # old versions exit with 0 after an error
        raise DeviceError(
            f"Cannot start {activity} on {link.serial} ({_cause(said)}). "
            "Check its name, and that it is exported."
        )


def _launcher_activity(link: Link, package: str) -> str:
    """A debug build can have several, and LeakCanary's is not the app's own."""
    said = _output(link, f"cmd package query-activities --components {_LAUNCHER} -p {package}")
    activities: list[str] = re.findall(rf"(?m)^\s*({re.escape(package)}/\S+)", said)
    if not activities:
        raise DeviceError(
            f"{link.serial} has no app {package} with a launcher icon ({_cause(said)}). "
            "Install it, or give PACKAGE/ACTIVITY."
        )
    return min(activities, key=lambda activity: "leakcanary" in activity)


def _output(link: Link, command: str) -> str:
    return link.run(f"{command} 2>&1").stdout


def _cause(output: str) -> str:
    lines = output.strip().splitlines() or ["no answer"]
    return next((line for line in lines if re.search("(Error|Exception):", line)), lines[0])[:300]
