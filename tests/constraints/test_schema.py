"""--schema, judged by the jsonschema package."""

import json
import re
import string
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, field_validator

from tests.support.families import converted
from tests.support.running import CAT, OFFLINE, vlmhost
from vlmhost import InputError, SchemaError, Session
from vlmhost.constraints.schema import Schema, vocabulary_of
from vlmhost.stream import on_one_line

WORD = {"type": "string", "maxLength": 8}
SMALL = {"type": "number", "exclusiveMinimum": 0, "maximum": 0.5}
ANIMAL = {
    "type": "object",
    "properties": {"animal": WORD, "legs": {"type": "integer", "minimum": 0, "maximum": 8}},
    "required": ["animal", "legs"],
    "additionalProperties": False,
}
SCHEMAS = [
    ANIMAL,
    {"enum": ["猫", 'a "b"', None, 3.5, [1], "<end_of_utterance>"]},
    {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 4},
    {"type": "string", "pattern": "^[A-Z]{2}-[0-9]{3}$"},
    {"type": "string", "minLength": 3, "maxLength": 5},
    {"type": "string", "format": "date"},
    {"type": "integer", "exclusiveMinimum": -30, "maximum": 30, "multipleOf": 7},
    {"type": "array", "items": {"$ref": "#/$defs/const"}, "maxItems": 3, "$defs": {"const": SMALL}},
    {"const": SMALL},
    {"anyOf": [{"type": "null"}, {"$ref": "#/$defs/word"}], "$defs": {"word": WORD}},
    {"type": "array", "prefixItems": [WORD, {"const": 1}], "items": False, "minItems": 2},
    {**ANIMAL, "x-guidance": {"whitespace_flexible": True, "key_separator": "="}},
    # As zod 4 writes z.record() and .startsWith(), and pydantic 2.12 a Decimal.
    {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "propertyNames": {"type": "string", "pattern": "^[ab]$"},
        "additionalProperties": {"type": "boolean"},
        "minProperties": 2,
    },
    {"type": "string", "format": "starts_with", "pattern": "^INV.*", "maxLength": 6},
    {"type": "string", "pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$", "maxLength": 3},
    # A repeat is barred as soon as nothing else can follow, however early that is.
    {"type": "array", "items": {"enum": ["red", "reddish", 1, 12]}, "uniqueItems": True},
    {
        "type": "array",
        "items": {"type": "array", "items": {"type": "boolean"}, "maxItems": 1},
        "uniqueItems": True,
        "minItems": 3,
    },
    {"type": "integer", "minimum": 10**15},
    {"oneOf": [{"type": "null"}, WORD]},
]
SET = {"type": "array", "uniqueItems": True}
NEVER = {"type": "boolean", "not": {"type": "boolean"}}


class Colour(Enum):
    RED = "red"
    GREEN = "green"


class Tagged(BaseModel):
    tags: set[str]


class Counted(BaseModel):
    counts: dict[Colour, int]


class Receipt(BaseModel):
    total: Decimal
    tags: Annotated[set[Literal["food", "drink", "fuel"]], Field(min_length=2)]
    counts: dict[Colour, bool]


@pytest.fixture
def animal(tmp_path):
    (tmp_path / "animal.json").write_text(json.dumps(ANIMAL, indent=2))
    return tmp_path / "animal.json"


def test_every_finished_answer_validates(speaking):
    with Session(speaking(string.printable + "é猫"), local=True) as session:
        for schema in SCHEMAS:
            for seed in range(10):
                session.clear()
                answer = session.ask("?", schema=schema, temp=1.5, seed=seed)
                assert answer.finish_reason == "stop"
                assert "\n" not in answer.text
                formats = jsonschema.FormatChecker()
                jsonschema.validate(json.loads(answer.text), schema, format_checker=formats)


def test_a_pydantic_model_comes_back_as_an_instance(speaking):
    parsed = 0
    with Session(speaking(string.printable), local=True) as session:
        for seed in range(5):
            session.clear()
            answer = session.ask("?", schema=Receipt, temp=1.5, seed=seed, max_tokens=999)
            jsonschema.validate(json.loads(answer.text), Receipt.model_json_schema())
            assert list(json.loads(answer.text)) == ["total", "tags", "counts"]
            if answer.schema_error:  # by its schema, a Decimal is any string or number
                assert re.search("total: .* valid decimal|too large a number", answer.schema_error)
            else:
                assert answer.parsed == Receipt.model_validate_json(answer.text)
                parsed += 1
    assert parsed


