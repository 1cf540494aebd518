"""Resolves a model's name to a model file, converting and caching it if need be."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from vlmhost import convert
from vlmhost.base import cache, defaults
from vlmhost.base.errors import InputError, ModelError
from vlmhost.base.files import PathLike
from vlmhost.base.progress import Reporter
from vlmhost.modelfile.header import read_info
from vlmhost.modelfile.info import Metadata, ModelInfo
from vlmhost.models import sources
from vlmhost.models.catalogue import ALIASES
from vlmhost.models.fine_tunes import Resolved

_CACHE_VERSION = 1  # a part of each cached file's path: raising it loses them all
_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*(?<!\.gguf))(?:@(\w[\w./-]*))?", re.ASCII)
_IN_HUB_CACHE = re.compile(r"models--([\w.-]+?)--([\w.-]+)[/\\]snapshots[/\\]")


class UnknownModelError(InputError):
    """The name is no alias, hub id or path."""


@dataclass(frozen=True)
class ModelFile:
    path: Path

    @cached_property
    def info(self) -> ModelInfo:
        try:
            with self.path.open("rb") as file:
                return read_info(file, self.path.stat().st_size, str(self.path))
        except OSError as error:
            raise ModelError(f"Cannot read {self.path}: {error.strerror}.") from error

    def file(self) -> Path:
        return self.path


class Conversion:
    """The model file that a checkpoint becomes. Its weights wait until the file is needed."""

    def __init__(self, source: sources.Source, weights: str, reporter: Reporter) -> None:
        self.source = source
        self._weights = weights
        self._reporter = reporter

    @cached_property
    def path(self) -> Path:
        """Where the cache keeps it. A folder is converted anew when its files change."""
        name = self.source.name.partition("@")[0].rpartition("/")[2].lower()
        readable = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip(".-") or "model"
        folder = directory() / cache.fingerprint(self.source.identity(), _CACHE_VERSION)
        return folder / f"{readable}-{self._weights}.gguf"

    @cached_property
    def info(self) -> ModelInfo:
        if self._is_outdated:
            with self._explained_renewal():
                return self._renewal.described()
        return self._cached or self.described()

    def file(self) -> Path:
        """An outdated file is replaced, and never used."""
        if not self._is_outdated:
            return cache.produce(self.path, self.write, self._reporter)
        with self._explained_renewal():
            return cache.produce(self.path, self._renewal.write, self._reporter, _is_current)

    def described(self) -> ModelInfo:
        """What converting it now would give."""
        return ModelInfo.from_metadata(self._description, self.source.name)

    def write(self, out: Path) -> None:
        from vlmhost.convert import converter

        metadata, checkpoint = self._description, self.source.readable()
        try:
            converter.write(checkpoint, metadata, out, self._reporter)
        except OSError as error:
            raise ModelError(
                f"Cannot write the converted model in {out.parent}: {error.strerror or error}. "
                "Make room there, or choose another folder."
            ) from error

    @cached_property
    def _cached(self) -> ModelInfo | None:
        if self.path.exists():
            try:
                return ModelFile(self.path).info
            except ModelError:
                self._reporter.warn(
                    f"The cached {self.path.name} is damaged, and will be converted again."
                )
                self.path.unlink(missing_ok=True)
        return None

    @property
    def _is_outdated(self) -> bool:
        return self._cached is not None and _is_outdated(self._cached)

    @cached_property
    def _renewal(self) -> "Conversion":
        """From the checkpoint on this computer if that is still whole, or else from a download."""
        if source := self.source.offline():
            with suppress(ModelError):
                renewal = Conversion(source, self._weights, self._reporter)
                renewal.described()
                return renewal
        return self

    @contextmanager
    def _explained_renewal(self) -> Iterator[None]:
        outdated = f"{self.path.name} is from an earlier converter, and must be converted again."
        as_it_is = f"To use it with its faults, give --model {self.path}"
        try:
            yield
        except (InputError, ModelError) as error:
            raise ModelError(f"{outdated} {error} {as_it_is}") from error
        except PermissionError as error:  # Windows replaces no file that a runner has open
            raise ModelError(
                f"{outdated} It cannot be replaced: {error.strerror}. End any other vlmhost that "
                f"uses it, and run `vlmhost stop`. {as_it_is}"
            ) from error

    @cached_property
    def _description(self) -> Metadata:
        from vlmhost.convert import converter

        name = self.source.name
        with self._reporter.task(f"Reading {name}", brief=True):
            return converter.describe(self.source.described(), name, self._weights)


def _is_outdated(info: ModelInfo) -> bool:
    revision = info.metadata.get(convert.REVISION_KEY, 1)
    if isinstance(revision, int) and revision < convert.REVISION:
        return True
    is_random = info.name.startswith(sources.SYNTHETIC)  # which gains nothing by calibration
    return info.metadata.get(convert.CALIBRATED_KEY) == 0 and not is_random


def _is_current(path: Path) -> bool:
    return path.exists() and not _is_outdated(ModelFile(path).info)


def directory() -> Path:
    """Where the conversions are cached."""
    return cache.directory() / "models"


def find(
    name: str, weights: str | None, reporter: Reporter, adapter: PathLike | None = None
) -> ModelFile | Conversion:
    """Resolve an alias, a path or a hub id, in that order. This does no slow work."""
    if weights is not None and weights not in defaults.WEIGHT_TYPES:
        raise InputError(f"Weights are {' or '.join(defaults.WEIGHT_TYPES)}, not {weights}.")
    found = resolve(name, reporter, adapter)
    if isinstance(found, ModelFile):
        return found
    return Conversion(found, weights or defaults.WEIGHTS, reporter)


def find_any(
    name: str, reporter: Reporter, adapter: PathLike | None = None
) -> ModelFile | Conversion:
    """With whichever weights are cached, for a caller that needs only the model's description."""
    models = [find(name, weights, reporter, adapter) for weights in (None, *defaults.WEIGHT_TYPES)]
    return next((model for model in models if model.path.exists()), models[0])


