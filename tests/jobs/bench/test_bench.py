"""`vlmhost bench`. What is checked is its arithmetic and its form, never a speed."""

import json
import statistics

import pytest

from tests.support.families import converted
from tests.support.running import OFFLINE, ROOT, vlmhost

FIGURES = (
    "load_ms preprocess_ms vision_ms first_token_ms prefill_tok_s decode_tok_s peak_memory_mib"
)


def only_result(done):
    (document,) = done.ok().records
    (result,) = document["results"]
    return result


def test_a_repeated_model_is_compared(tmp_path):
    first, second = (
        ROOT / "tests/stored/model-v1.gguf",
        ROOT / "tests/stored/model-v1-features.gguf",
    )
    work = [
        "--local",
        "--runs=1",
        "--warmup=0",
        "-n2",
        "--prompt-tokens=2",
        "-m",
        first,
        "-m",
        second,
    ]
    (document,) = vlmhost("bench", *work, "--json").ok().records
    assert [each["varied"]["model"] for each in document["results"]] == [str(first), str(second)]
    assert document["results"][1]["against"]["column"] == 1
    vlmhost("bench", *work, "--vary=model=a,b").refused(2, "both set and varied")


def test_results_as_text_and_as_a_file(model, tmp_path):
    done = vlmhost("bench", "--local", "-m", model, "--runs=3", "--out", tmp_path / "out.json").ok()
    saved = json.loads((tmp_path / "out.json").read_text())
    assert (saved["format"], saved["version"]) == ("vlmhost-bench", 2)
    (results,) = saved["results"]
    assert " ".join(results["figures"]) == FIGURES
    for spread in results["figures"].values():
        assert len(spread["runs"]) == 3
        assert 0 < spread["min"] <= statistics.median(spread["runs"]) == spread["median"]
        assert f"{spread['median']:.1f}" in done.stdout


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_the_profile_counts_the_work(model, backend):
    work = ["--runs=1", "--warmup=0", "--max-tokens=10", "--profile", "--backend", backend]
    results = only_result(vlmhost("bench", "--local", "-m", model, *work, "--json"))
    profile = results["profile"]
    entries = {(entry["phase"], entry["name"]): entry for entry in profile["operations"]}
    assert entries["vision", "mlp_in"]["products"] == 2 * 36 * 144 * 76  # layers, patches, widths
    assert entries["decode", "mlp_out"]["calls"] == 3 * 10
    assert entries["decode", "mlp_out"]["bytes"] == 3 * 10 * 80 * 172 * 2
    assert profile["peaks"]["decoder"]["bytes"] > 0
    assert "peak, fp32" in vlmhost("bench", "--local", "-m", model, *work).ok().stdout


def test_clearing_a_recurrent_state_is_not_taken_for_decoding():
    work = ["--runs=1", "--warmup=0", "--max-tokens=10", "--profile", "--backend=cpu", "--json"]
    results = only_result(vlmhost("bench", "--local", "-m", converted("qwen3.5"), *work))
    entries = {(entry["phase"], entry["name"]): entry for entry in results["profile"]["operations"]}
    assert entries["decode", "mlp_out"]["calls"] == 4 * 10


def test_on_a_phone_with_its_temperature(rig, phone, model):
    phone.install("dumpsys", "echo '  level: 80'; echo '  temperature: 312'")
    results = only_result(rig.vlmhost("bench", "-m", model, "--runs=1", "--json"))
    assert results["device"] == phone.serial
    assert results["figures"]["temperature_c"]["median"] == 31.2


@pytest.mark.slow
def test_synthetic_needs_no_download(runner):
    work = ["--synthetic=smollm2-135m", "--weights=q4", "--runs=1", "--warmup=0", "--json"]
    results = only_result(vlmhost("bench", "--local", *work, prefix=OFFLINE))
    assert "vision_ms" not in results["figures"]
    assert 80 < results["figures"]["peak_memory_mib"]["median"] < 200  # its file has 98 MB


def test_bad_requests(model):
    vlmhost("bench", "--local", "-m", model, "--context=100").refused(2, "193 tokens", "--context")
    vlmhost("bench", "--local", "-m", model, "--synthetic=x").refused(2, "exclude each other")
    vlmhost("bench", "--local", "--synthetic=smolvlm9").refused(2, "smolvlm9")
    vlmhost("bench", "--local", "--out=/no/where.json", prefix=OFFLINE).refused(2, "/no/where.json")
