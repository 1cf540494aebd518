"""The page of a PDF that a picture shows, from which its own text can be had."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vlmhost.inputs import pdf_document
from vlmhost.inputs.pictures import Picture, file_of


@dataclass(frozen=True)
class PdfPage:
    name: str
    source: Picture | str
    index: int  # from 0
    stamp: tuple[int, ...]  # of the file on disk, when the page was chosen

    @classmethod
    def at(cls, name: str, source: Picture | str, index: int) -> Self:
        return cls(name, source, index, _stamp(source))

    @property
    def is_unchanged(self) -> bool:
        """If not, the file's text may no longer be that of a picture which was drawn from it."""
        return _stamp(self.source) == self.stamp

    def is_encrypted(self) -> bool:
        from pypdfium2.raw import FPDF_GetSecurityHandlerRevision

        with file_of(self.source, self.name) as file, pdf_document.opened(file) as document:
            return bool(FPDF_GetSecurityHandlerRevision(document) >= 0)

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """PDFium's page. Whatever fails within the block is a refusal by its name."""
        with file_of(self.source, self.name) as file, pdf_document.opened(file) as document:
            yield pdf_document.page_with_forms(document, self.index)


def _stamp(source: Picture | str) -> tuple[int, ...]:
    if isinstance(source, Picture):
        return ()
    try:
        status = Path(source).stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
