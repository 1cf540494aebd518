"""The single values of a JSON answer, each with what the schema allows in its place."""

import json
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from vlmhost.base.errors import SchemaError
from vlmhost.constraints.schema_normal import Node, alternatives
from vlmhost.constraints.schema_validator import validated

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Number:
    """As it is written, since a float would turn 9.00 into 9.0."""

    digits: str


Value = Number | str | bool | None


@dataclass(frozen=True)
class Leaf:
    path: Path
    value: Value
    start: int  # in the answer's text, as `write` has it
    root: Node
    schemas: list[Any]  # empty if the schema does not speak of it

    @property
    def name(self) -> str:
        """As in items[0].price."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".") or "$"

    @property
    def keys(self) -> list[str]:
        return [step for step in self.path if isinstance(step, str)]

    @property
    def is_in_array(self) -> bool:
        return len(self.keys) < len(self.path)

    def outer(self, depth: int) -> "Leaf":
        """A null in the place of an object or an array that it is in."""
        path = self.path[:depth]
        return Leaf(path, None, self.start, self.root, _schemas_at(self.root, path))

    @cached_property
    def options(self) -> list[Node]:
        return alternatives(self.root, self.schemas)

    @property
    def types(self) -> set[str]:
        return {each for node in self.options for each in types_of(node)}

    @property
    def formats(self) -> set[str]:
        return {node["format"] for node in self.options if "format" in node}

    def accepts(self, value: Value) -> bool:
        if not self.schemas:
            return False
        try:
            validated({"anyOf": self.schemas, "$defs": self.root["$defs"]}, spelling(value))
        except SchemaError:
            return False
        return True


def types_of(node: Node) -> list[str]:
    types = node.get("type", [])
    return [types] if isinstance(types, str) else types


def read(text: str) -> Any:
    return json.loads(text, parse_int=Number, parse_float=Number)


def spelling(value: Value) -> str:
    return value.digits if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def leaves_of(tree: Any, root: Node) -> list[Leaf]:
    leaves, at = [], 0
    for piece in _pieces(tree, ()):
        if not isinstance(piece, str):
            path, value = piece
            leaves.append(Leaf(path, value, at, root, _schemas_at(root, path)))
            piece = spelling(value)
        at += len(piece)
    return leaves


def write(tree: Any, changes: Mapping[Path, Value]) -> str:
    """On one line, as `json.dumps` would."""
    pieces = _pieces(tree, (), changes)
    return "".join(p if isinstance(p, str) else spelling(changes.get(*p)) for p in pieces)


def _pieces(
    tree: Any, path: Path, ends: Container[Path] = ()
) -> Iterator[str | tuple[Path, Value]]:
    """The syntax, and between it each leaf. What lies at one of the `ends` counts as a leaf."""
    if path in ends or not isinstance(tree, dict | list):
        yield path, tree
        return
    members: Iterable[tuple[Any, Any]] = tree.items() if isinstance(tree, dict) else enumerate(tree)
    opening, closing = ("{", "}") if isinstance(tree, dict) else ("[", "]")
    yield opening
    for index, (step, inner) in enumerate(members):
        yield ", " * bool(index) + (f"{spelling(step)}: " if isinstance(step, str) else "")
        yield from _pieces(inner, (*path, step), ends)
    yield closing


def _schemas_at(root: Node, path: Path) -> list[Any]:
    schemas: list[Any] = [root]
    for step in path:
        inner = []
        for node in alternatives(root, schemas):
            if isinstance(step, str):
                inner.append(node.get("properties", {}).get(step, node.get("additionalProperties")))
            else:
                first = node.get("prefixItems", ())
                inner.append(first[step] if step < len(first) else node.get("items"))
        schemas = [each for each in inner if isinstance(each, dict)]
    return schemas
