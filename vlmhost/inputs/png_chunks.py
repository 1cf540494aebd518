"""PNG's optional chunks. Viewers pass over one that is huge or broken, where Pillow gives up."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from PIL import Image, PngImagePlugin

from vlmhost.inputs.cicp import ColourSpace

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_MOST_TEXTS = 32  # each may be up to Pillow's limit, and it has one for their sum too
_LARGEST_PROFILE = 64_000_000


class _Chunk(NamedTuple):
    kind: bytes
    start: int
    end: int
    data: bytes
    is_intact: bool


def open_png(file: BinaryIO) -> Image.Image:
    """With the colour space of a cICP chunk as `nclx_profile`, the way pillow_heif gives it."""
    left_out, info, texts = [], dict[str, object](), 0
    for chunk in _optional_chunks(file):
        texts += chunk.kind in _TEXTS
        if not chunk.is_intact or (chunk.kind in _TEXTS and texts > _MOST_TEXTS):
            left_out.append(chunk)
        elif chunk.kind == b"cICP" and len(chunk.data) == 4:
            info["nclx_profile"] = ColourSpace(*chunk.data[:2]).as_nclx()
        elif chunk.kind in (*_TEXTS, b"iCCP") and _is_too_much(chunk):
            left_out.append(chunk)
            if chunk.kind == b"iCCP":
                info["icc_profile"] = _content(chunk, _LARGEST_PROFILE)
    file.seek(0)
    image = PngImagePlugin.PngImageFile(_without(file, left_out) if left_out else file)
    image.info.update(info.items())
    return image


def _optional_chunks(file: BinaryIO) -> Iterator[_Chunk]:
    """Up to the end marker, or to where the file is cut."""
    size, start = file.seek(0, io.SEEK_END), len(SIGNATURE)
    while start + 12 <= size:
        file.seek(start)
        length, kind = struct.unpack(">I4s", file.read(8))
        end = start + 12 + length
        if kind == b"IEND" or end > size or not kind.isalpha():
            return
        if kind[:1].islower() and kind != b"fdAT":  # which has an animation's pixels
            data = file.read(length)
            is_intact = zlib.crc32(data, zlib.crc32(kind)) == int.from_bytes(file.read(4))
            yield _Chunk(kind, start, end, data, is_intact)
        start = end


def _is_too_much(chunk: _Chunk) -> bool:
    """Whether its content cannot be inflated within Pillow's limit."""
    limit = PngImagePlugin.MAX_TEXT_CHUNK
    content = _content(chunk, limit)
    return content is None or len(content) >= limit


def _content(chunk: _Chunk, limit: int) -> bytes | None:
    """The start of a text or a profile. None if it is malformed."""
    _, _, rest = chunk.data.partition(b"\0")
    if chunk.kind == b"tEXt" or (chunk.kind == b"iTXt" and rest.startswith(b"\0")):
        return rest[:limit]
    if chunk.kind == b"iTXt":
        method, packed = rest[1:2], rest[2:].split(b"\0", 2)[-1]  # after a language and a name
    else:
        method, packed = rest[:1], rest[1:]
    try:
        return zlib.decompressobj().decompress(packed, limit) if method == b"\0" else None
    except zlib.error:
        return None


def _without(file: BinaryIO, chunks: list[_Chunk]) -> BinaryIO:
    kept = io.BytesIO()
    for chunk in chunks:
        kept.write(file.read(chunk.start - file.tell()))
        file.seek(chunk.end)
    kept.write(file.read())
    kept.seek(0)
    return kept
