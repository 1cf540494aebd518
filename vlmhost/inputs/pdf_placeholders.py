"""Recognises the PDFs whose pages only stand in for the document: XFA forms and portfolios."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import pypdfium2 as pdfium

from vlmhost.base.formatting import plural

_NAMED = 3  # of a portfolio's files
_LONGEST_NOTICE = 1500  # characters
_NOTICE = re.compile(r"adobe\W+(acrobat|reader)|\bviewer\b", re.IGNORECASE)


@contextmanager
def unsupported_features() -> Iterator[list[int]]:
    """Those of a document that is opened in the block. No other call tells of a portfolio."""
    if pdfium.PdfUnspHandler.SINGLETON is None:
        pdfium.PdfUnspHandler().setup(add_default=False)
    handlers, found = pdfium.PdfUnspHandler.SINGLETON.handlers, list[int]()
    handlers[__name__] = found.append
    try:
        yield found
    finally:
        del handlers[__name__]


def refusal(document: Any, unsupported: list[int]) -> str | None:
    """The cause and the remedy, if its pages are not the document."""
    is_portfolio = pdfium.raw.FPDF_UNSP_DOC_PORTABLECOLLECTION in unsupported
    if is_portfolio and (count := document.count_attachments()):
        names = [document.get_attachment(at).get_name()[:60] for at in range(min(count, _NAMED))]
        listed = ", ".join([*map(repr, names), *["..."] * (count > _NAMED)])
        return (
            f"it is a PDF portfolio, whose page is only a cover for the {plural(count, 'file')} "
            f"inside ({listed}). Take them out with a PDF viewer or `pdfdetach -saveall`, and "
            "name those"
        )
    if _is_xfa_notice(document):
        return (
            "it is an XFA form, whose page is only a notice for other viewers. Open it in Adobe "
            "Reader or Firefox, and print it to a PDF"
        )
    return None


def _is_xfa_notice(document: Any) -> bool:
    """A static XFA form has real pages, with ordinary fields on them."""
    kind, raw = document.get_formtype(), pdfium.raw
    if kind not in (raw.FORMTYPE_XFA_FULL, raw.FORMTYPE_XFA_FOREGROUND) or len(document) > 1:
        return False
    with closing(document[0]) as page, closing(page.get_textpage()) as text:
        if text.count_chars() > _LONGEST_NOTICE or _has_fields(page):
            return False
        return kind == raw.FORMTYPE_XFA_FULL or bool(_NOTICE.search(text.get_text_range()))


def _has_fields(page: Any) -> bool:
    for index in range(pdfium.raw.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.raw.FPDFPage_GetAnnot(page, index)
        kind = pdfium.raw.FPDFAnnot_GetSubtype(annotation)
        pdfium.raw.FPDFPage_CloseAnnot(annotation)
        if kind == pdfium.raw.FPDF_ANNOT_WIDGET:
            return True
    return False
