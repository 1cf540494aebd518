"""What an Answer says of itself: loops, dropped turns, and that it is neither true nor false."""

import json

import pytest

from tests.jobs.serve.test_serve import serving, user
from tests.support.families import InProcess
from tests.support.running import CAT
from tests.support.videos import panning, write_video
from vlmhost import Session
from vlmhost.base.loops import is_runaway

ONE_LETTER = ["--presence-penalty=-2", "--frequency-penalty=-2"]


def test_an_answer_cannot_be_asserted(session):
    with pytest.raises(TypeError, match='text == "yes"'):
        assert session.ask("Is it?", choices=["yes", "no"])
    session.ask("And now?", max_tokens=2).wait()
    assert len(session.turns) == 2


def test_the_answer_that_cost_the_oldest_turns_is_flagged(model):
    with Session(model, local=True, context=200, threads=1) as session:
        for number in range(12):
            before = len(session.turns)
            answer = session.ask(f"Question {number}?", max_tokens=5)
            assert ("dropped_turns" in answer.to_dict()["flags"]) == bool(answer.dropped_turns)
            assert len(session.turns) == before + 1 - answer.dropped_turns
        assert len(session.turns) < 12


def test_only_long_repetition_stops_an_answer():
    sentence = "The cat is sitting on the floor, and it is looking at the camera. "
    assert is_runaway("A cat. " + sentence * 24)
    assert is_runaway("".join(f"{n}. A red cup on the table\n" for n in range(1, 80)))
    assert not is_runaway(sentence * 20)
    assert not is_runaway(json.dumps([0] * 400))
    assert not is_runaway("".join(f"| Order {n} | paid |\n" for n in range(400)))


@pytest.fixture(scope="module")
def looping(speaking):
    return ["--local", "--threads=1", "-m", speaking("a"), *ONE_LETTER]


@pytest.mark.parametrize(
    "command", [["ask", "--json"], ["chat", "--json", "--once"], ["batch", "--out=-", CAT]]
)
def test_a_loop_is_stopped_and_flagged(looping, command):
    (record,) = InProcess(*command, *looping, "-n8000", "--prompt=Hi").ok().records
    assert (record["finish_reason"], record["flags"]) == ("length", ["loop"])
    assert 1500 < len(record["token_ids"]) < 1700


def test_the_server_and_a_schema_stop_a_loop_too(looping):
    with serving(*looping) as server:
        reply = server.create(user("Hi"))
    assert (reply.choices[0].finish_reason, reply.flags) == ("length", ["loop"])
    assert reply.usage.completion_tokens < 1700
    done = InProcess("ask", *looping, "--schema", '{"type": "string", "minLength": 5000}', "Hi")
    assert done.status == 1
    assert "began to repeat itself" in done.stderr


@pytest.mark.parametrize("command", [["ask", "--json", "-i"], ["batch", "--out=-"]])
def test_only_the_context_limits_a_schemas_answer(model, command):
    schema = json.dumps({"const": "abc" * 100})
    question = [*command, CAT, "--local", "--threads=1", "-m", model, "--schema", schema]
    assert json.loads(InProcess(*question).ok().records[0]["text"]) == "abc" * 100
    assert InProcess(*question, "-n256").status == 1


def test_watch_fails_if_an_answer_does_not_fit_its_schema(model, tmp_path):
    video = write_video(tmp_path / "a.mp4", panning(4))
    watch = ["watch", "--local", "--threads=1", "-m", model, "--video", video, "What?", "--schema"]
    InProcess(*watch, '{"type": "null"}').ok()
    assert InProcess(*watch, '{"type": "null", "not": {"type": "null"}}').status == 1
