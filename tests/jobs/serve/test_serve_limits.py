"""No client can use up the server's memory, or keep a connection without sending."""

import base64
import functools
import http.client
import json
import socket
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from tests.jobs.serve.test_serve import CHAT, ENDLESS, serving, user
from tests.jobs.serve.test_serve_routes import measure
from tests.support.running import CAT, eventually, start
from vlmhost.jobs.serve.chat_request import ChatRequest
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.request import MAX_VALUES
from vlmhost.protocol import MAX_LANES

MB = 1_000_000


@pytest.fixture(scope="module")
def _server(tiny):
    with serving("--local", "--threads=1", *tiny) as server:
        server.text(user("Hi"))
        yield server


@pytest.fixture
def server(_server):
    """`growth` gives how far its peak memory has risen during the test."""

    def memory(field):
        status = Path(f"/proc/{_server.process.pid}/status").read_text()
        return int(status.partition(field)[2].split()[0]) * 1024

    Path(f"/proc/{_server.process.pid}/clear_refs").write_text("5")
    before = memory("VmRSS:")
    _server.growth = lambda: memory("VmHWM:") - before
    yield _server
    print(f"peak memory grew by {_server.growth() // MB} MB")
    assert len(_server.text(user("Hi"))) == 12


def connect(server, sent):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(sent)
    return connection


def head(length):
    return f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def status_of(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status


def test_a_body_of_many_small_values(server):
    for value, count, status in [
        ("1", 5 * MB, 413),
        ('""', 5 * MB, 413),
        ("{}", MB, 413),
        ("1", MAX_VALUES - 9, 400),
        ("{}", MAX_VALUES // 2 - 9, 400),
    ]:
        values = ",".join([value] * count)
        for body in (
            f'{{"messages": [{{"role": "user", "content": [{values}]}}]}}',
            f'{{"messages": [{values}]}}',
            f'{{"stop": [{values}]}}',
        ):
            assert server.fetch(CHAT, body)[0] == status
    assert server.growth() < 150 * MB


@pytest.mark.parametrize("text", [",[{", '",', '\\",', "\\"])
def test_text_is_not_counted_as_values(text):
    messages = [user(text * (MAX_VALUES + 1)), *[user("Hi")] * 9_999]
    assert len(ChatRequest.parse(json.dumps({"messages": messages}).encode()).messages) == 10_000
    with pytest.raises(ApiError, match="JSON values"):
        ChatRequest.parse(json.dumps({"text": text, "more": [0] * MAX_VALUES}).encode())


def test_unfinished_bodies_share_a_limit_that_leaves_room_for_small_ones(server):
    large = json.dumps({"messages": [user("Hi")]}) + " " * 60 * MB
    with ExitStack() as clients:
        most = head(60 * MB) + bytes(59 * MB)
        connections = [clients.enter_context(connect(server, most)) for _ in range(20)]
        assert list(map(status_of, connections[3:])) == [429] * 17
        assert len(server.text(user("Hi"))) == 12
        assert server.growth() < 300 * MB
    eventually(lambda: server.fetch(CHAT, large)[0] == 200)
    assert [server.fetch(CHAT, large)[0] for _ in range(4)] == [200] * 4


def test_requests_that_were_given_up_or_refused_are_not_kept(server):
    def asking(picture):
        url = f"data:image/png;base64,{base64.b64encode(picture + bytes(15 * MB)).decode()}"
        return json.dumps({"messages": [user("Hi", url)]})

    body, refused = asking(CAT.read_bytes()), asking(b"")
    for _ in range(4):  # the watchdog would end a runner that stood still for all of them
        with server.busy():
            for _ in range(5):
                waiting = server.send(CHAT, body)
                eventually(lambda: server.load() == MAX_LANES + 1)
                waiting.close()
                eventually(lambda: server.load() == MAX_LANES)
    assert {server.fetch(CHAT, refused)[0] for _ in range(10)} == {400}
    assert server.growth() < 250 * MB


@pytest.fixture(scope="module")
def hurried(tiny):
    limits = "from vlmhost.jobs.serve import intake as i; i.STALL_SECONDS, i.BODY_SECONDS = 1, 2"
    program = [sys.executable, "-c", f"{limits}; from vlmhost.__main__ import main; main()"]
    with serving("--local", *tiny, start=functools.partial(start, program=program)) as server:
        yield server


def test_a_client_that_stalls_is_closed_and_one_that_waits_is_not(hurried):
    with hurried.busy():
        stalled = {
            connect(hurried, b""): b"",
            connect(hurried, b"POST /v1"): b"",
            connect(hurried, head(99) + b"{"): b"HTTP/1.1 408",
            connect(hurried, head(99 * MB) + b"{"): b"HTTP/1.1 413",
        }
        with connect(hurried, head(MB)) as dripping:
            dripping.settimeout(0.1)

            def drip():
                with suppress(TimeoutError):
                    dripping.sendall(b" ")
                    return dripping.recv(12)

            assert eventually(drip, 10) == b"HTTP/1.1 408"
        for connection, begins in stalled.items():
            with connection, connection.makefile("rb") as reply:
                assert reply.read()[:12] == begins


def test_a_client_that_stops_reading_is_closed(hurried):
    """Its body would count as in flight for as long as the reply cannot be sent."""
    repeated = {"type": "function", "name": "f", "description": "é" * 450_000}  # in three events
    body = {"input": "Hi", "tools": [repeated], "stream": True}
    with closing(hurried.send("/v1/responses", json.dumps(body))):
        eventually(lambda: "requests_total 499" in measure(hurried))


def test_streams_that_are_hung_up_on_do_not_pile_up(server):
    padded = base64.b64encode(CAT.read_bytes() + bytes(6 * MB)).decode()
    question = user("Hi", f"data:image/png;base64,{padded}")
    body = json.dumps({"messages": [question], "stream": True, **ENDLESS})
    for _ in range(20):
        with closing(server.send(CHAT, body)) as client:
            assert client.getresponse().read(1)
        eventually(lambda: server.load() == 0)
    assert server.growth() < 12 * len(body)
