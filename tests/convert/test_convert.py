"""Checkpoints to model files, and what is refused on the way."""

import re
import shutil
import sys

import gguf
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from tests.support.checkpoints import make_checkpoint
from tests.support.families import InProcess, edit_json
from tests.support.running import CAT, OFFLINE, ROOT, Finished, start, vlmhost
from vlmhost import ModelError, Session
from vlmhost.base.progress import Reporter
from vlmhost.convert import converter
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.modelfile import features
from vlmhost.models.store import ModelFile


def tensors(path):
    return {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(path).tensors}


@pytest.fixture
def folder(checkpoint, tmp_path):
    """A copy to spoil."""
    return shutil.copytree(checkpoint, tmp_path / "copy")


def test_sharded_bf16_gives_the_same_tensors_without_torch(model_q8, tmp_path):
    sharded = make_checkpoint(tmp_path / "sharded", dtype=torch.bfloat16, max_shard_size="200KB")
    assert len(list(sharded.glob("*.safetensors"))) > 3
    without_torch = (
        "import sys; sys.modules['torch'] = None; from vlmhost.__main__ import main; main()"
    )
    vlmhost(
        "convert",
        sharded,
        "--out",
        tmp_path / "m.gguf",
        program=[sys.executable, "-c", without_torch],
    ).ok()
    np.testing.assert_equal(tensors(tmp_path / "m.gguf"), tensors(model_q8))


