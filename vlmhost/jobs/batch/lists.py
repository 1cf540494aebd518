"""Lists of pictures and prompts, as CSV, a Markdown table or JSON Lines."""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.inputs import pictures, text
from vlmhost.jobs.batch import tables
from vlmhost.jobs.batch.tables import BadLineError, TooWideError

MAX_BYTES = 100_000_000
MAX_LINES = 1_000_000  # that are not blank
MAX_CELLS = 10_000_000
SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")

Columns = dict[str, Any]

# The names that each column goes by, the preferred one first.
_IMAGE = (
    *("image", "imagepath", "picture", "photo", "path", "filepath", "file", "filename"),
    *("imagefile", "imagefilename", "imagename", "img", "imgpath"),
)
_PROMPT = ("prompt", "question", "prompttext", "questiontext", "textprompt", "userprompt")
OWN_COLUMNS = (*_IMAGE, *_PROMPT)

_DELIMITERS = "\t,;|"  # a single column counts as tab-separated, since names can have the others
_TITLE_ROWS = 20  # how far down the header may be
_FENCE = re.compile(r"(```+|~~~+) *\w*")
_RULE = re.compile(r"(:?-+:?)?")  # a cell of the line under a Markdown table's header
_FILLED_LINE = re.compile(r"\S.*")
_HALF_CHARACTER = re.compile("[\ud800-\udc7f\udd00-\udfff]")  # the rest stand for a name's bytes

_Lines = Iterator[tuple[int, Columns]]


@dataclass(frozen=True)
class Row:
    line: int
    image: str
    prompt: str  # empty if the row has none
    columns: Columns  # all the others
    unread: tuple[str, ...]  # those of them that may hold the prompt, if no column is named for it


@dataclass(frozen=True)
class _Header:
    delimiter: str
    line: int
    names: list[str]

    @property
    def rank(self) -> tuple[bool, int, int, bool]:
        """A title may be just "Photos", and has fewer columns than the header under it."""
        width = max(number for number, name in enumerate(self.names) if name)
        has_prompt = find_column(self.names, _PROMPT) is not None
        return has_prompt, width, len(self.names), self.names[0].lower() == _IMAGE[0]


def read(path: Path, reporter: Reporter) -> Iterator[Row]:
    is_table = path.suffix.lower() in (".csv", ".tsv")
    warning = f"{path} is not UTF-8, so it is read as Western European (Windows-1252)."
    content = text.read_file(path, MAX_BYTES, on_legacy=lambda: reporter.warn(warning))
    content = content.replace("\n\ufeff", "\n")  # joined files have a byte order mark at each join
    if any(itertools.islice(_FILLED_LINE.finditer(content), MAX_LINES, None)):
        raise InputError(f"Cannot use {path}: it has over {MAX_LINES:,} lines. Split the list.")
    try:
        for line, fields in _table(content) if is_table else _json_lines(content):
            yield _row(line, fields)
    except BadLineError as error:
        raise InputError(f"Cannot use {path}: line {error.line} {error.cause}.") from None


def find_column(names: Iterable[str], known: Iterable[str]) -> str | None:
    """The first of the `known` names that is there, whatever its case, spacing or plural."""
    plain = {_plain(name): name for name in names}
    return next((plain[name] for name in map(_plain, known) if name in plain), None)


@functools.lru_cache(tables.MAX_COLUMNS)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name[:100].lower()).removesuffix("s")


def _row(line: int, fields: Columns) -> Row:
    def cell(column: str | None) -> str:
        value = fields[column] if column else None
        if not isinstance(value, str | None):
            raise BadLineError(line, f"has no text under {column}. Put it in double quotes")
        return (value or "").strip()

    image, prompt = find_column(fields, _IMAGE), find_column(fields, _PROMPT)
    if not cell(image):
        raise BadLineError(line, "names no picture. Give it one, or remove the line")
    if _HALF_CHARACTER.search(cell(image)):
        raise BadLineError(line, "has half a character in a name. Correct its \\u escape")
    others = {name: value for name, value in fields.items() if name not in (image, prompt)}
    unread = () if prompt else tuple(name for name in others if not name.startswith("column "))
    return Row(line, cell(image), cell(prompt), others, unread)


