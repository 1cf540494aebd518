"""Where a checkpoint comes from: a folder, the hub, or a seed."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from vlmhost.base import cache
from vlmhost.base.progress import Reporter
from vlmhost.families import family_of
from vlmhost.families.checkpoint import ADAPTER_CONFIG, INDEX, WEIGHTS, Checkpoint
from vlmhost.models.catalogue import ALIASES

if TYPE_CHECKING:
    from vlmhost.models.hub import Repository
    from vlmhost.models.synthetic import RandomCheckpoint

SYNTHETIC = "synthetic:"
_READ = (".json", ".jinja", ".safetensors", ".txt", ".model")


class Source(ABC):
    """Creating one reads and downloads nothing."""

    name: str

    @abstractmethod
    def identity(self) -> object:
        """The cache key of its converted files."""

    @abstractmethod
    def described(self) -> Checkpoint:
        """The checkpoint, perhaps still without its weights."""

    def readable(self) -> Checkpoint:
        """The checkpoint, able to give every tensor."""
        return self.described()

    def on_disk(self) -> Checkpoint:
        """The checkpoint, in a folder that transformers can load."""
        return self.readable()

    def offline(self) -> "Source | None":
        """A source for the same checkpoint that needs no network, if there is one."""
        return self

    def has(self, file: str) -> bool:
        return (self.described().folder / file).exists()

    def fetch(self, file: str) -> bool:
        """Put one more of its files into the checkpoint's folder. False if it has no such file."""
        return self.has(file)

    def is_adapter(self) -> bool:
        """Trainers also leave an adapter's files beside the model that they merged it into."""
        return self.has(ADAPTER_CONFIG) and not (self.has(INDEX) or self.has(WEIGHTS))


class Folder(Source):
    def __init__(self, path: Path, name: str = "", template: str = "") -> None:
        self.name = name or path.resolve().name
        self._checkpoint = Checkpoint(path.absolute(), name or str(path), template)

    def identity(self) -> object:
        files = sorted(self._checkpoint.folder.iterdir())
        return [cache.identity(file) for file in files if file.suffix in _READ and file.is_file()]

    def described(self) -> Checkpoint:
        return self._checkpoint


class Hub(Source):
    def __init__(
        self, hub_id: str, revision: str | None, name: str, reporter: Reporter, template: str = ""
    ) -> None:
        """`template` is for a checkpoint that turns out to have no chat template."""
        self._template = template
        self.name = name
        self.hub_id = hub_id
        self.revision = revision
        self._reporter = reporter

    def identity(self) -> object:
        return self.hub_id.lower() + (f"@{self.revision}" if self.revision else "")

    def described(self) -> Checkpoint:
        return self._checkpoint

    def readable(self) -> Checkpoint:
        self._repository.fetch_files(self._checkpoint.weight_files())
        return self._checkpoint

    def offline(self) -> Source | None:
        from vlmhost.models import hub

        folder = hub.downloaded_folder(self.hub_id, self.revision)
        return Folder(folder, self.name, self._template) if folder else None

    def has(self, file: str) -> bool:
        is_described = file.endswith(".json")  # and so fetched already, if there is one
        return super().has(file) or (not is_described and self._repository.has(file))

    def fetch(self, file: str) -> bool:
        if exists := self.has(file):
            self._repository.fetch_files([file])
        return exists

    @cached_property
    def _repository(self) -> "Repository":
        from vlmhost.models.hub import Repository

        return Repository(self.hub_id, self.revision, self._reporter)

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        checkpoint = Checkpoint(self._repository.folder, self.name, self._template)
        if checkpoint.json("config.json"):
            family_of(checkpoint)  # refuse another architecture before fetching any more
        self._repository.fetch_description()
        return checkpoint


class Synthetic(Source):
    def __init__(self, alias: str) -> None:
        self.name = SYNTHETIC + alias
        self._config = ALIASES[alias].config

    def identity(self) -> object:
        return self.name, self._config

    def described(self) -> Checkpoint:
        return self._checkpoint

    def on_disk(self) -> Checkpoint:
        self._checkpoint.save_weights()
        return self._checkpoint

    @cached_property
    def _checkpoint(self) -> "RandomCheckpoint":
        from vlmhost.models.synthetic import RandomCheckpoint

        return RandomCheckpoint(self._config, self.name)
