"""The Responses API, through the official client. Its calls are in test_serve_tools.py."""

import json

import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent

from tests.jobs.serve.test_serve import assistant, encoded, serving, user
from tests.support.documents import make_pdf
from tests.support.running import CAT

EVENT = pydantic.TypeAdapter(ResponseStreamEvent)


@pytest.fixture(scope="module")
def server(tiny):
    with serving("--local", "--threads=1", *tiny) as server:
        yield server


def flat(tool):
    return {"type": "function", **tool["function"]}


def streamed(server, **settings):
    """The response, after checking that a stream builds up the same."""
    whole = server.client.responses.create(model="any", **settings)
    Response.model_validate(whole.to_dict())
    events = list(server.client.responses.create(model="any", stream=True, **settings))
    for event in events:
        EVENT.validate_python(event.to_dict())
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert (events[0].type, events[-1].type) == ("response.created", f"response.{whole.status}")
    last = events[-1].response

    def of(kind):
        return [event for event in events if event.type == f"response.{kind}"]

    assert [event.item.id for event in of("output_item.added")] == [item.id for item in last.output]
    assert [event.item for event in of("output_item.done")] == last.output
    assert "".join(event.delta for event in of("output_text.delta")) == whole.output_text
    arguments = [item.arguments for item in whole.output if item.type == "function_call"]
    assert [event.delta for event in of("function_call_arguments.delta")] == arguments
    assert (last.output_text, last.usage.total_tokens) == (
        whole.output_text,
        whole.usage.total_tokens,
    )
    return whole


def test_a_conversation_gets_the_answers_of_a_chat_completion(server, tmp_path):
    picture = {"type": "input_image", "image_url": f"data:image/png;base64,{encoded(CAT)}"}
    question = {"role": "user", "content": [picture, {"type": "input_text", "text": "What?"}]}
    rule = {"role": "developer", "content": "Be kind."}
    first = streamed(server, instructions="Be brief.", input=[rule, question])
    chat = [{"role": "system", "content": "Be brief.\nBe kind."}, user("What?", CAT)]
    assert first.output_text == server.text(*chat)
    assert (first.status, first.incomplete_details.reason) == ("incomplete", "max_output_tokens")

    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "x"}]}
    pdf = make_pdf(tmp_path / "a.pdf")
    file = {"type": "input_file", "file_data": f"data:application/pdf;base64,{encoded(pdf)}"}
    items = [rule, question, thought, *first.output, {"role": "user", "content": [file]}]
    second = streamed(server, instructions="Be brief.", input=items, max_output_tokens=5)
    expected = server.create(*chat, assistant(first.output_text), user("", pdf), max_tokens=5)
    assert second.output_text == expected.choices[0].message.content
    assert second.usage.total_tokens == expected.usage.total_tokens


def test_sampling(server):
    settings = {"temperature": 2, "top_p": 0.9, "extra_body": {"seed": 3, "min_p": 0.2}}
    sampled = streamed(server, input="Hi", store=True, **settings)
    assert sampled.output_text == server.text(user("Hi"), **settings) != server.text(user("Hi"))


def test_the_clients_helpers_parse_a_schemas_answer(server):
    class Animal(pydantic.BaseModel):
        name: str = pydantic.Field(max_length=6)

    settings = {"model": "any", "input": "?", "text_format": Animal, "max_output_tokens": 99}
    parsed = server.client.responses.parse(**settings).output_parsed
    with server.client.responses.stream(**settings) as stream:
        assert stream.get_final_response().output_parsed == parsed
    assert isinstance(parsed, Animal)


def test_an_error_ends_a_stream(server):
    never = {"type": "json_schema", "name": "x", "schema": {"type": "null", "not": {}}}
    body = {"input": "?", "text": {"format": never}, "stream": True}
    with pytest.raises(openai.APIError, match="does not fit"):
        list(server.client.responses.create(model="any", **body))
    sent = server.send("/v1/responses", json.dumps(body)).getresponse().read().decode()
    last = EVENT.validate_json(sent.rpartition("data: ")[2])
    assert (last.type, last.response.status) == ("response.failed", "failed")


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"input": "?", "previous_response_id": "resp_1"}, "stores nothing"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "stores nothing"),
        ({"input": "?", "background": True}, "background"),
        ({"input": []}, "no input"),
        ({"input": [{"content": "?"}]}, "needs its role"),
        ({"input": [{"role": "user", "content": [{"type": "input_image"}]}]}, "Give image_url"),
        ({"input": "?", "tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"input": "?", "instructions": "a" * 2_000_000}, "1 MB"),
        ({"input": [user("?")] * 10_001}, "10000"),
        ({"input": "a" * 9000, "stream": True}, "context_length_exceeded"),
    ],
)
def test_a_bad_request(server, settings, phrase):
    with pytest.raises(openai.BadRequestError) as refusal:
        server.client.post("/responses", body=settings, cast_to=object)
    assert phrase in str(refusal.value.body)
