"""A Model answers several requests at once, and each gets what it would get alone."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from tests.library.test_model import kill_runner
from tests.support.families import converted
from tests.support.running import CAT, COFFEE
from tests.support.serve_soak import soak
from vlmhost import RunnerError
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.schema import Schema
from vlmhost.library.model import Model
from vlmhost.library.request import Request
from vlmhost.prompt.messages import Message
from vlmhost.protocol import MAX_LANES

LETTERS = Schema({"type": "string", "pattern": "^[a-z]{40}$"})
KINDS = [
    (Generation(60), None),
    (Generation(60, temp=1.0, top_k=20, seed=3), None),
    (Generation(60, temp=2.0, seed=4), LETTERS),
    (Generation(60, repetition_penalty=1.5), None),
    (Generation(), Choices(("cat", "cut", "cat food"))),
]


def load(model, **options):
    settings = ModelSettings(
        model, local=True, backend="cpu", precision="low", threads=1, **options
    )
    return Model(settings)


def requests_for(model, count):
    """Of every kind. They share a system prompt, and some a picture."""
    pictures = [[model.pictures.attach(path).tiling] for path in (CAT, COFFEE)] + [[]]
    system = Message.of("system", "Be brief, and be right.")
    return [
        ([system, Message.of("user", f"What is {n}?", pictures[n % 3])], *KINDS[n % len(KINDS)])
        for n in range(count)
    ]


def result(answer):
    return answer.token_ids, answer.finish_reason, answer.probabilities


def one_by_one(model, requests):
    results = [result(model.complete(Request(*request))) for request in requests]
    model.close()
    return results


def all_at_once(model, requests):
    with ThreadPoolExecutor(len(requests)) as threads:
        return list(
            threads.map(lambda request: result(model.complete(Request(*request))), requests)
        )


def started(model, requests):
    """Answers that hold their lanes until they are read on."""
    answers = [model.complete(Request(*request)) for request in requests]
    for answer in answers:
        next(iter(answer))
    return answers


@pytest.mark.parametrize("family", ["smolvlm2", "qwen3-vl", "qwen3.5"])
def test_each_answer_is_what_it_is_alone(family):
    options = {} if family == "smolvlm2" else {"image_tokens": 30}
    with load(converted(family, "q8"), **options) as model:
        requests = requests_for(model, MAX_LANES + 4)
        alone = one_by_one(model, requests)
        assert len({str(each) for each in alone}) > 6
        assert all_at_once(model, requests) == alone
        model.close()
        answers = started(model, requests[:MAX_LANES])
        assert list(map(result, answers)) == alone[:MAX_LANES]
        assert answers[0].to_dict()["concurrency"] > 1
        assert answers[3].cached_tokens > 20  # from another lane
        assert answers[3].timings.vision_ms == 0
        assert "concurrency" not in model.complete(Request(*requests[0])).to_dict()


@pytest.mark.parametrize("ending", ["cancel", "_abandon"])
def test_ending_one_answer_leaves_the_others(ending):
    with load(converted("qwen3.5", "q8"), image_tokens=30) as model:
        requests = requests_for(model, 4)
        alone = one_by_one(model, requests)
        runner, answers = model.start(), started(model, requests)
        getattr(answers[2], ending)()
        assert answers[2].finish_reason == "cancelled"
        assert result(model.complete(Request(*requests[2]))) == alone[2]  # on the lane that it left
        assert [result(answers[n]) for n in (0, 1, 3)] == [alone[n] for n in (0, 1, 3)]
        assert model.start() is runner


def test_all_answers_go_on_after_a_crash_on_one_new_runner(model):
    with load(model) as model:
        requests = requests_for(model, 4)
        alone = one_by_one(model, requests)
        answers = started(model, requests)
        kill_runner(model)
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(result, answers)) == alone
        assert all(each.timings.ttft_ms for each in answers)
        assert sum(each.timings.load_ms > 0 for each in answers[1:]) <= 1


def test_a_request_that_fails_takes_no_other_with_it(model):
    class Impossible(Schema):
        def masker(self, vocabulary):
            return lambda answer: b""

    with load(model) as model:
        requests = requests_for(model, 3)
        alone = one_by_one(model, requests)
        answers = started(model, requests)
        with pytest.raises(RunnerError, match="allows no token"):
            model.complete(Request(*requests[0][:2], Impossible({"type": "string"}))).wait()
        assert list(map(result, answers)) == alone


def test_more_tiles_than_the_image_cache_holds(model):
    with load(model, context=100) as model:  # room for 29 tiles of 4 rows
        shades = (Image.new("RGB", (8, 8), (shade, 0, 0)) for shade in itertools.count())
        tilings = (model.pictures.attach(shade).tiling for shade in shades)
        requests = [
            ([Message.of("user", "?", list(itertools.islice(tilings, 8)))], Generation(3))
            for _ in range(MAX_LANES)
        ]
        assert all_at_once(model, requests) == one_by_one(model, requests)


def test_a_server_under_hang_ups_and_a_killed_runner(model, tmp_path):
    with (tmp_path / "log").open("w") as log:
        outcomes = soak(model, log, count=60, clients=16, kills=1).outcomes
    assert outcomes["runner killed"] == 1
    assert outcomes["answered as when alone"] > 30
