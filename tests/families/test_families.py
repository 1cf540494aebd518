"""Every family against transformers, on seeded checkpoints."""

import json

import pytest

from tests.support.families import InProcess, all_makers, converted, copy_of, edit_json, seeded
from tests.support.running import CAT, COFFEE, vlmhost
from vlmhost import Session, families
from vlmhost.base import defaults
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.families.reference import Reference
from vlmhost.models.catalogue import ALIASES
from vlmhost.models.synthetic import RandomCheckpoint

LONG = "Say what you see. " * 25  # more than a chunk of the prefill, and many sliding windows
SEEING = ["smolvlm", "moondream", "qwen3-vl", "qwen3.5"]
ONE_OF_EACH = [*SEEING, "llama-3", "mistral"]


def compare(name, weights, *options):
    """The figures of `verify`, by stage."""
    model = ["-m", converted(name, weights), "--against", seeded(name)]
    model += ["--image-tokens", 12] if name.startswith("qwen") else []
    (record,) = InProcess("verify", "--local", "--json", *model, *options).records
    return {stage["stage"]: stage["figures"] for stage in record["stages"]}


def test_every_family_has_a_tiny_checkpoint():
    tested = {families.family_of(Checkpoint(seeded(name), name)).package for name in all_makers()}
    assert tested == {family.package for family in families.all_families()}


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
@pytest.mark.parametrize("name", all_makers())
def test_exact_arithmetic_gives_the_logits_of_transformers(name, backend):
    figures = compare(name, "f16", "--backend", backend, "--precision", "high", "-n12", LONG)
    assert figures["logits"]["kl"] < 1e-8
    assert figures["logits"]["agreement"] == 1


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
@pytest.mark.parametrize(("weights", "bound"), [("f16", 1e-4), ("q8", 0.01)])
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_weights_at_the_fastest_precision(name, weights, bound, backend):
    # Over 24 tokens, the CPU's rounded activations move the mean by a quarter.
    options = ["--backend", backend, "--precision=low", "-n96" if backend == "cpu" else "-n24"]
    assert compare(name, weights, *options)["logits"]["kl"] < bound


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_q4_loses_no_more_than_its_coarser_steps_explain(name):
    """They are 16 times those of q8, and KL grows with their square."""

    def kl(weights, *options):
        return compare(name, weights, "-n24", *options)["logits"]["kl"]

    on_cpu, on_gpu = (
        kl("q4", "--backend", backend, "--precision=low") for backend in ("cpu", "vulkan")
    )
    assert on_cpu < 16**2 * kl("q8", "--precision", "high")
    assert on_gpu == pytest.approx(on_cpu, rel=0.1)


@pytest.mark.parametrize(
    ("name", "keys", "value"),
    [
        ("mistral", ["sliding_window"], 12),
        ("llama-3", ["rope_parameters", "factor"], 8.0),
        ("llama-3", ["rope_parameters", "high_freq_factor"], 8.0),
        ("moondream", ["text_config", "partial_rotary_factor"], 1.0),
    ],
)
def test_the_seeded_checkpoints_feel_each_option(name, keys, value, tmp_path):
    """Or else the runner could ignore it and pass."""
    other = copy_of(name, tmp_path)
    edit_json(other / "config.json", keys, value)
    figures = compare(name, "f16", "--precision", "high", "-n12", "--against", other, LONG)
    assert figures["logits"]["kl"] > 1e-4


def test_the_widths_of_the_largest_smolvlm(tmp_path):
    """One layer of each stack, from shards."""
    shape = ALIASES["smolvlm2-2.2b"].config
    shallow = {
        key: shape[key] | {"num_hidden_layers": 1} for key in ("vision_config", "text_config")
    }
    shallow["text_config"]["vocab_size"] = 512
    checkpoint = RandomCheckpoint(shape | shallow, "shallow")
    checkpoint.save_weights()
    model = tmp_path / "model.gguf"
    InProcess("convert", checkpoint.folder, "--weights", "f16", "--out", model).ok()
    options = ["-m", model, "--against", checkpoint.folder, "--precision", "high", "-n4"]
    (record,) = InProcess("verify", "--local", "--json", *options).ok().records
    _, _, rows, logits = record["stages"]
    assert rows["detail"].startswith("81 rows")
    assert rows["figures"]["error"] < 1e-5
    assert logits["figures"]["kl"] < 1e-8


