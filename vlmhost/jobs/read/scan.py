"""A file that is to be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from vlmhost.base.errors import InputError
from vlmhost.inputs.page_ranges import PageRanges
from vlmhost.inputs.pages import PagedFile
from vlmhost.inputs.pictures import Picture, PictureSource, as_picture


@dataclass(frozen=True, eq=False)
class Scan:
    """The pages that are to be read. None is drawn yet."""

    name: str
    file: PagedFile | Picture
    numbers: Sequence[int]

    @classmethod
    def open(cls, source: PictureSource, pages: PageRanges) -> Self:
        if paged := PagedFile.open(source):
            return cls(paged.name, paged, paged.chosen(pages))
        picture = as_picture(source)
        if not pages.among(1):
            raise InputError(f"{picture.name} is a single picture. Leave out --pages.")
        return cls(picture.name, picture, [1])

    @property
    def is_paged(self) -> bool:
        return isinstance(self.file, PagedFile)

    def page(self, number: int) -> Picture:
        return self.file if isinstance(self.file, Picture) else self.file.page(number)

    def label(self, number: int) -> str:
        return f"Page {number}" if self.is_paged else "The picture"
