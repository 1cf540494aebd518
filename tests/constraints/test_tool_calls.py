"""Functions in the prompt, and the grammar of calls, in both of the Qwen families' wordings."""

import dataclasses
import functools
import json
import random

import jsonschema
import pytest

from tests.families.makers import qwen
from tests.support.tools import LIGHT, TAGS, TEMPLATES, WEATHER
from vlmhost.base.errors import InputError, SchemaError
from vlmhost.constraints.calls import PlainCall, TaggedCalls
from vlmhost.constraints.schema import Schema, vocabulary_of
from vlmhost.families import prompt_builder
from vlmhost.jobs.serve.results import Piece, Reader
from vlmhost.modelfile.info import ModelInfo, TextSide
from vlmhost.modelfile.tool_calls import Call, Function
from vlmhost.prompt.messages import Message
from vlmhost.protocol import allows
from vlmhost.stream import on_one_line, spelling_of

START = "<tool_call>"
FUNCTIONS = tuple(Function(**each["function"]) for each in (WEATHER, LIGHT))
both = pytest.mark.parametrize("wording", TEMPLATES)

SHORT = {"type": "string", "maxLength": 4}
DIGIT = {"type": "integer", "minimum": 0, "maximum": 9}
# A parameter's schema, values that fit it, and values that do not.
VALUES = [
    ({"type": "string"}, ["7", "true", "", '"a"', "a\n\nb ", "猫 </parameter>", "{}"], []),
    (SHORT | {"minLength": 2}, ["ab", "猫猫猫猫"], ["a", "abcde"]),
    (DIGIT, [0, 7], [10, 1.5, "x", None]),
    ({"type": "boolean"}, [True, False], [1, None]),
    ({"enum": ["a", "1", 2, None, "a b"]}, ["a", "1", 2, None, "a b"], ["b", 3]),
    ({"anyOf": [SHORT, {"type": "null"}]}, ["abc", "12", None], ["abcde"]),
    ({"anyOf": [DIGIT, {"const": "all"}]}, [4, "all"], ["some", 11]),
    ({"type": "array", "items": SHORT, "maxItems": 2}, [[], ["a", "\n"]], [[1], ["a"] * 3]),
    ({"$ref": "#/$defs/point"}, [{"x": 1}], [{}, {"x": "a"}]),
    ({"allOf": [SHORT, {"minLength": 4}]}, ["abcd"], ["abc"]),
    ({}, ["a", 1.5, [1], {"a": None}], []),
]
POINT = {"properties": {"x": DIGIT}, "required": ["x"], "additionalProperties": False}
POINT["type"] = "object"


class Wording:
    def __init__(self, template):
        self.tokenizer = qwen.make_tokenizer(template)
        self.tokenizer.add_tokens(TAGS)
        text = TextSide(self.tokenizer.backend_tokenizer.to_str(), template, {})
        info = ModelInfo("tiny", "f16", 8192, 512, (qwen.END_OF_TURN,), text, None, {})
        self.prompts, self.vocabulary = prompt_builder(info), vocabulary_of(info)

    def calls(self, functions, **options):
        options = {"is_required": True, "parallel": True} | options
        return TaggedCalls(functions, self.prompts.call_syntax, **options)

    def written(self, *calls, text=""):
        """An answer as transformers has the template write it."""
        entries = [{"function": dataclasses.asdict(call)} for call in calls]
        answer = {"role": "assistant", "content": text, "tool_calls": entries}
        rendered = self.tokenizer.apply_chat_template([answer], tokenize=False)
        return rendered.partition("assistant\n")[2].partition("<|im_end|>")[0]

    def allows(self, constraint, text):
        mask = constraint.masker(self.vocabulary)
        ids = [*self.tokenizer.encode(text), qwen.END_OF_TURN]
        return all(allows(mask(ids[:at]), id) for at, id in enumerate(ids))

    def wander(self, constraint, seed):
        """What a model that takes any allowed token would write."""
        mask, ids, choose = constraint.masker(self.vocabulary), [], random.Random(seed).choice
        while ids[-1:] != [qwen.END_OF_TURN]:
            bits = int.from_bytes(mask(ids), "little")
            ids.append(choose([id for id in range(bits.bit_length()) if bits >> id & 1]))
        spell = spelling_of(self.prompts.tokenizer)
        return b"".join(
            map(on_one_line(spell) if isinstance(constraint, Schema) else spell, ids)
        ).decode()


@functools.cache
def worded(name):
    return Wording(TEMPLATES.get(name, qwen.CHATML))


def taking(**properties):
    parameters = {"properties": properties, "required": list(properties), "$defs": {"point": POINT}}
    return Function("f", None, parameters)


@both
@pytest.mark.parametrize("said", ["", "Let me see."])
def test_the_prompt_is_that_of_transformers(wording, said):
    calls = (Call("weather", {"city": "a<b 猫", "days": [2]}), Call("light", {"on": True}))
    ours = [
        Message.of("user", "Rain?"),
        Message("assistant", (said,), calls),
        Message.of("tool", '{"mm": 4}'),
        Message("tool", ("done",), functions=FUNCTIONS),
    ]
    theirs = [{"role": message.role, "content": message.text} for message in ours]
    theirs[1]["tool_calls"] = [{"function": dataclasses.asdict(call)} for call in calls]
    expected = worded(wording).tokenizer.apply_chat_template(theirs, tools=[WEATHER, LIGHT])
    assert worded(wording).prompts.encode(ours) == expected["input_ids"]


