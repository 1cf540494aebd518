"""The spreadsheet of --fields: a row for each file, a column for each field, and what to check."""

from collections.abc import Mapping
from typing import Any

from vlmhost.jobs.batch import cells, lists, review
from vlmhost.jobs.batch.records import Record

REVIEW = "review"


def column_of(name: str) -> str:
    """A field's heading. The sheet is a list too, in which some names have a meaning."""
    return f"field.{name}" if _is_reserved(name) else name


def row_of(record: Record, fields: Mapping[str, Any], *, with_prompt: bool) -> dict[str, Any]:
    """`fields` has each one's schema by its name."""
    row = {"file": record["image"]}
    for name, schema in fields.items():
        field = record.get("fields", {}).get(name, {})
        is_text = isinstance(field.get("value"), str) and "format" not in schema
        row[column_of(name)] = cells.as_text(field["text"]) if is_text else field.get("text", "")
    row[REVIEW] = review.summary(record)
    if with_prompt:
        row["prompt"] = record["prompt"]
    for name, value in record.get("columns", {}).items():
        is_taken = name in row or name.startswith("list.") or _is_reserved(name)
        row[f"list.{name}" if is_taken else name] = value
    return row


def _is_reserved(name: str) -> bool:
    return name.startswith("field.") or bool(
        lists.find_column([name], [REVIEW, *lists.OWN_COLUMNS])
    )