@pytest.mark.parametrize("name", ["tinyllama", "llama-2", "llama-3"])
def test_a_chat_is_what_transformers_generates(name):
    reference = Reference(Checkpoint(seeded(name), name))
    options = ["--local", "-m", converted(name), "--precision", "high", "-n10", "--json"]
    questions = ["Hello there", " 猫 and coffee? "]
    done = vlmhost("chat", *options, "--system", "Be brief.", stdin="\n".join(questions)).ok()
    conversation = [("system", "Be brief.")]
    for question, record in zip(questions, done.records, strict=True):
        conversation.append(("user", question.strip()))
        ids = reference.prompt_ids(conversation, None)
        expected = [id for id in reference.answer(ids, [], 10)[0] if id not in reference.end_tokens]
        assert (record["prompt_tokens"], record["token_ids"]) == (len(ids), expected)
        conversation.append(("assistant", record["text"]))
    assert done.records[1]["cached_tokens"] >= done.records[0]["prompt_tokens"]


def test_any_of_several_end_tokens_ends_an_answer(tmp_path):
    question = ["ask", "--local", "--weights", "f16", "-n8", "--json", "Hello", "-m"]
    (ids,) = InProcess(*question, converted("llama-3")).ids
    stop_at = max(ids.index(id) for id in ids)
    folder = copy_of("llama-3", tmp_path)
    edit_json(folder / "generation_config.json", ["eos_token_id"], [0, ids[stop_at], 1])
    (record,) = InProcess(*question, folder).ok().records
    assert stop_at > 0
    assert (record["token_ids"], record["finish_reason"]) == (ids[:stop_at], "stop")


def test_raw_continues_the_text_and_echo_joins_it_on():
    reference = Reference(Checkpoint(seeded("mistral"), "mistral"))
    prompt = reference.raw_ids("The picture")
    question = ["ask", "--local", "-m", converted("mistral"), "--precision", "high", "-n6", "--raw"]
    (record,) = InProcess(*question, "--json", "The picture").ok().records
    assert prompt[0] == reference.tokenizer.bos_token_id
    assert record["token_ids"] == reference.answer(prompt, [], 6)[0]
    assert InProcess(*question, "--echo", "The picture").stdout == f"The picture{record['text']}\n"


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_family_can_be_benchmarked(name):
    work = ["--runs", 1, "--warmup", 0, "--prompt-tokens", 8, "--max-tokens", 4, "--json"]
    (record,) = InProcess("bench", "--local", "-m", converted(name, "q8"), *work).ok().records
    (record,) = record["results"]
    assert record["tiles"] == ("vision_ms" in record["figures"]) == (name in SEEING)
    assert record["figures"]["decode_tok_s"]["median"] > 0


def test_a_text_model_refuses_pictures(tmp_path):
    model, cause = ["-m", converted("llama-3")], "is a text model and cannot see pictures"
    InProcess("ask", "--local", *model, "-i", CAT).refused(2, cause, defaults.MODEL)
    InProcess("preprocess", CAT, *model, "--out", tmp_path / "t.npy").refused(2, cause)
    InProcess("verify", "--local", *model, "-i", CAT).refused(2, cause)
    done = vlmhost("chat", "--local", *model, "-n2", "--json", stdin=f"/img {CAT}\nHello\n")
    assert done.status == 1
    assert cause in done.stderr


@pytest.mark.parametrize("name", ["tinyllama", "llama-3", "moondream"])
def test_choices_and_schemas_with_each_kind_of_tokenizer(name):
    schema = {"type": "array", "items": {"enum": ["a cat", "猫"]}, "minItems": 2, "maxItems": 2}
    with Session(converted(name), local=True) as session:
        assert session.ask("Hello", choices=["cat", "the table"]).text in ("cat", "the table")
        assert {*json.loads(session.ask("Hello", schema=schema).text)} <= {"a cat", "猫"}


