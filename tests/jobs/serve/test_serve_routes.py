"""Several answers, text completions, web pages and /metrics."""

import json
import os
import signal

import openai
import pytest
from openai.types import Completion
from prometheus_client.parser import text_string_to_metric_families

from tests.jobs.serve.test_serve import CHAT, serving, user
from tests.support.families import InProcess
from tests.support.running import CAT, children, eventually
from vlmhost.protocol import MAX_LANES

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # text completions, in the client

SITE = "https://app.example"


@pytest.fixture(scope="module")
def server(tiny):
    options = ["--api-key=secret", "--queue=0", "--allow-origin=https://App.example:443/"]
    with serving("--local", "--threads=1", *tiny, *options) as server:
        yield server


def samples(page):
    families = text_string_to_metric_families(page)
    return {
        " ".join([each.name.removeprefix("vlmhost_"), *each.labels.values()]): each.value
        for family in families
        for each in family.samples
    }


def measure(server):
    return samples(server.send("/metrics").getresponse().read().decode())


def test_each_of_n_answers_has_its_own_seed(server):
    question, settings = user("What?", CAT), {"temperature": 2, "seed": 5, "n": 3}
    alone = [server.create(question, temperature=2, seed=seed) for seed in (5, 6, 7)]
    expected = [each.choices[0].message.content for each in alone]
    assert len(set(expected)) == 3
    reply = server.create(question, **settings)
    assert [(c.index, c.message.content) for c in reply.choices] == list(enumerate(expected))
    assert reply.usage.total_tokens == alone[0].usage.prompt_tokens + 3 * 12

    options = {"stream_options": {"include_usage": True}}
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    for chunk in server.create(question, stream=True, **settings, **options):
        state.handle_chunk(chunk)
    built = state.current_completion_snapshot
    assert [(c.message.role, c.message.content, c.finish_reason) for c in built.choices] == [
        ("assistant", text, "length") for text in expected
    ]
    assert built.usage.total_tokens == reply.usage.total_tokens


def test_a_stream_opens_all_its_answers_in_order_and_once(server):
    count = MAX_LANES + 2
    choices = [chunk.choices[0] for chunk in server.create(user("Hi"), stream=True, n=count)]
    opened = [(each.index, each.delta.role) for each in choices[:count]]
    assert opened == [(number, "assistant") for number in range(count)]
    assert not any(each.delta.role for each in choices[count:])

    chunks = server.client.completions.create(model="any", prompt=["a"] * count, stream=True)
    assert [chunk.choices[0].index for chunk in chunks][:count] == list(range(count))


def test_answers_share_the_free_lanes_and_come_in_their_order(server):
    count, settings = 2 * MAX_LANES + 1, {"temperature": 2, "max_tokens": 5}
    (runner,) = children(server.process.pid)
    os.kill(runner, signal.SIGSTOP)
    try:
        body = {"messages": [user("Hi")], "n": count, "seed": 0} | settings
        sent = server.send(CHAT, json.dumps(body))
        eventually(lambda: server.load() == MAX_LANES)
    finally:
        os.kill(runner, signal.SIGCONT)
    texts = [each["message"]["content"] for each in json.load(sent.getresponse())["choices"]]
    assert texts == [server.text(user("Hi"), seed=seed, **settings) for seed in range(count)]


def test_one_answer_that_fails_ends_the_others(server):
    before = measure(server)
    with pytest.raises(openai.BadRequestError, match="no room"):
        server.client.completions.create(model="any", prompt=["a", "a" * 9000], max_tokens=8000)
    eventually(lambda: server.load() == 0)
    assert measure(server)["output_tokens_total"] == before["output_tokens_total"]


@pytest.mark.parametrize("stream", [False, True])
def test_hanging_up_drops_the_remaining_answers(server, stream):
    before = measure(server)
    body = {"messages": [user("Hi")], "n": 128, "max_tokens": 100, "stream": stream}
    client = server.send(CHAT, json.dumps(body))
    eventually(lambda: measure(server)["output_tokens_total"] > before["output_tokens_total"])
    client.close()
    hung_up = "requests_total 499"
    eventually(lambda: measure(server).get(hung_up, 0) == before.get(hung_up, 0) + 1)
    eventually(lambda: server.load() == 0)
    assert measure(server)["output_tokens_total"] < before["output_tokens_total"] + 12_800


