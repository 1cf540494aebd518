"""What the user typed or decided. Unlike the cache, it cannot be made again."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from vlmhost.base import cache


def directory() -> Path:
    if chosen := os.environ.get("VLMHOST_STATE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_state_path("vlmhost", appauthor=False)


def file(name: str) -> Path:
    """Earlier releases kept it in the cache. It is moved here, or if that fails, used there."""
    path, former = directory() / name, cache.directory() / name
    if former.is_file() and not path.exists():
        with suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            shutil.move(former, path)
        return path if path.exists() else former
    return path
