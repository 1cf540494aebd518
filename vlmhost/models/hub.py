"""Downloads checkpoints from huggingface.co into its client's usual cache."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from vlmhost.base.errors import ModelError
from vlmhost.base.progress import Reporter
from vlmhost.families.checkpoint import ADAPTER_CONFIG, ADAPTER_WEIGHTS, Checkpoint
from vlmhost.models import hub_errors, hub_resume

# Never code and never pickles.
_DESCRIPTION = ["*.json", "*.jinja", "merges.txt", "tokenizer.model"]


class Repository:
    """One revision of a model or an adapter on the hub."""

    def __init__(self, hub_id: str, revision: str | None, reporter: Reporter) -> None:
        self._id = hub_id
        self._name = f"{hub_id}@{revision}" if revision else hub_id
        self._revision = revision
        self._reporter = reporter
        disable_progress_bars()
        # It warns of wasted space, but the weights are stored once with or without links.
        warnings.filterwarnings("ignore", ".* cache-system uses symlinks", UserWarning)
        logging.getLogger("huggingface_hub").setLevel(
            logging.WARNING if reporter.verbose else logging.ERROR
        )
        self._obstacle = self._find_obstacle()
        with self._explained():
            try:
                self.folder = self._fetch("config.json").parent
            except errors.EntryNotFoundError:
                self.folder = self._fetch(ADAPTER_CONFIG).parent
        self._revision = self.folder.name  # the commit, in case a branch moves on meanwhile

    def fetch_description(self) -> None:
        """Everything but the weights: a few megabytes."""
        with self._explained():
            huggingface_hub.snapshot_download(
                self._id,
                revision=self._revision,
                allow_patterns=_DESCRIPTION,
                ignore_patterns=["*/*"],
                local_files_only=self._is_offline,
            )

    def has(self, name: str) -> bool:
        """Whether the hub has that file. If it cannot be asked, the answer is no."""
        with self._explained():
            return not self._is_offline and huggingface_hub.HfApi().file_exists(
                self._id, name, revision=self._revision
            )

    def fetch_files(self, names: Sequence[str]) -> None:
        missing = [name for name in names if not (self.folder / name).exists()]
        for number, name in enumerate(missing, 1):
            part = f" ({number} of {len(missing)})" if len(missing) > 1 else ""
            label = f"Downloading {self._id.partition('/')[2]}{part}"
            with self._explained():
                if not self._is_offline:
                    url = self._url(name)
                    hub_resume.fetch_large_file(url, self.folder, name, label, self._reporter)
                self._fetch(name)

    @property
    def _is_offline(self) -> bool:
        return self._obstacle is not None

    def _url(self, name: str) -> str:
        return huggingface_hub.hf_hub_url(self._id, name, revision=self._revision)

    def _fetch(self, name: str) -> Path:
        path = huggingface_hub.hf_hub_download(
            self._id, name, revision=self._revision, local_files_only=self._is_offline
        )
        return Path(path)

    def _find_obstacle(self) -> Exception | None:
        """Why only what is downloaded already can be used, if that is so.

        One try. Left to find out for itself, the client would retry for half a minute.
        """
        try:
            huggingface_hub.get_hf_file_metadata(self._url("config.json"))
        except Exception as error:  # the client lets its HTTP library's errors through
            self._reporter.detail(f"Asking for the config.json of {self._name}: {error}")
            response = hub_errors.response_of(error)
            if response is None or response.status_code != 404:
                return error
        return None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the client lets its HTTP library's errors through
            raise hub_errors.explained(self._obstacle or error, self._name) from error


def downloaded_folder(hub_id: str, revision: str | None) -> Path | None:
    """Where the client's cache has the checkpoint with its weights. This asks no server."""
    folder = _snapshot(hub_id, revision)
    if folder is None or (folder / ADAPTER_WEIGHTS).exists():
        return folder
    try:
        files = Checkpoint(folder, hub_id).weight_files()
    except ModelError:
        return None
    return folder if all((folder / file).exists() for file in files) else None


def remove_download(hub_id: str, revision: str | None) -> Iterator[tuple[Path, int]]:
    """Delete one revision from the client's cache, and yield its folder with the bytes freed."""
    if folder := _snapshot(hub_id, revision):
        deletion = huggingface_hub.scan_cache_dir().delete_revisions(folder.name)
        deletion.execute()
        yield folder, deletion.expected_freed_size


def _snapshot(hub_id: str, revision: str | None) -> Path | None:
    for name in ("config.json", ADAPTER_CONFIG):
        config = huggingface_hub.try_to_load_from_cache(hub_id, name, revision=revision)
        if isinstance(config, str):
            return Path(config).parent
    return None
