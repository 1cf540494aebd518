"""A call's arguments as Qwen3.5 writes them: each value on lines of its own, between tags.

A string has no quotes, so only the schema tells 7 from "7". Other values are JSON. So is a string
with a pattern or a format, since llguidance enforces those only there.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from vlmhost.base.errors import InputError, SchemaError
from vlmhost.constraints.schema_grammar import is_satisfiable, json_rule
from vlmhost.constraints.schema_normal import Node, target
from vlmhost.constraints.schema_validator import validated

MAX_BRANCHES = 256  # of one schema

_END = "\n</parameter>\n"
_PARAMETER = re.compile(rf"<parameter=(.*?)>\n(.*?){_END}", re.DOTALL)
_WITHOUT_END = r"~/(?s:.*)\n<\/parameter>(?s:.*)/"
_PYTHON = {"True": True, "False": False, "None": None}  # as the template writes earlier calls


class XmlArguments:
    def __init__(self, schema: Node, rule: str) -> None:
        self._root = schema
        self._rule = rule
        self._values: dict[str, _Value] = {}  # by their schema's JSON
        self._by_key: dict[str | None, list[_Value]] = {}  # None stands for the unnamed keys
        self.rules: list[str] = []
        objects = [self._object(each) for each in _branches(self._root, self._root)]
        self.rules.append(f"{rule}: {' | '.join(each for each in objects if each)}")

    def read(self, text: str, at: int) -> tuple[str, int]:
        arguments = {}
        while found := _PARAMETER.match(text, at):
            key, written = found.groups()
            readers = self._by_key.get(key) or self._by_key[None]
            arguments[key] = next((v for each in readers for v in each.readings(written)), written)
            at = found.end()
        return json.dumps(arguments), at

    def _object(self, node: Node) -> str | None:
        """Its properties in the schema's order, as llguidance has them in JSON."""
        required, others = node.get("required", ()), node.get("additionalProperties", True)
        named = node.get("properties", {})
        parameters = []
        for key in dict.fromkeys([*named, *required]):
            if value := self._value(key, named.get(key, others)):
                opening = json.dumps(f"<parameter={key}>\n")
                parameters.append(f"({opening} {value}){'' if key in required else '?'}")
            elif key in required:
                return None
        if patterned := node.get("patternProperties"):
            others = {"anyOf": [*patterned.values(), others]}
        if (patterned or not named or "additionalProperties" in node) and (
            value := self._value(None, others)
        ):
            parameters.append(rf"(/<parameter=[^<>\n]+>\n/ {value})*")
        return " ".join(parameters) or '""'

    def _value(self, key: str | None, node: Node | bool) -> str | None:
        """The name of its rule. None if no value fits."""
        whole = {"allOf": [node], "$defs": self._root["$defs"]}
        if node is False or not is_satisfiable(whole):
            return None
        if (source := json.dumps(node)) not in self._values:
            self._values[source] = _Value(whole, f"{self._rule}_{len(self._values)}")
            self.rules += self._values[source].rules
        self._by_key.setdefault(key, []).append(self._values[source])
        return self._values[source].rule


class _Value:
    """One parameter's value, with its closing tag."""

    def __init__(self, schema: Node, rule: str) -> None:
        self.rule = rule
        self._schema = schema
        self._words = {word: value for word, value in _PYTHON.items() if self._fits(value)}
        lengths, in_json = [], []
        for branch in _branches(schema, schema):
            stated = branch.get("type", ["string", "number", "boolean", "null", "array", "object"])
            types = [stated] if isinstance(stated, str) else stated
            if branch.keys() & {"const", "enum"}:
                for value in [branch["const"]] if "const" in branch else branch["enum"]:
                    is_bare = isinstance(value, str) and _END[:-1] not in value
                    self._words[value if is_bare else json.dumps(value)] = value
            elif "string" in types and not branch.keys() & {"pattern", "format"}:
                least, most = branch.get("minLength", 0), branch.get("maxLength")
                lengths.append(f"/(?s:.{{{int(least)},{'' if most is None else int(most)}}})/")
                if rest := [each for each in types if each != "string"]:
                    in_json.append(branch | {"type": rest})
            else:
                in_json.append(branch)
        self._has_bare_text = bool(lengths)

        end = json.dumps(_END)
        options = [json.dumps(word + _END) for word in self._words]
        self.rules = []
        if lengths:
            options.append(f"{rule}_text")
            self.rules.append(
                f"{rule}_text[lazy]: (({' | '.join(lengths)}) & {_WITHOUT_END}) {end}"
            )
        if in_json and is_satisfiable(as_json := schema | {"anyOf": in_json}):
            options.append(f"{rule}_json {end}")
            self.rules.append(f"{rule}_json: {json_rule(as_json)}")
        self.rules.append(f"{rule}: {' | '.join(options)}")

    def readings(self, written: str) -> Iterator[Any]:
        """The values that fit and can be written so, the likeliest first."""
        values = [self._words[written]] if written in self._words else []
        with suppress(ValueError, RecursionError):
            value = json.loads(written, parse_constant=str)
            if not (isinstance(value, str) and self._has_bare_text):
                values.append(value)
        return filter(self._fits, [*values, written])

    def _fits(self, value: object) -> bool:
        try:
            validated(self._schema, json.dumps(value, allow_nan=False))
        except (SchemaError, ValueError):
            return False
        return True


def _branches(root: Node, node: Node) -> list[Node]:
    """The schema's alternatives, each with what the schemas around it ask for."""
    with suppress(RecursionError):  # from a very long "allOf"
        branches = list(islice(_each_branch(root, node), MAX_BRANCHES + 1))
        if len(branches) <= MAX_BRANCHES:
            return branches
    raise InputError(f"A schema among the tools combines over {MAX_BRANCHES} others. Simplify it.")


def _each_branch(root: Node, node: Node | bool) -> Iterator[Node]:
    if isinstance(node, bool):
        yield from [{}] * node
        return
    outer = {keyword: value for keyword, value in node.items() if keyword != "$defs"}
    if "$ref" in outer:
        inner = [target(root, outer.pop("$ref"))]
    elif "anyOf" in outer:
        inner = outer.pop("anyOf")
    elif outer.get("allOf"):
        inner, outer["allOf"] = outer["allOf"][:1], outer["allOf"][1:]
    else:
        outer.pop("allOf", None)
        yield outer
        return
    for each in inner:
        for branch in _each_branch(root, each):
            yield from _each_branch(root, _merged(outer, branch))


def _merged(outer: Node, inner: Node) -> Node:
    """This may allow more than both do. The validator sees to the difference."""
    merged = outer | inner
    if "required" in outer:
        merged["required"] = [*outer["required"], *inner.get("required", ())]
    if "properties" in outer:
        merged["properties"] = outer["properties"] | inner.get("properties", {})
    return merged
