"""From the value of --fields to a JSON Schema and a question."""

from collections.abc import Sequence
from typing import Any

from vlmhost.base.errors import InputError
from vlmhost.constraints.schema import Schema
from vlmhost.inputs.text import checked

MAX_FIELDS = 100
MAX_NAME = 100  # characters

_TYPES: dict[str, dict[str, Any]] = {
    "text": {"type": ["string", "null"], "maxLength": 200},
    "date": {"type": ["string", "null"], "format": "date"},
    "money": {"type": ["number", "null"], "format": "money"},
    "number": {"type": ["number", "null"]},
    "integer": {"type": ["integer", "null"]},
    "boolean": {"type": "boolean"},
}
_EXAMPLE = "as in shop,date:date,total:money"


def schema_of(fields: str | Sequence[str]) -> Schema:
    """Each field is NAME or NAME:TYPE. A string has them between commas."""
    entries = fields.split(",") if isinstance(fields, str) else fields
    if not isinstance(entries, list | tuple) or not all(isinstance(each, str) for each in entries):
        raise InputError(f"The fields are a string or a list of strings, {_EXAMPLE}.")
    if not 1 <= len(entries) <= MAX_FIELDS:
        raise InputError(f"Give from 1 to {MAX_FIELDS} fields, {_EXAMPLE}, not {len(entries)}.")
    properties: dict[str, Any] = {}
    for entry in entries:
        name, has_type, kind = (part.strip() for part in checked(entry, "A field").partition(":"))
        _check_name(name)
        if name in properties:
            raise InputError(f"The field {name} is given twice. Leave one out.")
        properties[name] = _property(name, kind if has_type else "text")
    schema = Schema({"type": "object", "properties": properties, "required": list(properties)})
    schema.question = _question(list(properties))
    return schema


def _check_name(name: str) -> None:
    if not name:
        raise InputError(f"A field has no name. Check the commas, {_EXAMPLE}.")
    if name.startswith(("{", "[")) or name.endswith(".json"):
        raise InputError(f"--fields takes names, {_EXAMPLE}. Give a JSON Schema with --schema.")
    if len(name) > MAX_NAME or not name.isprintable():
        raise InputError(f"A field's name is one line of at most {MAX_NAME} characters.")


def _property(name: str, kind: str) -> dict[str, Any]:
    if "|" in kind:
        choices = [each.strip() for each in kind.split("|")]
        if not all(choices) or len(set(choices)) < len(choices):
            raise InputError(f"The field {name} has an empty or a repeated choice. Check each |.")
        return {"enum": choices}
    if kind.lower() not in _TYPES:
        raise InputError(
            f"The field {name} has the unknown type '{kind}'. "
            f"Use {', '.join(_TYPES)}, or choices such as 'cash|card'."
        )
    return dict(_TYPES[kind.lower()])


def _question(names: Sequence[str]) -> str:
    *first, last = (name.replace("_", " ") for name in names)
    return f"Give the {', '.join(first)}{' and ' if first else ''}{last}, in JSON."
