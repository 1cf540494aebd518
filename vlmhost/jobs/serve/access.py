"""Who may use the server."""

import ipaddress
import re
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

from vlmhost.base.errors import InputError
from vlmhost.jobs.serve.errors import ApiError


class Access:
    def __init__(
        self,
        host: str,
        other_names: Sequence[str],
        api_key: str | None,
        origins: Sequence[str] = (),
    ) -> None:
        self.host = host
        self.origins = [_origin(each) for each in origins]
        self._private = _is_loopback(host)
        self._names = {name.lower() for name in (host, *other_names)}
        self._api_key = api_key
        if api_key is not None and not (api_key.isascii() and api_key.split() == [api_key]):
            raise InputError("The API key must be ASCII, with no spaces, and not empty.")
        if not self._private and not api_key:
            raise InputError(
                f"--host {host} lets other computers in, so it needs --api-key or VLMHOST_API_KEY."
            )

    def check_host(self, host: str, origin: str | None) -> None:
        """Keep web pages out: they can post to this computer, and point their own name at it."""
        if not self._is_ours(_name_in(f"//{host}")):
            message = f"This server is not {host[:100]}. Start it with --allow-host to be so."
            raise ApiError(403, message, "invalid_host")
        if origin not in (None, *self.origins) and _name_in(origin or "") != _name_in(f"//{host}"):
            message = (
                "Pages of other sites may not use this server, unless --allow-origin names them."
            )
            raise ApiError(403, message, "invalid_origin")

    def check_key(self, authorization: str) -> None:
        scheme, _, key = authorization.partition(" ")
        if self._api_key and not (
            scheme.lower() == "bearer"
            and secrets.compare_digest(key.strip().encode(), self._api_key.encode())
        ):
            message = "The API key is missing or wrong. Send `Authorization: Bearer KEY`."
            raise ApiError(401, message, "invalid_api_key")

    def _is_ours(self, name: str) -> bool:
        # Nobody can point a numeric address elsewhere, so an open server answers to all of its own.
        numeric = _address(name) is not None
        return _is_loopback(name) or name in self._names or (numeric and not self._private)


def _origin(given: str) -> str:
    """As a browser spells it in the Origin header."""
    origin = given.lower().removesuffix("/")
    if not re.fullmatch(r"[a-z][a-z\d+.-]*://([a-z\d_.-]+|\[[a-f\d:]+\])(:\d{1,5})?", origin):
        raise InputError(
            f"--allow-origin takes one site, with its scheme and no path, such as "
            f"https://example.com or http://localhost:3000, not {given}."
        )
    return re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin)


def _name_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or "?"
    except ValueError:
        return "?"


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
