"""Calls through the server, on both of its APIs, with the official client."""

import json
from contextlib import ExitStack

import jsonschema
import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.jobs.serve.test_serve import assistant, serving, user
from tests.jobs.serve.test_serve_responses import flat, streamed
from tests.support import clients
from tests.support.reciting import make_reciting
from tests.support.running import CAT, Finished
from tests.support.tools import ARGUMENTS, CALLS, LIGHT, TAGS, TEMPLATES, WEATHER, tool

TOOLS = [LIGHT, WEATHER]
NAMED = {"type": "function", "function": {"name": "weather"}}
SAID = "I will look."
QUICK = ["--local", "--threads=1", "--backend=cpu", "-n200"]


@pytest.fixture(scope="module")
def servers(tmp_path_factory, convert):
    """`json` says a sentence and calls once. `xml` calls again and again."""
    with ExitStack() as running:

        def start(name, before, repeats):
            pieces = [*before, TAGS[0], *CALLS[name], TAGS[1]]
            folder = make_reciting(tmp_path_factory.mktemp(name), pieces, TEMPLATES[name], repeats)
            return running.enter_context(serving(*QUICK, "-m", convert(folder), "--image-tokens=4"))

        yield {"json": start("json", [SAID, "\n\n"], False), "xml": start("xml", [], True)}


@pytest.fixture(scope="module")
def plain(model):
    with serving(*QUICK, "-m", model) as server:
        yield server


def calls_of(message):
    return [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]


def both_ways(server, *messages, **settings):
    """The reply's choice, after checking that the client assembles the same from a stream."""
    whole = server.create(*messages, **settings)
    ChatCompletion.model_validate(whole.to_dict())
    chunks = list(server.create(*messages, stream=True, **settings))
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    for chunk in chunks:
        ChatCompletionChunk.model_validate(chunk.to_dict())
        assert len(chunk.choices[0].delta.tool_calls or ()) <= 1
        state.handle_chunk(chunk)
    (choice,), (again,) = whole.choices, state.current_completion_snapshot.choices
    assert (again.message.content or None) == (choice.message.content or None)
    assert calls_of(again.message) == calls_of(choice.message)
    assert again.finish_reason == choice.finish_reason
    assert again.logprobs == choice.logprobs
    return choice


def result_of(call, content="4 mm"):
    return {"role": "tool", "tool_call_id": call.id, "content": content}


def test_text_and_a_call_and_then_its_result(servers):
    server, question = servers["json"], user("Rain here?", CAT)
    choice = both_ways(server, question, tools=TOOLS)
    assert (choice.message.content, choice.finish_reason) == (SAID, "tool_calls")
    assert calls_of(choice.message) == [("weather", ARGUMENTS)]
    asked = server.create(question, tools=TOOLS).usage.prompt_tokens
    result = result_of(choice.message.tool_calls[0], user("A map", CAT)["content"])
    usage = server.create(question, choice.message, result, tools=TOOLS).usage
    assert usage.prompt_tokens > usage.prompt_tokens_details.cached_tokens >= asked


def test_the_logprobs_of_a_stream_include_its_calls(servers):
    server, settings = servers["json"], {"tools": TOOLS, "logprobs": True}
    choice = both_ways(server, user("Rain?"), **settings)
    assert "".join(each.token for each in choice.logprobs.content) == "".join(
        [SAID, "\n\n", TAGS[0], *CALLS["json"], TAGS[1]]
    )
    named = {"tools": [flat(WEATHER)], "tool_choice": "required", "top_logprobs": 1}
    assert [each.type for each in streamed(server, input="?", **named).output] == ["function_call"]


def test_several_calls_and_one_that_is_cut(servers):
    server = servers["xml"]
    cut = both_ways(server, user("Rain?"), tools=TOOLS, max_tokens=2 * 10 + 4)
    assert (cut.message.content, cut.finish_reason) == (None, "length")
    assert calls_of(cut.message) == [("weather", ARGUMENTS)] * 2
    assert len({call.id for call in cut.message.tool_calls}) == 2
    for only_one in ({"parallel_tool_calls": False}, {"tool_choice": NAMED}):
        choice = both_ways(server, user("Rain?"), tools=TOOLS, **only_one)
        assert calls_of(choice.message) == [("weather", ARGUMENTS)]
        assert choice.finish_reason == "tool_calls"


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_model_cannot_call_what_it_is_not_offered(servers, name):
    only = {"mode": "required", "tools": [{"type": "function", "function": {"name": "light"}}]}
    choice = {"type": "allowed_tools", "allowed_tools": only}
    message = both_ways(servers[name], user("Rain?"), tools=TOOLS, tool_choice=choice).message
    assert calls_of(message) in ([("light", {"on": value})] for value in (True, False))
    none = servers[name].create(user("Rain?"), tools=TOOLS, tool_choice="none", max_tokens=9)
    assert none.choices == servers[name].create(user("Rain?"), max_tokens=9).choices


def test_tools_with_a_response_format(servers):
    wanted = {"type": "json_schema", "json_schema": {"schema": {"const": 7}}}
    settings = {"tools": TOOLS, "response_format": wanted, "parallel_tool_calls": False}
    assert both_ways(servers["json"], user("?"), **settings).message.content.strip() == "7"
    assert both_ways(servers["xml"], user("?"), **settings).finish_reason == "tool_calls"