class _Budget:
    """A short cell takes far more memory than its bytes, so their number is limited too."""

    def __init__(self) -> None:
        self._cells = 0

    def spend(self, line: int, cells: int) -> None:
        self._cells += cells
        if self._cells > MAX_CELLS:
            raise BadLineError(line, f"is over the limit of {MAX_CELLS:,} cells. Split the list")


def _json_lines(content: str) -> _Lines:
    budget, number, counted = _Budget(), 1, 0
    for match in _FILLED_LINE.finditer(content):
        number, counted = number + content.count("\n", counted, match.start()), match.start()
        line = match[0].strip()
        budget.spend(number, sum(map(line.count, ",[{")))
        if _FENCE.fullmatch(line):
            continue
        try:
            fields = json.loads(line, parse_constant=lambda _: None)  # results cannot hold NaN
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            example = '{"image": "a.jpg", "prompt": "What is this?"}'
            raise BadLineError(number, f"is not a JSON object. Write each line as {example}")
        yield number, fields


def _table(content: str) -> _Lines:
    header = _header(content)
    names, keys = header.names, _keys(header)
    prompt = find_column(names, _PROMPT)
    # A delimiter in a prompt pushes the rest of it into the next column.
    spill = names.index(prompt) + 1 if prompt else len(names)
    spill = spill if names[spill : spill + 1] == [""] else len(names)
    for line, cells in _body(content, header):
        if any(cells[len(names) :] + cells[spill : spill + 1]):
            remedy = f"Put text with {header.delimiter!r} in double quotes"
            raise BadLineError(line, f"has more cells than the header. {remedy}")
        row = itertools.zip_longest(keys, names, cells[: len(names)], fillvalue="")
        yield line, {key: cell for key, name, cell in row if name or cell}


def _header(content: str) -> _Header:
    top = content.split("\n", _TITLE_ROWS)[:_TITLE_ROWS]
    found = [header for delimiter in _DELIMITERS for header in _candidates(top, delimiter)]
    if not found:
        raise BadLineError(1, "is not a header with an image column. Begin with image,prompt")
    return max(found, key=lambda header: header.rank)


def _candidates(top: list[str], delimiter: str) -> Iterator[_Header]:
    """The rows with an image column, down to the first picture: a cell may say "photo" too."""
    found = False
    for number, line in enumerate(top, 1):
        try:
            _, cells = next(tables.rows(line, delimiter, number), (number, []))
        except TooWideError:
            if not found and find_column(line[:10_000].split(delimiter), _IMAGE):
                raise
            continue
        except BadLineError:
            continue
        if any(map(pictures.has_picture_name, cells)):
            if found:
                return
        elif find_column(cells, _IMAGE):
            found = True
            yield _Header(delimiter, number, cells)


def _keys(header: _Header) -> list[str]:
    """A column with no name of its own, such as pandas' index, goes by its number."""
    for known in (_IMAGE, _PROMPT):
        column = find_column(header.names, known)
        if column and sum(name.lower() == column.lower() for name in header.names) > 1:
            raise BadLineError(header.line, f"has two columns named {column}. Rename one")
    keys: dict[str, None] = {}
    for number, name in enumerate(header.names, 1):
        while not name or name in keys:
            name = f"column {number} {name}".strip()
        keys[name] = None
    return list(keys)


def _body(content: str, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold data."""
    below = "".join(content.split("\n", header.line)[header.line :])
    budget, outside_fence = _Budget(), False
    for line, cells in tables.rows(below, header.delimiter, header.line + 1):
        budget.spend(line, max(len(cells), len(header.names)))
        if cells == header.names:
            outside_fence = False
        elif _FENCE.fullmatch(cells[0]) and not any(cells[1:]):
            outside_fence = not outside_fence
        elif not all(map(_RULE.fullmatch, cells)):
            if outside_fence:
                raise BadLineError(line, "is after the table's Markdown fence. Remove it")
            yield line, cells
