"""A document that has been read, and the formats that docling-core makes of it."""

import dataclasses
import html
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from PIL import Image

from vlmhost.base.extras import require_extra
from vlmhost.jobs.read import doctags
from vlmhost.jobs.read.doctags import Element

if TYPE_CHECKING:
    from docling_core.types.doc import DoclingDocument

_Fields = dict[str, Any]

_BLANK_EDGE = 2 * doctags.GRID

# docling-core takes all from a < to the next > for a tag. These noncharacters stand in for them.
_HIDE, _SHOW = str.maketrans("<>", "\ufdd0\ufdd1"), str.maketrans("\ufdd0\ufdd1", "<>")
# The model copies an item's bullet or number, and docling-core would put another before it.
_MARKER = re.compile(r"(?:[\u00b7\u2022\u25aa\u25e6\u25cf]|(?P<number>\d{1,4}\.))\s+")


@dataclass(frozen=True)
class Page:
    number: int
    size: tuple[int, int]  # in pixels, as it was drawn
    doctags: str
    flags: tuple[str, ...] = ()  # why it is not whole: `cut`, `loop`, `empty` or `damaged`
    problem: str | None = None  # the same as a sentence


@dataclass(frozen=True)
class Document:
    """In each format but DocTags, a page that is not whole ends with a line that says so."""

    name: str
    pages: Sequence[Page]

    @property
    def is_complete(self) -> bool:
        return not any(page.flags for page in self.pages)

    @property
    def doctags(self) -> str:
        return "\n".join(page.doctags for page in self.pages)

    @property
    def markdown(self) -> str:
        pages = (Document(self.name, [page])._to_docling(_for_markdown) for page in self.pages)
        texts = (each.export_to_markdown(included_content_layers=_layers()) for each in pages)
        return "\n\n".join(filter(None, texts))

    @property
    def html(self) -> str:
        # As MathML, a formula on the page could become a link to a script.
        document = self._to_docling(_for_html)
        return document.export_to_html(included_content_layers=_layers(), formula_to_mathml=False)

    def to_dict(self) -> dict[str, Any]:
        """A DoclingDocument, as JSON holds it."""
        return self._to_docling().export_to_dict()

    def _to_docling(
        self, adapt: Callable[[_Fields], None] = lambda part: None
    ) -> "DoclingDocument":
        """`adapt` may change each object of the document's JSON."""
        require_docling()
        from docling_core.types.doc import DoclingDocument, DocTagsDocument

        blank = Image.new("1", (_BLANK_EDGE, _BLANK_EDGE))  # without an image it drops locations
        tagged = DocTagsDocument.from_doctags_and_image_pairs(
            [_for_docling(page) for page in self.pages], [blank] * len(self.pages)
        )
        fields = DoclingDocument.load_from_doctags(tagged).export_to_dict()

        def mended(part: _Fields) -> _Fields:
            part.pop("image", None)
            if part.get("label") == "list_item" and (found := _MARKER.match(part["text"])):
                part["text"] = part["text"][found.end() :]
                part["marker"], part["enumerated"] = found["number"] or "", bool(found["number"])
            if "page_no" in part:
                _move_to_page(part, self.pages[part["page_no"] - 1])
            adapt(part)
            return part

        shown = json.dumps(fields, ensure_ascii=False).translate(_SHOW)
        fields = json.loads(shown, object_hook=mended)
        fields["pages"] = {page["page_no"]: page for page in fields["pages"].values()}
        return DoclingDocument.model_validate(fields | {"name": PurePath(self.name).name})


def require_docling() -> None:
    require_extra("read", "docling_core")


def _layers() -> set[Any]:
    """Headers and footers too: an invoice has its sender and its bank account there."""
    from docling_core.types.doc import ContentLayer

    return {ContentLayer.BODY, ContentLayer.FURNITURE}


def _move_to_page(part: _Fields, page: Page) -> None:
    """Scale its coordinates from the placeholder picture to the real page."""
    (width, height), part["page_no"] = page.size, page.number
    if "size" in part:
        part["size"] = {"width": width, "height": height}
    if box := part.get("bbox"):
        for edge, length in zip("ltrb", (width, height) * 2, strict=True):
            box[edge] *= length / _BLANK_EDGE


def _for_markdown(part: _Fields) -> None:
    """Print stays print. docling-core escapes HTML and underscores, but only outside tables."""
    if "text" in part and part.get("label") not in ("code", "formula"):
        part["text"] = re.sub(r"[*`]|(?<=\])\(", r"\\\g<0>", part["text"])
    if part.get("label") == "formula":  # to TeX a space is nothing, and to HTML it is no tag
        part["text"] = re.sub(r"<(?=\S)", "< ", part["text"])
    if "row_span" in part:
        part["text"] = html.escape(part["text"], quote=False).replace("_", r"\_")


def _for_html(part: _Fields) -> None:
    """docling-core does not show whether a box is ticked."""
    boxes = {"checkbox_selected": "\u2611", "checkbox_unselected": "\u2610"}
    if box := boxes.get(part.get("label", "")):
        part["text"] = f"{box} {part['text']}"


def _for_docling(page: Page) -> str:
    elements = doctags.parse(page.doctags)
    if page.problem:
        elements.append(Element("text", None, f"[{page.problem}]"))
    return doctags.serialise(list(map(_hidden, elements)))


def _hidden(element: Element) -> Element:
    pieces = doctags.TAG.split(element.content)
    pieces[::2] = (text.translate(_HIDE) for text in pieces[::2])
    return dataclasses.replace(element, content="".join(pieces))
