"""Whether a model is the base that an adapter was trained on.

An adapter also fits its base's relatives, and then quietly gives worse answers.
"""

import re
from contextlib import suppress

from vlmhost.base.errors import ModelError
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.models.catalogue import ALIASES
from vlmhost.models.sources import Hub, Source

# QLoRA trains on a quantised copy, and its adapter is for the original.
_QUANTISED = re.compile(
    r"([-_.](unsloth|bnb|awq|gptq|hqq|mlx|nf4|(int|fp|bf)\d+|\d+-?bits?|w\d+a\d+))+$"
)
_BF16_ROUNDING = 2**-7  # twice its largest relative error


def is_another_model(model: Source, base: Source | None, base_name: str) -> bool:
    """False also if nothing tells. `base` is None if `base_name` is a path on another machine."""
    if base and base.identity() == model.identity():
        return False
    if base and (original := _original_weights(base)):
        return _weights_differ(model.readable(), original)
    names = _published_name(model, model.name), _published_name(base, base_name)
    return all(names) and names[0] != names[1]


def _original_weights(base: Source) -> Checkpoint | None:
    """If they are on this computer, whole and not quantised."""
    with suppress(ModelError):
        if source := base.offline():
            checkpoint = source.readable()
            if "quantization_config" not in checkpoint.json("config.json"):
                return checkpoint if checkpoint.tensor_files else None
    return None


def _published_name(source: Source | None, name: str) -> str | None:
    """Without its owner, since many keep copies. A folder counts if it has a known name."""
    if isinstance(source, Hub):
        return _plain(source.hub_id)
    known = {_plain(alias.hub_id) for alias in ALIASES.values()}
    return _plain(name) if _plain(name) in known else None


def _plain(name: str) -> str:
    return _QUANTISED.sub("", re.split(r"[/\\]", name.rstrip("/\\"))[-1].lower())


def _weights_differ(one: Checkpoint, other: Checkpoint) -> bool:
    """By more than saving in another type explains. Merging finds tensors of another shape."""
    import numpy as np

    for name in sorted(one.tensor_files.keys() & other.tensor_files.keys()):
        if (shape := one.shape(name)) and shape == other.shape(name):
            values = (each.tensor(name, shape).astype(np.float32) for each in (one, other))
            if not np.allclose(next(values), next(values), rtol=_BF16_ROUNDING, atol=1e-6):
                return True
    return False
