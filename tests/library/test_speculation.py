"""Speculative decoding through the host: masks along drafts, and what is predicted."""

import random

import pytest
from llguidance import LLTokenizer

from tests.constraints.test_schema import ANIMAL, SCHEMAS
from vlmhost import InputError
from vlmhost.base.settings import Generation
from vlmhost.constraints.pattern import Pattern
from vlmhost.constraints.schema import Schema, vocabulary_of
from vlmhost.constraints.schema_guard import Vocabulary
from vlmhost.protocol import Draft, Token, allows
from vlmhost.runner.mask_feed import MaskFeed

SET = {"type": "array", "items": {"enum": ["a", "ab", "b", 1, 12]}, "uniqueItems": True}
PROMPT = [256, 70, 71]


def constraints():
    return [*map(Schema, [*SCHEMAS, SET]), Pattern("(ab|ac){1,9}")]


def test_a_masker_that_went_ahead_and_back_gives_the_same_masks():
    rng, vocabulary = random.Random(0), Vocabulary(LLTokenizer("byte"))

    def any_of(bits):
        return rng.choice([id for id in range(8 * len(bits)) if allows(bits, id)])

    end = vocabulary.tokenizer.eos_token
    for constraint in constraints():
        straight, wandering, answer = (*(constraint.masker(vocabulary) for _ in "12"), [])
        while end not in answer and len(answer) < 40:
            assert wandering(answer) == straight(answer)
            ahead = list(answer)
            while len(ahead) < len(answer) + 4 and (id := any_of(wandering(ahead))) != end:
                ahead.append(id)
            answer.append(any_of(straight(answer)))


@pytest.mark.parametrize("sampling", [{}, {"temp": 1.5, "seed": 3, "logprobs": 2}])
def test_an_answer_is_the_same_with_drafts_and_without(session, sampling):
    runner, vocabulary, rng = session.start(), vocabulary_of(session.model.info), random.Random(0)
    generation, accepted, drafted = Generation(40, **sampling), 0, 0
    for constraint in [None, *constraints()]:
        mask = constraint and constraint.masker(vocabulary)
        *tokens, end = runner.turn(PROMPT, [], generation, bool, mask=mask)
        guess = [each.id if rng.random() < 0.85 else rng.randrange(256) for each in tokens]
        *again, last = runner.turn(
            PROMPT, [], generation, bool, mask=mask, drafts=True, prediction=[guess]
        )
        assert (again, last.reason, end.drafted) == (tokens, end.reason, 0)
        accepted, drafted = accepted + last.accepted, drafted + last.drafted
    assert 50 < accepted < drafted


def test_a_dead_end_along_a_draft_matters_only_if_the_answer_goes_there():
    def masker(answer):
        if 3 in answer:
            raise InputError("A dead end.")
        return b"\xff"

    passing, entering = MaskFeed(masker), MaskFeed(masker)
    for feed in (passing, entering):
        assert feed.after(Draft((2, 3, 4))) == [b"\xff", b"", b""]
        assert feed.after(Token(2)) == []
    assert passing.after(Token(5)) == [b"\xff"]
    with pytest.raises(InputError, match="dead end"):
        entering.after(Token(3))


def test_the_outline_of_a_schema():
    assert Schema(ANIMAL).outline == ['{\n "animal": "', '",\n "legs": ', "\n}"]
    listed = {"properties": {"v": {"const": 1}, "all": {"type": "array", "items": ANIMAL}}}
    assert Schema(listed).outline == [
        '{\n "v": 1,\n "all": [{\n "animal": "',
        '",\n "legs": ',
        "\n}",
        "]\n}",
    ]
    endless = {"properties": {name: {"$ref": "#"} for name in "abcdefghij"}}
    assert 10 < len(Schema(endless).outline) <= 1000
