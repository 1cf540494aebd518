"""Qwen3-VL and Qwen3.5 against transformers, on seeded checkpoints.

test_families.py has what they share with the other families: `verify` at each weights and backend.
"""

import functools
import itertools
import math
import random

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import smart_resize
from transformers.models.qwen3_5 import modeling_qwen3_5

from tests.families.makers import qwen
from tests.support.families import InProcess, converted, copy_of, edit_json, seeded
from tests.support.reference import divergence, prompt_of
from tests.support.running import CAT, COFFEE
from vlmhost import Session
from vlmhost.base.progress import Reporter
from vlmhost.convert import writer
from vlmhost.families import family_of
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.families.qwen3_vl import convert as qwen3_vl
from vlmhost.families.qwen3_vl.preprocess import token_grid
from vlmhost.library.session import Turn
from vlmhost.models import sizes, store
from vlmhost.preprocess import count_tokens

BOTH = ["qwen3-vl", "qwen3.5"]
PREFILL_CHUNK = 192
EXACT = 1e-8  # KL divergence
WIDE = Image.open(CAT).convert("RGB").resize((250, 150))  # 16 x 9 tokens
TALL = Image.open(COFFEE).convert("RGB").resize((75, 170))  # 5 x 11


def exact(model, backend="cpu", **options):
    options |= {"precision": "high", "text_layer": False}
    return Session(model, local=True, backend=backend, threads=1, **options)


@functools.cache
def reference_of(name):
    checkpoint = Checkpoint(seeded(name), name)
    return family_of(checkpoint).reference(checkpoint)


def expected_answer(name, conversation, count):
    """The prompt's ids, the greedy ids and their logits, for (role, text, *pictures) tuples."""
    reference = reference_of(name)
    messages, pictures = [], []
    for role, text, *images in conversation:
        content = [*({"type": "image"} for _ in images), {"type": "text", "text": text}]
        messages.append({"role": role, "content": content})
        pictures += [reference.preprocess(image, False) for image in images]
    first, *rest = reference._apply_template(messages).split(reference.placeholder)
    ids = reference._encode(
        first + "".join(p.text + t for p, t in zip(pictures, rest, strict=True))
    )
    return ids, *reference.answer(ids, pictures, count)


def divergence_on_two_pictures(name, model):
    _, answer, expected = expected_answer(name, [("user", "Which?", WIDE, TALL)], 4)
    with exact(model) as session:
        attached = tuple(map(session.model.pictures.attach, (WIDE, TALL)))
        prompt, runner = prompt_of(session, Turn("Which?", attached)), session.start()
        ours = [runner.logits([*prompt.ids, *answer[:n]], prompt.tiles) for n in range(4)]
    return divergence(expected, np.stack(ours))[0]


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
@pytest.mark.parametrize("name", BOTH)
def test_two_pictures_and_then_a_follow_up_with_a_third(name, backend, monkeypatch):
    """The penalty keeps a random model from settling into a loop, which would show little."""
    monkeypatch.setattr(reference_of(name).decoder.generation_config, "repetition_penalty", 2.0)
    conversation, cached, lengths = [], [], []
    with exact(converted(name), backend) as session:
        for question, *pictures in [("Which?", WIDE, TALL), ("And 猫?", TALL.rotate(180))]:
            conversation.append(("user", question, *pictures))
            ids, expected, _ = expected_answer(name, conversation, 12)
            turn = Turn(question, tuple(map(session.model.pictures.attach, pictures)))
            assert prompt_of(session, turn, session.turns).ids == ids
            answer = session.ask(question, pictures, max_tokens=12, repetition_penalty=2)
            assert answer.token_ids == expected
            assert len(set(expected)) > 6
            conversation.append(("assistant", answer.text))
            cached.append(answer.cached_tokens)
            lengths.append(len(ids))
    assert ids[PREFILL_CHUNK - 1] == ids[PREFILL_CHUNK] == qwen.IMAGE  # a chunk ends in a picture
    assert cached[0] == 0
    assert cached[1] >= lengths[0] - 8


@pytest.mark.parametrize("name", BOTH)
def test_the_logits_after_two_pictures(name):
    assert divergence_on_two_pictures(name, converted(name)) < EXACT


def convert_anew(folder, out):
    store.find(str(folder), "f16", Reporter()).write(out)
    return out


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("fault", [{1: 2, 2: 1}, {1: 0, 2: 0}], ids=["transposed", "flat"])
def test_a_fault_in_mrope_shows(name, fault, tmp_path, monkeypatch):
    recipe, sound = family_of(Checkpoint(seeded(name), name)).recipe, qwen3_vl.mrope_axes

    def faulty(*arguments, **keywords):
        return [fault.get(axis, axis) for axis in sound(*arguments, **keywords)]

    monkeypatch.setattr(recipe, "mrope_axes", faulty)
    assert divergence_on_two_pictures(name, convert_anew(seeded(name), tmp_path / "m")) > 1e-4


