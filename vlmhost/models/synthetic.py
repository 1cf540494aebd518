"""Seeded random weights in an alias's shape, to measure its speed and memory with no download."""

import json
import math
import tempfile
import zlib
from pathlib import Path
from statistics import NormalDist
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from vlmhost.base import cache
from vlmhost.families import by_model_type
from vlmhost.families.alias import Config
from vlmhost.families.checkpoint import INDEX, Checkpoint
from vlmhost.families.recipe import sources_of

# Looking random bytes up in a table is several times as fast as drawing from the distribution.
_NORMAL = np.array([NormalDist().inv_cdf((level + 0.5) / 256) for level in range(256)])
_SHARD_WEIGHTS = 1 << 28


class RandomCheckpoint(Checkpoint):
    """Its description lies in a temporary folder, and each tensor is made when it is asked for."""

    is_random = True

    def __init__(self, config: Config, name: str) -> None:
        cache.directory().mkdir(parents=True, exist_ok=True)
        self._temporary = tempfile.TemporaryDirectory(prefix="synthetic-", dir=cache.directory())
        super().__init__(Path(self._temporary.name), name)
        family = by_model_type()[config["model_type"]]
        family.synthetic_files(config).write(config, self.folder)
        self.tensor_files = {}
        self._shapes = sources_of(family.recipe.steps(self))
        self.tensor_files = _shards(self._shapes)

    def shape(self, name: str) -> tuple[int, ...] | None:
        return self._shapes[name] if name in self.tensor_files else None

    def tensor(self, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        """Scaled so that activations keep their size from layer to layer."""
        if len(shape) > 1:
            table = _NORMAL / math.sqrt(math.prod(shape[1:]))
        else:
            table = 0.1 * _NORMAL + name.endswith(".weight")  # a norm's gains, or a bias
        generator = np.random.default_rng(zlib.crc32(name.encode()))
        levels = generator.integers(256, size=shape, dtype=np.uint8)
        return np.asarray(table.astype(ml_dtypes.bfloat16)[levels])

    def save_weights(self) -> None:
        """Make the folder an ordinary sharded checkpoint, which transformers can load."""
        for file in set(self.tensor_files.values()):
            names = [name for name, home in self.tensor_files.items() if home == file]
            tensors = {name: self.tensor(name, self._shapes[name]) for name in names}
            save_file(tensors, self.folder / file)
        index = {"metadata": {}, "weight_map": self.tensor_files}
        (self.folder / INDEX).write_text(json.dumps(index))


def _shards(shapes: dict[str, tuple[int, ...]]) -> dict[str, str]:
    files, weights = {}, 0
    for name, shape in shapes.items():
        files[name] = f"model-{weights // _SHARD_WEIGHTS}.safetensors"
        weights += math.prod(shape)
    return files
