"""The 4-bit draft of the output matrix saves most of its bytes, and never changes a token."""

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.families.makers.llama import ZEPHYR, make_text_model, sentencepiece_tokenizer
from tests.support.families import InProcess
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.library.launcher import Launcher
from vlmhost.protocol import Token

VOCABULARY, WIDTH = 3003, 96


def model_with_head(folder, head):
    make_text_model(folder, sentencepiece_tokenizer(ZEPHYR), vocab_size=VOCABULARY)
    tensors = load_file(folder / "model.safetensors")
    tensors["lm_head.weight"] = torch.tensor(head, dtype=torch.float32)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    InProcess("convert", folder, "--out", folder / "q8.gguf").ok()
    return folder / "q8.gguf"


@pytest.fixture(scope="module")
def close_calls(tmp_path_factory, runner):
    """Each row has twins far from it, which are equal or differ by less than 4 bits can show."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(VOCABULARY // 3, WIDTH)) + 2 * rng.normal(size=WIDTH)
    head = np.concatenate([rows, rows + rng.normal(size=rows.shape) / 20, rows])
    return model_with_head(tmp_path_factory.mktemp("close"), head / 10)


def rows_of(tensors, name):
    """Read as docs/model-file.md describes."""
    if f"{name}.nibbles" in tensors:
        words = tensors[f"{name}.nibbles"].view(np.uint8)
        levels = np.concatenate([words % 16, words // 16], axis=3) - 8.0
    else:
        levels = tensors[f"{name}.weight"].astype(np.float64)
    scales = tensors[f"{name}.scales"].transpose(0, 2, 1).reshape(-1, WIDTH // 32)
    return levels.transpose(0, 2, 1, 3).reshape(-1, WIDTH) * scales.repeat(32, axis=1)


def decode(model, precision="low", mask=None):
    """The greedy tokens, those of the full logits, and the share of the matrix's bytes read."""
    settings = ModelSettings(model=model, local=True, backend="cpu", precision=precision)
    runner, _ = Launcher(settings, Reporter(), profile=True).start()
    try:
        prompts = [[3, token] for token in range(4, 204)]
        bits = None if mask is None else lambda _: np.packbits(mask, bitorder="little").tobytes()
        penalty = 0 if mask is None else np.where(mask, 0, np.inf)
        turns = (
            runner.turn(ids, [], Generation(1), bool, mask=bits, endless=True) for ids in prompts
        )
        greedy = [reply.id for turn in turns for reply in turn if isinstance(reply, Token)]
        operations = runner.report()["decoder"]["operations"]
        expected = [int((runner.logits(prompt, []) - penalty).argmax()) for prompt in prompts]
    finally:
        runner.close()
    read = sum(each["bytes"] for each in operations if each["name"].startswith(("draft", "output")))
    return greedy, expected, read / len(prompts) / (VOCABULARY * WIDTH * 8.5 / 8)


def test_the_stored_errors_are_a_tight_bound(close_calls):
    tensors = {tensor.name: tensor.data for tensor in gguf.GGUFReader(close_calls).tensors}
    real, mean = rows_of(tensors, "decoder.output"), rows_of(tensors, "decoder.draft_mean")[0]
    errors = np.linalg.norm(real - mean - rows_of(tensors, "decoder.draft"), axis=1)[:VOCABULARY]
    stored = tensors["decoder.draft.errors"].ravel()[:VOCABULARY]
    assert (errors < stored).all()
    assert (stored < 1.01 * errors).all()
    assert errors.mean() < 0.1 * np.linalg.norm(real - mean, axis=1).mean()


@pytest.mark.parametrize("precision", ["low", "high"])
def test_the_token_is_that_of_the_full_logits(close_calls, precision):
    greedy, expected, share = decode(close_calls, precision)
    assert greedy == expected
    assert len(set(expected)) > 30
    assert share < 0.75


def test_without_its_errors_the_draft_would_be_wrong(close_calls, tmp_path):
    copy = tmp_path / "no-errors.gguf"
    copy.write_bytes(close_calls.read_bytes())
    (errors,) = (t for t in gguf.GGUFReader(copy, "r+").tensors if t.name.endswith(".errors"))
    errors.data[:] = 0
    errors.data.flush()
    greedy, expected, _ = decode(copy)
    assert greedy != expected


def test_a_draft_that_rules_out_nothing_is_set_aside(tmp_path, runner):
    head = np.random.default_rng(0).normal(size=(16, WIDTH)) / 10
    greedy, expected, share = decode(
        model_with_head(tmp_path, np.resize(head, (VOCABULARY, WIDTH)))
    )
    assert greedy == expected
    assert share < 1.05


@pytest.mark.parametrize("allowed", [1, 30, 2000])
def test_under_a_mask_it_is_the_best_allowed_token(close_calls, allowed):
    tokens = np.random.default_rng(0).choice(VOCABULARY, allowed, replace=False)
    greedy, expected, _ = decode(close_calls, mask=np.isin(np.arange(VOCABULARY), tokens))
    assert greedy == expected
