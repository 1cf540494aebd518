"""A line of a batch's results."""

import json
from collections.abc import Callable, Iterable
from typing import Any

Record = dict[str, Any]

Records = Callable[[], Iterable[Record]]
"""Reads results from their start. They are not held in memory."""


def parse(line: bytes) -> Record | None:
    try:
        record: Record = json.loads(line)
        texts = [record["image"], record["prompt"], record.get("error", record.get("text"))]
    except (ValueError, KeyError, TypeError):
        return None
    return record if all(isinstance(each, str) for each in texts) else None
