"""logprobs and logit_bias on each route, through the official client, against transformers."""

import json

import openai
import pytest
import torch
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.jobs.serve.test_serve import serving, user
from tests.jobs.serve.test_serve_responses import streamed
from tests.support.running import CAT

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # text completions, in the client

TOLERANCE = 2e-3
TOP = {"logprobs": True, "top_logprobs": 3}
SAMPLED = {"temperature": 2, "seed": 1, "extra_body": {"top_k": 5}}  # those five are letters


@pytest.fixture(scope="module")
def server(tiny):
    with serving("--local", "--threads=1", *tiny) as server:
        yield server


def expected_steps(reference, prompt, text):
    """For each token of `text`: its logprob, and the three likeliest texts with theirs."""
    ids = reference.tokenizer.encode(text, add_special_tokens=False)
    rows = torch.tensor(reference.logits(prompt, ids)).log_softmax(-1)
    for id, row in zip(ids, rows, strict=False):
        best = row.topk(3)
        texts = [reference.tokenizer.decode([each]) for each in best.indices]
        top = dict(zip(texts, best.values.tolist(), strict=True))
        yield pytest.approx(row[id].item(), abs=TOLERANCE), pytest.approx(top, abs=TOLERANCE)


def id_of(reference, text):
    (id,) = reference.tokenizer.encode(text, add_special_tokens=False)
    return id


@pytest.mark.parametrize("sampling", [{}, SAMPLED])
def test_a_chat_has_the_models_own_logprobs(server, reference, sampling):
    reply = server.create(user("What?", CAT), **TOP, **sampling)
    ChatCompletion.model_validate(reply.to_dict())
    (choice,) = reply.choices
    text, tokens = choice.message.content, choice.logprobs.content
    assert [(each.token, each.bytes) for each in tokens] == [(c, list(c.encode())) for c in text]
    assert [
        (each.logprob, {other.token: other.logprob for other in each.top_logprobs})
        for each in tokens
    ] == list(expected_steps(reference, reference.prompt([("user", "What?", CAT)]), text))


def test_they_come_only_when_asked_for(server):
    for unasked in ({}, {"logprobs": False, "top_logprobs": 0}):
        assert server.create(user("Hi"), **unasked).choices[0].logprobs is None
    tokens = server.create(user("Hi"), logprobs=True).choices[0].logprobs.content
    assert [each.top_logprobs for each in tokens] == [[]] * 12


def test_each_chunk_has_those_of_its_text(server):
    settings = TOP | SAMPLED | {"n": 2}
    whole, state = server.create(user("Hi"), **settings), ChatCompletionStreamState()
    for chunk in server.create(user("Hi"), stream=True, **settings):
        ChatCompletionChunk.model_validate(chunk.to_dict())
        (choice,) = chunk.choices
        tokens = choice.logprobs.content if choice.logprobs else []
        assert "".join(each.token for each in tokens) == (choice.delta.content or "")
        state.handle_chunk(chunk)
    built = state.current_completion_snapshot.choices
    assert [each.logprobs for each in built] == [each.logprobs for each in whole.choices]


def test_a_stop_strings_tokens_count_as_in_usage(server):
    text = server.text(user("Hi"))
    reply = server.create(user("Hi"), stop=text[5:8], logprobs=True)
    tokens = reply.choices[0].logprobs.content
    assert len(tokens) == reply.usage.completion_tokens == text.index(text[5:8]) + 3
    chunks = server.create(user("Hi"), stop=text[5:8], logprobs=True, stream=True)
    parts = (chunk.choices[0].logprobs for chunk in chunks)
    assert [token for part in parts if part for token in part.content] == tokens


def test_a_text_completion_has_them_in_columns(server, reference):
    create, prompts = server.client.completions.create, ["Once upon", "猫"]
    reply = create(model="any", prompt=prompts, logprobs=3)
    Completion.model_validate(reply.to_dict())
    chunks = [c.choices[0] for c in create(model="any", prompt=prompts, logprobs=3, stream=True)]
    for prompt, choice in zip(prompts, reply.choices, strict=True):
        columns, ids = choice.logprobs, reference.tokenizer.encode(prompt)
        assert columns.tokens == list(choice.text)
        assert columns.text_offset == list(range(len(prompt), len(prompt) + 12))
        steps = list(zip(columns.token_logprobs, columns.top_logprobs, strict=True))
        assert steps == list(expected_steps(reference, (ids, []), choice.text))
        parts = [c.logprobs.to_dict() for c in chunks if c.index == choice.index and c.logprobs]
        for name, column in columns.to_dict().items():
            assert [value for part in parts for value in part[name]] == column


def test_a_token_that_is_a_part_of_a_character(server, reference):
    first, *_ = reference.tokenizer.encode("猫", add_special_tokens=False)
    forced = {"logit_bias": {first: 100}, "max_tokens": 1}
    (token,) = server.create(user("Hi"), logprobs=True, **forced).choices[0].logprobs.content
    assert (token.token, token.bytes) == ("\ufffd", [0xE7])
    (choice,) = server.client.completions.create(model="", prompt="a", logprobs=0, **forced).choices
    assert choice.logprobs.tokens == list(choice.logprobs.top_logprobs[0]) == [r"bytes:\xe7"]


def test_a_response_has_those_of_a_chat(server):
    expected = server.create(user("Hi"), **TOP).choices[0].logprobs.to_dict()["content"]
    settings = {"input": "Hi", "include": ["message.output_text.logprobs"], "top_logprobs": 3}
    assert streamed(server, **settings).output[0].content[0].to_dict()["logprobs"] == expected
    events = list(server.client.responses.create(model="any", stream=True, **settings))
    for kind in ("response.output_text.delta", "response.output_text.done"):
        sent = [each.to_dict() for e in events if e.type == kind for each in e.logprobs]
        assert sent == expected
    assert streamed(server, input="Hi").output[0].content[0].logprobs is None


def test_a_bias_changes_the_choice_and_not_the_logprobs(server, reference):
    def first(bias):
        reply = server.create(user("Hi"), max_tokens=1, logit_bias=bias, **TOP)
        return reply.choices[0].logprobs.content[0]

    best, second, _ = top = first({}).top_logprobs
    gap, raised = best.logprob - second.logprob, id_of(reference, second.token)
    assert first({raised: gap * 0.9}).token == best.token
    for bias in ({raised: gap * 1.1}, {id_of(reference, best.token): -100}):
        token = first(bias)
        assert (token.token, token.logprob, token.top_logprobs) == (
            second.token,
            second.logprob,
            top,
        )
    only_x = {"logit_bias": {id_of(reference, "x"): 100}}
    assert streamed(server, input="Hi", extra_body=only_x).output_text == "x" * 12
    constant = {"type": "json_schema", "json_schema": {"schema": {"const": "y"}}}
    assert json.loads(server.text(user("Hi"), response_format=constant, **only_x)) == "y"


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"top_logprobs": 2}, "needs logprobs"),
        ({"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
        (TOP | {"n": 128, "max_tokens": -1}, "200,000 logprobs"),
        ({"logit_bias": {"cat": 1}}, "logit_bias"),
        ({"logit_bias": {"-1": 1}}, "logit_bias"),
        ({"logit_bias": {"1": 101}}, "-100 to 100"),
        ({"logit_bias": {"50256": 1}, "stream": True}, "this model's tokenizer"),
    ],
)
def test_a_bad_request(server, settings, phrase):
    with pytest.raises(openai.BadRequestError) as refusal:
        server.create(user("Hi"), **settings)
    assert phrase in refusal.value.body["message"]
