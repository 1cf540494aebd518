"""The aliases, synthetic models, and `vlmhost models`."""

import math
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

from tests.conftest import SMALL
from tests.support.families import InProcess, converted, copy_of, seeded
from tests.support.running import OFFLINE, vlmhost
from vlmhost import Session
from vlmhost.base import defaults
from vlmhost.base.progress import Reporter
from vlmhost.convert import converter
from vlmhost.families import all_families, family_of, prompt_builder
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.families.recipe import sources_of
from vlmhost.modelfile.info import ModelInfo
from vlmhost.models import sizes, store
from vlmhost.models.catalogue import ALIASES
from vlmhost.models.sources import Synthetic
from vlmhost.prompt.messages import Message


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def listed(done):
    return {record["name"]: record for record in done.ok().records[0]}


@pytest.mark.parametrize("alias", ALIASES)
def test_each_shape_has_its_aliass_parameters_and_transformers_tensors(alias):
    checkpoint = Synthetic(alias).described()
    metadata, uses = converter.describe(checkpoint, alias, "q8"), ALIASES[alias].good_for
    assert uses
    estimated = ALIASES[alias].metadata
    assert {key: metadata[key] for key in estimated} == estimated
    assert ("text" not in uses) == ("vision.layers" in metadata)
    assert ("pointing" in uses) == ("vision.pointing" in metadata)
    shapes = sources_of(family_of(checkpoint).recipe.steps(checkpoint))
    count = sum(map(math.prod, shapes.values()))
    assert count == ALIASES[alias].parameters
    if alias == "moondream2":  # transformers has no class for it
        return
    auto = AutoModelForCausalLM if "text" in uses else AutoModelForImageTextToText
    with torch.device("meta"):
        model = auto.from_config(checkpoint.config)
    assert shapes == {name: tuple(tensor.shape) for name, tensor in model.named_parameters()}


def test_no_two_families_claim_one_name():
    for names in ("aliases", "model_types"):
        claimed = [name for family in all_families() for name in getattr(family, names)]
        assert len(claimed) == len(set(claimed))


def test_a_synthetic_model_has_the_shape_of_the_real_one():
    real, synthetic = (
        InProcess("models", "inspect", name, "--json").ok().records[0]
        for name in (SMALL, f"synthetic:{SMALL}")
    )
    for part in ("layers", "width", "heads", "kv_heads", "head_size", "mlp_width"):
        for key in (f"vision.{part}", f"decoder.{part}"):
            assert synthetic[key] == real[key]
    for key in ("vision.tile", "vision.shuffle", "vision.preprocessing", "decoder.vocabulary"):
        assert synthetic[key] == real[key]


@pytest.mark.slow
def test_a_synthetic_model_needs_no_network_and_no_torch(tmp_path):
    without_torch = (
        "import sys; sys.modules['torch'] = None; from vlmhost.__main__ import main; main()"
    )
    program, out = [sys.executable, "-c", without_torch], tmp_path / "m.gguf"
    model = ["synthetic:smollm2-135m", "--weights", "q4"]
    vlmhost("convert", *model, "--out", out, program=program, prefix=OFFLINE).ok()
    assert out.stat().st_size == pytest.approx(sizes.file_size("smollm2-135m", "q4"), rel=0.01)
    with Session(out, local=True) as session:
        assert 0.5 < np.std(session.start().logits(list(range(40)), [])) < 2


def test_an_alias_pins_its_revision_and_another_can_be_named():
    def located(name):
        source = store.locate(name, Reporter())
        return source.name, source.revision

    for name in ("MoonDream2", "vikhyatk/moondream2", "vikhyatk/moondream2@2024-08-26"):
        assert located(name) == ("moondream2", "2024-08-26")
    assert located("vikhyatk/moondream2@main") == ("vikhyatk/moondream2@main", "main")
    paths = {store.find(f"a/b{at}", None, Reporter()).path for at in ("", "@v1", "@refs/pr/1")}
    assert len(paths) == 3


