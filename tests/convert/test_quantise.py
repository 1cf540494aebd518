"""Rounding weights, and the calibration that steers the rounding to 4 bits."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support.families import InProcess
from tests.support.reference import divergence, forced_logits
from vlmhost import Session
from vlmhost.convert import calibration, q4, quantise
from vlmhost.library.session import Turn
from vlmhost.models.store import ModelFile


def stored_and_read(weights, inputs):
    """Through the layout as docs/model-file.md describes it."""
    rows, cols = weights.shape
    layout = quantise.Layout(rows, cols, 4)
    arrays = layout.allocate()
    layout.fill(arrays, range(rows), weights, inputs)
    words = arrays["nibbles"].view(np.uint8).transpose(0, 2, 1, 3).astype(np.float32)
    levels = np.concatenate([words % 16, words // 16], axis=3).reshape(-1, words.shape[2] * 8) - 8
    scales = arrays["scales"].transpose(0, 2, 1).reshape(len(levels), -1).repeat(32, axis=1)
    return (levels * scales)[:rows, :cols]


@pytest.mark.parametrize("span", [2048, 64])
def test_outputs_change_less_than_under_plain_rounding(span, monkeypatch):
    monkeypatch.setattr(q4, "SPAN", span)
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(12, 100))
    seen, unseen = np.split(
        (rng.normal(size=(4000, 12)) @ mixing + rng.normal(size=(4000, 100))).astype(np.float32), 2
    )
    weights = rng.normal(size=(50, 100)).astype(np.float32)
    plain, careful = (
        np.square(unseen @ (stored_and_read(weights, inputs) - weights).T).mean()
        for inputs in (None, q4.spans_of(seen))
    )
    assert plain < 0.01 * np.square(unseen @ weights.T).mean()
    assert careful < 0.5 * plain


def test_per_row_q8_keeps_the_promise_of_its_sums():
    weights = np.random.default_rng(0).normal(size=(400, 100)).astype(np.float32)
    weights[0] = 0.3
    layout = quantise.Layout(400, 100, 8, per_row=True)
    arrays = layout.allocate()
    layout.fill(arrays, range(400), weights)
    values = arrays["weight"].astype(int)
    assert np.abs(values[..., 0::2] + values[..., 1::2]).max() == 128
    np.testing.assert_array_equal(values.sum(axis=(1, 3)), arrays["sums"][:, 0])


def test_zeros_stay_zeros():
    silent = q4.spans_of(np.zeros((5, 40), np.float32))
    assert not stored_and_read(np.zeros((3, 40), np.float32), silent).any()


def test_the_runner_shows_the_inputs_that_transformers_has(model, runner, reference):
    samples = [[256, 80, 81, 82, 83], [256, *range(60, 90)]]
    layers = reference.model.model.text_model.layers
    modules = {"decoder.output": reference.model.lm_head}
    for index, layer in enumerate(layers):
        modules |= {
            f"decoder.{index}.qkv": layer.self_attn.q_proj,
            f"decoder.{index}.attention_out": layer.self_attn.o_proj,
            f"decoder.{index}.mlp_in": layer.mlp.up_proj,
            f"decoder.{index}.mlp_out": layer.mlp.down_proj,
        }
    seen = {module: [] for module in modules.values()}
    with ExitStack() as hooks, torch.no_grad():
        for module in seen:
            hooks.enter_context(module.register_forward_pre_hook(lambda m, x: seen[m].extend(x[0])))
        for ids in samples:
            reference.model(torch.tensor([ids]))

    shown = dict(calibration.linear_inputs(Path(runner), model, samples))
    assert shown.keys() == modules.keys()
    for name, module in modules.items():
        expected = torch.cat(seen[module]).numpy()
        # The KV cache is f16.
        assert np.linalg.norm(shown[name] - expected) < 2e-3 * np.linalg.norm(expected), name


def test_q4_is_calibrated_in_its_own_file(checkpoint, runner, tmp_path):
    out = tmp_path / "m.gguf"
    done = InProcess("convert", checkpoint, "--weights", "q4", "--out", out).ok()
    assert "Calibrating" in done.stderr
    assert ModelFile(out).info.metadata["vknn.calibrated"] == 1
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo out of memory >&2", "out of memory"),
        ("echo INPUTS decoder.0.mlp_in 72 2880; kill -9 $$", "it was killed"),
    ],
)
def test_a_runner_that_dies_in_calibration_leaves_no_file(
    checkpoint, tmp_path, monkeypatch, script, cause
):
    dying = tmp_path / "runner"
    dying.write_text(f"#!/bin/sh\n{script}\n")
    dying.chmod(0o755)
    monkeypatch.setattr("vlmhost.build.plan.Plan.runner", lambda _: dying)
    done = InProcess("convert", checkpoint, "--weights", "q4", "--out", tmp_path / "m.gguf")
    done.refused(4, cause, "--weights q8")
    assert list(tmp_path.iterdir()) == [dying]


def test_both_backends_read_the_same_q4_model(checkpoint, convert, reference):
    model = convert(checkpoint, "q4")
    prompt = reference.prompt([("user", "What is the weather like?")])
    answer = reference.greedy(prompt, 20)

    def logits(**settings):
        with Session(model, local=True, **settings) as session:
            return forced_logits(session, Turn("What is the weather like?"), answer)

    exact = logits(backend="cpu", precision="high")
    np.testing.assert_allclose(logits(backend="vulkan", precision="high"), exact, atol=5e-4)
    assert divergence(exact, logits(backend="cpu"))[0] < 0.006
    assert divergence(reference.logits(prompt, answer), exact)[0] < 0.2
