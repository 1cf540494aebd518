"""`verify` passes a sound model, and names the stage of a fault that is planted in its file."""

import shutil
import sys

import gguf
import pytest

from tests.support.families import InProcess, converted, seeded
from tests.support.running import CAT, vlmhost

STAGES = ["tiles", "prompt ids", "image rows", "logits"]


def verify(model, *options, name="smolvlm2"):
    return InProcess("verify", "--local", "-m", model, "--against", seeded(name), *options)


def replace(old, new):
    def plant(path):
        assert path.read_bytes().count(old) == 1
        path.write_bytes(path.read_bytes().replace(old, new))

    return plant


def negate(name):
    def plant(path):
        (tensor,) = (each for each in gguf.GGUFReader(path, "r+").tensors if each.name == name)
        tensor.data[...] *= -1

    return plant


def set_value(key, value):
    def plant(path):
        gguf.GGUFReader(path, "r+").fields[key].parts[-1][0] = value

    return plant


@pytest.mark.parametrize("weights", ["f16", "q8"])
@pytest.mark.parametrize(
    ("stage", "plant"),
    [
        ("tiles", replace(b'"resample": 1', b'"resample": 3')),
        ("tiles", replace(b"[0.4, 0.5, 0.6]", b"[0.6, 0.5, 0.4]")),
        ("prompt ids", replace(b"Assistant:", b"assistant:")),
        ("prompt ids", set_value("decoder.end_tokens", 256)),
        ("image rows", negate("vision.1.attention_out.weight")),
        ("image rows", negate("vision.0.mlp_norm.weight")),
        ("logits", negate("decoder.2.mlp_out.weight")),
        ("logits", negate("decoder.rotary_frequencies")),
    ],
)
def test_a_planted_fault_is_named(stage, plant, weights, tmp_path):
    model = shutil.copy(converted("smolvlm2", weights), tmp_path / "spoiled.gguf")
    plant(model)
    done = verify(model, "--json", "-n8")
    (record,) = done.records
    assert (done.status, record["off"]) == (1, stage)
    assert f"The first stage that is off is {stage}." in done.stderr
    assert [each["stage"] for each in record["stages"] if each["passed"]] == (
        STAGES[: STAGES.index(stage)]
    )


def test_a_sound_model_passes_every_stage():
    done = verify(converted("smolvlm2"), "-i", CAT, "--split", "--system", "Be brief.", "-n8").ok()
    assert [line[:14] for line in done.stdout.splitlines()] == [f"{s:<12}ok" for s in STAGES]
    assert "7 tiles, largest difference 0" in done.stdout
    assert "16 tokens" in done.stdout


def test_the_place_where_prompts_part_is_shown(tmp_path):
    model = shutil.copy(converted("tinyllama"), tmp_path / "spoiled.gguf")
    replace(b"<|assistant|>", b"<|Assistant|>")(model)
    done = verify(model, name="tinyllama")
    assert done.status == 1
    assert done.stdout.startswith("prompt ids  OFF  from position ")
    assert "'A" in done.stdout


@pytest.mark.slow
def test_on_a_device(rig, phone):
    model = ["-m", converted("moondream"), "--against", seeded("moondream")]
    (record,) = rig.vlmhost("verify", *model, "--json", "-n4").ok().records
    assert (record["device"], record["off"]) == (phone.serial, None)
    assert record["backend"] == {"vision": "cpu", "decoder": "cpu"}


def test_what_cannot_be_compared_is_refused():
    model = converted("smolvlm2")
    InProcess("verify", "--local", "-m", model).refused(2, "--against")
    verify(model, name="llama-3").refused(2, "can see pictures")
    verify(model, "What is <image>?").refused(2, "<image>", "special token")
    verify(model, "--context", 20, "--json").refused(2, "--context")


def test_without_torch_it_says_what_to_install():
    without_torch = (
        "import sys; sys.modules['torch'] = None; from vlmhost.__main__ import main; main()"
    )
    done = vlmhost("verify", "--local", program=[sys.executable, "-c", without_torch])
    done.refused(2, "pip install '.[verify]'")