def test_deepstack_sets_in_the_wrong_layers_show(tmp_path):
    file = copy_of("qwen3-vl", tmp_path) / "model.safetensors"
    swap = {"list.1": "list.2", "list.2": "list.1"}
    tensors = {
        next((name.replace(a, b) for a, b in swap.items() if a in name), name): tensor
        for name, tensor in load_file(file).items()
    }
    save_file(tensors, file)
    assert divergence_on_two_pictures("qwen3-vl", convert_anew(file.parent, tmp_path / "m")) > 1e-4


def test_a_convolution_that_loses_its_state_shows(monkeypatch):
    """The fault is in the reference, which then starts each decoding step from zeros."""
    sound = modeling_qwen3_5.causal_conv1d_forward

    def forgetful(convolution, inputs, cache, *arguments, **keywords):
        sound(convolution, inputs, cache, *arguments, **keywords)
        return sound(convolution, inputs, None, *arguments, **keywords)

    monkeypatch.setattr(modeling_qwen3_5, "causal_conv1d_forward", forgetful)
    assert divergence_on_two_pictures("qwen3.5", converted("qwen3.5")) > 1e-4


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_a_recurrent_state_goes_back_for_undo_choices_and_cancelling(backend):
    def check(answer, question, least_cached):
        assert answer.token_ids == expected_answer("qwen3.5", [("user", question, TALL)], 8)[1]
        assert least_cached <= answer.cached_tokens < answer.prompt_tokens
        session.clear()

    with exact(converted("qwen3.5"), backend) as session:
        ask = functools.partial(session.ask, images=[TALL], max_tokens=8)
        first = ask("What is it?")
        first.wait()
        session.ask("Why?", max_tokens=8).wait()
        session.undo(), session.undo()
        check(ask("What is it?"), "What is it?", first.prompt_tokens - 8)
        check(ask("Is there a cup?"), "Is there a cup?", 55)  # the picture's tokens

        ask("Is it hot?", choices=["yes", "no", "hard to say"]).wait()
        session.undo()
        check(ask("How big?"), "How big?", 55)

        endless = ask("Tell me all.", max_tokens=5000, repetition_penalty=1.1)
        assert len(list(itertools.islice(endless, 3))) == 3
        endless.cancel()
        assert endless.finish_reason == "cancelled"
        session.undo()
        check(ask("Tell me all."), "Tell me all.", 55)


def test_branches_of_a_recurrent_state_get_the_scores_of_transformers():
    reference, picture = reference_of("qwen3.5"), reference_of("qwen3.5").preprocess(TALL, False)
    branches = [(70, 71, 72), (70, 71, 80, 81), (70, 90), (65,)]
    with exact(converted("qwen3.5")) as session:
        prompt = prompt_of(session, Turn("Which?", (session.model.pictures.attach(TALL),)))
        lane = session.start().capacity.take(len(prompt.ids) + 4)
        *_, scores = lane.score(prompt.ids, prompt.tiles, branches, lambda: False)
    for branch, score in zip(branches, scores.values, strict=True):
        logits = reference.decoder(**reference._inputs([*prompt.ids, *branch], [picture])).logits
        steps = logits[0, len(prompt.ids) - 1 : -1].log_softmax(-1).detach()
        assert score == pytest.approx(float(steps[range(len(branch)), branch].sum()), abs=1e-3)


def test_qwen3_5_ends_an_answer_at_the_end_of_its_turn():
    ends = Session(converted("qwen3.5"), local=True).model.info.end_tokens
    assert set(ends) == {qwen.END_OF_TEXT, qwen.END_OF_TURN}


def test_sizes_are_those_of_transformers_unless_that_exceeds_the_limit():
    chance, compared = random.Random(0), 0
    for _ in range(5000):
        size = [chance.choice([16, 1]) * round(math.exp(chance.uniform(0, 6.5))) for _ in "wh"]
        tokens = chance.choice([1, 7, 64, 512, 2048, 16384])
        limits = min(65536, 256 * tokens), 1024 * tokens
        cols, rows = token_grid(size, 32, *limits)
        assert 1 <= cols * rows <= tokens
        if max(size) <= min(200, tokens) * min(size):
            assert (32 * rows, 32 * cols) == smart_resize(size[1], size[0], 32, *limits)
            compared += 1
    assert compared > 2000


