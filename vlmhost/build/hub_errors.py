"""Why a download failed, and what to do about it. The hub's client raises much the same for all."""

import errno
import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from huggingface_hub import constants, errors

from vlmhost.base.errors import InputError, ModelError, VlmhostError
from vlmhost.build.download import DownloadError

_STORAGE_FAULTS = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EACCES,
    errno.EROFS,
    errno.ENOTDIR,
)


def explained(error: BaseException, name: str, instead: str) -> VlmhostError:
    """`name` is what was to be downloaded, and `instead` what the user can do without the hub."""
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, errors.GatedRepoError):
            return ModelError(f"{name} is gated. {_gate(cause.response.status_code)}")
        if isinstance(cause, OSError) and cause.errno in _STORAGE_FAULTS:
            return ModelError(
                f"Cannot store {name}: {cause.strerror}. Make room, or set HF_HOME to another "
                "folder. What has been downloaded is kept."
            )
    if isinstance(error, DownloadError) and not error.__cause__:  # it came, but was not the file
        return ModelError(f"Cannot download {name}: {error.cause}. Try again.")
    response = response_of(error)
    if response is None:
        return ModelError(f"Cannot download {name}: {_no_answer(causes, instead)}.")
    if response.status_code in (401, 404) and not _is_bad_token(response):
        return InputError(
            f"{name} is not a file or folder here, and huggingface.co has no such safetensors "
            "checkpoint that you may read. Check the name, or choose one from `vlmhost models`."
        )
    return ModelError(f"Cannot download {name}: {_refusal(response)}.")


def response_of(error: BaseException) -> Any:
    """The HTTP response behind an error. None if no server answered."""
    responses = (getattr(cause, "response", None) for cause in _causes(error))
    return next((response for response in responses if response is not None), None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _gate(status: int) -> str:
    if status == 403:
        return (
            "You are logged in, but have no access yet. Accept its terms on huggingface.co, and "
            "wait for its owner to approve."
        )
    return "Accept its terms on huggingface.co, then run `hf auth login`."


def _is_bad_token(response: Any) -> bool:
    return "Invalid credentials" in response.headers.get("X-Error-Message", "")


def _refusal(response: Any) -> str:
    status = response.status_code
    if status == 401:
        return "huggingface.co rejects your token. Run `hf auth login` again, or correct HF_TOKEN"
    if status == 403:
        return (
            "access is forbidden (HTTP 403). If it is gated, accept its terms on huggingface.co "
            "and use a token that may read gated models. Otherwise check the name, and whether a "
            "proxy or mirror blocks it"
        )
    if status == 429:
        seconds = response.headers.get("Retry-After", "")
        wait = f"{seconds} seconds" if seconds.isdecimal() else "a few minutes"
        return (
            f"huggingface.co's rate limit is reached (HTTP 429). Try again in {wait}. "
            "`hf auth login` raises the limit"
        )
    return f"huggingface.co has a fault (HTTP {status}). Try again later"


def _no_answer(causes: list[BaseException], instead: str) -> str:
    for cause in causes:
        if isinstance(cause, errors.OfflineModeIsEnabled):
            return f"HF_HUB_OFFLINE forbids it. Unset that, or {instead}"
        if isinstance(cause, ValueError) and "scheme for proxy" in str(cause):
            return (
                "the address of your proxy is of an unknown kind. In ALL_PROXY and HTTPS_PROXY, "
                "begin it with http://, https:// or socks5://"
            )
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"the server's certificate is not trusted ({cause.verify_message}). Behind a "
                "proxy that inspects TLS, set SSL_CERT_FILE to that proxy's certificate"
            )
    if proxy := _proxy_in_use():
        return (
            f"huggingface.co cannot be reached through {proxy}. Check that the proxy runs and "
            "lets you out, or unset that variable"
        )
    return f"huggingface.co cannot be reached. Check the network and try again, or {instead}"


def _proxy_in_use() -> str | None:
    """Named by its variable, since its address may hold a password."""
    hub, proxies = urlsplit(constants.ENDPOINT), getproxies()
    for scheme in () if proxy_bypass(hub.hostname or "") else (hub.scheme, "all"):
        if scheme in proxies:
            kind = "SOCKS proxy" if proxies[scheme].startswith("socks") else "proxy"
            return f"the {kind} in {scheme.upper()}_PROXY"
    return None