def resolve(
    name: str, reporter: Reporter, adapter: PathLike | None = None
) -> ModelFile | sources.Source:
    """Like `locate`, but a fine-tune is put together with its base."""
    model = locate(name, reporter)
    if isinstance(model, ModelFile):
        if adapter is not None:
            raise InputError(
                f"{name} is converted already, so no adapter can be merged into it. "
                "Name the base model's checkpoint instead of the file."
            )
        return model
    lora = None if adapter is None else _locate_adapter(os.fspath(adapter), reporter)
    return Resolved(model, lora, partial(_locate_base, reporter=reporter), reporter)


def _locate_adapter(name: str, reporter: Reporter) -> sources.Source:
    path = Path(name).expanduser()
    if name and path.is_dir():
        return sources.Folder(path)
    if not path.exists() and (on_hub := _HUB_ID.fullmatch(name)):
        return sources.Hub(on_hub[1], on_hub[2], name, reporter)
    raise InputError(
        f"There is no adapter {name}. Give the folder that has its adapter_config.json, "
        "or a hub id (OWNER/NAME)."
    )


def _locate_base(name: str, reporter: Reporter) -> sources.Source:
    if on_hub := _IN_HUB_CACHE.search(name):  # of the machine that trained it
        name = name if Path(name).is_dir() else f"{on_hub[1]}/{on_hub[2]}"
    with suppress(UnknownModelError):
        if isinstance(found := locate(name, reporter), sources.Source):
            return found
    raise InputError(f"There is no checkpoint {name} on this computer.")


def locate(name: str, reporter: Reporter) -> ModelFile | sources.Source:
    path, wanted = Path(name).expanduser(), name.lower()
    for alias, known in ALIASES.items():
        hub_id = known.hub_id.lower()
        hub_names = (hub_id, f"{hub_id}@{known.revision or 'main'}")
        if wanted == alias or (wanted in hub_names and not path.exists()):
            return sources.Hub(known.hub_id, known.revision, alias, reporter, known.chat_template)
        if wanted == sources.SYNTHETIC + alias:
            return sources.Synthetic(alias)
    if name and path.is_dir():
        return sources.Folder(path)
    if path.is_file():
        return ModelFile(path.absolute())
    if on_hub := _HUB_ID.fullmatch(name):
        return sources.Hub(on_hub[1], on_hub[2], name, reporter)
    raise UnknownModelError(
        f"There is no model {name}. Give an alias such as smolvlm2-256m (`vlmhost models` lists "
        "them), a hub id (OWNER/NAME), a checkpoint's folder, or a converted file."
    )
