"""Splits a table's text into rows and cells.

The csv module is passed over: it drops the quotes of `"Big" or small?`, lets a stray quote swallow
the rows after it, and builds a row of any width before that can be refused.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MAX_COLUMNS = 16_384  # as in a spreadsheet

_BLANK_LINES = re.compile(r"\s*\n")
_OPENING = re.compile(r' *"')
_QUOTES = re.compile(r'"+')


@dataclass
class BadLineError(Exception):
    line: int
    cause: str


class TooWideError(BadLineError):
    def __init__(self, line: int) -> None:
        super().__init__(
            line, f"has over {MAX_COLUMNS:,} columns. Remove those that are not needed"
        )


def rows(text: str, delimiter: str, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not a blank line, with the number of its first line."""
    plain = re.compile(f"[^\n{delimiter}]*")
    at, line = 0, first_line
    while at < len(text):
        start = at
        if blank := _BLANK_LINES.match(text, at):
            at = blank.end()
        else:
            cells, at = _row(text, at, plain, line)
            yield line, cells
        line += text.count("\n", start, at)


def _row(text: str, at: int, plain: re.Pattern[str], line: int) -> tuple[list[str], int]:
    """The cells, and where the next row starts."""
    cells: list[str] = []
    while len(cells) < MAX_COLUMNS:
        cell, end = _cell(text, at, plain, line)
        cells.append(cell.strip())
        at = end + 1
        if text[end:at] in ("", "\n"):
            return cells, at
    raise TooWideError(line)


def _cell(text: str, at: int, plain: re.Pattern[str], line: int) -> tuple[str, int]:
    """Quotes are syntax only where they enclose the whole cell."""

    def up_to_delimiter(start: int) -> str:
        return match[0] if (match := plain.match(text, start)) else ""

    if opening := _OPENING.match(text, at):
        runs = _QUOTES.finditer(text, opening.end())
        closing = next((run.end() for run in runs if len(run[0]) % 2), None)
        if closing and not (after := up_to_delimiter(closing)).strip():
            return text[opening.end() : closing - 1].replace('""', '"'), closing + len(after)
    cell = up_to_delimiter(at)
    if opening and (cell.count('"') % 2 or '\\"' in cell):
        raise BadLineError(
            line,
            "opens a double quote that does not end with its cell. Put the whole cell in double "
            'quotes, and write "" for each one inside it',
        )
    return cell, at + len(cell)
