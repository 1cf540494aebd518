"""`vlmhost serve`, through the official client."""

import base64
import http.client
import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import openai
import pydantic
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.support.documents import make_pdf
from tests.support.oversized import chain, png_header
from tests.support.running import CAT, COFFEE, Finished, children, eventually, start, vlmhost
from tests.support.videos import panning, write_video
from vlmhost import Video
from vlmhost.protocol import MAX_LANES

ENDLESS = {"max_tokens": 8000}
JSON = {"type": "json_object"}
CHAT = "/v1/chat/completions"


class Server:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().decode().strip()
        assert self.url, process.stderr.read()
        self.port = int(self.url.removesuffix("/v1").rpartition(":")[2])
        self.client = openai.OpenAI(base_url=self.url, api_key="secret", max_retries=0)

    def create(self, *messages, **settings):
        return self.client.chat.completions.create(model="any", messages=messages, **settings)

    def text(self, *messages, **settings):
        return self.create(*messages, **settings).choices[0].message.content

    def send(self, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        headers = {"Authorization": "Bearer secret"} | headers
        connection.request("GET" if body is None else "POST", path, body, headers)
        return connection

    def fetch(self, path, body=None, **headers):
        response = self.send(path, body, **headers).getresponse()
        return response.status, json.load(response)

    def load(self):
        return self.fetch("/health")[1]["requests"]

    @contextmanager
    def busy(self):
        """Every lane has a request, and the runner stands still."""
        (runner,) = children(self.process.pid)
        os.kill(runner, signal.SIGSTOP)
        try:
            body = json.dumps({"messages": [user("Hi")]})
            running = [self.send(CHAT, body) for _ in range(MAX_LANES)]
            eventually(lambda: self.load() == MAX_LANES)
            yield
        finally:
            os.kill(runner, signal.SIGCONT)
        assert {each.getresponse().status for each in running} == {200}


@contextmanager
def serving(*arguments, start=start):
    with start("serve", "--port=0", "-q", *arguments) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(tiny):
    with serving("--local", *tiny, "--api-key=secret", "--queue=8", "--allow-host=lab") as server:
        yield server


def user(text, *pictures, detail="auto"):
    urls = [
        each if isinstance(each, str) else f"data:image/png;base64,{encoded(each)}"
        for each in pictures
    ]
    parts = [{"type": "image_url", "image_url": {"url": url, "detail": detail}} for url in urls]
    return {"role": "user", "content": [*parts, {"type": "text", "text": text}] if urls else text}


def assistant(text):
    return {"role": "assistant", "content": text}


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def test_every_page_of_a_document_is_seen(server, session, tmp_path):
    document = make_pdf(tmp_path / "a.pdf")
    expected = session.ask("What?", [document], max_tokens=12)
    reply = server.create(user("What?", document))
    assert reply.choices[0].message.content == expected.text
    assert reply.usage.prompt_tokens == expected.prompt_tokens
    file = {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{encoded(document)}"}
    parts = [{"type": "file", "file": file}, {"type": "text", "text": "What?"}]
    assert server.text(user(parts)) == expected.text

    pixels_alone = server.create(user("What?", document), extra_body={"text_layer": False})
    assert pixels_alone.usage.prompt_tokens < reply.usage.prompt_tokens
    assert (reply.sources, pixels_alone.sources) == (["pdf", "model"], ["model"])


def test_a_conversation_is_the_sessions_and_reuses_the_cache(server, session):
    session.system = "Be brief."
    messages, known = [{"role": "developer", "content": "Be brief."}], 0
    for question, pictures in [("What?", [CAT]), ("<image> 猫", []), ("And these?", [COFFEE, CAT])]:
        expected = session.ask(question, pictures, max_tokens=12)
        messages.append(user(question, *pictures))
        reply = server.create(*messages)
        ChatCompletion.model_validate(reply.to_dict())
        (choice,), usage = reply.choices, reply.usage
        assert (choice.message.content, choice.finish_reason) == (expected.text, "length")
        assert (usage.prompt_tokens, usage.completion_tokens) == (expected.prompt_tokens, 12)
        assert usage.total_tokens == usage.prompt_tokens + 12
        assert usage.prompt_tokens_details.cached_tokens >= known
        messages.append(choice.message)
        known = usage.prompt_tokens
    assert [model.id for model in server.client.models.list()] == [reply.model]
    assert server.client.models.retrieve(reply.model).id == reply.model


def test_texts_and_pictures_keep_their_order(server, session):
    cat, coffee = (user("", picture)["content"][0] for picture in (CAT, COFFEE))
    before, after, question = ({"type": "text", "text": t} for t in ("Before:", "After:", "Why?"))
    reply = server.create({"role": "user", "content": [question, before, cat, after, coffee]})
    expected = session.ask(["Why?\nBefore:", CAT, "After:", COFFEE], max_tokens=12)
    assert reply.choices[0].message.content == expected.text
    assert reply.usage.prompt_tokens == expected.prompt_tokens


def test_a_video(server, session, tmp_path):
    path = write_video(tmp_path / "a.mp4", panning(40))
    url = {"url": f"data:video/mp4;base64,{encoded(path)}", "frames": 2, "from": "0:01", "to": 3}
    message = user("Why?", CAT)
    message["content"].append({"type": "video_url", "video_url": url})
    expected = session.ask([CAT, "Why?", Video(path, 2, 1, 3)], max_tokens=12)
    assert server.text(message) == expected.text
    for wrong, cause in [({"url": str(path)}, "opens nothing"), ({"frames": 0}, "frames must be")]:
        message["content"][-1]["video_url"] = url | wrong
        with pytest.raises(openai.BadRequestError, match=cause):
            server.text(message)


def test_streaming(server):
    whole = server.create(user("What?", CAT))
    options = {"include_usage": True}
    chunks = list(server.create(user("What?", CAT), stream=True, stream_options=options))
    for chunk in chunks:
        ChatCompletionChunk.model_validate(chunk.to_dict())
    first, *pieces, end, usage = chunks
    assert first.choices[0].delta.role == "assistant"
    assert [p.choices[0].delta.content for p in pieces] == list(whole.choices[0].message.content)
    assert end.choices[0].finish_reason == "length"
    assert (usage.choices, usage.usage.total_tokens) == ([], whole.usage.total_tokens)
    assert len({chunk.id for chunk in chunks}) == 1


def test_settings(server, session):
    whole = server.text(user("Hi"), max_completion_tokens=40)
    (stopped,) = server.create(user("Hi"), max_tokens=40, stop=whole[20:24]).choices
    assert (stopped.message.content, stopped.finish_reason) == (
        whole.split(whole[20:24])[0],
        "stop",
    )
    one, again, other = (server.text(user("Hi"), temperature=2, seed=seed) for seed in (1, 1, -1))
    assert one == again != other
    split = session.ask("What?", [CAT], split=True, max_tokens=12).text
    assert server.text(user("What?", CAT, detail="high"), n=1, user="me") == split


def test_other_servers_ways_to_say_the_same(server):
    def text(**body):
        return server.text(user("Hi"), extra_body={"seed": 1, "temperature": 1} | body)

    assert text() == text(top_k=-1) == text(stop="") == text(stop=["", "?"]) != text(top_k=1)
    assert text(repeat_penalty=9) == text(repetition_penalty=9) != text()
    whole = text(response_format=JSON)
    for bare in ({}, {"json_schema": {"name": "any"}}):
        assert text(response_format={"type": "json_schema", **bare}) == whole
    assert text(response_format=JSON, stop=whole[1]) == whole
    assert server.text({"role": "system", "content": "Hi"}) == server.text(user("Hi"))


def test_an_answer_that_has_begun_is_continued(server):
    whole = server.create(user("What?", CAT), assistant(""))
    rest = server.create(user("What?", CAT), assistant("abc"))
    assert whole.choices[0].message.content == server.text(user("What?", CAT))
    assert rest.usage.prompt_tokens == whole.usage.prompt_tokens + len(" abc")
    first = rest.choices[0].message.content
    assert server.text(user("What?", CAT), assistant("abc" + first[:5]), max_tokens=7) == first[5:]


def test_no_limit_and_a_schema_run_to_the_end(model):
    long = {"type": "json_schema", "json_schema": {"schema": {"const": "a" * 300}}}
    with serving("--local", "-m", model, "--context=400", "--threads=1") as server:
        assert server.client.models.list().data[0].max_model_len == 400
        assert server.create(user("Hi")).usage.total_tokens >= 400
        assert server.client.responses.create(model="any", input="Hi").usage.total_tokens >= 400
        assert (
            server.fetch("/v1/completions", '{"prompt": "Hi"}')[1]["usage"]["total_tokens"] >= 400
        )
        assert server.create(user("Hi"), max_tokens=-1).usage.total_tokens >= 400
        assert json.loads(server.text(user("Hi"), response_format=long)) == "a" * 300
        assert len(server.text(user("Hi"), response_format=long, max_tokens=9)) == 9


def test_pictures_as_ollama_takes_them(server):
    def asking(*images, **more):
        return {"role": "user", "content": "What?", "images": images} | more

    expected = server.text(user("What?", CAT))
    assert server.text(asking(encoded(CAT))) == expected != server.text(asking())
    assert server.text(asking(f"data:image/png;base64,{encoded(CAT)}")) == expected
    reply = server.client.responses.create(model="any", input=[asking(encoded(CAT))])
    assert reply.output_text == expected
    for message, body in [
        (asking("https://example.org/cat.png"), {}),
        (asking(audio={"id": "a"}), {}),
        (user("What?"), {"images": [encoded(CAT)]}),
    ]:
        with pytest.raises(openai.BadRequestError):
            server.create(message, extra_body=body)


def test_several_answers_differ_unless_they_are_to_be_greedy(server):
    def texts(**settings):
        reply = server.create(user("Hi"), n=3, seed=1, max_tokens=40, **settings)
        return [choice.message.content for choice in reply.choices]

    assert texts() == texts(temperature=1)
    assert len(set(texts())) == 3
    assert set(texts(temperature=0)) == {server.text(user("Hi"), max_tokens=40)}


def test_response_format(server):
    class Animal(pydantic.BaseModel):
        name: str = pydantic.Field(max_length=6)
        furry: bool

    reply = server.client.chat.completions.parse(
        model="any", messages=[user("What?", CAT)], response_format=Animal, max_tokens=99
    )
    assert isinstance(reply.choices[0].message.parsed, Animal)
    assert server.text(user("Hi"), response_format={"type": "json_object"}).startswith("{")


def test_200_requests_from_8_clients_each_get_their_own_answer(server, session):
    questions = [(f"Question {n}?", *[(), [CAT], [COFFEE]][n % 3]) for n in range(200)]

    def ask(number):
        if number % 2:
            return server.text(user(*questions[number]))
        chunks = server.create(user(*questions[number]), stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    with ThreadPoolExecutor(8) as clients:
        answers = list(clients.map(ask, range(200)))
    attached = {path: session.model.pictures.attach(path) for path in (CAT, COFFEE)}
    for (question, *paths), answer in zip(questions, answers, strict=True):
        session.clear()
        assert answer == session.ask(question, [attached[p] for p in paths], max_tokens=12).text
    assert len(set(answers)) > 50


def test_a_full_queue_refuses_and_hanging_up_makes_room(server):
    (runner,) = children(server.process.pid)
    body = json.dumps({"messages": [user("Hi")], **ENDLESS})
    os.kill(runner, signal.SIGSTOP)
    try:
        clients = []
        for count in range(1, MAX_LANES + 8 + 1):  # those that run, and the queue
            clients.append(server.send(CHAT, body))
            eventually(lambda count=count: server.load() == count)
        with pytest.raises(openai.RateLimitError) as refusal:
            server.create(user("Hi"))
        assert refusal.value.code == "rate_limit_exceeded"
        for client in clients:
            client.close()
        eventually(lambda: server.load() == MAX_LANES)
    finally:
        os.kill(runner, signal.SIGCONT)
    eventually(lambda: server.load() == 0)


@pytest.mark.parametrize("stream", [False, True])
def test_hanging_up_cancels_the_answer(server, stream):
    (runner,) = children(server.process.pid)

    def writes():  # one a token
        return int(Path(f"/proc/{runner}/io").read_text().partition("syscw:")[2].split()[0])

    before = writes()
    client = server.send(CHAT, json.dumps({"messages": [user("Hi")], "stream": stream} | ENDLESS))
    eventually(lambda: writes() > before + 10)
    client.close()
    eventually(lambda: server.load() == 0)
    assert writes() - before < ENDLESS["max_tokens"] / 2
    assert children(server.process.pid) == [runner]


@pytest.mark.parametrize(
    ("messages", "settings", "phrase"),
    [
        ([], {}, "messages"),
        ([{"role": "tool", "content": "4"}], {}, "call before it"),
        ([{"role": "judge", "content": "4"}], {}, "messages[0].role"),
        ([assistant("Hello")], {}, "last message"),
        ([user("Hi"), assistant("Hello"), assistant("there")], {}, "last message"),
        ([user("Hi"), assistant("{")], {"response_format": JSON}, "cannot be continued"),
        ([user("Hi")], {"max_tokens": -2}, "max_tokens"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], {}, "without its image_url"),
        ([user([{"type": "file", "file": {"file_id": "file-1"}}])], {}, "keeps no files"),
        ([user("x" * 9000)], {"stream": True}, "context_length_exceeded"),
        ([user("?", "data:image/png;base64,AAAA")], {}, "not a picture"),
        ([user("?", "data:image/png;base64,!")], {}, "not valid base64"),
        ([user("?", str(CAT))], {}, "data URL"),
        ([user("?", CAT.as_uri())], {}, "data URL"),
        ([user("Hi")], {"temperature": -1}, "temperature"),
        ([user("Hi")], {"modalities": ["audio"]}, "modalities is not supported"),
    ],
)
def test_a_bad_request(server, messages, settings, phrase):
    with pytest.raises(openai.BadRequestError) as refusal:
        server.create(*messages, **settings)
    assert refusal.value.type == "invalid_request_error"
    assert phrase in str(refusal.value.body)


def test_nothing_is_fetched_for_a_client(server):
    with socket.create_server(("127.0.0.1", 0)) as bait:
        url = f"http://127.0.0.1:{bait.getsockname()[1]}/x"
        remote = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"$ref": url}}}
        for message, settings in [(user("?", url), {}), (user("?"), {"response_format": remote})]:
            with pytest.raises(openai.BadRequestError):
                server.create(message, **settings)
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_who_and_what_is_let_in(server):
    def status(path, body=None, **headers):
        code, reply = server.fetch(path, body, **headers)
        assert code == 200 or set(reply["error"]) == {"message", "type", "param", "code"}
        return code

    for host in ("localhost:1", "[::1]:1", "LAB"):
        assert status("/v1/models", Host=host) == 200
    for host in ("site.example", "localhost.example", "[", ""):
        assert status("/health", Host=host) == status(CHAT, "{}", Host=host) == 403
    assert status(CHAT, "{}", Origin="https://site.example") == 403
    assert status(CHAT, "{}", Authorization="Bearer é") == 401
    assert status("/v1/models", Authorization="") == 401
    assert status("/health", Authorization="") == 200
    assert status("/v1/embeddings", "{}") == status("/v1/models/other") == 404
    assert status(CHAT, "{") == status(CHAT, b"\xff") == status(CHAT, "[" * 9999) == 400
    assert status(CHAT, "", **{"Content-Length": "64000001"}) == 413
    assert status(CHAT, (bytes(1_000_000) for _ in range(65))) == 413