def test_a_call_that_does_not_fit_is_an_error(servers):
    picky = tool("weather", ["city"], city={"not": {"const": "Zürich"}}, days={})
    with pytest.raises(openai.UnprocessableEntityError, match="called weather"):
        servers["xml"].create(user("Rain?"), tools=[picky], tool_choice=NAMED)


def test_calls_in_the_responses_api(servers):
    server, tools = servers["json"], list(map(flat, TOOLS))
    message, call = streamed(server, input="Rain?", tools=tools).output
    assert (message.content[0].text, call.name) == (SAID, "weather")
    assert json.loads(call.arguments) == ARGUMENTS
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "4 mm"}
    usage = streamed(server, input=[user("Rain?"), message, call, result], tools=tools).usage
    said = server.create(user("Rain?"), tools=TOOLS).choices[0].message
    as_chat = server.create(user("Rain?"), said, result_of(said.tool_calls[0]), tools=TOOLS).usage
    assert usage.input_tokens == as_chat.prompt_tokens

    named = {"type": "function", "name": "weather"}
    response = streamed(servers["xml"], input="Rain?", tools=tools, tool_choice=named)
    assert [item.type for item in response.output] == ["function_call"]
    assert response.tool_choice.name == "weather"


def test_another_model_answers_as_usual_and_the_log_says_so_once(model):
    with serving(*QUICK, "-m", model) as server:
        usual = server.create(user("Rain?")).choices
        for choice in ("auto", "none", "auto"):
            assert server.create(user("Rain?"), tools=TOOLS, tool_choice=choice).choices == usual
        server.process.terminate()
        assert Finished(server.process).stderr.count("cannot choose to call tools") == 1


@pytest.mark.parametrize("choice", ["required", NAMED])
def test_another_model_calls_when_it_must(plain, choice):
    answer = both_ways(plain, user("Rain?", CAT), tools=TOOLS, tool_choice=choice, stop='"')
    assert (answer.message.content, answer.finish_reason) == (None, "tool_calls")
    ((name, arguments),) = calls_of(answer.message)
    assert choice == "required" or name == "weather"
    jsonschema.validate(arguments, TOOLS[name == "weather"]["function"]["parameters"])
    cut = both_ways(plain, user("Rain?"), tools=TOOLS, tool_choice=choice, max_tokens=5)
    assert (cut.message.tool_calls, cut.finish_reason) == (None, "length")


def called(*ids, arguments="{}"):
    function = {"name": "light", "arguments": arguments}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def test_results_are_put_in_the_order_of_their_calls(plain):
    def answer(*results):
        return plain.text(user("?"), called("a", "b"), *results, max_tokens=20)

    in_order = answer(result("a", "lit"), result("b", "dark"))
    assert in_order == answer(result("b", "dark"), result("a", "lit"))
    assert in_order != answer(result("a", "dark"), result("b", "lit"))


@pytest.mark.parametrize(
    ("messages", "settings", "phrase"),
    [
        ([user("?")], {"tool_choice": "required"}, "Give tools too"),
        ([user("?")], {"tools": [LIGHT], "tool_choice": NAMED}, "not among the tools"),
        ([user("?")], {"tools": [LIGHT], "tool_choice": "any"}, "tool_choice"),
        ([user("?")], {"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ([user("?")], {"tools": [tool('a">')]}, "tools[0].function.name"),
        ([user("?")], {"tools": [LIGHT] * 513}, "512"),
        ([user("?")], {"tools": [tool("f", a={"title": "a" * 2_000_000})]}, "1 MB"),
        ([user("?")], {"tools": [tool("f", a=3)], "tool_choice": "required"}, "parameters of f"),
        ([user("?"), assistant("{")], {"tools": TOOLS, "tool_choice": NAMED}, "be continued"),
        ([user("?"), called("a")], {}, "Add their results"),
        ([user("?"), called("a", arguments="[1"), result("a", "")], {}, "a JSON object"),
        ([user("?"), called("a", arguments="1," * 10**6), result("a", "")], {}, "1 MB"),
        ([{"role": "user", "content": None}], {}, "messages[0].content"),
    ],
)
def test_a_bad_request(plain, messages, settings, phrase):
    with pytest.raises(openai.BadRequestError) as refusal:
        plain.create(*messages, **settings)
    assert phrase in str(refusal.value.body)


@pytest.mark.parametrize("name", clients.REQUESTS)
def test_what_a_client_sends(servers, plain, name):
    """A model without tools answers as if none were offered. One with tools calls what is."""
    request = clients.REQUESTS[name]
    answer = clients.replay(plain, request).message
    assert answer.content == clients.replay(plain, request | {"tools": None}).message.content != ""
    if wanted := request.get("response_format"):
        jsonschema.validate(json.loads(answer.content), wanted["json_schema"]["schema"])
    if "tools" in request and "max_tokens" not in request:
        offered = request | {"tools": [*request["tools"], WEATHER], "temperature": 0}
        choice = clients.replay(servers["xml"], offered, parallel_tool_calls=False)
        assert calls_of(choice.message) == [("weather", ARGUMENTS)]


def test_what_home_assistant_sends_to_the_responses_api(servers, plain):
    command, task = clients.RESPONSES.values()
    said = streamed(plain, **command).output_text
    assert said == plain.text(
        {"role": "system", "content": "You run a house."}, command["input"][1]
    )
    offered = command | {"tools": [*command["tools"], flat(WEATHER)]}
    assert json.loads(streamed(servers["json"], **offered).output[1].arguments) == ARGUMENTS
    answer = json.loads(streamed(plain, **task).output_text)
    jsonschema.validate(answer, task["text"]["format"]["schema"])
