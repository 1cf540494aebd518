"""`bench --vary` and `--compare`. No test depends on which is faster."""

import json
import re

import pytest

from tests.support.families import InProcess
from tests.support.running import ROOT
from vlmhost.jobs.bench import results, tables

STORED = ROOT / "tests/stored"
V1, V2 = STORED / "bench-v1.json", STORED / "bench-v2.json"


@pytest.fixture
def bench(runner):
    return lambda *arguments: InProcess("bench", "--local", "--backend=cpu", *arguments)


def row(text, label):
    return re.split(r"\s{2,}", re.search(rf"(?m)^{label}  +(.*)", text)[1])


def test_every_combination_takes_its_turn(bench, model, model_q8, tmp_path):
    vary = ["--vary", f"model={model},{model_q8}", "--vary=threads=1", "--vary=threads=2,1"]
    done = bench(*vary, "--runs=2", "--max-tokens=2", "-v", "--out", tmp_path / "out.json").ok()
    order = [("f16", "1"), ("f16", "2"), ("q8", "1"), ("q8", "2")]
    started = re.findall(r"Starting .*tiny-(\w+).gguf .*--threads=(\d)", done.stderr)
    assert started == order + order[::-1] + order

    saved = json.loads((tmp_path / "out.json").read_text())
    assert (saved["format"], saved["version"]) == ("vlmhost-bench", 2)
    first, *others = saved["results"]
    for result, (weights, threads) in zip(saved["results"], order, strict=True):
        assert (result["weights"], result["varied"]["threads"]) == (weights, int(threads))
        assert f"{threads} thread" in result["processors"]["decoder"]
        assert len(result["figures"]["load_ms"]["runs"]) == 2
    for other in others:
        ours, base = (each["figures"]["decode_tok_s"]["median"] for each in (other, first))
        change = other["against"]["figures"]["decode_tok_s"]
        assert change == {"ratio": round(ours / base, 3), "clear": False}
        assert re.search(rf"{ours:.1f} +~{change['ratio']:.2f}x", done.stdout)
    assert row(done.stdout, "weights") == [weights for weights, _ in order]
    assert "device: local\n" in done.stdout


def test_backends_side_by_side_each_with_its_profile(model):
    work = ["--threads=1", "--runs=1", "--warmup=0", "--max-tokens=2", "--profile"]
    done = InProcess("bench", "--local", "-m", model, "--vary=backend=cpu,vulkan", *work).ok()
    assert [cell.split()[0] for cell in row(done.stdout, "decoder")] == ["cpu", "vulkan"]
    assert re.findall(r"(?m)^(#\d)\nVISION", done.stdout) == ["#1", "#2"]


def test_two_phones_side_by_side(rig, model, runner):
    serials = [rig.add().serial for _ in range(2)]
    vary = [f"--vary=serial={','.join(serials)}", f"--vary=runner={runner}"]
    done = rig.vlmhost("bench", "-m", model, "--threads=1", "--backend=cpu", "--runs=1", *vary)
    assert row(done.ok().stdout, "device") == serials


def test_comparing_with_stored_results(bench):
    work = ["-m", STORED / "model-v1.gguf", "--threads=1", "--runs=1", "--warmup=0"]
    (document,) = bench(*work, "--compare", V1, "--json").ok().records
    (result,) = document["results"]
    ratio = result["against"]["figures"]["peak_memory_mib"]["ratio"]
    assert ratio == round(result["figures"]["peak_memory_mib"]["median"] / 4.835, 3)

    text = (
        bench(*work, "--compare", V1, "--compare", V2, "--vary=precision=high,normal").ok().stdout
    )
    assert row(text, "saved in") == [str(V1), str(V2), str(V2), "-"]
    assert row(text, "precision") == ["low", "low", "high", "high"]
    assert row(text, "against") == ["-", "#1", "#1", "#3"]  # its twin
    assert re.search(r"(?m)^ +#5\n(.*\n)*against +#1\n", text)


@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        ([20, 21, 22], " 1.91x"),
        ([5, 6, 7], " 0.55x"),
        ([12, 21, 22], "~1.91x"),
        ([21, 21], "~1.91x"),
        ([1] + [22] * 19, " 2.00x"),
    ],
)
def test_a_difference_within_the_noise_is_marked(runs, shown):
    def timed(values):
        figures = dict.fromkeys(("load_ms", "temperature_c"), results.spread(values))
        return results.load(V1)[0] | {"figures": figures}

    text = tables.side_by_side(results.compared([timed([10, 11, 12]), timed(runs)], []))
    assert re.search(rf"(?m)^load, ms .*{shown}$", text)
    assert "x" not in "".join(row(text, "battery, °C"))


def test_bad_requests(bench, model):
    for arguments, phrase in [
        (["--vary=colour=red"], "one of model, weights"),
        (["--vary=threads"], "threads=A,B"),
        (["--vary=threads=1,two"], "whole numbers"),
        (["--vary=threads=1,0"], "from 1 to 256"),
        (["--vary=weights=q8,"], "weights=A,B"),
        (["--vary=weights=q8,q5"], "one of f16, q8, q4"),
        (["--vary=weights=f16,q8"], "holds f16 weights"),
        (["--vary=backend=cpu,vulkan"], "both set and varied"),
        (["--vary=threads=" + ",".join(map(str, range(1, 66)))], "65 combinations"),
        (["--compare", V1, "--max-tokens=5"], "--prompt-tokens 128 --max-tokens 64"),
        (["--compare", V1, "--sustain=5"], "Leave out --sustain"),
        (["--compare", STORED], "Cannot read"),
        (["--compare", STORED / "dot.png"], "holds no benchmark"),
        (["--compare", STORED / "chat-v1.json"], "holds no benchmark"),
        (["--sustain=nan"], "over 0"),
        (["--sustain=5", "--profile"], "exclude each other"),
    ]:
        assert "Measuring" not in bench("-m", model, *arguments).refused(2, phrase).stderr


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"version": 3}, "Upgrade vlmhost"),
        ({"version": 2}, "damaged"),
        ({"backend": {}}, "damaged"),
        ({"figures": {"load_ms": {"median": "fast", "runs": [1]}}}, "damaged"),
    ],
)
def test_a_file_that_cannot_be_compared(bench, model, tmp_path, change, phrase):
    (file := tmp_path / "old.json").write_text(json.dumps(json.loads(V1.read_text()) | change))
    bench("-m", model, "--compare", file).refused(2, file, phrase)