def test_an_answer_that_does_not_fit_is_not_parsed(session):
    class Picky(BaseModel):
        sure: bool

        @field_validator("sure")
        @classmethod
        def refuse(cls, _):
            raise ValueError("never")

    for options, phrase in (
        ({"schema": NEVER}, "should not be valid"),
        ({"schema": Picky}, r"at \$.sure: Value error, never"),
        ({"schema": ANIMAL, "max_tokens": 2}, "unfinished"),
    ):
        answer = session.ask("?", **options)
        with pytest.raises(SchemaError, match=phrase) as error:
            _ = answer.parsed
        assert answer.schema_error == str(error.value)
    answer = session.ask("?", schema={"const": None})
    assert (answer.parsed, answer.schema_error) == (None, None)


def test_status_0_means_valid_and_a_schema_can_be_inline(ask):
    assert ask("Hi", "--schema", ' {"const": 7}').ok().stdout == "7\n"
    done = ask("Hi", "--json", "--schema", json.dumps(NEVER))
    assert (done.status, done.records[0]["finish_reason"]) == (1, "stop")
    assert done.records[0]["schema_error"] in done.stderr


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"type": "number", "multipleOf": 0.01}, "0.07", "0.075"),
        ({"type": "number"}, "1e9", "1e999"),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, "1", "0"),
        ({"items": [{"const": 1}], "additionalItems": False}, "[1]", "[1, 1]"),
        ({"type": "object", "dependencies": {"a": ["b"]}}, '{"b": 1}', '{"a": 1}'),
        ({"type": "array", "contains": {"const": 1}}, "[2, 1]", "[2]"),
        ({"type": "array", "uniqueItems": True}, "[1, 2]", "[1, 1.0]"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "1.5", "1"),
        ({"type": "string", "format": "date"}, '"2024-02-29"', '"2023-02-29"'),
        ({"type": "string", "pattern": r"^\p{Lu}\u{e9}\b"}, '"Ré"', '"ré"'),
        ({"type": "object", "patternProperties": {"a": WORD, "b": WORD}}, '{"c": 1}', '{"b": 1}'),
        ({"items": {"$ref": "#a"}, "$defs": {"x": {"$anchor": "a", **WORD}}}, '["a"]', "[1]"),
        ({"type": "array", "items": {"$ref": "#"}}, "[[], [[]]]", "[[1]]"),
    ],
)
def test_the_whole_schema_is_checked_afterwards(schema, valid, invalid):
    assert Schema(schema).parse(valid, "stop") == json.loads(valid)
    with pytest.raises(SchemaError):
        Schema(schema).parse(invalid, "stop")


