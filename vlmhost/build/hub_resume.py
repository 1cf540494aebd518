"""Downloads of weights that go on where they were interrupted, even by `kill -9`.

The hub's client discards a partial file, and after a kill leaves it behind for good. So we put a
large file into its cache ourselves, in the layout that it documents: a blob that is named by its
SHA-256, and a link to that in the revision's folder.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants

from vlmhost.base import cache
from vlmhost.base.progress import Reporter
from vlmhost.build import download


def fetch_large_file(url: str, snapshot: Path, name: str, label: str, reporter: Reporter) -> None:
    """Does nothing for a small file, which the hub names by no SHA-256."""
    stated = huggingface_hub.get_hf_file_metadata(url, retry_on_errors=True)
    if not (stated.size and stated.etag and re.fullmatch("[0-9a-f]{64}", stated.etag)):
        return
    blob, target = snapshot.parents[1] / "blobs" / stated.etag, snapshot / name
    with cache.locked(blob, reporter):
        if blob.exists() or target.exists():
            return
        file, partial = download.Pinned(url, stated.size, stated.etag), blob.with_suffix(".partial")
        timeout = max(download.TIMEOUT, constants.HF_HUB_DOWNLOAD_TIMEOUT)
        download.fetch(file, partial, label, reporter, _authorization(), timeout)
        partial.replace(blob)
        _link_or_move(blob, target)


def _authorization() -> dict[str, str]:
    token = None if constants.HF_HUB_DISABLE_IMPLICIT_TOKEN else huggingface_hub.get_token()
    return {"Authorization": f"Bearer {token}"} if token else {}


def _link_or_move(blob: Path, target: Path) -> None:
    """Most users of Windows may make no links. There the client would store a second copy."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # a link whose blob was deleted
    if not constants.HF_HUB_DISABLE_SYMLINKS:
        with suppress(OSError):
            target.symlink_to(os.path.relpath(blob, target.parent))
            return
    blob.replace(target)