def test_a_text_completion_is_that_of_ask_raw(server, session):
    create, prompts = server.client.completions.create, ["Once upon", "<image> 猫"]
    expected = [session.ask(each, raw=True, max_tokens=12) for each in prompts]
    reply = create(model="any", prompt=prompts, n=2, temperature=0)
    Completion.model_validate(reply.to_dict())
    assert [each.text for each in reply.choices] == [each.text for each in expected for _ in "12"]
    assert [each.index for each in reply.choices] == [0, 1, 2, 3]
    assert reply.usage.prompt_tokens == sum(each.prompt_tokens for each in expected)

    text, stop = expected[0].text, expected[0].text[6:9]
    settings = {"model": "any", "prompt": prompts[0], "echo": True, "stop": stop}
    pieces = [chunk.choices[0] for chunk in create(stream=True, **settings)]
    echoed = prompts[0] + text.partition(stop)[0]
    assert "".join(each.text for each in pieces) == create(**settings).choices[0].text == echoed
    assert pieces[-1].finish_reason == "stop"


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"prompt": ""}, "empty"),
        ({"prompt": [1, 2]}, r"prompt\[0\]"),
        ({"prompt": "a", "suffix": "c"}, "suffix"),
        ({"prompt": "a", "logprobs": 0, "echo": True}, "Leave out echo"),
        ({"prompt": "a", "n": 129}, "128"),
        ({"prompt": ["a"] * 65, "n": 2}, "128 answers"),
        ({"prompt": ["a" * 600_000] * 2}, "1 MB"),
        ({"prompt": "a" * 9000}, "no room"),
    ],
)
def test_a_bad_text_completion(server, settings, phrase):
    with pytest.raises(openai.BadRequestError, match=phrase):
        server.client.completions.create(model="any", **settings)


@pytest.mark.parametrize("path", ["/v1/completions", "/v1/responses"])
def test_every_route_has_the_key_and_the_limits(server, path):
    assert server.fetch(path, "{}", Authorization="")[0] == 401
    assert server.fetch(path, "", **{"Content-Length": "64000001"})[0] == 413
    assert server.fetch(path, json.dumps({"input": [0] * 200_001}))[0] == 413


def test_only_a_named_site_may_call(server):
    def ask(origin, method="POST", **headers):
        connection = server.send("/health")
        connection.getresponse().read()
        body = json.dumps({"messages": [user("Hi")], "stream": True})
        connection.request(method, CHAT, body, {"Origin": origin} | headers)
        response = connection.getresponse()
        response.read()
        return response.status, response.getheader("Access-Control-Allow-Origin"), response

    key, own = {"Authorization": "Bearer secret"}, "authorization, x-stainless-os"
    preflight = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": own}
    status, allowed, response = ask(SITE, "OPTIONS", **preflight)
    assert (status, allowed) == (200, SITE)
    assert response.getheader("Access-Control-Allow-Headers") == own
    assert ask(SITE, **key)[:2] == (200, SITE)
    assert ask(SITE)[:2] == (401, SITE)  # so that the page can read why
    for other in ("http://app.example", f"{SITE}:8443", f"{SITE}.org", "null"):
        assert ask(other, "OPTIONS", **preflight)[:2] == (400, None)
        assert ask(other, **key)[:2] == (403, None)
    for wrong in ("*", "null", "app.example", f"{SITE}/page"):
        InProcess("serve", "--allow-origin", wrong).refused(2, "--allow-origin takes one site")


def test_metrics_count_what_the_replies_say(server):
    before = measure(server)
    usages = [server.create(user("Hi", CAT)).usage for _ in range(2)]
    with server.busy():
        with pytest.raises(openai.RateLimitError):
            server.create(user("Hi"))
        grown = {name: value - before.get(name, 0) for name, value in measure(server).items()}
    assert grown["queue_requests"] == MAX_LANES
    assert (grown["requests_total 200"], grown["requests_total 429"]) == (2, 1)
    assert grown["prompt_tokens_total"] == sum(each.prompt_tokens for each in usages)
    assert grown["cached_tokens_total"] == sum(
        u.prompt_tokens_details.cached_tokens for u in usages
    )
    assert grown["output_tokens_total"] == 24
    assert grown["time_to_first_token_seconds_count"] == 2
    assert grown["time_to_first_token_seconds_sum"] > 0
    assert "device_temperature_celsius" not in grown
    assert server.fetch("/metrics", Authorization="")[0] == 401
