"""LoRA adapters against peft, and fine-tunes that lack some of their base's files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from peft import PeftModel
from safetensors.torch import load_file, save_file

from tests.support.adapters import load, make_adapter
from tests.support.families import InProcess, converted, copy_of, edit_json, seeded
from tests.support.running import CAT
from vlmhost import Session
from vlmhost.models.store import ModelFile

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

EXACT = ["--local", "--weights", "f16", "--precision", "high", "--threads", "1", "-n8"]
CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
ENDS = ["embed_tokens", "lm_head"]

# Each is a base, and the options of its adapter. Llama 3 ties its embedding to its output.
KINDS = {
    "tower, connector and decoder": ("smolvlm2", {}),
    "convolution": ("smolvlm2", {"target_modules": ["patch_embedding"]}),
    "whole modules": (
        "smolvlm2",
        {"target_modules": ["q_proj"], "modules_to_save": ["connector", "norm"]},
    ),
    "rsLoRA and patterns": (
        "tinyllama",
        {"use_rslora": True, "rank_pattern": {"v_proj": 2}, "alpha_pattern": {r"1\.mlp\..*": 3}},
    ),
    "DoRA": ("tinyllama", {"use_dora": True, "target_modules": ["o_proj", *ENDS]}),
    "Qwen3-VL": ("qwen3-vl", {}),
    "Qwen3.5": ("qwen3.5", {"modules_to_save": ["norm"]}),
    "biases": ("biased-llama", {"bias": "all", "lora_bias": True}),
    "tied embedding": ("llama-3", {"target_modules": ["embed_tokens"]}),
    "tied output": ("llama-3", {"target_modules": ["lm_head"]}),
    "kept tied": ("llama-3", {"modules_to_save": ENDS, "ensure_weight_tying": True}),
    "kept tied, low rank": ("llama-3", {"target_modules": ENDS, "ensure_weight_tying": True}),
    "more tokens": ("tinyllama", {"vocabulary": 400, "modules_to_save": ENDS}),
    "more tokens, untrained": ("llama-3", {"vocabulary": 400}),
}


@pytest.fixture(scope="module")
def _lora(tmp_path_factory):
    return make_adapter(seeded("smolvlm2"), tmp_path_factory.mktemp("lora"))


@pytest.fixture
def lora(_lora, tmp_path):
    return shutil.copytree(_lora, tmp_path / "lora")


def stored(*arguments):
    """The metadata and the last tensors of the file that a model becomes."""
    path = Path(InProcess("models", "fetch", *arguments).ok().stdout.strip())
    metadata = {**ModelFile(path).info.metadata, "general.name": None}
    return metadata, path.read_bytes()[-400_000:]


@pytest.mark.parametrize("kind", KINDS)
def test_the_merged_model_computes_what_peft_does(kind, tmp_path, runner):
    base, options = KINDS[kind]
    adapter = make_adapter(seeded(base), tmp_path, **options)
    done = InProcess("verify", "-m", seeded(base), "--adapter", adapter, *EXACT, "--json")
    assert done.ok().records[0]["stages"][-1]["figures"]["kl"] < 2e-5
    assert InProcess("verify", "-m", converted(base), "--against", adapter, *EXACT).status != 0


def test_an_adapter_as_the_model_finds_its_base(lora, runner):
    def answer(model, **options):
        with Session(model, local=True, threads=1, **options) as session:
            return session.ask("What?", [CAT], max_tokens=12).text

    base = seeded("smolvlm2")
    assert answer(lora) == answer(base, adapter=lora) != answer(base)


@pytest.mark.parametrize("weights", ["q8", "q4"])
def test_it_is_quantised_after_the_merge(lora, tmp_path, runner, weights):
    merged = shutil.copytree(seeded("smolvlm2"), tmp_path / "merged")
    PeftModel.from_pretrained(load(merged), lora).merge_and_unload().save_pretrained(tmp_path / "m")
    shutil.copy(tmp_path / "m/model.safetensors", merged)
    ours, pefts, base = (
        np.frombuffer(stored(each, "--weights", weights)[1][-150_000:], np.uint8)
        for each in (lora, merged, seeded("smolvlm2"))
    )
    assert np.mean(ours == pefts) > 0.99
    assert np.mean(ours == base) < 0.9


def test_an_adapter_that_was_trained_further_is_merged_again(lora):
    before = stored(lora)
    edit_json(lora / CONFIG, ["lora_alpha"], 20)
    assert stored(lora) != before


def test_an_adapter_and_its_base_on_the_hub(hub, lora):
    expected = stored(lora)
    hub.repositories |= {"some/base": seeded("smolvlm2"), "some/lora": lora}
    elsewhere = "/trainer/hub/models--some--base/snapshots/0123"
    edit_json(lora / CONFIG, ["base_model_name_or_path"], elsewhere)
    assert stored("some/lora") == stored("some/base", "--adapter", "some/lora") == expected
    asked = len(hub.asked)
    assert stored("some/lora") == stored("some/base", "--adapter", "some/lora")
    assert len(hub.asked) == asked

    assert "some/base+some/lora" in InProcess("models").stdout
    InProcess("models", "remove", "some/base+some/lora").ok()
    assert "some/base+some/lora" not in InProcess("models").stdout


@pytest.mark.parametrize(
    ("trained_on", "is_same"),
    [
        ("some/base-instruct", False),
        ("/trainer/hub/models--some--other/snapshots/0123", False),
        ("/trainer/models/SmolVLM2-500M-Video-Instruct/", False),
        ("mirror/Base", True),
        ("unsloth/base-unsloth-bnb-4bit", True),
        ("some/base-GPTQ-Int4", True),
        ("/trainer/checkpoint", True),
    ],
)
def test_a_base_that_is_not_at_hand_is_told_by_its_name(hub, lora, trained_on, is_same):
    hub.repositories["some/base"] = seeded("smolvlm2")
    edit_json(lora / CONFIG, ["base_model_name_or_path"], trained_on)
    done = InProcess("models", "fetch", "some/base", "--adapter", lora)
    if is_same:
        done.ok()
    else:
        done.refused(4, "was trained on", "not on some/base", "base_model_name_or_path")
        assert hub.starts == []


def test_a_base_that_is_at_hand_is_told_by_its_weights(lora, tmp_path):
    copy = copy_of("smolvlm2", tmp_path)
    file = min(copy.glob("*.safetensors"))
    tensors = {name: tensor.bfloat16() for name, tensor in load_file(file).items()}
    save_file(tensors, file)
    InProcess("models", "fetch", copy, "--adapter", lora).ok()
    save_file(tensors | {max(tensors): tensors[max(tensors)] * 1.05}, file)
    InProcess("models", "fetch", copy, "--adapter", lora).refused(4, "was trained on")


def test_an_adapters_own_template_outranks_its_bases(lora, tmp_path):
    base = copy_of("smolvlm2", tmp_path)
    (base / "chat_template.json").write_text(json.dumps({"chat_template": "base {{ messages }}"}))
    (lora / "chat_template.jinja").write_text("tuned {{ messages }}")
    assert stored(base, "--adapter", lora)[0]["tokenizer.chat_template"] == "tuned {{ messages }}"


@pytest.mark.parametrize(
    ("option", "value", "status", "phrase"),
    [
        ("peft_type", "IA3", 4, "peft_type is IA3"),
        ("init_lora_weights", "pissa", 4, "init_lora_weights is pissa"),
        ("layer_replication", [[0, 2]], 4, "layer_replication cannot be merged"),
        ("alora_invocation_tokens", [7], 4, "alora_invocation_tokens cannot be merged"),
        ("lora_alpha", "much", 4, f"{CONFIG} cannot be read"),
        ("base_model_name_or_path", None, 2, "names no base"),
        ("base_model_name_or_path", "/gone/base", 2, "adapter for /gone/base"),
    ],
)
def test_an_option_that_cannot_be_merged_is_named(lora, option, value, status, phrase):
    edit_json(lora / CONFIG, [option], value)
    InProcess("models", "fetch", lora).refused(status, phrase)


def test_tensors_that_cannot_be_merged_are_named(lora):
    tensors = load_file(lora / WEIGHTS)
    name = min(tensors)
    for changed, phrase in [
        ({key: tensors[key] for key in tensors if key != name}, "only one of the two"),
        (tensors | {name: tensors[name][:, 1:].contiguous()}, "and its LoRA is"),
        (tensors | {name: tensors[name] * float("nan")}, "modality_projection"),
        (tensors | {"score.weight": tensors[name].clone()}, "score.weight has no counterpart"),
        ({}, "holds no tensors"),
    ]:
        save_file(changed, lora / WEIGHTS)
        InProcess("models", "fetch", lora).refused(4, phrase)
    (lora / WEIGHTS).rename(lora / "adapter_model.bin")
    InProcess("models", "fetch", lora).refused(4, f"no {WEIGHTS}", "pickles")


def test_the_wrong_thing_as_base_or_adapter(lora):
    base = seeded("smolvlm2")
    for model, adapter, status, phrase in [
        (seeded("tinyllama"), lora, 4, "Give the model that it was trained on"),
        (converted("smolvlm2"), lora, 2, "converted already"),
        (lora, lora, 2, "only one can be merged"),
        (base, base, 2, f"no {CONFIG}"),
        (base, lora / WEIGHTS, 2, "Give the folder"),
        (base, "", 2, "There is no adapter"),
    ]:
        InProcess("models", "fetch", model, "--adapter", adapter).refused(status, phrase)


@pytest.fixture
def weights_alone(tmp_path):
    """What `model.save_pretrained` leaves."""
    load(seeded("smolvlm2")).save_pretrained(tmp_path / "tuned")
    return tmp_path / "tuned"


@pytest.mark.parametrize("named_in", ["README.md", "config.json"])
def test_missing_files_come_from_the_base(hub, weights_alone, named_in):
    hub.repositories["some/base"] = seeded("smolvlm2")
    if named_in == "README.md":
        (weights_alone / named_in).write_text("---\nbase_model:\n- some/base\n---\n# Tuned\n")
    else:
        edit_json(weights_alone / named_in, ["_name_or_path"], "some/base")
    assert stored(weights_alone) == stored(seeded("smolvlm2"))
    assert hub.starts == []  # the base's weights were not downloaded


def test_a_missing_file_that_no_base_has_is_named(hub, weights_alone):
    missing = "no preprocessor_config.json"
    InProcess("models", "fetch", weights_alone).refused(4, missing, "names no base")
    edit_json(weights_alone / "config.json", ["_name_or_path"], "some/gone")
    InProcess("models", "fetch", weights_alone).refused(4, missing, "some/gone")
