"""An option is declared once, and every way of asking has it."""

import dataclasses
import inspect
import json

import pytest

from tests.support.families import InProcess
from vlmhost import InputError, Session
from vlmhost.base.options import options_of
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.chat.settings import SETTINGS
from vlmhost.jobs.serve.chat_request import ChatRequest


@pytest.mark.parametrize("command", ["ask", "chat", "batch", "serve"])
def test_each_field_is_a_flag(command):
    words = InProcess(command, "--help").ok().stdout.split()
    for option in (*options_of(ModelSettings), *options_of(Generation)):
        assert f"--{option.label}" in words


def test_each_field_is_a_keyword_and_a_chat_setting():
    for settings, function in ((ModelSettings, Session), (Generation, Session.ask)):
        parameters = inspect.signature(function).parameters
        for option in options_of(settings):
            assert parameters[option.name].default == option.default
    assert {option.label for option in options_of(Generation)} - set(SETTINGS) == {"stop"}


def test_a_wrong_keyword_or_value_is_refused(session, model):
    with pytest.raises(TypeError, match="temperature"):
        session.ask("Hi", temperature=1)
    with pytest.raises(InputError, match="--precision must be one of low, normal, high"):
        Session(model, precision="best")
    with pytest.raises(InputError, match="--threads must be a whole number"):
        Session(model, threads="4")


def test_a_request_changes_only_what_it_names():
    body = {"messages": [{"role": "user", "content": "Hi"}], "temperature": 0.5, "top_k": 3}
    defaults = Generation(max_tokens=7, top_k=9, seed=1)
    generation = ChatRequest.parse(json.dumps(body).encode()).generation(defaults)
    assert generation == dataclasses.replace(defaults, temp=0.5, top_k=3)


def test_a_batch_from_before_an_option_had_its_default(tmp_path):
    results = Results(tmp_path / "out.jsonl")
    results.resume([], {"temp": 0.5})
    results.add({"image": "/a.png", "prompt": "What?", "text": "A."})
    results.resume([], {"temp": 0.5, "top_p": 1.0})
    with pytest.raises(InputError, match="--top-p"):
        results.resume([], {"temp": 0.5, "top_p": 0.9})
