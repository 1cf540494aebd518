"""One value of a schema's answer, with where it is printed and any reason to doubt it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from vlmhost.text_layer.layer import Box

NOT_ON_PAGE = "not_on_page"
CLOSE_CALL = "close_call"  # another value on the page fits nearly as well, or little speaks for it
AMBIGUOUS_DATE = "ambiguous_date"  # nothing settles the order of its day, month and year
UNCLEAR_PRINT = "unclear_print"  # OCR is unsure of its characters
UNCONVERTED = "unconverted"  # what the model read is no value that the schema allows


@dataclass(frozen=True, kw_only=True)
class Field:
    """Its boxes are in pixels of the upright picture. Without a place, its source is the model."""

    value: Any  # as in `Answer.parsed`'s JSON
    text: str  # the value for a sheet: 9.00 keeps its digits, and null is empty
    source: str = "model"  # or "pdf", "ocr" or "tree"
    printed: str | None = None  # as on the page, such as 1.234,50 or 25/12/18
    picture: int | None = None  # which of the question's pictures and pages, from 0
    page: int | None = None  # its number in its document, from 1
    box: Box | None = None
    line: str | None = None  # the whole row that it stands in
    line_box: Box | None = None
    turn: int = 0  # the degrees anticlockwise that set the picture upright
    flags: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()  # what else it may be, each like `text`

    def to_dict(self) -> dict[str, Any]:
        """Without what does not apply."""
        stated = {key: value for key, value in dataclasses.asdict(self).items() if value}
        stated |= {"value": self.value, "text": self.text, "flags": list(self.flags)}
        if self.picture is not None:
            stated["picture"] = self.picture
        for key in stated.keys() & {"box", "line_box"}:
            stated[key] = [round(edge) for edge in stated[key]]
        if self.alternatives:
            stated["alternatives"] = list(self.alternatives)
        names = (each.name for each in dataclasses.fields(self))
        return {name: stated[name] for name in names if name in stated}


@dataclass(frozen=True)
class Extracted:
    text: str  # JSON that fits the user's schema
    fields: dict[str, Field]