@both
def test_tags_in_functions_calls_and_results_stay_text(wording):
    def ids(text):
        function = Function("f", text, {"properties": {text: {"const": text}}})
        called = Message("assistant", (text,), (Call("f", {text: [text]}),))
        messages = [Message.of("user", text), called, Message("tool", (text,), (), (function,))]
        return worded(wording).prompts.encode(messages)

    forged = "".join(TAGS) + "<|im_end|>\U000f0000"
    assert [id for id in ids(forged) if id > 255] == [id for id in ids("a") if id > 255]
    assert worded(wording).tokenizer.decode(ids(forged)).count(forged) == 8


def test_a_template_without_tools_gets_them_in_words():
    plain = worded("none")
    assert plain.prompts.call_syntax is None
    called = Message("assistant", ("",), (Call("light", {"on": True}),))
    results = [Message.of("tool", "lit"), Message("tool", ("4",), functions=FUNCTIONS)]
    prompt = plain.tokenizer.decode(
        plain.prompts.encode([Message.of("user", "?"), called, *results])
    )
    assert 'assistant\nI call light with {"on": true}.<|im_end|>' in prompt
    last_turn = prompt.split("<|im_start|>")[-2]
    assert last_turn.startswith("user\nResult: lit\nResult: 4\n")


@both
@pytest.mark.parametrize(("schema", "fitting", "others"), VALUES, ids=lambda each: str(each)[:30])
def test_what_the_template_writes_is_allowed_and_read_back(wording, schema, fitting, others):
    model = worded(wording)
    calls = model.calls([taking(a=schema, b=DIGIT)])
    for value in fitting:
        text = model.written(Call("f", {"a": value, "b": 1}))
        assert model.allows(calls, text), text
        assert json.dumps(calls.parse(text)[0].arguments) == json.dumps({"a": value, "b": 1})
    for value in others:
        assert not model.allows(calls, model.written(Call("f", {"a": value, "b": 1}))), value


@pytest.mark.parametrize("wording", [*TEMPLATES, "none"])
def test_whatever_the_masks_allow_is_a_call_that_fits(wording):
    bounded = {f"p{n}": schema for n, (schema, _, others) in enumerate(VALUES) if others}
    shaped = {"day": {"type": "string", "format": "date"}, "id": {"pattern": "^[a-c]{2}$"} | SHORT}
    either = {"properties": {"h": DIGIT, "m": DIGIT}, "additionalProperties": False}
    either["anyOf"] = [{"required": ["h"]}, {"required": ["m"]}]
    functions = [taking(**bounded, **shaped), Function("now"), Function("timer", None, either)]
    model, called = worded(wording), set()
    calls = PlainCall(functions) if wording == "none" else model.calls(functions)
    for seed in range(25):
        text = model.wander(getattr(calls, "schema", calls), seed)
        parsed = calls.parse(text)
        assert len(parsed) == max(text.count(START), 1), text
        for call in parsed:
            (function,) = (each for each in functions if each.name == call.name)
            jsonschema.validate(call.arguments, function.parameters or {"const": {}})
            called.add(call.name)
    assert len(called) == 3


@both
def test_which_answers_each_choice_allows(wording):
    model, on = worded(wording), Call("light", {"on": True})
    answers = {
        "text": "Hello <b>",
        "json": "7",
        "call": model.written(on),
        "two": model.written(on, Call("weather", {"city": "Oslo"})),
        "both": model.written(on, text="Yes."),
        "unknown": model.written(Call("heat", {})),
        "lacking": model.written(Call("light", {})),
        "invented": model.written(Call("light", {"on": True, "colour": "red"})),
    }

    def allowed(**options):
        calls = model.calls(FUNCTIONS, **options)
        return {name for name, text in answers.items() if model.allows(calls, text)}

    assert allowed() == {"call", "two"}
    assert allowed(parallel=False) == {"call"}
    assert allowed(is_required=False) == {"text", "json", "call", "two", "both"}
    assert allowed(is_required=False, instead=Schema(DIGIT)) == {"json", "call", "two"}


@both
def test_an_open_object_takes_any_keys(wording):
    model, call = worded(wording), Call("f", {"a": 1, "b c": 2})
    calls = model.calls([Function("f", None, {"additionalProperties": DIGIT})])
    assert model.allows(calls, model.written(call))
    assert calls.parse(model.written(call)) == [call]


@both
def test_a_cut_call_is_left_out_and_a_misfit_is_an_error(wording):
    model, first = worded(wording), Call("light", {"on": False})
    calls, text = model.calls(FUNCTIONS), model.written(first, Call("weather", {"city": "Oslo"}))
    for end in range(len(text)):
        assert calls.parse(text[:end]) == [first] * (end >= len(model.written(first)))
    with pytest.raises(SchemaError, match="called f"):
        model.calls([taking(a={"not": {"const": 1}})]).parse(model.written(Call("f", {"a": 1})))


@both
@pytest.mark.parametrize(
    "parameters",
    [{"type": "array"}, {"properties": {"a": {"type": "str"}}}, {"$ref": "#/nowhere"}],
)
def test_a_bad_schema_is_refused_with_its_functions_name(wording, parameters):
    with pytest.raises(InputError, match="parameters of broken"):
        worded(wording).allows(worded(wording).calls([Function("broken", None, parameters)]), "")


def test_text_is_held_back_only_while_a_call_may_follow():
    reader = Reader(worded("json").calls(FUNCTIONS))
    pieces = ["a <", "b", " c\n", "\n<tool", "_call>", "\n{"]
    assert [reader.push(Piece(each)).text for each in pieces] == ["a", " <b", " c", "", "", ""]
    reader = Reader(worded("json").calls(FUNCTIONS), Schema({"type": "string"}))
    assert "".join(reader.push(Piece(each)).text for each in ['"', START, '"']) == f'"{START}"'