def test_the_list_needs_no_network_and_tells_what_is_cached(cache, tmp_path):
    fresh = {"HF_HOME": tmp_path / "hf"}
    lines = vlmhost("models", prefix=OFFLINE, env=fresh).ok().stdout.splitlines()
    assert [line.split()[0] for line in lines[1:]] == list(ALIASES)
    assert all(line.endswith(" no") for line in lines[1:])
    rows = {line.split()[0]: line.split()[1:] for line in lines}
    assert rows["smolvlm2-2.2b"][:3] == ["captions,reading,video", "9.0", "GB"]
    assert rows["smolvlm2-2.2b"][-3:] == ["Apache-2.0", "random", "no"]
    assert rows[defaults.MODEL][-2] == "real"
    assert sum("gated" in line for line in lines) == 3
    q8, f16 = (listed(InProcess("models", "--json", "--weights", w)) for w in ("q8", "f16"))
    assert f16[SMALL]["memory_bytes"] - q8[SMALL]["memory_bytes"] == pytest.approx(227e6, rel=0.05)


def test_fetch_inspect_and_remove_a_folder(cache, tmp_path):
    folder = copy_of("mistral", tmp_path)
    before = sorted(folder.iterdir())
    assert InProcess("models", "inspect", folder, "--json").ok().records[0]["path"] is None
    q8, f16 = (
        Path(InProcess("models", "fetch", folder, "--weights", weights).ok().stdout.strip())
        for weights in ("q8", "f16")
    )
    facts = InProcess("models", "inspect", folder, "--json").ok().records[0]
    assert (facts["path"], facts["file_bytes"]) == (str(q8), q8.stat().st_size)
    assert (facts["decoder.window"], facts["chat_template"]) == (11, False)
    assert listed(InProcess("models", "--json"))["mistral"]["converted"] == ["f16", "q8"]

    InProcess("models", "remove", folder, "--weights", "f16").ok()
    assert (q8.exists(), f16.exists()) == (True, False)
    q8.write_bytes(b"damaged")
    assert str(q8) in InProcess("models", "remove", "mistral").ok().stdout
    assert list(cache.glob("**/*.gguf")) == []
    assert sorted(folder.iterdir()) == before


def test_remove_leaves_the_users_own_files(cache):
    InProcess("models", "remove", converted("mistral")).refused(2, "a file of yours")
    InProcess("models", "remove", seeded("mistral"), "--download").refused(2, "not downloaded")
    InProcess("models", "remove", "nothing").refused(2, "no model nothing")
    InProcess("models", "--weights", "f16", "remove", SMALL).refused(2, "after `remove`")
    assert converted("mistral").exists()


@pytest.mark.slow
def test_fetch_and_remove_a_hub_model(cache, tmp_path):
    name, home = "smollm2-135m", {"HF_HOME": tmp_path / "hf"}

    def state():
        record = listed(vlmhost("models", "--json", env=home))[name]
        return record["downloaded"], record["converted"]

    vlmhost("models", "inspect", name, env=home).ok()
    assert state() == (False, [])
    vlmhost("models", "fetch", name, prefix=OFFLINE, env=home).refused(4, "cannot be reached")
    file = Path(vlmhost("models", "fetch", name, env=home).ok().stdout.strip())
    assert state() == (True, ["q8"])
    assert file.stat().st_size == pytest.approx(sizes.file_size(name, "q8"), rel=0.05)
    (weights,) = tmp_path.glob("hf/**/model.safetensors")
    stated = listed(InProcess("models", "--json"))[name]["download_bytes"]
    assert weights.stat().st_size == pytest.approx(stated, rel=0.001)

    vlmhost("models", "remove", name, env=home).ok()
    assert state() == (True, [])
    vlmhost("models", "fetch", name, "--weights", "f16", prefix=OFFLINE, env=home).ok()
    vlmhost("models", "remove", name, "--download", env=home).ok()
    assert state() == (False, [])
    assert sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file()) < 1e6


def test_an_alias_supplies_the_template_that_its_checkpoint_lacks():
    checkpoint = Checkpoint(seeded("mistral"), "m", ALIASES["neural-chat-7b"].chat_template)
    builder = prompt_builder(
        ModelInfo.from_metadata(converter.describe(checkpoint, "m", "q8"), "m")
    )
    ids = builder.encode([Message.of("system", "Be brief."), Message.of("user", "Hi")])
    text = "### System:\nBe brief.\n### User:\nHi\n### Assistant:\n"
    assert ids == checkpoint.tokenizer.encode(text)
