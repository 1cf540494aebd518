"""The form in which all of it is stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vlmhost.modelfile.info import Value


class InexpressibleError(Exception):
    """Its text completes "Only vlmhost can prompt this model, since"."""


@dataclass(frozen=True)
class Tables:
    keys: dict[str, Value] = field(default_factory=dict)
    tensors: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __or__(self, other: Self) -> Self:
        return type(self)(self.keys | other.keys, self.tensors | other.tensors)

    def add_rows(self, name: str, rows: Iterable[Sequence[int]]) -> None:
        """GGUF has no empty tensors, so the runner takes a missing one for that."""
        if listed := list(rows):
            self.tensors[name] = np.array(listed, np.int32)
