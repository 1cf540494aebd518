"""A Model completes any list of messages, and replaces a runner that fails."""

import json

import jsonschema
import pytest

from tests.support.running import CAT, COFFEE
from vlmhost import RunnerError
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.schema import Schema
from vlmhost.library.model import Model, Retry
from vlmhost.prompt.messages import Message

HELLO = [Message.of("user", "Hello")]
LONG = 500


@pytest.fixture
def load(model):
    loaded = []

    def load(**retry):
        settings = ModelSettings(model, local=True, backend="cpu", precision="high", threads=1)
        loaded.append(Model(settings, retry=Retry(**retry)))
        return loaded[-1]

    yield load
    for each in loaded:
        each.close()


def kill_runner(model):
    """Its unread replies are lost too, or a quick runner might have finished the answer."""
    runner = model.start()
    child = runner._process._child
    child.kill()
    child.stdout.read()
    runner._connection._inboxes.clear()


def read_through_a_crash(model, answer):
    pieces = iter(answer)
    heard = [next(pieces) for _ in range(5)]
    kill_runner(model)
    return "".join([*heard, *pieces])


def test_parts_reach_the_model_in_their_order(load, reference):
    model = load()
    cat, coffee = (model.pictures.attach(path).tiling for path in (CAT, COFFEE))
    messages = [Message("user", ("Before: ", cat, " After: ", coffee, " What changed?"))]
    prompt = reference.prompt(
        [("user", "Before: ", CAT, " After: ", COFFEE, " What changed?")], in_order=True
    )
    assert model.prompts.encode(messages) == prompt[0]
    pictures_first = Message.of("user", messages[0].text, [cat, coffee])
    assert model.prompts.encode([pictures_first]) != prompt[0]
    reference.assert_same_answer(prompt, model.complete(messages, Generation(8)).token_ids)


@pytest.mark.parametrize("sampling", [{}, {"temp": 1.0, "top_k": 20, "seed": 3}])
def test_an_answer_goes_on_after_a_crash_as_if_there_had_been_none(load, sampling):
    failures = []
    model, generation = load(attempts=2, on_failure=failures.append), Generation(LONG, **sampling)
    whole = model.complete(HELLO, generation)
    whole.wait()
    answer = model.complete(HELLO, generation)
    assert read_through_a_crash(model, answer) == whole.text
    assert answer.token_ids == whole.token_ids
    assert [type(error) for error in failures] == [RunnerError]
    assert answer.timings.load_ms > 0


def test_what_was_shown_stands_though_the_next_runner_would_sample_otherwise(load):
    schema = {"type": "string", "pattern": "^[a-z]{200}$"}
    model = load(attempts=2)
    answer = model.complete(HELLO, Generation(LONG, temp=2.0), Schema(schema))
    text = read_through_a_crash(model, answer)
    jsonschema.validate(json.loads(text), schema)
    assert model.prompts.tokenizer.decode(answer.token_ids).strip() == text


def test_a_runner_that_died_between_requests_costs_no_choice(load):
    model, choices = load(attempts=2, mid_answer=False), Choices(("cat", "cut"))
    before = model.complete(HELLO, Generation(), choices).probabilities
    kill_runner(model)
    assert model.complete(HELLO, Generation(), choices).probabilities == pytest.approx(before)


@pytest.mark.parametrize("retry", [{}, {"attempts": 2, "mid_answer": False}])
def test_without_a_retry_the_answer_fails_and_the_next_gets_a_new_runner(load, retry):
    model = load(**retry)
    with pytest.raises(RunnerError, match="killed"):
        read_through_a_crash(model, model.complete(HELLO, Generation(LONG)))
    assert len(model.complete(HELLO, Generation(3)).token_ids) == 3


def test_the_attempts_are_counted(load):
    def crash_the_next(error):
        failures.append(error)
        kill_runner(model)

    failures = []
    model = load(attempts=3, on_failure=crash_the_next)
    kill_runner(model)
    with pytest.raises(RunnerError):
        model.complete(HELLO, Generation(3)).wait()
    assert len(failures) == 2