def test_a_missing_tokenizer_is_named(tmp_path):
    folder = copy_of("llama-2", tmp_path)
    (folder / "tokenizer.json").unlink()
    InProcess("models", "inspect", folder).refused(4, "tokenizer.json")


@pytest.mark.slow
def test_every_family_answers_the_same_through_adb(rig, phone):
    for name in ONE_OF_EACH:
        picture = ["-i", COFFEE] if name in SEEING else ["--raw"]
        question = ["ask", "-m", converted(name, "q8"), "--json", "-n8", *picture, "What?"]
        there = rig.vlmhost(*question)
        assert there.ids == InProcess(*question, "--local").ids
        assert there.records[0]["device"] == phone.serial


@pytest.mark.parametrize(
    ("name", "keys", "value", "named"),
    [
        ("llama-3", ["model_type"], "gpt2", "gpt2"),
        ("llama-3", ["rope_parameters"], {"rope_type": "yarn", "factor": 2.0}, "rope_type is yarn"),
        ("llama-2", ["rope_scaling"], {"type": "dynamic", "factor": 2.0}, "rope_type is dynamic"),
        ("llama-2", ["partial_rotary_factor"], 0.5, "partial_rotary_factor"),
        ("llama-2", ["rope_interleaved"], True, "rope_interleaved"),
        ("llama-2", ["sliding_window"], 64, "sliding_window"),
        ("llama-2", ["hidden_act"], "gelu", "hidden_act is gelu"),
        ("llama-2", ["quantization_config"], {"quant_method": "gptq"}, "quantization_config"),
        ("llama-2", ["auto_map"], {"AutoModel": "mine.Mine"}, "auto_map"),
        ("llama-2", ["attention_bias"], True, "k_proj.bias is missing"),
        ("llama-2", ["num_key_value_heads"], 3, "num_key_value_heads"),
        ("llama-2", ["num_key_value_heads"], 0, "kv_heads is 0"),
        ("llama-2", ["hidden_size"], "wide", "hidden_size"),
        ("mistral", ["sliding_window"], -1, "window is -1"),
        ("moondream", ["text_config", "num_attention_heads"], 0, "cannot be read"),
        ("llama-2", ["vocab_size"], 2, "not in its vocabulary"),
        ("biased-llama", ["mlp_bias"], False, "does not use its tensor"),
        ("mistral", ["layer_types"], ["full_attention", "sliding_attention"], "layer_types"),
        ("smolvlm", ["scale_factor"], 4, "scale_factor"),
        ("smolvlm", ["text_config", "qk_layer_norms"], True, "qk_layer_norms"),
        ("moondream", ["architectures"], ["HfMoondream"], "2024-08-26"),
        ("moondream", ["text_config", "qk_layernorm"], True, "qk_layernorm"),
        ("moondream", ["text_config", "partial_rotary_factor"], 0.375, "rotary_width is 12"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(name, keys, value, named, tmp_path):
    folder = copy_of(name, tmp_path)
    edit_json(folder / "config.json", keys, value)
    InProcess("convert", folder, "--out", tmp_path / "m.gguf").refused(4, named)


def test_a_config_from_an_older_transformers_means_the_same(tmp_path):
    """Those on the hub have rope_theta and rope_scaling, and some were saved by Windows."""
    folder = copy_of("llama-3", tmp_path)
    config = json.loads((folder / "config.json").read_text())
    config["rope_scaling"] = config.pop("rope_parameters")
    config["rope_theta"] = config["rope_scaling"].pop("rope_theta")
    (folder / "config.json").write_text(json.dumps(config, indent=2), "utf-8-sig", newline="\r\n")
    InProcess("convert", folder, "--weights", "f16", "--out", tmp_path / "m.gguf").ok()
    assert (tmp_path / "m.gguf").read_bytes() == converted("llama-3").read_bytes()
