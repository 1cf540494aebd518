"""Log-probabilities are the model's own, as transformers gives them, and a bias steers tokens."""

import json

import numpy as np
import pytest
from scipy.special import log_softmax

from tests.support.running import CAT
from vlmhost import InputError

QUESTION = "Hello hello"


def assert_like_transformers(reference, messages, answer, top):
    rows = log_softmax(reference.logits(reference.prompt(messages), answer.token_ids), axis=1)
    assert [each.id for each in answer.logprobs] == answer.token_ids != []
    for each, row in zip(answer.logprobs, rows, strict=False):
        assert each.logprob == pytest.approx(row[each.id], abs=2e-3)
        listed = [other.logprob for other in each.top]
        assert listed == pytest.approx(np.sort(row)[::-1][:top], abs=2e-3)
        assert listed == pytest.approx([row[other.id] for other in each.top], abs=2e-3)


@pytest.mark.parametrize("top", [0, 20])
def test_logprobs_are_transformers(session, reference, top):
    answer = session.ask(QUESTION, [CAT], max_tokens=12, logprobs=top)
    assert_like_transformers(reference, [("user", QUESTION, CAT)], answer, top)


@pytest.mark.parametrize(
    "steering",
    [
        {"temp": 1.5, "seed": 1, "top_k": 30},
        {"repetition_penalty": 2, "logit_bias": {70: 3}},
        {"schema": {"type": "array", "items": {"type": "boolean"}, "minItems": 2}},
    ],
)
def test_they_come_before_any_steering_and_change_no_token(session, reference, steering):
    plain = session.ask(QUESTION, max_tokens=12, **steering)
    assert plain.logprobs is None
    assert "logprobs" not in plain.to_dict()
    session.clear()
    answer = session.ask(QUESTION, max_tokens=12, logprobs=3, **steering)
    assert answer.token_ids == plain.token_ids
    assert any(each.id != each.top[0].id for each in answer.logprobs)
    assert_like_transformers(reference, [("user", QUESTION)], answer, 3)


def test_they_arrive_with_their_text(session):
    answer = session.ask(QUESTION, max_tokens=30, logprobs=0)
    counts = [len(answer.logprobs_so_far) for _ in answer]
    assert counts[0] < counts[-1] <= len(answer.logprobs)
    spelt = b"".join(each.bytes for each in answer.logprobs)
    assert spelt.decode(errors="replace").strip() == answer.text.strip()


def test_ask_prints_them(ask):
    record = json.loads(ask("--json", "--logprobs", 2, QUESTION).ok().stdout)
    assert [each["id"] for each in record["logprobs"]] == record["token_ids"]
    first = record["logprobs"][0]
    assert len(first["top"]) == 2
    assert first == first["top"][0] | {"top": first["top"]}
    assert first["text"] == bytes(first["bytes"]).decode(errors="replace")


def test_a_bias_is_added_to_the_logits(session, reference):
    plain = session.ask(QUESTION, max_tokens=20).token_ids
    session.clear()
    bias = {plain[0]: -100, plain[1]: -1.5, 70: 2.25}
    ids = session.ask(QUESTION, max_tokens=20, logit_bias=bias).token_ids
    assert plain[0] not in ids
    rows = reference.logits(reference.prompt([("user", QUESTION)]), ids)
    rows[:, list(bias)] += list(bias.values())
    assert all(row[id] >= row.max() - 1e-3 for id, row in zip(ids, rows, strict=False))
    assert session.ask(QUESTION, max_tokens=3, logit_bias={70: 100}).token_ids == [70] * 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"logprobs": 21}, "from 0 to 20"),
        ({"logit_bias": {1: 101}}, "from -100 to 100"),
        ({"logit_bias": {1: float("nan")}}, "from -100 to 100"),
        ({"logit_bias": {"cat": 1}}, "token ids"),
        ({"logit_bias": 5}, "token ids"),
        ({"logit_bias": {10**12: 1}}, "this model's tokenizer"),
        ({"logprobs": 0, "choices": ["yes", "no"]}, "their probabilities"),
    ],
)
def test_bad_values_are_refused(session, options, cause):
    with pytest.raises(InputError, match=cause):
        session.ask(QUESTION, **options)
