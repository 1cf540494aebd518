"""What lies on top of a page's content: links, check boxes, and what was typed or stamped."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from ctypes import c_ushort, create_string_buffer
from dataclasses import dataclass, field
from typing import Any

import pypdfium2.raw as pdfium

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.pdf.canvas import Canvas, Handle, Part, parts_of

TICKED, UNTICKED = "☒", "☐"

_MAX_ADDRESS = 8192  # bytes
_NOT_SHOWN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_CHOICES = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_WITH_TEXT = (
    pdfium.FPDF_ANNOT_WIDGET,
    pdfium.FPDF_ANNOT_FREETEXT,
    pdfium.FPDF_ANNOT_STAMP,
    pdfium.FPDF_ANNOT_WATERMARK,
)


@dataclass
class Annotations:
    links: list[tuple[Box, str]] = field(default_factory=list)
    check_boxes: list[tuple[Box, str]] = field(default_factory=list)  # TICKED or UNTICKED
    texts: list[Box] = field(default_factory=list)  # fields, notes and stamps


def annotations_of(canvas: Canvas) -> Annotations:
    found, page = Annotations(), canvas.page
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        handle = pdfium.FPDFPage_GetAnnot(page, index)
        kind, sides = pdfium.FPDFAnnot_GetSubtype(handle), pdfium.FS_RECTF()
        pdfium.FPDFAnnot_GetRect(handle, sides)
        box = canvas.box(sides.left, sides.top, sides.right, sides.bottom)
        if (
            box.overlap(Box(0, 0, *canvas.size))
            and not pdfium.FPDFAnnot_GetFlags(handle) & _NOT_SHOWN
        ):
            if kind == pdfium.FPDF_ANNOT_LINK and (target := _target(page.pdf, handle)):
                found.links += [(each, target) for each in _quads(canvas, handle) or [box]]
            elif pdfium.FPDFAnnot_GetFormFieldType(page.formenv, handle) in _CHOICES:
                found.check_boxes.append((box, TICKED if _is_ticked(handle) else UNTICKED))
            elif kind in _WITH_TEXT:
                found.texts.append(box)
        pdfium.FPDFPage_CloseAnnot(handle)
    return found


@contextmanager
def flattened(canvas: Canvas, index: int) -> Iterator[tuple[Canvas, list[Part]]]:
    """The page with its annotations as objects, whose text can be had, and those objects.

    That is the text as it is shown: a number in its format, and a password as dots. Flattening
    loses the resources that a page inherits, so it comes last, and `canvas` is closed.
    """
    page, document = canvas.page, canvas.page.pdf
    bounds = page.get_bbox()
    page.set_mediabox(*bounds)  # flattening overlooks boxes that the page inherits
    page.set_cropbox(*bounds)
    has_added = pdfium.FPDFPage_Flatten(page, pdfium.FLAT_NORMALDISPLAY) == pdfium.FLATTEN_SUCCESS
    page.close()
    with closing(document[index]) as page:
        parts, last = list(parts_of(page)), pdfium.FPDFPage_CountObjects(page) - 1
        added = [part for part in parts if has_added and part.level == last]
        yield Canvas(page, canvas.scale, parts), added


def _target(document: Any, annotation: Handle) -> str:
    action = pdfium.FPDFLink_GetAction(pdfium.FPDFAnnot_GetLink(annotation))
    buffer = create_string_buffer(_MAX_ADDRESS)
    pdfium.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    return buffer.value.decode(errors="replace").strip()


def _quads(canvas: Canvas, annotation: Handle) -> list[Box]:
    """A link that runs over a line's end has a box on each line."""
    boxes, quad = [], pdfium.FS_QUADPOINTSF()
    for index in range(pdfium.FPDFAnnot_CountAttachmentPoints(annotation)):
        pdfium.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        boxes.append(canvas.box(min(xs), max(ys), max(xs), min(ys)))
    return boxes


def _is_ticked(annotation: Handle) -> bool:
    """By the state that is drawn, or else by the value."""
    for key in (b"AS", b"V"):
        buffer = (c_ushort * 256)()
        if pdfium.FPDFAnnot_GetStringValue(annotation, key, buffer, 512) > 2:
            return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0") != "Off"
    return False
