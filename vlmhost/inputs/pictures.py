"""Picture files as people have them, decoded to upright 8-bit sRGB."""

import io
import os
import re
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self

from PIL import Image, ImageOps

from vlmhost.base.errors import InputError
from vlmhost.inputs import arrays, colour, jpeg_ending, near_names
from vlmhost.inputs.pdf_document import UnusablePdfError
from vlmhost.inputs.picture_formats import (
    UnusablePictureError,
    check_dimensions,
    load_pixels,
    open_header,
)

MAX_BYTES = 512_000_000
ON_DEVICE = "device:"  # before a path that is the device's

_NAME = re.compile(
    r"\.(jp[eg]|jpeg|jfif|mpo|a?png|gif|bmp|webp|tiff?|avif|hei[cf]|hif|jxl|dng|pdf)\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Picture:
    """A picture's file, read into memory: what happens to its path afterwards does not matter."""

    name: str
    data: bytes = field(repr=False)
    doubts: tuple[str, ...] = field(default=(), kw_only=True, repr=False)  # about its origin

    def __post_init__(self) -> None:
        self.dimensions()

    def dimensions(self) -> tuple[int, int]:
        """The width and the height, from the header."""
        with _explained(self.name):
            return open_header(io.BytesIO(self.data)).size

    @property
    def is_uncompressed(self) -> bool:
        return self.data.startswith(b"BM")

    @classmethod
    def from_argument(cls, argument: str) -> Self:
        """A path, or `-` for standard input."""
        if argument == "-":
            return cls.from_stream("standard input", sys.stdin.buffer)
        return cls.from_path(argument)

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        name = os.fspath(path)
        with _opened(name) as file:
            if file.seekable():  # refuse a long video without reading it
                with _explained(name):
                    open_header(file)
                file.seek(0)
            return cls.from_stream(name, file)

    @classmethod
    def from_file(cls, file: BinaryIO) -> Self:
        """From its start if it can seek, since a buffer that was just written is at its end."""
        name = name if isinstance(name := getattr(file, "name", None), str) else "the file"
        try:
            if isinstance(file, io.TextIOBase):
                raise _refusal(name, 'it is open as text. Open it with the mode "rb"')
            with suppress(AttributeError, OSError):
                file.seek(0)
            return cls.from_stream(name, file)
        except (OSError, ValueError, TypeError) as error:
            raise _refusal(name, f"it cannot be read ({error}). Open it as binary") from error

    @classmethod
    def from_stream(cls, name: str, stream: BinaryIO) -> Self:
        data = io.BytesIO()
        while chunk := stream.read(1 << 20):
            data.write(chunk)
            check_size(name, data.tell())
        return cls(name, data.getvalue())

    @classmethod
    def from_image(cls, image: Image.Image) -> Self:
        data = io.BytesIO()
        with _explained("the image"):
            check_dimensions(*image.size)
            upright = colour.to_srgb(ImageOps.exif_transpose(image))
            upright.save(data, "PNG", compress_level=1, icc_profile=None)
        return cls("the image", data.getvalue())

    def decode(self) -> Image.Image:
        with _explained(self.name):
            image = open_header(io.BytesIO(self.data))
            try:
                load_pixels(image)
            except OSError:
                if image.format != "JPEG" or not (whole := jpeg_ending.completed(self.data)):
                    raise
                image = whole
            _turn_upright(image)
            return colour.to_srgb(image)


class Screenshot(Picture):
    """Of a device's screen, so that need not be guessed from its pixels."""


PictureSource = Picture | Image.Image | arrays.Array | BinaryIO | bytes | str | os.PathLike[str]


def as_picture(source: PictureSource) -> Picture:
    if isinstance(source, Picture):
        return source
    if isinstance(source, Image.Image):
        return Picture.from_image(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return Picture("the picture", bytes(source))
    if isinstance(source, str | os.PathLike):
        return Picture.from_path(source)
    if isinstance(source, arrays.Array):
        with _explained("the array"):
            return Picture.from_image(arrays.to_image(source))
    if hasattr(source, "read"):
        return Picture.from_file(source)
    raise InputError(
        "A picture is a path, bytes, a binary file, a PIL image or a numpy array, "
        f"not {type(source).__name__}."
    )


def measure(source: PictureSource) -> tuple[PictureSource, tuple[int, int]]:
    """The source to use from now on, and its width and height. Nothing is decoded.

    Of an ordinary file only the header is read. What can be read only once becomes a Picture.
    """
    if isinstance(source, Image.Image):
        with _explained("the image"):
            return source, check_dimensions(*source.size)
    if isinstance(source, str | os.PathLike):
        if os.path.isfile(source):  # noqa: PTH113  (this one never raises)
            with _opened(name := os.fspath(source)) as file, _explained(name):
                return source, open_header(file).size
    elif isinstance(source, arrays.Array):
        with _explained("the array"):
            return source, arrays.dimensions(source)
    picture = as_picture(source)
    return picture, picture.dimensions()


@contextmanager
def header_of(source: Picture | str, name: str) -> Iterator[Image.Image]:
    """The file, open but not decoded. Whatever fails within the block is a refusal of `name`."""
    with file_of(source, name) as file:
        yield open_header(file)


@contextmanager
def file_of(source: Picture | str, name: str) -> Iterator[BinaryIO]:
    opened = io.BytesIO(source.data) if isinstance(source, Picture) else _opened(source)
    with opened as file, _explained(name):
        yield file


def from_arguments(arguments: Sequence[str]) -> list[PictureSource]:
    """Check what `--image` names. A picture on the device stays a name, to be fetched later."""

    def checked(argument: str) -> PictureSource:
        if argument == "-":
            return Picture.from_argument(argument)
        return argument if argument.startswith(ON_DEVICE) else measure(argument)[0]

    return list(map(checked, arguments))


def has_picture_name(path: str) -> bool:
    """For picking pictures out of a folder. Reading one goes by its content."""
    return bool(_NAME.search(path))


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise _refusal(name, "it is over the limit of 512 MB. Scale it down")


def _turn_upright(image: Image.Image) -> None:
    # Editors leave broken EXIF blocks in good pictures, and Pillow raises many types for them.
    with suppress(SyntaxError, ValueError, TypeError, struct.error):
        ImageOps.exif_transpose(image, in_place=True)


@contextmanager
def _opened(name: str) -> Iterator[BinaryIO]:
    try:
        if Path(name).is_dir():
            raise _refusal(name, "it is a folder. Name a picture in it")
        with Path(name).open("rb") as file:
            check_size(name, os.fstat(file.fileno()).st_size)
            yield file
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise _refusal(name, f"{cause}. {near_names.remedy(name)}") from error


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (UnusablePictureError, UnusablePdfError) as error:
        raise _refusal(name, str(error)) from None
    except Image.DecompressionBombError:  # the WebP and GIF plugins apply Pillow's limit themselves
        cause = "it has too many pixels for its format. Scale it down, or save it as JPEG or PNG"
        raise _refusal(name, cause) from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise all kinds
        detail = " ".join(str(error).split())
        raise _refusal(name, f"it is truncated or damaged ({detail}). Copy it again") from error


def _refusal(name: str, cause: str) -> InputError:
    return InputError(f"Cannot use {name}: {cause}.")
