"""From the values of --choices, --schema and --fields to a constraint."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vlmhost.base.errors import InputError
from vlmhost.constraints.calls import TaggedCalls
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.field_list import schema_of
from vlmhost.constraints.pattern import Pattern
from vlmhost.constraints.schema import PydanticModel, Schema

Constraint = Choices | Schema | Pattern | TaggedCalls | None

ChoicesSource = Choices | Sequence[str] | str
"""A string has them between commas."""

SchemaSource = Schema | PydanticModel | Mapping[str, Any] | str | os.PathLike[str]
"""A string is JSON if it begins like JSON and names no file, and otherwise a file's path."""

FieldsSource = Sequence[str] | str
"""Each is NAME or NAME:TYPE. A string has them between commas."""


def parse_constraint(
    choices: ChoicesSource | None,
    schema: SchemaSource | None,
    stop: Sequence[str],
    fields: FieldsSource | None = None,
) -> Constraint:
    if fields is not None:
        if choices is not None or schema is not None:
            raise InputError("Fields make their own schema. Leave out the choices or the schema.")
        schema = schema_of(fields)
    if choices is not None and schema is not None:
        raise InputError("Choices and a schema exclude each other. Give one of them.")
    if stop and (choices is not None or schema is not None):
        raise InputError("A stop string would cut a choice or a schema's answer. Leave it out.")
    if isinstance(choices, str):
        return Choices.parse(choices)
    if choices is not None:
        return choices if isinstance(choices, Choices) else Choices(tuple(choices))
    return schema if schema is None or isinstance(schema, Schema) else _schema(schema)


def question_of(constraint: Constraint) -> str | None:
    """What to ask if the user gives no question."""
    return constraint.question if isinstance(constraint, Schema) else None


def _schema(source: PydanticModel | Mapping[str, Any] | str | os.PathLike[str]) -> Schema:
    if isinstance(source, str) and source.lstrip().startswith(("{", "[")):
        is_file = os.path.exists(source)  # noqa: PTH110  (this one never raises)
        return Schema.from_file(Path(source)) if is_file else Schema.from_json(source)
    if isinstance(source, str | os.PathLike):
        return Schema.from_file(Path(source))
    return Schema.from_model(source) if isinstance(source, PydanticModel) else Schema(source)
