"""What `screencap` writes without -p, which spares the phone compressing a PNG.

It is the width, the height, the pixel format and, since Android 9, the colour space, each as a
little-endian uint32. The rows follow, without the padding that their stride has on the phone.
"""

import io
import struct

from PIL import Image

from vlmhost.inputs import colour
from vlmhost.inputs.cicp import ColourSpace

HEADER = struct.Struct("<3I")

# By Android's number: the bytes of a pixel, and Pillow's name for their order. Alpha is
# premultiplied, so the colours alone are what the display shows.
_FORMATS = {1: (4, "RGBX"), 2: (4, "RGBX"), 3: (3, "RGB"), 4: (2, "BGR;16"), 5: (4, "BGRX")}
_DISPLAY_P3 = struct.pack("<I", 2)
_DISPLAY_P3_CODES = ColourSpace(primaries=12, transfer=13)
_MAX_SIDE = 16_384


def pixel_bytes(header: bytes) -> int | None:
    """None unless this begins a frame in a format that we know."""
    if len(header) < HEADER.size:
        return None
    width, height, format = HEADER.unpack_from(header)
    is_known = format in _FORMATS and 0 < width <= _MAX_SIDE and 0 < height <= _MAX_SIDE
    return int(width * height * _FORMATS[format][0]) if is_known else None


def as_bmp(frame: bytes) -> bytes | None:
    """In sRGB. None unless the frame is whole, with nothing after it."""
    if not (size := pixel_bytes(frame)) or len(frame) - size - HEADER.size not in (0, 4):
        return None
    width, height, format = HEADER.unpack_from(frame)
    image = Image.frombytes("RGB", (width, height), frame[-size:], "raw", _FORMATS[format][1])
    if frame[HEADER.size : -size] == _DISPLAY_P3:
        image.info["nclx_profile"] = _DISPLAY_P3_CODES.as_nclx()
    colour.to_srgb(image).save(file := io.BytesIO(), "BMP")
    return file.getvalue()
