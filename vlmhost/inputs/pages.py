"""PDFs and TIFFs as pictures with pages. Of a file on disk, only the page at hand is in memory."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Self

from PIL import Image, ImageOps

from vlmhost.base.errors import InputError
from vlmhost.base.formatting import plural
from vlmhost.inputs.excerpt import Excerpt
from vlmhost.inputs.page_ranges import PageRanges
from vlmhost.inputs.pdf_page import PdfPage
from vlmhost.inputs.picture_formats import UnusablePictureError, check_dimensions, load_pixels
from vlmhost.inputs.pictures import Picture, PictureSource, header_of

MAX_PAGES = 10_000

_SUBFILE_TYPE, _X_RESOLUTION, _Y_RESOLUTION = 254, 282, 283  # TIFF tags
_THUMBNAIL_OR_MASK = 0b101  # bits of the subfile type


@dataclass(frozen=True)
class PagedFile:
    name: str
    source: Picture | str
    frames: Sequence[int]  # Pillow's frame for each page
    is_pdf: bool

    @classmethod
    def open(cls, source: PictureSource) -> Self | None:
        """None for a plain picture, which a TIFF of one page is. `source` has been measured."""
        if isinstance(source, Excerpt) or not isinstance(source, Picture | str | os.PathLike):
            return None
        source = source if isinstance(source, Picture) else os.fspath(source)
        name = source.name if isinstance(source, Picture) else source
        with header_of(source, name) as image:
            frames: Sequence[int] = ()
            if image.format == "PDF":
                frames = range(getattr(image, "n_frames", 1))
            elif image.format == "TIFF":
                frames = list(itertools.islice(_tiff_pages(image), MAX_PAGES + 1))
            if len(frames) > MAX_PAGES:
                raise UnusablePictureError(f"it is over the limit of {MAX_PAGES:,} pages. Split it")
            is_pdf = image.format == "PDF"
        return cls(name, source, frames, is_pdf) if is_pdf or len(frames) > 1 else None

    def __len__(self) -> int:
        return len(self.frames)

    def chosen(self, pages: PageRanges) -> list[int]:
        """A range may run past the last page, but not begin there."""
        for first, _ in pages.ranges:
            self._check_has(first)
        return pages.among(len(self))

    def page(self, number: int) -> Picture:
        self._check_has(number)
        name = f"{self.name} (page {number})"
        measure, draw = partial(self._size, number, name), partial(self._draw, number, name)
        pdf_page = PdfPage.at(name, self.source, number - 1) if self.is_pdf else None
        return Excerpt(name, measure, draw, pdf_page)

    def _check_has(self, number: int) -> None:
        if number > len(self):
            raise InputError(
                f"{self.name} has {plural(len(self), 'page')}, so there is no page {number}. "
                "Check --pages."
            )

    def _size(self, number: int, name: str) -> tuple[int, int]:
        with self._at(number, name) as image:
            return _shown_size(image)

    def _draw(self, number: int, name: str) -> Image.Image:
        with self._at(number, name) as image:
            load_pixels(image)
            upright = ImageOps.exif_transpose(image)  # a copy, which no longer needs the file
            return upright.resize(_shown_size(image))

    @contextmanager
    def _at(self, number: int, name: str) -> Iterator[Image.Image]:
        with header_of(self.source, name) as image:
            image.seek(self.frames[number - 1])
            check_dimensions(*image.size)
            yield image


def pages_of(source: PictureSource, pages: PageRanges) -> list[PictureSource]:
    """A document's chosen pages. A plain picture stays as it is."""
    paged = PagedFile.open(source)
    return [paged.page(number) for number in paged.chosen(pages)] if paged else [source]


def pdf_page_of(picture: Picture) -> PdfPage | None:
    """The page that it shows, if it is a PDF or was drawn from one that can still be read."""
    if isinstance(picture, Excerpt):
        return picture.pdf_page if picture.pdf_page and picture.pdf_page.is_unchanged else None
    with header_of(picture, picture.name) as image:
        return PdfPage.at(picture.name, picture, 0) if image.format == "PDF" else None


def page_number(name: str) -> int | None:
    """Of the picture with this name, if it is a page of a document."""
    match = re.search(r" \(page (\d+)\)$", name)
    return int(match[1]) if match else None


def dropped_pages(picture: Picture) -> str | None:
    """A warning for where only one picture can be used."""
    paged = PagedFile.open(picture)
    if paged is None or len(paged) == 1:
        return None
    return f"Only the first of the {len(paged)} pages of {picture.name} is used."


def _tiff_pages(image: Image.Image) -> Iterator[int]:
    for frame in itertools.count():
        try:
            image.seek(frame)
        except EOFError:
            return
        except (OSError, SyntaxError, TypeError, ValueError, KeyError):
            yield frame  # to be refused when it is read, while the pages before it can be had
            return
        if not getattr(image, "tag_v2", {}).get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
            yield frame


def _shown_size(image: Image.Image) -> tuple[int, int]:
    """A fax has half as many lines to the inch as dots, and is stretched to be shown."""
    tags = getattr(image, "tag_v2", {})
    across, down = (float(tags.get(tag) or 0) for tag in (_X_RESOLUTION, _Y_RESOLUTION))
    is_fax = 1.5 * down < across < 2.5 * down
    return (image.width, round(image.height * across / down)) if is_fax else image.size
