"""Our answers against transformers, on tiny seeded checkpoints."""

import numpy as np
import pytest

from tests.support import native
from tests.support.reference import divergence, forced_logits
from tests.support.running import CAT, COFFEE, vlmhost
from vlmhost import Session
from vlmhost.library.session import Turn

LONG = "Say what you see. " * 25  # more than two chunks of the prefill


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
@pytest.mark.parametrize(
    ("weights", "precision", "bound"),
    [
        ("f16", "high", 1e-8),
        ("f16", "low", 1e-4),
        ("q8", "high", 0.006),
        ("q8", "normal", 0.006),
        ("q8", "low", 0.006),
    ],
)
def test_logits(reference, model, model_q8, backend, weights, precision, bound):
    prompt = reference.prompt([("user", LONG, CAT, COFFEE)], split=True)
    answer = reference.greedy(prompt, 20)
    with Session(
        model if weights == "f16" else model_q8, local=True, backend=backend, precision=precision
    ) as session:
        turn = Turn(
            LONG, tuple(session.model.pictures.attach(path, split=True) for path in (CAT, COFFEE))
        )
        ours = forced_logits(session, turn, answer)
    expected = reference.logits(prompt, answer)
    assert divergence(expected, ours)[0] < bound
    if (weights, precision) == ("f16", "high"):
        np.testing.assert_allclose(ours, expected, atol=5e-4)


def test_the_tiny_model_can_tell_right_from_wrong(reference):
    """Or else every comparison with it would pass."""
    answer = reference.greedy(reference.prompt([("user", "What?", CAT, COFFEE)]), 12)
    for wrong in (
        ("user", "What?", COFFEE, CAT),
        ("user", "Who?", CAT, COFFEE),
        ("user", "What?", CAT, CAT),
    ):
        with pytest.raises(AssertionError, match="step"):
            reference.assert_same_answer(reference.prompt([wrong]), answer)


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_a_conversation_with_two_pictures_and_a_system_prompt(reference, tiny, backend):
    done = vlmhost(
        "ask",
        "--local",
        *tiny,
        "--backend",
        backend,
        "--json",
        "-v",
        "--system",
        "Be brief.",
        "-i",
        CAT,
        "-i",
        COFFEE,
        "What?",
        "--prompt",
        LONG,
        env=native.VALIDATION,
    )
    first, second = done.ok().records
    messages = [("system", "Be brief."), ("user", "What?", CAT, COFFEE)]
    reference.assert_same_record(messages, first)
    reference.assert_same_record([*messages, ("assistant", first["text"]), ("user", LONG)], second)
    assert first["backend"] == {"vision": backend, "decoder": backend}
    assert second["cached_tokens"] >= first["prompt_tokens"]
    assert second["timings"]["vision_ms"] == 0
    native.assert_valid(done.stderr)


def test_threads_and_instruction_sets_do_not_change_the_answer(model_q8):
    question = ["ask", "--local", "-m", model_q8, "--json", "-n12", "-i", CAT, "--precision=low"]
    expected = vlmhost(*question).ids
    for threads in (1, 5):
        assert vlmhost(*question, "--threads", threads).ids == expected
    question.append("--precision=high")  # below it, fp32 rounding can tip an activation's level
    portable = vlmhost(*question, "-v", env={"VKNN_ISA": "portable"})
    assert portable.ids == vlmhost(*question).ids
    assert "(portable, " in portable.stderr


def test_sampling_follows_the_seed(session):
    def sample(**settings):
        session.clear()
        return session.ask("Hello", max_tokens=30, **settings).text

    assert sample(temp=2, seed=1) == sample(temp=2, seed=1) != sample(temp=2, seed=2)
    assert sample(temp=2) != sample(temp=2)
    assert sample(temp=2, top_k=1) == sample(temp=2, top_p=0) == sample()


def test_auto_passes_over_a_software_driver(tiny):
    done = vlmhost("ask", "--local", *tiny, "--json", "-v", "Hello").ok()
    assert done.records[0]["backend"] == {"vision": "cpu", "decoder": "cpu"}


def test_an_explicit_backend_runs_or_fails(tiny):
    no_driver = {"VK_ICD_FILENAMES": "/nowhere.json", "VK_DRIVER_FILES": "/nowhere.json"}
    vlmhost("ask", "--local", *tiny, "--backend=vulkan", "Hi", env=no_driver).refused(
        4, "Vulkan", "--backend cpu"
    )
    vlmhost("ask", "--local", *tiny, "Hi", env=no_driver).ok()
