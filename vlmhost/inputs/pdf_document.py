"""Opens a PDF with PDFium, and draws its pages."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

from PIL import Image

_pdfium_lock = threading.Lock()  # PDFium allows one call at a time, even on different documents


class UnusablePdfError(Exception):
    """Its text is the cause and the remedy."""


@contextmanager
def opened(file: BinaryIO) -> Iterator[Any]:
    """Open it anew for each step: PDFium keeps all that it has parsed until it is closed."""
    import pypdfium2 as pdfium

    try:
        with _pdfium_lock, closing(pdfium.PdfDocument(file)) as document:
            yield document
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UnusablePdfError(
                "it is an encrypted PDF. Open it with its password, and save a copy without one"
            ) from error
        raise UnusablePdfError("it is a truncated or damaged PDF. Copy it again") from error


def page_with_forms(document: Any, index: int) -> Any:
    """A page that shows what was typed into its form.

    `init_forms` would pass over a page that was copied without its document's /AcroForm, and
    would log advice about XFA.
    """
    import pypdfium2 as pdfium

    if not document.formenv:
        config = pdfium.raw.FPDF_FORMFILLINFO(version=2)
        if handle := pdfium.raw.FPDFDOC_InitFormFillEnvironment(document, config):
            document.formenv = pdfium.PdfFormEnv(handle, config)
    return document[index]


def drawn(page: Any, scale: float) -> Image.Image:
    """At `scale` pixels to a point."""
    with closing(page.render(scale)) as bitmap:
        image: Image.Image = bitmap.to_pil().convert("RGB")
    return image
