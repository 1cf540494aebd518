"""What is known of the aliases, and what this computer's caches hold."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlmhost.base.errors import InputError, ModelError
from vlmhost.base.progress import Reporter
from vlmhost.models import hub, sources, store
from vlmhost.models.catalogue import ALIASES
from vlmhost.models.sizes import alias_footprint, expected_file_size, footprint


@dataclass(frozen=True)
class Converted:
    """A model file in the cache."""

    model: str
    weights: str
    path: Path
    size: int


def converted() -> list[Converted]:
    return [_describe_file(path) for path in sorted(store.directory().glob("*/*.gguf"))]


def _describe_file(path: Path) -> Converted:
    try:
        info = store.ModelFile(path).info
        model, weights = info.name, info.weights
    except ModelError:  # damaged, or of a later version, but it still takes room
        model, _, weights = path.stem.rpartition("-")
    return Converted(model, weights, path, path.stat().st_size)


def _is_conversion_of(file: Converted, name: str) -> bool:
    """A folder may have changed or gone, so any name but an alias goes by what the file records."""
    if name in ALIASES:
        return file.path.parent == store.find(name, None, Reporter()).path.parent
    is_alias = file.model in ALIASES and _is_conversion_of(file, file.model)
    return file.model.lower() == name.lower() and not is_alias


def listing(weights: str) -> Iterator[dict[str, Any]]:
    """A record for each alias, and then for each other model that the cache has."""
    files = converted()
    for name, alias in ALIASES.items():
        own = [file for file in files if _is_conversion_of(file, name)]
        files = [file for file in files if file not in own]
        yield {
            "name": name,
            "hub_id": alias.hub_id,
            "revision": alias.revision,
            "vision": alias.has_vision,
            "good_for": list(alias.good_for),
            "real_weights_run": alias.real_weights_run,
            "parameters": alias.parameters,
            "licence": alias.licence,
            "gated": alias.gated,
            "download_bytes": alias.parameters * alias.download_bytes_per_weight,
            "memory_bytes": alias_footprint(name, weights).total,
            "downloaded": hub.downloaded_folder(alias.hub_id, alias.revision) is not None,
            **_cached(own),
        }
    for name in sorted({file.model for file in files}):
        yield {"name": name, **_cached([file for file in files if file.model == name])}


def _cached(files: list[Converted]) -> dict[str, Any]:
    weights = sorted({file.weights for file in files})
    return {"converted": weights, "converted_bytes": sum(file.size for file in files)}


def inspection(model: store.ModelFile | store.Conversion) -> dict[str, Any]:
    """What the model's file says, or will say once it is made."""
    info = model.info
    facts: Mapping[str, Any] = info.metadata
    size = model.path.stat().st_size if model.path.exists() else None
    expected = size or expected_file_size(info)
    memory = expected and footprint(info, expected).total
    shape = {key: facts[key] for key in facts if key.startswith(("vision.", "decoder."))}
    if info.vision:
        del shape["vision.image_run"]
        shape["vision.preprocessing"] = info.preprocessing.to_json()
    return {
        "name": info.name,
        "weights": info.weights,
        "path": str(model.path) if size else None,
        "file_bytes": size,
        "memory_bytes": memory,
        "chat_template": bool(info.text.chat_template),
        **shape,
    }


def remove(name: str, weights: str | None, *, download: bool) -> Iterator[tuple[Path, int]]:
    """Delete a model's conversions, and yield each with its size. The user's own files stay."""
    try:
        source = store.locate(name, Reporter())
    except store.UnknownModelError:
        source = None
    if isinstance(source, store.ModelFile):
        raise InputError(f"{name} is a file of yours, not a cached model. Delete it yourself.")
    if download and not isinstance(source, sources.Hub):
        raise InputError(f"{name} was not downloaded from the hub. Leave out --download.")

    wanted = source.name if source else name
    files = [file for file in converted() if _is_conversion_of(file, wanted)]
    if not (source or files):
        raise InputError(f"There is no model {name}. `vlmhost models` lists what is cached.")
    for file in files:
        if weights in (None, file.weights):
            try:
                file.path.unlink(missing_ok=True)
            except PermissionError as error:  # Windows deletes no file that a runner has open
                raise ModelError(
                    f"Cannot delete {file.path}: {error.strerror}. End any other vlmhost that uses "
                    "it, and run `vlmhost stop`."
                ) from error
            yield file.path, file.size
    if download and isinstance(source, sources.Hub):
        yield from hub.remove_download(source.hub_id, source.revision)