def test_the_tokens_of_a_photo_and_of_a_screenshot():
    def tokens(size, image_tokens=None, split=False):
        return count_tokens(size, info.with_image_tokens(image_tokens).preprocessing, split=split)

    info = store.find("synthetic:qwen3.5-0.8b", None, Reporter()).info
    assert tokens((4032, 3024), 16384) == 11844
    assert (tokens((4032, 3024)), tokens((4032, 3024), split=True)) == (26 * 19, 52 * 39)
    assert tokens((1080, 2400)) == 15 * 33
    assert tokens((640, 480)) == tokens((640, 480), split=True) == 20 * 15


@pytest.mark.parametrize(
    ("size", "options"),
    [((9, 5), []), ((40, 88), []), ((700, 30), ["--image-tokens", 8, "--split"])],
)
def test_verify_on_odd_sizes(size, options, tmp_path):
    WIDE.resize(size).save(picture := tmp_path / "picture.png")
    model = ["-m", converted("qwen3-vl"), "--against", seeded("qwen3-vl"), "--precision", "high"]
    done = InProcess("verify", "--local", "--json", "-n2", *model, "-i", picture, *options)
    tiles, _, rows, logits = (stage["figures"] for stage in done.ok().records[0]["stages"])
    assert tiles["difference"] == 0
    assert rows["error"] < 1e-5
    assert logits["kl"] < EXACT


def test_a_strip_that_transformers_refuses_is_answered(tmp_path):
    WIDE.resize((5000, 3)).save(strip := tmp_path / "strip.png")
    options = ["--local", "-m", converted("qwen3.5"), "-i", strip, "--image-tokens", 20, "-n2"]
    assert len(InProcess("ask", *options, "--json").ok().ids[0]) == 2
    InProcess("verify", *options, "--against", seeded("qwen3.5")).refused(2, "too narrow")
    InProcess("preprocess", strip, *options[1:3], "--out", tmp_path / "t.npy").ok()
    assert np.load(tmp_path / "t.npy").shape[:3] == (1, 3, qwen.EDGE)


@pytest.mark.parametrize("weights", ["f16", "q8", "q4"])
def test_writing_a_matrix_in_blocks_changes_no_byte(weights, tmp_path, monkeypatch):
    whole = converted("qwen3.5", weights).read_bytes()
    monkeypatch.setattr(writer, "_BLOCK_WEIGHTS", 16 * 1024)
    store.find(str(seeded("qwen3.5")), weights, Reporter()).write(tmp_path / "m")
    assert (tmp_path / "m").read_bytes() == whole


@pytest.mark.parametrize(
    ("alias", "kv_cache", "state"), [("qwen3-vl-2b", 112, 0), ("qwen3.5-0.8b", 12, 20.2e6)]
)
def test_memory_counts_a_kv_cache_only_for_attention_layers(alias, kv_cache, state):
    need = sizes.alias_footprint(alias, "q8")
    assert need.kv_cache_per_token == kv_cache * 1024
    assert need.recurrent_state == pytest.approx(7 * state, rel=0.01)
    info = store.find(f"synthetic:{alias}", None, Reporter()).info
    assert sizes.footprint(info, need.weights) == need
    assert sizes.footprint(info.with_image_tokens(4096), need.weights).total > need.total + 5e8


@pytest.mark.parametrize(
    ("name", "keys", "value", "named"),
    [
        ("qwen3", ["use_sliding_window"], True, "sliding_window"),
        ("qwen3-vl", ["text_config", "rope_scaling", "mrope_interleaved"], False, "interleaved"),
        ("qwen3-vl", ["vision_config", "deepstack_visual_indexes"], [2, 0], "deepstack"),
        ("qwen3-vl", ["vision_config", "deepstack_visual_indexes"], [0, 1, 9], "deepstack"),
        ("qwen3-vl", ["vision_config", "hidden_act"], "silu", "hidden_act is silu"),
        ("qwen3-vl", ["vision_config", "patch_size"], 16, "patch_size"),
        ("qwen3-vl", ["vision_config", "num_position_embeddings"], 50, "num_position_embeddings"),
        ("qwen3-vl", ["model_type"], "qwen3_vl_moe", "qwen3_vl_moe"),
        ("qwen3.5", ["text_config", "linear_conv_kernel_dim"], 3, "linear_conv_kernel_dim"),
        ("qwen3.5", ["text_config", "linear_key_head_dim"], 24, "delta_key_size is 24"),
        ("qwen3.5", ["text_config", "linear_num_key_heads"], 3, "linear_num_key_heads"),
        ("qwen3.5", ["text_config", "attn_output_gate"], False, "attn_output_gate"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(name, keys, value, named, tmp_path):
    folder = copy_of(name, tmp_path)
    edit_json(folder / "config.json", keys, value)
    InProcess("convert", folder, "--out", tmp_path / "m.gguf").refused(4, named)
