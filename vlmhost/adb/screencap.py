"""Takes one screenshot: as a raw frame where the link is fast enough, and otherwise as a PNG."""

import time
from contextlib import closing

from vlmhost.adb import raw_frame
from vlmhost.adb.shell import Link, StdoutReader
from vlmhost.inputs import png_chunks
from vlmhost.inputs.pictures import MAX_BYTES, Screenshot

# Bytes a second. At this rate a frame of 1080 x 2400 takes half a second, and USB 2 is faster.
_LEAST_SPEED = 20e6
_GRACE = 0.1  # seconds
_PIECE = 1 << 16  # bytes

_without_raw: set[Link] = set()  # too slow, or of a format that we do not know


def capture(link: Link, flags: str = "") -> tuple[Screenshot | None, str]:
    """The picture, and all the text that came with it. Some drivers print theirs on stdout."""
    is_wifi = link.is_wireless and not link.listed_as.startswith(("127.", "localhost:"))
    if not (is_wifi or link in _without_raw):
        picture, message = _parsed(link, *_output(link, flags))
        if picture:
            return picture, message
    picture, message = _parsed(link, *_output(link, f"-p {flags}"))
    if picture:
        _without_raw.add(link)
    return picture, message


def _output(link: Link, flags: str) -> tuple[bytes, str]:
    """A raw frame is broken off as soon as it is seen to come too slowly."""
    with closing(link.start(f"exec screencap {flags}")) as process:
        reader = StdoutReader(process)
        output = bytearray(reader.read(raw_frame.HEADER.size))
        is_raw, began = raw_frame.pixel_bytes(bytes(output)), time.monotonic()
        while len(output) < MAX_BYTES and (piece := reader.read(_PIECE)):
            output += piece
            if is_raw and len(output) < (time.monotonic() - began - _GRACE) * _LEAST_SPEED:
                break
    return bytes(output), reader.stderr.decode(errors="replace")


def _parsed(link: Link, output: bytes, stderr: str) -> tuple[Screenshot | None, str]:
    if raw_frame.pixel_bytes(output):
        text, data = b"", raw_frame.as_bmp(output)
    else:
        text, signature, rest = output.partition(png_chunks.SIGNATURE)
        data = signature + rest
    picture = Screenshot(f"the screen of {link.serial}", data) if data else None
    return picture, " ".join(f"{stderr} {text[:500].decode(errors='replace')}".split())
