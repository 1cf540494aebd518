"""Opens a PDF with PDFium, and draws its pages."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any, BinaryIO

from PIL import Image

from vlmhost.inputs import pdf_passwords

_pdfium_lock = threading.Lock()  # PDFium allows one call at a time, even on different documents


class UnusablePdfError(Exception):
    """Its text is the cause and the remedy."""


@contextmanager
def opened(file: BinaryIO) -> Iterator[Any]:
    """Open it anew for each step: PDFium keeps all that it has parsed until it is closed."""
    import pypdfium2 as pdfium

    from vlmhost.inputs import pdf_placeholders

    name = getattr(file, "name", None)
    passwords = pdf_passwords.candidates(name if isinstance(name, str) else "the PDF")
    try:
        for password in chain([None], passwords):  # the lock is free while the user types
            with _pdfium_lock:
                with pdf_placeholders.unsupported_features() as unsupported:
                    document = _unlocked(file, password)
                if document is not None:
                    with closing(document):
                        if cause := pdf_placeholders.refusal(document, unsupported):
                            raise UnusablePdfError(cause)
                        yield document
                    return
    except pdfium.PdfiumError as error:
        if error.err_code == pdfium.raw.FPDF_ERR_SECURITY:
            raise UnusablePdfError(
                "it is encrypted for a certificate or with DRM. Print it to a PDF from its viewer"
            ) from error
        raise UnusablePdfError("it is a truncated or damaged PDF. Copy it again") from error
    raise UnusablePdfError(f"it is an encrypted PDF. {pdf_passwords.remedy()}")


def _unlocked(file: BinaryIO, password: str | None) -> Any:
    """None if it takes another password."""
    import pypdfium2 as pdfium

    try:
        return pdfium.PdfDocument(file, password)
    except UnicodeEncodeError:  # a variable that is not UTF-8; the error would quote from it
        return None
    except pdfium.PdfiumError as error:
        if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
            return None
        raise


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
