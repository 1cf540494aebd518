"""Penalties and min-p mean what they mean in transformers and in OpenAI's API."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
from transformers import MinPLogitsWarper, RepetitionPenaltyLogitsProcessor

from vlmhost import InputError
from vlmhost.base.settings import Generation
from vlmhost.jobs.serve.chat_request import ChatRequest

QUESTION = "Hello hello"


def assert_greedy_after(adjust, reference, ids):
    prompt = reference.prompt([("user", QUESTION)])
    for step, (id, row) in enumerate(zip(ids, reference.logits(prompt, ids), strict=False)):
        adjusted = adjust(row.copy(), prompt[0], ids[:step])
        assert adjusted[id] >= adjusted.max() - 1e-3, step


def test_the_repetition_penalty_is_transformers(session, reference):
    def adjust(row, prompt, answer):
        processor = RepetitionPenaltyLogitsProcessor(1.8)
        return processor(torch.tensor([prompt + answer]), torch.tensor(row)[None])[0].numpy()

    plain = session.ask(QUESTION, max_tokens=40).token_ids
    session.clear()
    ids = session.ask(QUESTION, max_tokens=40, repetition_penalty=1.8).token_ids
    assert ids != plain
    assert_greedy_after(adjust, reference, ids)


@pytest.mark.parametrize(("presence", "frequency"), [(2, 0), (0, 0.7), (-0.5, 1.5)])
def test_presence_and_frequency_count_the_answer_alone(session, reference, presence, frequency):
    def adjust(row, _, answer):
        for id, count in Counter(answer).items():
            row[id] -= presence + frequency * count
        return row

    plain = session.ask(QUESTION, max_tokens=40).token_ids
    session.clear()
    penalties = {"presence_penalty": presence, "frequency_penalty": frequency}
    ids = session.ask(QUESTION, max_tokens=40, **penalties).token_ids
    assert ids != plain
    assert_greedy_after(adjust, reference, ids)


def test_min_p_keeps_the_tokens_that_transformers_keeps(session, reference):
    def first_token(seed):
        session.clear()
        return session.ask(QUESTION, max_tokens=1, temp=2, min_p=0.4, seed=seed).token_ids[0]

    logits = torch.tensor(reference.logits(reference.prompt([("user", QUESTION)]), []))
    kept = np.flatnonzero(MinPLogitsWarper(0.4)(None, logits / 2)[0].isfinite())
    assert 1 < len(kept) < 20
    assert set(map(first_token, range(300))) == set(kept)


def test_the_server_takes_them_and_refuses_bad_values():
    def generation(**fields):
        body = {"messages": [{"role": "user", "content": "Hi"}]} | fields
        return ChatRequest.parse(json.dumps(body).encode()).generation(Generation())

    fields = {"presence_penalty": 1, "frequency_penalty": -1, "repetition_penalty": 2, "min_p": 0.1}
    assert generation(**fields) == Generation(**fields)
    for bad in ({"presence_penalty": 3}, {"repetition_penalty": 0}, {"min_p": "some"}):
        with pytest.raises(InputError):
            generation(**bad)
