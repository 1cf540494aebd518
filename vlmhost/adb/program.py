"""The adb program on this computer, which we need only to start its server."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

_INSTALL_COMMANDS = {
    "darwin": "brew install --cask android-platform-tools",
    "win32": "winget install Google.PlatformTools",
}
_LINUX_INSTALL_COMMANDS = {  # by the package manager's program
    "apt": "sudo apt install adb",
    "dnf": "sudo dnf install android-tools",
    "pacman": "sudo pacman -S android-tools",
    "zypper": "sudo zypper install android-tools",
    "apk": "sudo apk add android-tools",
}


def find() -> str | None:
    """The adb on PATH, or else the one that adbutils brings on some systems."""
    if named := os.getenv("ADBUTILS_ADB_PATH"):
        return shutil.which(named)
    package = find_spec("adbutils")  # not imported, which would slow every run without a phone
    brought = package and package.origin and Path(package.origin).with_name("binaries")
    return shutil.which("adb") or (shutil.which("adb", path=brought) if brought else None)


def how_to_install() -> str:
    """adbutils brings no adb for Arm computers, such as a Mac with Apple silicon."""
    on_linux = (line for manager, line in _LINUX_INSTALL_COMMANDS.items() if shutil.which(manager))
    if command := _INSTALL_COMMANDS.get(sys.platform) or next(on_linux, None):
        return f"Install it with `{command}`"
    return "Install it with your package manager, which may call it android-tools"
