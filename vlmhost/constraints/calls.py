"""Calls to functions, with arguments that fit their schemas, and how to read them from an answer.

A model that was trained on tools writes each call between two tags, in its family's format.
A model that knows no tools writes one call as its whole answer, in JSON.
"""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vlmhost.base.errors import InputError, SchemaError
from vlmhost.constraints.masking import GrammarMatcher, masker_of
from vlmhost.constraints.schema import Schema
from vlmhost.modelfile.tool_calls import Arguments, Call, CallSyntax, Function
from vlmhost.protocol import Masker

if TYPE_CHECKING:
    from llguidance import LLMatcher

    from vlmhost.constraints.schema_guard import Vocabulary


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
        self._format = syntax.format
        self._is_required = is_required
        self._parallel = parallel
        self._instead = instead

    @property
    def start_tag(self) -> str:
        return self._format.start

    def masker(self, vocabulary: "Vocabulary") -> Masker:
        """The masks for one answer."""
        from vlmhost.constraints.schema_grammar import lark_matcher, next_mask
        from vlmhost.constraints.schema_normal import UnusableSchemaError

        def allowed(matcher: "LLMatcher") -> bytes:
            try:
                return next_mask(matcher)
            except UnusableSchemaError as error:
                raise InputError(f"Cannot use the tools: {error}.") from None

        tokenizer = vocabulary.tokenizer
        return masker_of(lambda: GrammarMatcher(lark_matcher(tokenizer, self._grammar), allowed))

    def parse(self, text: str) -> list[Call]:
        """The whole calls in an answer from its first tag on. Raises SchemaError for a misfit."""
        form = self._format
        before, after = re.escape(form.start + form.before_name), re.escape(form.after_name)
        head, tail = re.compile(rf"\n?{before}(.*?){after}"), form.after_arguments + form.end
        calls, at = [], 0
        while found := head.match(text, at):
            name = found[1]
            try:
                arguments, at = self._arguments[name].read(text, found.end())
            except (ValueError, RecursionError):  # it was cut
                break
            if not text.startswith(tail, at):
                break
            calls.append(_checked(name, arguments, self._schemas))
            at += len(tail)
        return calls

    @cached_property
    def _schemas(self) -> dict[str, Schema]:
        return {function.name: _schema_of(function) for function in self._functions}

    @cached_property
    def _arguments(self) -> dict[str, Arguments]:
        make = self._format.arguments or _JsonArguments
        schemas = enumerate(self._schemas.items())
        return {name: make(schema.enforced, f"f{number}") for number, (name, schema) in schemas}

    @cached_property
    def _grammar(self) -> str:
        """In llguidance's dialect of Lark, whose strings are JSON's."""
        from vlmhost.constraints.schema_grammar import json_rule

        form = self._format
        rules: list[str] = []
        options = []
        for number, (name, arguments) in enumerate(self._arguments.items()):
            rules += arguments.rules
            before = form.before_name + name + form.after_name
            options.append(f"{json.dumps(before)} f{number} {json.dumps(form.after_arguments)}")
        if self._is_required:
            start = "calls"
        elif self._instead:
            start = f'calls | " "? value\nvalue: {json_rule(self._instead.enforced)}'
        else:
            tag = re.escape(form.start).replace("/", r"\/")
            start = f"TEXT? calls?\nTEXT: /(?s:.+)/ & ~/(?s:.*){tag}(?s:.*)/"
        more = r'("\n" call)* "\n"?' if self._parallel else ""
        call = f"<[{self._syntax.start}]> ({' | '.join(options)}) <[{self._syntax.end}]>"
        return "\n".join([f"start: {start}", f"calls: call {more}", f"call: {call}", *rules])


class _JsonArguments:
    def __init__(self, schema: dict[str, Any], rule: str) -> None:
        self._schema = schema
        self._rule = rule

    @property
    def rules(self) -> list[str]:
        from vlmhost.constraints.schema_grammar import json_rule

        return [f"{self._rule}: {json_rule(self._schema)}"]

    def read(self, text: str, at: int) -> tuple[str, int]:
        start = _after_space(text, at)
        _, end = json.JSONDecoder().raw_decode(text, start)
        return text[start:end], _after_space(text, end)


def _after_space(text: str, at: int) -> int:
    return len(text) - len(text[at:].lstrip())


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
