"""`vlmhost bench`. What is checked is its arithmetic and its form, never a speed."""

import json
import statistics

import pytest

from tests.support.families import converted
from tests.support.running import OFFLINE, vlmhost

FIGURES = (
    "load_ms preprocess_ms vision_ms first_token_ms prefill_tok_s decode_tok_s peak_memory_mib"
)


def test_results_as_text_and_as_a_file(model, tmp_path):
    done = vlmhost("bench", "--local", "-m", model, "--runs=3", "--out", tmp_path / "out.json").ok()
    results = json.loads((tmp_path / "out.json").read_text())
    assert (results["format"], results["version"]) == ("vlmhost-bench", 1)
    assert " ".join(results["figures"]) == FIGURES
    for spread in results["figures"].values():
        assert len(spread["runs"]) == 3
        assert 0 < spread["min"] <= statistics.median(spread["runs"]) == spread["median"]
        assert f"{spread['median']:.1f}" in done.stdout


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_the_profile_counts_the_work(model, backend):
    work = ["--runs=1", "--warmup=0", "--max-tokens=10", "--profile", "--backend", backend]
    (results,) = vlmhost("bench", "--local", "-m", model, *work, "--json").ok().records
    profile = results["profile"]
    entries = {(entry["phase"], entry["name"]): entry for entry in profile["operations"]}
    assert entries["vision", "mlp_in"]["products"] == 2 * 36 * 144 * 76  # layers, patches, widths
    assert entries["decode", "mlp_out"]["calls"] == 3 * 10
    assert entries["decode", "mlp_out"]["bytes"] == 3 * 10 * 80 * 172 * 2
    assert profile["peaks"]["decoder"]["bytes"] > 0
    assert "peak, fp32" in vlmhost("bench", "--local", "-m", model, *work).ok().stdout


def test_clearing_a_recurrent_state_is_not_taken_for_decoding():
    work = ["--runs=1", "--warmup=0", "--max-tokens=10", "--profile", "--backend=cpu", "--json"]
    (results,) = vlmhost("bench", "--local", "-m", converted("qwen3.5"), *work).ok().records
    entries = {(entry["phase"], entry["name"]): entry for entry in results["profile"]["operations"]}
    assert entries["decode", "mlp_out"]["calls"] == 4 * 10


def test_on_a_phone_with_its_temperature(rig, phone, model):
    phone.install("dumpsys", "echo '  level: 80'; echo '  temperature: 312'")
    (results,) = rig.vlmhost("bench", "-m", model, "--runs=1", "--json").ok().records
    assert results["device"] == phone.serial
    assert results["figures"]["temperature_c"]["median"] == 31.2


@pytest.mark.slow
def test_synthetic_needs_no_download(runner):
    work = ["--synthetic=smollm2-135m", "--weights=q4", "--runs=1", "--warmup=0", "--json"]
    (results,) = vlmhost("bench", "--local", *work, prefix=OFFLINE).ok().records
    assert "vision_ms" not in results["figures"]
    assert 80 < results["figures"]["peak_memory_mib"]["median"] < 200  # its file has 98 MB


def test_bad_requests(model):
    vlmhost("bench", "--local", "-m", model, "--context=100").refused(2, "193 tokens", "--context")
    vlmhost("bench", "--local", "-m", model, "--synthetic=x").refused(2, "exclude each other")
    vlmhost("bench", "--local", "--synthetic=smolvlm9").refused(2, "smolvlm9")
    vlmhost("bench", "--local", "--out=/no/where.json", prefix=OFFLINE).refused(2, "/no/where.json")
