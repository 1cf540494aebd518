"""Cells of a CSV file that a spreadsheet neither runs nor rewrites."""

import csv
import io
import json
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")  # also in full width
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?")

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet takes for a number, a date or a truth value, and shows or saves differently.
_REWRITTEN = re.compile(
    rf"""(?! [1-9]\d{{0,10}}$ | 0$ )
    ( [-($€£]? [.,]?\d[\d.,]* (e[+-]?\d+)? [%)]?
    | \d{{1,4}} ([-/.:]\d{{1,4}}){{1,2}}
    | \d{{1,2}} [-/ ]? {_MONTH} ([-/ ]?\d{{2,4}})? | {_MONTH} [-/ ]? \d{{1,4}}
    | true | false )""",
    re.VERBOSE | re.IGNORECASE,
)


def csv_line(values: Iterable[object]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, values))
    return line.getvalue().encode(errors="backslashreplace")


def as_text(value: str) -> str:
    """An apostrophe keeps the invoice number 007 from becoming 7, and 3-12 a day in March."""
    return f"'{value}" if _REWRITTEN.fullmatch(value) else value


def without_apostrophe(cell: str) -> str:
    """The text that an export was given. One that begins with its own apostrophe keeps it."""
    rest = cell.removeprefix("'")
    return rest if _FORMULA.match(rest) or _REWRITTEN.fullmatch(rest) else cell


def _cell(value: object) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
