"""A Model completes any list of messages, and replaces a runner that fails."""

import json

import jsonschema
import pytest

from tests.support.running import CAT, COFFEE
from vlmhost import RunnerError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.schema import Schema
from vlmhost.library.model import Model
from vlmhost.library.request import Request
from vlmhost.prompt.messages import Message

HELLO = [Message.of("user", "Hello")]
LONG = 500


class Warnings(Reporter):
    def __init__(self, then=lambda: None):
        self.given, self._then = [], then

    def warn(self, text):
        self.given.append(text)
        self._then()


@pytest.fixture
def load(model):
    loaded = []

    def load(reporter=None):
        settings = ModelSettings(model, local=True, backend="cpu", precision="high", threads=1)
        loaded.append(Model(settings, reporter))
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
    reference.assert_same_answer(prompt, model.complete(Request(messages, Generation(8))).token_ids)


@pytest.mark.parametrize("sampling", [{}, {"temp": 1.0, "top_k": 20, "seed": 3}])
def test_an_answer_goes_on_after_a_crash_as_if_there_had_been_none(load, sampling):
    warnings = Warnings()
    model, generation = load(warnings), Generation(LONG, **sampling)
    whole = model.complete(Request(HELLO, generation))
    whole.wait()
    answer = model.complete(Request(HELLO, generation))
    assert read_through_a_crash(model, answer) == whole.text
    assert answer.token_ids == whole.token_ids
    assert ["Starting the runner again" in each for each in warnings.given] == [True]
    assert answer.timings.load_ms > 0


def test_what_was_shown_stands_though_the_next_runner_would_sample_otherwise(load):
    schema = {"type": "string", "pattern": "^[a-z]{200}$"}
    model = load()
    answer = model.complete(Request(HELLO, Generation(LONG, temp=2.0), Schema(schema)))
    text = read_through_a_crash(model, answer)
    jsonschema.validate(json.loads(text), schema)
    assert model.prompts.tokenizer.decode(answer.token_ids).strip() == text


def test_a_runner_that_died_between_requests_is_replaced_without_a_word(load):
    model = load(warnings := Warnings())
    request = Request(HELLO, Generation(), Choices(("cat", "cut")))
    before = model.complete(request).probabilities
    kill_runner(model)
    assert model.complete(request).probabilities == pytest.approx(before)
    assert warnings.given == []


def test_the_third_failure_ends_the_answer_and_the_next_gets_a_new_runner(load):
    model = load(warnings := Warnings(then=lambda: kill_runner(model)))
    with pytest.raises(RunnerError, match="killed"):
        read_through_a_crash(model, model.complete(Request(HELLO, Generation(LONG))))
    assert len(warnings.given) == 2
    assert len(model.complete(Request(HELLO, Generation(3))).token_ids) == 3


def test_a_request_is_cancelled_by_its_own_token_and_by_nothing_else(load):
    model = load()
    requests = [Request(HELLO, Generation(LONG)) for _ in range(2)]
    first, second = map(model.complete, requests)
    for answer in (first, second):  # in one thread
        next(iter(answer))
    requests[1].cancel_token.cancel()
    assert (second.finish_reason, len(first.token_ids)) == ("cancelled", LONG)
