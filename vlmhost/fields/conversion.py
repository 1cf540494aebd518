"""From what is printed to the JSON value that a field's schema wants."""

import re
from datetime import date, time
from decimal import Decimal
from enum import Enum, auto

from vlmhost.fields.as_printed import DATE_FORMATS
from vlmhost.fields.dates import find_time
from vlmhost.fields.leaves import Leaf, Number, Value, spelling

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


def converted(value: Decimal | date | str, leaf: Leaf, around: str) -> Value:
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