def test_q8_is_the_nearest_rounding_in_the_documented_layout(checkpoint, model_q8):
    source, stored = load_file(checkpoint / "model.safetensors"), tensors(model_q8)
    mlp = "model.text_model.layers.1.mlp"
    expected = np.stack(
        [source[f"{mlp}.gate_proj.weight"], source[f"{mlp}.up_proj.weight"]], 1
    ).reshape(-1, 72)
    values = stored["decoder.1.mlp_in.weight"].transpose(0, 2, 1, 3).reshape(22 * 16, -1)
    scales = (
        stored["decoder.1.mlp_in.scales"].transpose(0, 2, 1).reshape(22 * 16, -1).astype(np.float32)
    )
    scales = scales.repeat(values.shape[1] // scales.shape[1], axis=1)
    assert np.all(np.abs((values * scales)[:344, :72] - expected) <= scales[:344, :72] * 0.5001)
    assert np.all(np.abs(values[:344]).max(axis=1) == 127)
    assert not values[344:].any()
    assert not values[:, 72:].any()


def test_a_tied_output_matrix_is_stored_once(folder, convert):
    weights = load_file(folder / "model.safetensors")
    weights["model.text_model.embed_tokens.weight"] = weights["lm_head.weight"] + np.float32(0.01)
    weights["lm_head.weight"] = weights["model.text_model.embed_tokens.weight"]
    save_file(weights, folder / "model.safetensors")
    untied = convert(folder)
    del weights["lm_head.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(ModelError, match=r"lm_head\.weight is missing"):
        convert(folder)
    edit_json(folder / "config.json", ["tie_word_embeddings"], True)
    tied = convert(folder)
    assert "decoder.output.weight" not in tensors(tied)
    with Session(tied, local=True) as one, Session(untied, local=True) as other:
        np.testing.assert_array_equal(
            one.start().logits([70, 71], []), other.start().logits([70, 71], [])
        )


@pytest.mark.parametrize(
    ("file", "keys", "value", "named"),
    [
        ("config.json", ["model_type"], "bert", "bert"),
        ("config.json", ["text_config", "hidden_act"], "relu", "relu"),
        (
            "config.json",
            ["text_config", "rope_parameters"],
            {"rope_type": "linear", "factor": 2.0, "rope_theta": 1e4},
            "linear",
        ),
        ("config.json", ["text_config", "head_dim"], 20, "head_size is 20"),
        ("config.json", ["text_config", "num_hidden_layers"], 2, "does not use"),
        ("config.json", ["text_config", "intermediate_size"], 100, "shape"),
        ("preprocessor_config.json", ["max_image_size", "longest_edge"], 64, "max_image_size"),
        ("processor_config.json", ["image_seq_len"], 9, "image_seq_len"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(folder, convert, file, keys, value, named):
    edit_json(folder / file, keys, value)
    with pytest.raises(ModelError, match=named):
        convert(folder)


def test_bad_weights_leave_no_file(folder, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    file = folder / "model.safetensors"
    weights = load_file(file)
    weights["lm_head.weight"][3, 3] = np.nan
    save_file(weights, file)
    InProcess("convert", folder, "--out", out / "m.gguf").refused(4, "lm_head.weight", "not finite")
    file.write_bytes(file.read_bytes()[:-100])
    InProcess("convert", folder, "--out", out / "m.gguf").refused(
        4, "model.safetensors", "Download it again"
    )
    file.rename(folder / "pytorch_model.bin")
    InProcess("convert", folder, "--out", out / "m.gguf").refused(4, "never pickles")
    assert list(out.iterdir()) == []


def test_unknown_models(tmp_path):
    vlmhost("ask", "--local", "-m", "smolvlm9", "Hi").refused(2, "smolvlm9", "smolvlm2-256m")
    vlmhost("ask", "--local", "-m", "some/file.gguf", "Hi", prefix=OFFLINE).refused(
        2, "There is no model"
    )
    vlmhost("ask", "--local", "-m", tmp_path, "Hi").refused(2, "no config.json")


def test_an_unsupported_hub_model_is_refused_before_its_weights_are_fetched(tmp_path):
    done = vlmhost("ask", "--local", "-m", "distilbert/distilgpt2", "Hi", env={"HF_HOME": tmp_path})
    done.refused(4, "gpt2", "not supported")
    assert [path.name for path in tmp_path.glob("**/snapshots/*/*")] == ["config.json"]


def test_no_network(tmp_path):
    fresh = {"HF_HOME": tmp_path, "VLMHOST_CACHE": tmp_path}
    vlmhost("ask", "--local", "Hi", prefix=OFFLINE, env=fresh).refused(
        4, "cannot be reached", "network"
    )


def spoiled_files(model, folder):
    """Each with what both the host and the runner must say of it."""
    data = model.read_bytes()
    version = data.index(b"vknn.format_version") + len("vknn.format_version") + 4
    contents = [
        *((data[:size], "truncated") for size in (10, 500, 9000, len(data) // 2, len(data) - 64)),
        (b"\x89PNG" + data[4:], "not a model file"),
        (data[:version] + b"\x63" + data[version + 1 :], "format version 99"),
        (data[:16] + b"\xff" * 8 + data[24:], "Cannot use|cannot use"),
    ]
    for number, (content, cause) in enumerate(contents):
        (folder / f"{number}.gguf").write_bytes(content)
        yield folder / f"{number}.gguf", cause
    writer = gguf.GGUFWriter(folder / "foreign.gguf", "llama")
    writer.add_token_list(["a", "b"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    yield folder / "foreign.gguf", "another program's"


def test_truncated_and_foreign_files(model, runner, tmp_path):
    for path, cause in spoiled_files(model, tmp_path):
        with pytest.raises(ModelError, match=cause):
            _ = ModelFile(path).info
        assert re.search(cause, Finished(start(path, program=[runner])).refused(4, path).stderr)
    vlmhost("ask", "--local", "-m", path, "Hi").refused(4, path, "vlmhost convert")


def test_a_model_file_is_known_by_content_and_keeps_its_weights(model, tmp_path):
    renamed = shutil.copy(model, tmp_path / "model.vxm")
    assert (
        vlmhost("ask", "--local", "-m", renamed, "--json", "-n1", "Hi").ok().records[0]["weights"]
        == "f16"
    )
    vlmhost("ask", "--local", "-m", renamed, "--weights", "q8", "Hi").refused(2, "holds f16")


def test_version_1_of_the_model_file_answers_as_it_did():
    """Seeded weights at q4, which has every kind of tensor."""
    with Session(ROOT / "tests/stored/model-v1.gguf", local=True, precision="high") as session:
        assert session.ask("What?", [CAT], max_tokens=16).text == "ijrjijrjrjitjrjr"


def test_a_stored_file_that_lists_its_features_answers_as_it_did():
    path = ROOT / "tests/stored/model-v1-features.gguf"
    assert ModelFile(path).info.metadata[features.KEY] == "q4,q8,vision_tower"
    with Session(path, local=True, precision="high") as session:
        assert session.ask("What?", [CAT], max_tokens=16).text == "GYIUSUSHKyGbljyU"


@pytest.mark.parametrize(
    ("family", "ids"),
    [
        ("qwen3-vl", [242, 97, 132, 253, 243, 45, 18, 120, 211, 66]),
        ("qwen3.5", [112, 210, 238, 79, 155, 201, 40, 109, 188, 14]),
    ],
)
def test_version_2_of_the_model_file_answers_as_it_did(family, ids):
    """Between them the two have every feature of that version. The ids are transformers'."""
    path = ROOT / f"tests/stored/model-v2-{family}.gguf"
    assert ModelFile(path).info.metadata["vknn.format_version"] == 2
    with Session(path, local=True, precision="high") as session:
        assert session.ask("What?", [CAT], max_tokens=10, repetition_penalty=2).token_ids == ids


def written_with(checkpoint, out, changes):
    source = Checkpoint(checkpoint, "tiny")
    converter.write(source, converter.describe(source, "tiny", "q8") | changes, out, Reporter())
    return out


@pytest.mark.parametrize("version", [1, 2])
def test_features_that_we_lack_are_refused_by_name(checkpoint, runner, tmp_path, version):
    changes = {features.KEY: "experts,q8,state_space", "vknn.format_version": version}
    path = written_with(checkpoint, tmp_path / "future.gguf", changes)
    named = "('experts', 'state_space')"
    InProcess("ask", "--local", "-m", path, "Hi").refused(4, named, "Upgrade vlmhost")
    Finished(start(path, program=[runner])).refused(4, named, "upgrade vlmhost")


def test_the_runner_has_every_feature_that_the_host_has(checkpoint, tmp_path):
    changes = {features.KEY: ",".join(features.FEATURES), "decoder.1.kind": "attention"}
    with Session(written_with(checkpoint, tmp_path / "all.gguf", changes), local=True) as session:
        assert session.ask("Hi", max_tokens=2).text


def test_an_unknown_kind_of_layer_is_refused_by_name(checkpoint, runner, tmp_path):
    path = written_with(checkpoint, tmp_path / "future.gguf", {"decoder.1.kind": "mamba"})
    Finished(start(path, program=[runner])).refused(4, "decoder.1.kind 'mamba'")


def test_a_file_has_version_1_only_if_the_first_release_can_run_it(monkeypatch):
    """That release ignores the list of features, and goes by the version alone."""
    assert {name for name, found in features.FEATURES.items() if found.format_version == 1} == {
        *("crop_connector", "parallel_block", "q4", "q8", "sliding_window", "vision_tower")
    }
    monkeypatch.setitem(features.FEATURES, "new", features.Feature(2, lambda file: "x" in file))
    old = {"vknn.weights": "q8", "decoder.window": 0}
    assert features.requirements(old) == {"vknn.format_version": 1, features.KEY: "q8"}
    new = old | {"x": 1}
    assert features.requirements(new) == {"vknn.format_version": 2, features.KEY: "q8,new"}
