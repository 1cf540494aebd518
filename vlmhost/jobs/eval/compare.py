"""Whether an answer is the expected one."""

import json
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Any

WHOLE = "(whole answer)"  # in place of a field's name

_MISSING = object()


def normalised(text: str) -> str:
    """Case, spacing and a final full stop do not count: a model that means cat says " Cat."."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).removesuffix(".")


def contains(text: str, expected: str) -> bool:
    """As whole words, so that "no" is not found in "nothing". Both are normalised."""
    return re.search(rf"(?<!\w){re.escape(expected)}(?!\w)", text) is not None


def cell_value(cell: str) -> Any:
    """The number, truth value or JSON that a table's cell spells, or else its text."""
    try:
        return json.loads(cell.casefold() if cell.isalpha() else cell)  # a spreadsheet writes TRUE
    except (ValueError, RecursionError):
        return cell


def fields(expected: Any, answer: Any, path: str = "") -> Iterator[tuple[str, bool]]:
    """Each field that `expected` has, by its dotted path, and whether the answer has it right."""
    if not (isinstance(expected, dict) and expected):
        yield path or WHOLE, _same(expected, answer)
        return
    for name, value in expected.items():
        given = answer.get(name, _MISSING) if isinstance(answer, dict) else _MISSING
        yield from fields(value, given, f"{path}.{name}" if path else name)


def _same(expected: Any, answer: Any) -> bool:
    if isinstance(expected, str):
        if isinstance(answer, str):
            return normalised(expected) == normalised(answer)
        expected = cell_value(expected)
    if isinstance(expected, list) and isinstance(answer, list):
        return len(expected) == len(answer) and all(map(_same, expected, answer))
    if isinstance(expected, dict) and expected:
        return all(right for _, right in fields(expected, answer))
    if type(expected) in (int, float) and isinstance(answer, str):  # a decimal, written as text
        try:
            return Decimal(answer) == Decimal(str(expected))
        except InvalidOperation:
            return False
    return bool(expected == answer) and isinstance(expected, bool) == isinstance(answer, bool)
