"""The same request gets the same answer, whatever the runner has cached."""

import random

import pytest

from tests.support.families import converted
from tests.support.running import CAT, COFFEE
from vlmhost import Session


def logits_by_route(model, ids, cuts, **settings):
    """The bytes of the last logits, when the prompt reaches the runner in those pieces."""
    with Session(model, local=True, backend="cpu", **settings) as session:
        return [session.start().logits(ids[:cut], []) for cut in (*cuts, len(ids))][-1].tobytes()


@pytest.mark.parametrize("precision", ["low", "high"])
@pytest.mark.parametrize(
    ("family", "weights"),
    [("smolvlm2", "q8"), ("smolvlm2", "f16"), ("mistral", "q4"), ("moondream", "q8")],
)
def test_cpu_logits_depend_on_neither_the_cache_nor_the_threads(family, weights, precision):
    model, rng = converted(family, weights), random.Random(0)
    context = Session(model, local=True).model.context
    ids = [rng.randrange(200) for _ in range(min(400, context - 1))]
    whole = logits_by_route(model, ids, [], precision=precision, threads=1)
    routes = [range(1, len(ids)), *(sorted(rng.sample(range(1, len(ids)), n)) for n in (1, 9, 40))]
    for threads, cuts in enumerate(routes, 1):
        assert logits_by_route(model, ids, cuts, precision=precision, threads=threads) == whole


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_a_conversation_goes_as_it_would_with_nothing_cached(model_q8, backend):
    questions = [("What?", [CAT]), ("Say more. " * 22, []), ("And this?", [COFFEE]), ("Why?", [])]

    def converse(session, before_each):
        results = []
        for question, pictures in questions:
            before_each(session)
            results.append(session.ask(question, pictures, max_tokens=9, temp=1, seed=1).token_ids)
            session.undo()
            before_each(session)
            results.append(session.ask(question, pictures, max_tokens=9).token_ids)
            before_each(session)
            results.append(session.ask("Which?", choices=["cat", "cut"]).probabilities)
        return results

    def empty_the_cache(session):
        session.start().logits([1, 2], [])

    with Session(model_q8, local=True, backend=backend, precision="low") as session:
        cached = converse(session, lambda _: None)
        assert session.ask("More?", max_tokens=1).cached_tokens > 400
        session.clear()
        assert converse(session, empty_the_cache) == cached
