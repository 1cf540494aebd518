"""Recognises a picture's format from its content, and opens it under our limit on pixels.

Pillow's `Image.open` is passed over because it enforces Pillow's limit, which refuses a phone's
200-megapixel photo and can be raised only for the whole program.
"""

import struct
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO

from PIL import Image

from vlmhost.base.extras import how_to_install
from vlmhost.inputs import avif_colour, extra_formats, pdf, png_chunks

MAX_PIXELS = 256_000_000
MAX_SIDE = 100_000  # resizing takes memory by the length of a side, however thin the picture is

# An explicit list, because Pillow also has decoders that start other programs. JPEG covers MPO.
_PLUGINS = ("Jpeg", "Gif", "Bmp", "WebP", "Tiff", "Avif")
_SUPPORTED = "JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP, GIF or PDF"
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")
_VIDEO_STARTS = (b"\x1aE\xdf\xa3", b"\0\0\1\xba", b"FLV\1")  # Matroska, MPG and FLV
_TIFF_WIDTH, _TIFF_HEIGHT = 256, 257  # tags; the size as stored, before any orientation


class UnusablePictureError(Exception):
    """Its text is the cause and the remedy."""


def open_header(file: BinaryIO) -> Image.Image:
    """The pixels are not read until `load_pixels`."""
    start = file.read(64)
    file.seek(0)
    image = None
    with suppress(SyntaxError, IndexError, TypeError, struct.error):  # a plugin's "not mine"
        image = _open_with_plugin(file, start)
    if image is None:
        raise UnusablePictureError(_identify(start))
    check_dimensions(*image.size)
    return image


def check_dimensions(width: int, height: int) -> tuple[int, int]:
    if width * height > MAX_PIXELS:
        raise UnusablePictureError("it is over the limit of 256 megapixels. Scale it down")
    if max(width, height) > MAX_SIDE:
        raise UnusablePictureError(
            f"at {width:,} x {height:,} it is over the limit of {MAX_SIDE:,} pixels a side. Crop it"
        )
    if not width * height:
        raise UnusablePictureError("it has no pixels. Check how it was made")
    return width, height


def load_pixels(image: Image.Image) -> None:
    if tags := getattr(image, "tag_v2", None):
        # The TIFF plugin enforces Pillow's limit when it allocates the pixels, so we do that.
        image.im = Image.new(image.mode, (tags[_TIFF_WIDTH], tags[_TIFF_HEIGHT])).im
    image.load()


def _open_with_plugin(file: BinaryIO, start: bytes) -> Image.Image | None:
    if start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS and b"avif" not in start:
        from pillow_heif import HeifImageFile

        heif: Image.Image = HeifImageFile(file)  # type: ignore[no-untyped-call]
        return heif
    if start.startswith(png_chunks.SIGNATURE):
        return png_chunks.open_png(file)
    if start.startswith(extra_formats.JXL_STARTS):
        _require("pillow_jxl", "jxl", "JPEG XL")
        return extra_formats.open_jxl(file)
    if extra_formats.is_raw(file, start):
        _require("rawpy", "raw", "a raw photo")
        return extra_formats.open_raw(file)
    for plugin in _PLUGINS:
        import_module(f"PIL.{plugin}ImagePlugin")
        opener, accepts = Image.OPEN[plugin.upper()]
        if accepts and accepts(start[:16]) is True:
            image = opener(file, "")
            if plugin == "Avif":
                file.seek(0)
                if space := avif_colour.colour_space(file.read(avif_colour.HEADER_BYTES)):
                    image.info["nclx_profile"] = space.as_nclx()
            return image
    return pdf.PdfImage(file) if pdf.is_pdf(file) else None


def _require(module: str, extra: str, kind: str) -> None:
    try:
        import_module(module)
    except ImportError:
        raise UnusablePictureError(
            f"it is {kind}, whose decoder is an extra. {how_to_install(extra)}"
        ) from None


def _identify(start: bytes) -> str:
    """Why a file that starts like this could not be opened."""
    if not start:
        return "it is empty. Copy it again"
    is_picture = start.startswith(_SIGNATURES) or start[8:12] in (b"WEBP", b"avif", *_HEIF_BRANDS)
    if is_picture or (len(start) < 12 and b"ftyp" in start):
        return "it is truncated or damaged. Copy it again"
    if start[4:8] in (b"ftyp", b"moov") or start[8:12] == b"AVI " or start[:4] in _VIDEO_STARTS:
        return "it is a video. Give it with --video, /video or vlmhost.Video, or add --videos"
    return f"it is not a picture in a supported format. Save it as {_SUPPORTED}"
