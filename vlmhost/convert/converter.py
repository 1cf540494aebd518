"""Follows a family's recipe to describe a checkpoint, and to write its model file."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vlmhost import convert
from vlmhost.base.progress import Reporter
from vlmhost.convert import writer
from vlmhost.convert.standalone import export
from vlmhost.families import family_of
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.families.recipe import sources_of
from vlmhost.modelfile import features
from vlmhost.modelfile.info import Metadata, ModelInfo

# What the runner can take, by the ending of a key.
_LIMITS = {
    ".layers": range(1, 257),
    "heads": range(1, 257),
    "width": range(4, 65537, 4),
    ".rotary_width": range(8, 257, 8),
    ".head_size": range(8, 257, 8),
    ".delta_key_size": range(16, 129, 16),
    ".delta_value_size": range(16, 257, 16),
    ".position_grid": range(1, 129),
    ".frames": range(1, 5),
    ".patch": range(2, 33, 2),
    ".vocabulary": range(1, 2**20 + 1),
    ".max_context": range(2, 2**20 + 1),
    ".window": range(2**20 + 1),
}


def describe(checkpoint: Checkpoint, name: str, weights: str) -> Metadata:
    """The model file's metadata. This needs none of the weights."""
    recipe = family_of(checkpoint).recipe
    with checkpoint.reading("its configuration"):
        metadata = recipe.metadata(checkpoint)
    _check_limits(checkpoint, metadata)
    described: Metadata = {
        convert.REVISION_KEY: convert.REVISION,
        "vknn.weights": weights,
        "general.name": name,
        **metadata,
    }
    return {**features.requirements(described), **described}


def write(checkpoint: Checkpoint, metadata: Metadata, out: Path, reporter: Reporter) -> None:
    checkpoint.ignore("*.rotary_emb.inv_freq")  # older checkpoints store what their config implies
    steps = list(family_of(checkpoint).recipe.steps(checkpoint))
    wanted, stored = sources_of(steps).keys(), checkpoint.tensor_files.keys()
    if missing := sorted(wanted - stored):
        raise checkpoint.refusal(f"the tensor {missing[0]} is missing")
    if unused := sorted(stored - wanted):
        raise checkpoint.refusal(f"this architecture does not use its tensor {unused[0]}")
    tables = export.tables_of(ModelInfo.from_metadata(metadata, checkpoint.name))
    writer.write(checkpoint, {**metadata, **tables.keys}, tables.tensors, steps, out, reporter)


def _check_limits(checkpoint: Checkpoint, metadata: Mapping[str, Any]) -> None:
    """Refuse now what the runner would refuse after a long download."""
    for (key, value), (ending, limits) in itertools.product(metadata.items(), _LIMITS.items()):
        if key.endswith(ending) and value not in limits:
            kind = f"multiples of {limits.step}" if limits.step > 1 else "values"
            raise checkpoint.refusal(
                f"its {key} is {value}, and only {kind} from {limits[0]} to {limits[-1]} "
                "are supported"
            )
    if metadata["decoder.heads"] % metadata["decoder.kv_heads"]:
        raise checkpoint.refusal("its num_key_value_heads does not divide its num_attention_heads")
    for id in (*metadata["decoder.end_tokens"], metadata.get("vision.image_token", 0)):
        if id not in range(metadata["decoder.vocabulary"]):
            raise checkpoint.refusal(f"its end or image token, {id}, is not in its vocabulary")
