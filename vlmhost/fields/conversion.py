"""From what is printed to the JSON value that a field's schema wants."""

import json
import re
from datetime import date, time
from decimal import Decimal
from enum import Enum, auto

from vlmhost.fields import field, roles
from vlmhost.fields.amounts import parse_amount
from vlmhost.fields.as_printed import DATE_FORMATS
from vlmhost.fields.candidate import Candidate, Outcome
from vlmhost.fields.date_order import DateOrder
from vlmhost.fields.dates import find_dates, find_time
from vlmhost.fields.document import Document
from vlmhost.fields.folding import fold
from vlmhost.fields.leaves import Leaf, Number, Value, spelling
from vlmhost.fields.roles import Role

_ZONE = re.compile(r"\d:\d\d(?:\.\d+)? ?(Z|[+-]\d\d:\d\d)")


class Wanted(Enum):
    TEXT = auto()
    DATE = auto()
    NUMBER = auto()


def wanted_by(leaf: Leaf) -> Wanted:
    if leaf.formats & DATE_FORMATS:
        return Wanted.DATE
    is_numeric = bool(leaf.types & {"number", "integer"})
    if isinstance(leaf.value, Number) or (is_numeric and "string" not in leaf.types):
        return Wanted.NUMBER
    is_amount = isinstance(leaf.value, str) and not leaf.accepts(leaf.value)
    return Wanted.NUMBER if is_numeric and is_amount else Wanted.TEXT  # as pydantic's Decimal


class Converter:
    def __init__(self, document: Document, order: DateOrder) -> None:
        self._document = document
        self._order = order

    def as_written(self, leaf: Leaf, role: Role) -> Outcome:
        """The model's value, converted."""
        text, wanted = leaf.value, wanted_by(leaf)
        if not isinstance(text, str) or wanted == Wanted.TEXT:
            return Outcome(text)
        if wanted == Wanted.NUMBER and (amount := self.amount(leaf, role)) is not None:
            if leaf.accepts(value := _converted(amount, leaf, text)):
                return Outcome(value)
        elif wanted == Wanted.DATE and (found := find_dates(text)):
            reading = self._order.read(found[0], text[found[0].start : found[0].end])
            if leaf.accepts(value := _converted(reading.day, leaf, text)):
                others = tuple(_converted(each, leaf, text) for each in reading.others)
                return Outcome(value, None, (field.AMBIGUOUS_DATE,) * bool(others), others)
        if leaf.accepts(text):
            return Outcome(text)
        if not leaf.accepts(None):
            return Outcome(text, flags=(field.UNCONVERTED,))
        has_digits = any(map(str.isdigit, text))  # or else it says "none" in some way
        return Outcome(None, None, (field.UNCONVERTED,), (text,)) if has_digits else Outcome(None)

    def amount(self, leaf: Leaf, role: Role) -> Decimal | None:
        if isinstance(leaf.value, Number):
            return Decimal(leaf.value.digits) if "e" not in leaf.value.digits.lower() else None
        mark = self._document.decimal_mark
        return parse_amount(for_sheet(leaf.value), mark, is_money=role in roles.MONEY)

    def value(self, leaf: Leaf, candidate: Candidate) -> Value:
        if wanted_by(leaf) != Wanted.TEXT:
            row = self._document.row_at(candidate.span.start)
            return _converted(candidate.value, leaf, row.text)
        if isinstance(candidate.value, str):
            # The model may have put back the spaces that OCR drops.
            theirs, ours = (fold(each).split() for each in (for_sheet(leaf.value), candidate.value))
            is_mended = "".join(theirs) == "".join(ours) and len(theirs) > len(ours)
            return leaf.value if is_mended else candidate.value
        is_negative = isinstance(candidate.value, Decimal) and candidate.value < 0
        return "-" * is_negative + self._document.printed(candidate.span)

    def as_model_writes(self, leaf: Leaf, candidate: Candidate) -> str:
        if isinstance(leaf.value, Number) and not isinstance(candidate.value, str | date):
            return spelling(_converted(candidate.value, leaf, ""))
        return json.dumps(self._document.printed(candidate.span), ensure_ascii=False)


def _converted(value: Decimal | date | str, leaf: Leaf, around: str) -> Value:
    """`around` is the text that a date stands in, which may have its time."""
    if isinstance(value, Decimal):
        is_whole = "integer" in leaf.types and "number" not in leaf.types and value == int(value)
        return Number(str(int(value)) if is_whole else f"{value:f}")
    if isinstance(value, str):
        return value
    if "date" in leaf.formats:
        return value.isoformat()
    zone = _ZONE.search(around)  # the format demands one, which receipts seldom print
    return f"{value}T{find_time(around) or time()}{zone[1] if zone else 'Z'}"


def for_sheet(value: Value) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else spelling(value)
