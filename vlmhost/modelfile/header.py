"""Reads a model file's header from any stream, so also from a device.

The gguf package's reader needs a local file to map, and takes longer than our whole start-up.
"""

import math
import struct
from typing import Protocol

from vlmhost.base.errors import ModelError
from vlmhost.modelfile import features
from vlmhost.modelfile.info import FORMAT_VERSION, ModelInfo, Value

_NUMBERS = dict(zip([*range(8), 10, 11, 12], "BbHhIif?Qqd", strict=True))  # as struct names them
_STRING, _ARRAY = 8, 9
_ELEMENT_BYTES = {0: 4, 1: 2, 24: 1, 26: 4}  # f32, f16, i8, i32
_MAX_HEADER = 256 << 20

_REMAKE = "Make one with `vlmhost convert`"
_TRUNCATED = "it is truncated. Copy or convert it again"
_DAMAGED = "its header is damaged. Copy or convert it again"


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def read_info(stream: Readable, size: int, name: str) -> ModelInfo:
    """Check that the `size` bytes of `stream` are a whole model file, and describe it."""
    header = _Header(stream, size, name)
    if size < 4 or header.take(4) != b"GGUF":
        raise header.refusal(f"it is not a model file. {_REMAKE}")
    version, tensor_count, value_count = header.unpack("IQQ")
    foreign = header.refusal(f"it is another program's GGUF file. {_REMAKE}")
    if version != 3:
        raise foreign

    metadata: dict[str, Value] = {}
    for _ in range(value_count):
        key = header.string()
        metadata[key] = header.value(*header.unpack("I"))
        if metadata.get("general.architecture", "vknn") != "vknn":
            raise foreign
    format_version = metadata.get("vknn.format_version")
    if not isinstance(format_version, int):
        raise foreign
    required = metadata.get(features.KEY, "")
    if not isinstance(required, str):
        raise header.refusal(_DAMAGED)
    if lacking := features.lacking(required):
        names = ", ".join(ascii(name[:60]) for name in lacking[:8])
        raise header.refusal(
            f"it needs features that this version lacks ({names}). Upgrade vlmhost"
        )
    if format_version > FORMAT_VERSION:
        raise header.refusal(f"it has format version {format_version}. Upgrade vlmhost")

    data_size = max((header.tensor_end() for _ in range(tensor_count)), default=0)
    alignment = metadata.get("general.alignment", 32)
    if not isinstance(alignment, int) or alignment <= 0:
        raise header.refusal(_DAMAGED)
    if header.position + -header.position % alignment + data_size > size:
        raise header.refusal(_TRUNCATED)
    return ModelInfo.from_metadata(metadata, name)


class _Header:
    def __init__(self, stream: Readable, size: int, name: str) -> None:
        self.position = 0
        self._stream = stream
        self._size = size
        self._name = name

    def refusal(self, cause: str) -> ModelError:
        return ModelError(f"Cannot use {self._name}: {cause}.")

    def take(self, count: int) -> bytes:
        self.position += count
        if self.position > _MAX_HEADER:
            raise self.refusal(_DAMAGED)
        if self.position > self._size or len(data := self._stream.read(count)) < count:
            raise self.refusal(_TRUNCATED)
        return data

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def string(self) -> str:
        return self.take(*self.unpack("Q")).decode(errors="replace")

    def value(self, kind: int) -> Value:
        if kind in _NUMBERS:
            return self.unpack(_NUMBERS[kind])[0]
        if kind == _STRING:
            return self.string()
        if kind == _ARRAY:
            item_kind, count = self.unpack("IQ")
            if item_kind != _ARRAY:
                items = (self.value(item_kind) for _ in range(count))
                return [item for item in items if isinstance(item, int)]
        raise self.refusal(_DAMAGED)

    def tensor_end(self) -> int:
        """Read one tensor's entry, and return where its data ends."""
        self.string()
        (rank,) = self.unpack("I")
        if rank > 4:
            raise self.refusal(_DAMAGED)
        *shape, kind, offset = self.unpack(f"{rank}QIQ")
        return offset + math.prod(shape) * _ELEMENT_BYTES.get(kind, 0)