def test_an_object_stays_open_where_another_part_needs_that(session):
    first = {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"]}
    second = {"properties": {"b": {"const": 2}}, "required": ["b"], "maxProperties": 2}
    assert session.ask("?", schema={"allOf": [first, second]}).parsed == {"a": 1, "b": 2}


def written(schema, text, session):
    """As much of `text` as the masks let a model write, a byte at a time, as the user gets it."""
    vocabulary = vocabulary_of(session.model.info)
    mask, spell = Schema(schema).masker(vocabulary), on_one_line(vocabulary.spellings.__getitem__)
    answer, ids = b"", []
    for byte in text.encode():
        (id,) = vocabulary.ids[bytes([byte])]
        if not int.from_bytes(mask(ids), "little") >> id & 1:
            break
        answer, ids = answer + spell(id), [*ids, id]
    return answer.decode()


@pytest.mark.parametrize(
    ("schema", "wanted", "got"),
    [
        (ANIMAL, '{\n  "animal": "a",\n  "legs": 4,}', '{"animal": "a", "legs": 4}'),
        (ANIMAL, '{"animal": "a", "legs": 4,"more"', '{"animal": "a", "legs": 4'),
        ({"type": "array"}, "[,]", "["),
        ({"type": "array"}, "[\n\n1]", "["),
        ({"type": "integer"}, "1" * 30, "1" * 20),
        ({"type": "object"}, '{"a": {"a": 1}, "a": 2}', '{"a": {"a": 1}, "a'),
        (SET, '["a", "b", "a"]', '["a", "b", "a'),
        (SET, '["a", "a b", "a c", "a d", "ab", "abc", "abcd", "abcde", "e"]', None),
        (
            SET,
            '["a", "a b", "a b c", "a b d", "a b e",]',
            '["a", "a b", "a b c", "a b d", "a b e"]',
        ),
    ],
)
def test_what_a_model_may_write(session, schema, wanted, got):
    assert written(schema, wanted, session) == (got or wanted)


def test_line_breaks_are_taken_out_of_an_answer():
    value = {"a, b": ['c\\": \n', 1, {}], "d\\": None}
    pretty = json.dumps(value, indent=2).encode()
    spell = on_one_line(lambda at: pretty[at : at + 3])
    assert b"".join(map(spell, range(0, len(pretty), 3))).decode() == json.dumps(value)


@pytest.mark.parametrize("family", ["moondream", "tinyllama", "llama-2", "llama-3"])
def test_other_kinds_of_tokenizer(family, runner):
    with Session(converted(family), local=True) as session:
        for seed in range(5):
            session.clear()
            answer = session.ask("What?", schema=ANIMAL, temp=1, seed=seed, max_tokens=80)
            jsonschema.validate(json.loads(answer.text), ANIMAL)
        session.clear()
        assert session.ask("What?", choices=["a cat", "猫"]).text in ("a cat", "猫")


def test_a_schema_as_people_save_it(ask, animal):
    clean = ask("-i", CAT, "-n99", "--schema", animal).ok().stdout
    jsonschema.validate(json.loads(clean), ANIMAL)
    for encoding in ("utf-8-sig", "utf-16"):
        animal.write_text(json.dumps(ANIMAL, indent=2), encoding=encoding, newline="\r\n")
        assert ask("-i", CAT, "-n99", "--schema", animal).ok().stdout == clean


def test_the_same_over_adb(rig, phone, tiny, ask, animal):
    question = ["-i", CAT, "-n99", "--json", "--schema", animal]
    assert rig.vlmhost("ask", *tiny, *question).ids == ask(*question).ids


def test_a_cut_answer_is_a_failure(ask, animal):
    done = ask("Hi", "-n5", "--json", "--schema", animal)
    assert (done.status, done.records[0]["finish_reason"]) == (1, "length")
    assert "cut at --max-tokens 5" in done.stderr


def test_a_cancelled_answer_leaves_no_mask_behind(session):
    free = session.ask("Hi", max_tokens=6).text
    session.clear()
    next(iter(session.ask("Hi", schema=ANIMAL)))
    session.clear()
    assert session.ask("Hi", max_tokens=6).text == free


@pytest.mark.parametrize(
    ("schema", "phrase"),
    [
        ({"type": "string", "pattern": "(a"}, "not a regular expression"),
        ({"$ref": "other.json"}, '"$ref" cannot lead outside'),
        ({"type": "object", "not": {"$ref": "#/$defs/gone"}}, '"$ref" leads nowhere'),
        ({"type": "array", "uniqueItems": "yes"}, '"uniqueItems" cannot be "yes"'),
        ({"properties": {"name": "string"}}, '"string" stands where a schema should'),
        ('{"type": string}', "not valid JSON"),
        ({"$ref": "#"}, "no answer can fit"),
        ({"type": "strng"}, "strng"),
        ({"type": "integer", "minimum": 5, "maximum": 3}, "minimum (5)"),
        ({"name": "animal", "schema": ANIMAL}, 'no "type"'),
        ({"const": float("nan")}, "not plain JSON"),
        ([ANIMAL], "must be an object"),
    ],
)
def test_a_mistake_is_refused_by_name(session, schema, phrase):
    with pytest.raises(InputError) as refusal:
        session.ask("Hi", schema=schema).wait()
    assert phrase in str(refusal.value)


def test_a_bad_file_is_refused_before_the_model_is_fetched(tmp_path):
    def ask(path):
        fresh = {"VLMHOST_CACHE": tmp_path, "HF_HOME": tmp_path}
        return vlmhost("ask", "--local", "Hi", "--schema", path, env=fresh, prefix=OFFLINE)

    (tmp_path / "comma.json").write_text('{\n"type": "string",\n}')
    ask(tmp_path / "comma.json").refused(2, "comma.json", "not valid JSON", "line ")
    (tmp_path / "empty.json").touch()
    ask(tmp_path / "empty.json").refused(2, "not valid JSON")
    ask(tmp_path / "absent.json").refused(2, "absent.json", "No such file")
    ask("/dev/zero").refused(2, "limit of 1.0 MB")


@pytest.mark.slow
def test_the_real_model_fills_a_schema():
    with Session("smolvlm2-256m", local=True) as session:
        answer = session.ask("Name the animal and count its legs, in JSON.", [CAT], schema=ANIMAL)
        jsonschema.validate(json.loads(answer.text), ANIMAL)
        assert "cat" in json.loads(answer.text)["animal"].lower()
        for model in (Tagged, Counted):
            session.clear()
            assert isinstance(session.ask("Describe it.", [CAT], schema=model).parsed, model)
        session.clear()
        things = {"type": "array", "items": ANIMAL, "maxItems": 2}
        answer = session.ask("List the animals in the picture, in JSON.", [CAT], schema=things)
        assert answer.parsed[0]["animal"].lower() == "cat"
