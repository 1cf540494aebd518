"""Calls to functions, with arguments that fit their schemas, and how to read them from an answer.

Qwen3 and Qwen3-VL write a call as JSON between two tags, and Qwen3.5 as XML between the same tags.
A model that knows no tools writes one call as its whole answer, in JSON.
"""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vlmhost.base.errors import InputError, SchemaError
from vlmhost.constraints.schema import Schema
from vlmhost.modelfile.tool_calls import END, START, Call, CallSyntax, Function
from vlmhost.protocol import Masker

if TYPE_CHECKING:
    from vlmhost.constraints.schema_guard import Vocabulary
    from vlmhost.families.qwen3_5.call_xml import XmlArguments

_JSON_HEAD = re.compile(rf'\n?{START}\n{{"name": "(.*?)", "arguments": \s*')
_JSON_TAIL = re.compile(rf"\s*}}\n{END}")
_XML_HEAD = re.compile(rf"\n?{START}\n<function=(.*?)>\n")
_XML_TAIL = re.compile(rf"</function>\n{END}")


class PlainCall:
    """For a model that knows no tools."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self._schemas = {function.name: _schema_of(function) for function in functions}
        options = [self._option(number, name) for number, name in enumerate(self._schemas)]
        self.schema = Schema({"anyOf": options}, "the tools")

    def parse(self, text: str) -> list[Call]:
        """Raises SchemaError for a misfit."""
        call = self.schema.parse(text, "stop")
        return [_checked(call["name"], json.dumps(call["arguments"]), self._schemas)]

    def _option(self, number: int, name: str) -> dict[str, Any]:
        # With an "$id" of its own, its references still start from its own root.
        arguments = self._schemas[name].enforced | {"$id": f"urn:function:{number}"}
        properties = {"name": {"const": name}, "arguments": arguments}
        closed = {"required": list(properties), "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}


class TaggedCalls:
    """An answer of calls. Unless one `is_required`, it may have text first, or be only text.

    With an `instead` schema, an answer that has no calls is JSON that fits it. Nothing is compiled
    before the first mask, by when the functions are known to fit into the context.
    """

    def __init__(
        self,
        functions: Sequence[Function],
        syntax: CallSyntax,
        *,
        is_required: bool,
        parallel: bool,
        instead: Schema | None = None,
    ) -> None:
        self._functions = functions
        self._syntax = syntax
        self._is_required = is_required
        self._parallel = parallel
        self._instead = instead

    def masker(self, vocabulary: "Vocabulary") -> Masker:
        """The masks for one answer."""
        from vlmhost.constraints.schema_grammar import lark_matcher, next_mask
        from vlmhost.constraints.schema_normal import UnusableSchemaError

        matcher = lark_matcher(vocabulary.tokenizer, self._grammar)

        def allowed() -> bytes:
            try:
                return next_mask(matcher)
            except UnusableSchemaError as error:
                raise InputError(f"Cannot use the tools: {error}.") from None

        first = allowed()

        def mask(last: int | None) -> bytes:
            if last is None:
                return first
            matcher.consume_token(last)
            return allowed()

        return mask

    def parse(self, text: str) -> list[Call]:
        """The whole calls in an answer from its first tag on. Raises SchemaError for a misfit."""
        is_xml = self._syntax.is_xml
        head, tail = (_XML_HEAD, _XML_TAIL) if is_xml else (_JSON_HEAD, _JSON_TAIL)
        calls, at = [], 0
        while begun := head.match(text, at):
            name = begun[1]
            read = self._xml[name].read if is_xml else json.JSONDecoder().raw_decode
            try:
                arguments, at = read(text, begun.end())
            except (ValueError, RecursionError):  # it was cut
                break
            if not (ended := tail.match(text, at)):
                break
            written = json.dumps(arguments) if is_xml else text[begun.end() : at]
            calls.append(_checked(name, written, self._schemas))
            at = ended.end()
        return calls

    @cached_property
    def _schemas(self) -> dict[str, Schema]:
        return {function.name: _schema_of(function) for function in self._functions}

    @cached_property
    def _xml(self) -> dict[str, "XmlArguments"]:
        from vlmhost.families.qwen3_5.call_xml import XmlArguments

        schemas = enumerate(self._schemas.items())
        return {name: XmlArguments(schema, f"f{number}") for number, (name, schema) in schemas}

    @cached_property
    def _grammar(self) -> str:
        """In llguidance's dialect of Lark, whose strings are JSON's."""
        from vlmhost.constraints.schema_grammar import json_rule

        rules, options = [], []
        for number, (name, schema) in enumerate(self._schemas.items()):
            if self._syntax.is_xml:
                before, after = f"\n<function={name}>\n", "</function>\n"
                rules += self._xml[name].rules
            else:
                before, after = f'\n{{"name": "{name}", "arguments": ', "}\n"
                rules.append(f"f{number}: {json_rule(schema.enforced)}")
            options.append(f"{json.dumps(before)} f{number} {json.dumps(after)}")
        if self._is_required:
            start = "calls"
        elif self._instead:
            start = f'calls | " "? value\nvalue: {json_rule(self._instead.enforced)}'
        else:
            start = f"TEXT? calls?\nTEXT: /(?s:.+)/ & ~/(?s:.*){START}(?s:.*)/"
        more = r'("\n" call)* "\n"?' if self._parallel else ""
        call = f"<[{self._syntax.start}]> ({' | '.join(options)}) <[{self._syntax.end}]>"
        return "\n".join([f"start: {start}", f"calls: call {more}", f"call: {call}", *rules])


def _checked(name: str, arguments: str, schemas: dict[str, Schema]) -> Call:
    try:
        return Call(name, schemas[name].parse(arguments, "stop"))
    except SchemaError as error:
        raise SchemaError(f"The model called {name}. {error}") from None


def _schema_of(function: Function) -> Schema:
    return Schema(_parameters(function), f"the parameters of {function.name}")


def _parameters(function: Function) -> dict[str, Any]:
    """Clients leave out "type", and say "no arguments" with an object that would allow any."""
    stated = function.parameters or {}
    if stated.get("type", "object") not in ("object", ["object"]):
        raise InputError(f'The parameters of {function.name} must have the "type" "object".')
    others = {"$ref", "allOf", "anyOf", "oneOf", "patternProperties", "propertyNames"}
    is_empty = not (stated.get("properties") or stated.get("required") or stated.keys() & others)
    return {"type": "object"} | ({"additionalProperties": False} if is_empty else {}) | stated
