"""Downloads checkpoints from huggingface.co into its client's usual cache."""

from collections.abc import Iterator
from pathlib import Path

import huggingface_hub

from vlmhost.base.errors import ModelError
from vlmhost.base.progress import Reporter
from vlmhost.build import hub
from vlmhost.families.checkpoint import ADAPTER_CONFIG, ADAPTER_WEIGHTS, Checkpoint

# Never code and never pickles.
_DESCRIPTION = ["*.json", "*.jinja", "merges.txt", "tokenizer.model"]
_CONFIGS = "config.json", ADAPTER_CONFIG


class Repository(hub.Repository):
    """One revision of a model or an adapter on the hub."""

    def __init__(self, hub_id: str, revision: str | None, reporter: Reporter) -> None:
        super().__init__(
            hub_id, revision, reporter, _CONFIGS, "give --model a local folder or file"
        )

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
    for name in _CONFIGS:
        config = huggingface_hub.try_to_load_from_cache(hub_id, name, revision=revision)
        if isinstance(config, str):
            return Path(config).parent
    return None
