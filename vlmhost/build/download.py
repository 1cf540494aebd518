"""Downloads a large file whose size and checksum are known, going on from where it stopped."""

import errno
import hashlib
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from vlmhost.base.errors import BuildError
from vlmhost.base.formatting import format_size
from vlmhost.base.progress import Progress, Reporter

if TYPE_CHECKING:
    import httpx2

TIMEOUT = 30  # seconds of silence
_CONNECT_TIMEOUT = 5
_RETRY_DELAYS = (1, 2, 4, 8)  # seconds; enough for Wi-Fi to come back


@dataclass(frozen=True)
class Pinned:
    url: str
    size: int
    sha256: str


class DownloadError(BuildError):
    def __init__(self, cause: str, *, lasting: bool = False) -> None:
        super().__init__(f"The download failed: {cause}. Try again later.")
        self.cause = cause
        self.lasting = lasting  # another try would most likely fetch it all, only to fail again


def fetch(
    file: Pinned,
    path: Path,
    label: str,
    reporter: Reporter,
    headers: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT,
) -> None:
    """Complete `path`, which may hold the start of the file from an earlier try."""
    try:
        path.touch()
        _check_room(path.parent, file.size - path.stat().st_size)
        with reporter.task(label, in_bytes=True) as progress:
            _complete(file, path, progress, headers or {}, timeout)
        with reporter.task("Checking the download", brief=True), path.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        raise DownloadError(f"cannot write {path}: {error.strerror}") from error
    if digest != file.sha256:
        path.unlink()
        raise DownloadError(f"{file.url} came with a wrong checksum", lasting=True)


def size_of(url: str) -> int:
    """What the server says, for a file of which only the checksum is known."""
    with _request("HEAD", url, {}, TIMEOUT) as response:
        size = response.headers.get("Content-Length", "")
    if not size.isdecimal():
        raise DownloadError(f"{urlsplit(url).netloc} did not give the file's size")
    return int(size)


def _check_room(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        cause = f"it needs {format_size(needed)} more, and the disk has {format_size(free)} free"
        raise OSError(errno.ENOSPC, cause)


def _complete(
    file: Pinned, path: Path, progress: Progress, headers: Mapping[str, str], timeout: float
) -> None:
    """A connection that has brought something is worth waiting for. One that never has is not."""
    delays: list[int] = []
    while (before := path.stat().st_size) < file.size:
        failure = DownloadError(f"{urlsplit(file.url).netloc} sent nothing")
        ranged = {**headers, "Range": f"bytes={before}-"}
        try:
            with _request("GET", file.url, ranged, timeout) as response:
                _store(response, file, path, progress)
        except DownloadError as error:
            failure = error
        if path.stat().st_size > before:
            delays = list(_RETRY_DELAYS)
        elif delays:
            time.sleep(delays.pop(0))
        else:
            raise failure


def _store(response: "httpx2.Response", file: Pinned, path: Path, progress: Progress) -> None:
    start = path.stat().st_size if response.status_code == 206 else 0  # a proxy may ignore a range
    expected = str(file.size - start)
    # Such as a hotel's login page, which must not replace what we have.
    is_page = response.headers.get("Content-Type", "").startswith("text/html")
    if response.headers.get("Content-Length", None if is_page else expected) != expected:
        raise DownloadError(f"{response.url.host} offered something other than the expected file")
    with path.open("r+b") as out:
        out.seek(start)
        for chunk in response.iter_bytes():
            out.write(chunk)
            if out.tell() > file.size:
                return  # the checksum will refuse it
            progress(out.tell(), file.size)


@contextmanager
def _request(
    method: str, url: str, headers: Mapping[str, str], timeout: float
) -> Iterator["httpx2.Response"]:
    """A redirect to another host is followed without the header `Authorization`."""
    import httpx2

    host = urlsplit(url).netloc
    try:
        with httpx2.stream(
            method,
            url,
            headers={**headers, "Accept-Encoding": "identity"},
            follow_redirects=True,
            timeout=httpx2.Timeout(timeout, connect=_CONNECT_TIMEOUT),
        ) as response:
            yield response.raise_for_status()
    except httpx2.HTTPStatusError as error:
        raise DownloadError(f"{host} answered with status {error.response.status_code}") from error
    except (httpx2.HTTPError, ValueError) as error:  # the latter for a proxy of an unknown kind
        raise DownloadError(f"there is no working connection to {host}") from error
