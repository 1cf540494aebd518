"""The right values of --fields, from a sheet that a person corrected and a spreadsheet saved.

A spreadsheet writes dates and numbers as its locale does. It does so in all rows alike, so one
25/12/2018 says what 03/04/2018 is, and one 9,50 says what 1.234 is.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.fields.amounts import parse_amount
from vlmhost.fields.dates import ORDERS, find_dates
from vlmhost.jobs.batch.cells import without_apostrophe
from vlmhost.jobs.batch.lists import Columns, find_column
from vlmhost.jobs.batch.sheet import column_of

_DAY_ZERO = date(1899, 12, 30)  # of the numbers that a date becomes when its format is lost
_SERIAL = re.compile(r"[2-6]\d{4}([.,]\d+)?")  # from 1954 to 2091
_SCIENTIFIC = re.compile(r"-?\d+([.,]\d+)?e[+-]?\d+", re.IGNORECASE)
_DECIMAL_MARK = re.compile(r"([.,])(?:\d\d?|\d{4,})(?![\d.,])|(?<![\d.,])0([.,])\d")
_FORMULA_ERROR = re.compile(r"#[A-Z/0]{3,}[!?]|#N/?[AV]|Err:\d+")
_SUMS = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt|somme|suma):?", re.IGNORECASE)
_TRUTHS = dict.fromkeys(["true", "yes", "1", "wahr", "vrai", "verdadero", "vero", "waar"], True)
_TRUTHS |= dict.fromkeys(["false", "no", "0", "falsch", "faux", "falso", "onwaar"], False)


class _BadCellError(Exception):
    """Its text completes "which ...", with a remedy."""


class SheetLabels:
    def __init__(
        self,
        fields: Mapping[str, Any],
        rows: Sequence[Columns],
        date_order: str | None,
        reporter: Reporter,
    ) -> None:
        """`fields` has each one's schema by its name."""
        self._kinds = {name: _kind(schema) for name, schema in fields.items()}
        headings = list(dict.fromkeys(heading for row in rows for heading in row))
        found = {name: _heading(name, headings) for name in fields}
        self._columns = {name: heading for name, heading in found.items() if heading}
        if self._columns and (missing := [name for name in fields if not found[name]]):
            reporter.warn(f"There is no column for {', '.join(missing)}, which is not compared.")

        def cells(*kinds: str) -> list[str]:
            columns = [each for name, each in self._columns.items() if self._kinds[name] in kinds]
            return [
                cell for row in rows for each in columns if isinstance(cell := row.get(each), str)
            ]

        self._order = _shown_order(cells("date"), date_order) or date_order
        self._mark = _shown_mark(cells("number", "integer"))

    def read(self, image: str, row: Columns) -> dict[str, Any]:
        """An empty cell says that the page has no such value, as it does in an export."""
        values = {}
        for name, heading in self._columns.items():
            if heading not in row or (row[heading] == "" and self._kinds[name] in _NEVER_NULL):
                continue
            cell = row[heading]
            try:
                values[name] = (
                    self._value(cell, self._kinds[name]) if isinstance(cell, str) else cell
                )
            except _BadCellError as error:
                raise InputError(
                    f"The expected {name} for {image} is {cell[:100]}, which {error}."
                ) from None
        return values

    def _value(self, cell: str, kind: str) -> Any:
        if not cell:
            return None
        if _FORMULA_ERROR.fullmatch(cell):
            raise _BadCellError("is a formula's error. Write the value in its place")
        if kind == "date":
            return self._date(cell).isoformat()
        if kind in ("number", "integer"):
            return self._number(cell)
        if kind != "boolean":
            return without_apostrophe(cell)
        if cell.casefold() not in _TRUTHS:
            raise _BadCellError("is no boolean. Write it like true or false")
        return _TRUTHS[cell.casefold()]

    def _date(self, cell: str) -> date:
        if _SERIAL.fullmatch(cell):
            return _DAY_ZERO + timedelta(int(cell[:5]))
        readings = _readings(cell, self._order)
        if not readings:
            raise _BadCellError("is no date. Write it like 2025-04-03")
        if self._order in readings:
            return readings[self._order]
        if len(set(readings.values())) > 1:
            raise _BadCellError(
                "can be read in two ways. Give --date-order, or format the column like 2025-04-03"
            )
        return next(iter(readings.values()))

    def _number(self, cell: str) -> float:
        cell = cell.removeprefix("'")
        if _SCIENTIFIC.fullmatch(cell):
            return float(cell.replace(",", "."))
        if re.fullmatch(r"\(\D*\d+\D*\)", cell):  # an accountant's negative, here with no decimals
            cell = f"-{cell[1:-1]}"
        values = {parse_amount(cell, mark) for mark in self._mark or ".,"}
        if len(values) > 1:
            raise _BadCellError("can be read in two ways. Write it like 1234 or 1.2340")
        if (value := values.pop()) is None:
            raise _BadCellError("is no number. Write it like 1234.5")
        return float(value)


_NEVER_NULL = ("boolean", "choice")


def is_row_of_sums(image: str) -> bool:
    """As people add below a sheet, with "Total" where a file's name would be."""
    return bool(_SUMS.fullmatch(Path(image).name)) and not Path(image).is_file()


def _kind(schema: Mapping[str, Any]) -> str:
    if schema.get("format") == "date":
        return "date"
    types = schema.get("type", "choice")
    return str(types if isinstance(types, str) else types[0])


def _heading(name: str, headings: Sequence[str]) -> str | None:
    own = column_of(name)
    return own if own in headings else find_column(headings, [own, name])


def _readings(cell: str, order: str | None) -> dict[str, date]:
    """A year of two digits comes first only if the user says so."""
    dates = find_dates(cell)
    readings = dict(dates[0].readings) if len(dates) == 1 else {}
    if len(readings) > 1 and order != "ymd":
        readings.pop("ymd", None)
    return readings


def _shown_order(cells: Sequence[str], given: str | None) -> str | None:
    """The only one that fits all the dates which do not begin with their year."""
    possible = set(ORDERS)
    for cell in cells:
        if orders := _readings(cell, given).keys() & ORDERS:
            possible &= set(ORDERS) if orders == {"ymd"} else orders
    return possible.pop() if len(possible) == 1 else None


def _shown_mark(cells: Sequence[str]) -> str | None:
    marks = {"".join(found) for cell in cells for found in _DECIMAL_MARK.findall(cell)}
    return marks.pop() if len(marks) == 1 else None
