"""Takes out of a report all that identifies its owner, their computer or their devices."""

import getpass
import ipaddress
import os
import re
import socket
from contextlib import suppress
from pathlib import Path

from vlmhost.base import cache, defaults

_ADB_VARIABLES = (
    "ADB_SERVER_SOCKET",
    "ANDROID_ADB_SERVER_HOST",
    "ANDROID_ADB_SERVER_ADDRESS",
)
# Any folder's name can be a person's, so only paths that are the same for everyone are kept.
_SYSTEM_PATHS = ("/system/", "/vendor/", "/apex/", "/usr/", "/bin/", "/lib/", "/proc/", "/sys/")
_PUBLIC_PATHS = re.compile(rf"/data/local/tmp|{defaults.DDIR}(/.*)?")
# A folder's name may have spaces, as in C:\Users\Jane Doe\x. The last name ends at the first one.
_PATH = re.compile(
    r"""(?: (?<![\w/.>)]) | (?<=-[ILo]) ) (?:~?/|[A-Za-z]:[\\/]+|\\\\+) (?=[\w.])
        (?:[^\s\\/:"<>]+ (?:\ [^\s\\/:"<>,;]+){0,3} [\\/]+)* [^\s\\/:"'`<>,;()]*""",
    re.VERBOSE,
)
_PUBLIC_HOSTS = (
    r"huggingface\.co|dl\.google\.com|developer\.android\.com"
    r"|repo\.maven\.apache\.org|softwarecenter\.qualcomm\.com"
)
_URL_AUTHORITY = re.compile(rf"(?<=://)(?!(?:{_PUBLIC_HOSTS})/)[^/\s]+")
_IPV4 = re.compile(r"(?<![\w.@])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)")
_IPV6 = re.compile(r"(?<![\w:])[0-9a-fA-F]*:[0-9a-fA-F:]*:[0-9a-fA-F]+(?:%\w+)?(?!\w)")
_MDNS_SERIAL = re.compile(r"\badb-\S+\._tcp")


class Redactor:
    def __init__(self) -> None:
        self._folders = {str(cache.directory()): "<cache>", str(Path.home()): "~"}
        self._names: dict[str, str] = {}
        with suppress(KeyError, OSError):  # the user has no name
            self.hide(getpass.getuser(), "<user>")
        self._hide_host(socket.gethostname())
        for variable in _ADB_VARIABLES:
            self._hide_host(os.environ.get(variable, "").removeprefix("tcp:"))

    def hide(self, secret: str, placeholder: str) -> None:
        """The first placeholder that a secret is given stays."""
        self._names.setdefault(secret, placeholder)

    def hide_serial(self, serial: str, placeholder: str) -> None:
        self.hide(serial, placeholder)
        if ":" in serial:
            self._hide_host(serial)

    def redact(self, text: str) -> str:
        text = _PATH.sub(_without_folders, _replace_words(text, self._folders))
        text = _replace_words(_URL_AUTHORITY.sub("<host>", text), self._names)
        text = _MDNS_SERIAL.sub("<serial>", text)
        return _IPV6.sub(_without_address, _IPV4.sub(_without_address, text))

    def _hide_host(self, address: str) -> None:
        """HOST or HOST:PORT. An IP address is found by its form, and needs no entry."""
        host = address.partition(":")[0]
        for name in (host, host.partition(".")[0]):
            if not name.replace(".", "").isdecimal():
                self.hide(name, "<host>")


def _replace_words(text: str, placeholders: dict[str, str]) -> str:
    """In one pass, so that no placeholder is itself taken for a secret. The longest match wins."""
    secrets = sorted((secret for secret in placeholders if len(secret) > 1), key=len, reverse=True)
    if not secrets:
        return text
    alternatives = "|".join(f"({re.escape(secret)})" for secret in secrets)
    return re.sub(
        rf"(?<![^\W_])(?:{alternatives})(?![^\W_])",
        lambda found: placeholders[secrets[(found.lastindex or 1) - 1]],
        text,
        flags=re.IGNORECASE,
    )


def _without_folders(found: re.Match[str]) -> str:
    path = found[0]
    if path.startswith(_SYSTEM_PATHS) or _PUBLIC_PATHS.fullmatch(path.rstrip(".")):
        return path
    return "<path>." if path.endswith(".") else "<path>"


def _without_address(found: re.Match[str]) -> str:
    try:
        ipaddress.ip_address(found[0])
    except ValueError:  # a version, or a time of day
        return found[0]
    return "<address>"