def test_what_keeps_it_from_starting(server):
    vlmhost("serve", "--host=0.0.0.0").refused(2, "--api-key")
    vlmhost("serve", "--port", server.port).refused(2, "in use", "--port")
    without = "import sys; sys.modules['fastapi'] = None; from vlmhost.__main__ import main; main()"
    vlmhost("serve", program=[sys.executable, "-c", without]).refused(2, "pip install '.[serve]'")


def test_ctrl_c_ends_the_answers_and_the_server(tiny):
    with serving("--local", *tiny) as server:
        stream = server.create(user("Hi"), stream=True, **ENDLESS)
        server.process.send_signal(signal.SIGINT)
        with pytest.raises(openai.APIError, match="shutting down"):
            list(stream)
        done = Finished(server.process)
    assert (done.status, done.stderr) == (130, "")


def test_a_lost_device_gives_503_until_it_is_back(rig, phone, tiny):
    def fetch(path, *arguments):
        url = server.url.removesuffix("/v1") + path
        done = rig.vlmhost("-s", "-w", "%{stderr}%{http_code}", *arguments, url, program=["curl"])
        return int(done.stderr), done.records[0]

    def ask():
        status, reply = fetch(CHAT, "-d", json.dumps({"messages": [user("Hi")]}))
        return status, reply.get("choices") or reply["error"]["code"]

    def metrics():
        return rig.vlmhost("-sf", server.url.replace("v1", "metrics"), program=["curl"]).ok().stdout

    phone.install("dumpsys", "echo '  temperature: 365'")
    with serving(*tiny, start=rig.start) as server:
        first = ask()
        assert (
            f'\nvlmhost_device_temperature_celsius{{device="{phone.serial}"}} 36.5\n' in metrics()
        )
        assert first[0] == fetch("/health")[0] == 200
        phone.control("unplug")
        assert ask() == ask() == (503, "device_unavailable")
        assert fetch("/health")[0] == 503
        assert "temperature" not in metrics()
        phone.plug(connect=False)
        assert ask() == first
        phone.control("unplug")  # and this time nobody notices until it is back
        phone.plug()
        assert ask() == first


def test_an_answer_that_does_not_fit_its_schema_is_an_error(server):
    def asking(schema):
        return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}

    never = asking({"type": "null", "not": {"type": "null"}})
    with pytest.raises(openai.UnprocessableEntityError, match="does not fit the schema"):
        server.create(user("Hi"), **never)
    with pytest.raises(openai.APIError, match="does not fit the schema"):
        list(server.create(user("Hi"), stream=True, **never))
    with pytest.raises(openai.BadRequestError, match="limit of 128 levels"):
        server.create(user("Hi"), **asking(chain(2000, dict)))
    assert server.text(user("Hi"), **asking({"const": 1})) == "1"


def test_pictures_are_refused_from_their_headers(server):
    for size, count, phrase in (((200_000_000, 1), 1, "a side"), ((9000, 9000), 2100, "fewer")):
        url = f"data:image/png;base64,{base64.b64encode(png_header(*size)).decode()}"
        with pytest.raises(openai.BadRequestError, match=phrase):
            server.create(user("Hi", *[url] * count, detail="high"))
