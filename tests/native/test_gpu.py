"""How the runner finds and drives a GPU, and what it does when one fails."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

from tests.library.test_parallel import KINDS, one_by_one, result, started
from tests.support import gpu, native
from tests.support.families import converted
from tests.support.gpu import ON_CPU, ON_GPU
from tests.support.reference import divergence, forced_logits
from tests.support.running import CAT, COFFEE, children, vlmhost
from vlmhost import Session
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.library.model import Model
from vlmhost.library.request import Request
from vlmhost.library.session import Turn
from vlmhost.prompt.messages import Message

pytestmark = pytest.mark.slow


@pytest.fixture
def auto(ask, runner, tmp_path):
    return gpu.asking_auto(ask, runner, tmp_path)


@pytest.fixture
def on_gpu(auto, tmp_path):
    """`auto`, with a stored verdict that gives both stages to the GPU."""
    auto(fault="crash").ok()
    gpu.edit_verdict(tmp_path, **ON_GPU, kernels="fp32", row="narrow")
    return auto


def test_a_decoding_step_is_recorded_once_and_is_one_submission(ask, tmp_path):
    ask("--backend=vulkan", "-n40", "Hi", env=gpu.shim(log=tmp_path / "log")).ok()
    log = (tmp_path / "log").read_text().splitlines()
    replayed = log[len(log) - log[::-1].index("record") :]
    # Three layers, then the output matrix and argmax. Four bytes come back.
    assert replayed == [f"submit {3 * 6 + 2} 4"] * 39


def test_long_work_is_split_into_submissions(runner, tmp_path):
    model = gpu.shallow_model("smolvlm2-256m", "q8", tmp_path / "model.gguf")
    env = gpu.shim(log=tmp_path / "log")
    vlmhost("ask", "--local", "-m", model, "--backend=vulkan", "-n1", "x" * 150, env=env).ok()
    submissions = re.findall(r"submit [1-9]", (tmp_path / "log").read_text())
    assert len(submissions) >= 3  # its 650 million products, from a first budget of 200 million


def test_the_pipeline_cache_is_stored_and_checked(auto, tmp_path):
    def bytes_loaded():
        auto("--backend=vulkan", log=tmp_path / "log").ok()
        return int(re.findall(r"cache (\d+)", (tmp_path / "log").read_text())[-1])

    assert bytes_loaded() == 0
    assert bytes_loaded() > 0
    (kept,) = tmp_path.glob("gpu/*.pipelines")
    kept.write_bytes(kept.read_bytes()[:-1] + b"?")
    assert bytes_loaded() == 0
    assert bytes_loaded() > 0


@pytest.mark.parametrize(
    ("fault", "after", "cause"),
    [
        ("pipeline", 0, "compile a shader"),
        ("null", 0, "compile a shader: the driver returned null"),
        ("lost", 0, "the GPU was lost"),
        ("lost", 6, "the GPU was lost"),
        ("nan", 0, "image rows that are not finite"),
        ("nan", 6, "logits that are not finite"),
    ],
)
@pytest.mark.parametrize("sampling", [[], ["--temp=1", "--seed=1"]], ids=["greedy", "sampled"])
def test_the_cpu_finishes_the_answer(on_gpu, fault, after, cause, sampling):
    question = [*sampling, "--prompt=What?", "--prompt=Why?"]
    healthy = on_gpu(*question)
    assert healthy.ok().records[0]["backend"] == ON_GPU
    done = on_gpu(*question, fault=fault, after=after)
    assert done.ids == healthy.ids
    assert done.records[0]["backend"] == ON_CPU
    assert done.stderr.count("the CPU takes over") == 1
    assert "The GPU failed" in done.stderr
    assert cause in done.stderr
    on_gpu(*question, "--backend=vulkan", fault=fault, after=after).refused(
        4, cause, "--backend cpu"
    )


@pytest.mark.parametrize("after", [6, 24], ids=["first answer", "follow-up"])
def test_the_cpu_takes_over_a_recurrent_state(auto, tmp_path, after):
    question = ["-m", converted("qwen3.5"), "--image-tokens=30", "--repetition-penalty=2", "-n16"]
    question += ["--prompt=What?", "--prompt=Why?"]
    auto(*question, fault="crash").ok()
    gpu.edit_verdict(tmp_path, **ON_GPU, kernels="fp32", row="narrow")
    healthy, done = auto(*question).ok(), auto(*question, fault="lost", after=after).ok()
    assert done.ids == healthy.ids
    assert healthy.records[1]["backend"] == ON_GPU
    backends = [record["backend"] for record in done.records]
    assert backends == [ON_CPU if after == 6 else ON_GPU, ON_CPU]


def test_answers_that_are_under_way_outlast_a_gpu_that_fails_on_another_picture(
    on_gpu, model, runner, tmp_path, monkeypatch
):
    """Only the tower is on the GPU. A decoder that is there takes one request at a time."""
    for name, value in (gpu.shim(hardware=1) | {"VLMHOST_CACHE": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    with Model(ModelSettings(model, local=True, precision="high", runner=runner)) as loaded:
        assert (loaded.start().backend, loaded.start().capacity.lanes) == (ON_GPU, 1)
        loaded.close()
        gpu.edit_verdict(tmp_path, decoder="cpu")
        requests = [([Message.of("user", "Why?")], *kind) for kind in KINDS[:4]]
        alone = one_by_one(loaded, requests)
        monkeypatch.setenv("SHIM_FAULT", "lost")
        answers = started(loaded, requests)
        assert loaded.start().backend["vision"] == "vulkan"
        question = Message.of("user", "What?", [loaded.pictures.attach(CAT).tiling])
        assert loaded.complete(Request([question], Generation(3))).to_dict()["backend"] == ON_CPU
        assert list(map(result, answers)) == alone


@pytest.mark.parametrize(
    ("fault", "after", "cause"),
    [
        ("hang", 0, "finish its work: the GPU did not answer in 30 s"),
        ("hang", 6, "finish its work: the GPU did not answer in 30 s"),
        ("block-compile", 1, "compile a shader: the GPU did not answer in 5 s"),
        ("block-start", 0, "start: the GPU did not answer in 5 s"),
    ],
)
def test_nothing_waits_for_a_hung_driver(on_gpu, tmp_path, fault, after, cause):
    env = {} if fault == "hang" else {"VKNN_GPU_TIMEOUT": 5}  # the shim cuts a fence's wait short
    (tmp_path / "log").touch()
    done = on_gpu(fault=fault, after=after, log=tmp_path / "log", env=env).ok()
    assert done.ids == on_gpu("--backend=cpu").ids
    assert done.records[0]["backend"] == ON_CPU
    assert cause in done.stderr
    assert "would block" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize(("version", "field"), [(1, ""), (2, "backend=vulkan ")])
def test_the_fallback_notice_names_the_backend_from_version_2(runner, model, version, field):
    env = gpu.shim(hardware=1, fault="crash")
    done = vlmhost(model, program=[runner], stdin=f"hello {version}\n", env=env).ok()
    notice, hello = (line for line in done.stdout.splitlines() if not line.startswith("ALIVE"))
    assert notice == f"FALLBACK {field}the self-test crashed with signal 6"
    assert hello.startswith(f"HELLO protocol={version} ")


def test_the_runner_exits_after_a_hang(runner, model, tmp_path):
    env = gpu.shim(fault="hang", log=tmp_path / "log")
    done = vlmhost(model, "--backend=vulkan", program=[runner], stdin="70\n71\n", env=env)
    assert done.ok().stdout == "ERR\nERR\n"
    assert "the GPU did not answer in 120 s; try --backend cpu" in done.stderr
    assert re.findall("wait.*|would block", (tmp_path / "log").read_text()) == ["wait 120"]


@pytest.mark.parametrize("stage", ["vision", "decoder"])
def test_one_stage_on_the_gpu_and_one_on_the_cpu(on_gpu, reference, tmp_path, stage):
    backends = ON_CPU | {stage: "vulkan"}
    gpu.edit_verdict(tmp_path, **backends)
    done = on_gpu("What?", env=native.VALIDATION).ok()
    assert done.records[0]["backend"] == backends
    reference.assert_same_record([("user", "What?", CAT)], done.records[0])
    native.assert_valid(done.stderr)
    failing = on_gpu("What?", fault="lost").ok()
    assert (failing.ids, failing.records[0]["backend"]) == (done.ids, ON_CPU)


@pytest.mark.parametrize(("family", "stage"), [("smolvlm2", "decoder"), ("qwen3.5", "vision")])
def test_the_decoder_prefills_while_the_next_tile_is_encoded(auto, tmp_path, family, stage):
    size = "--split" if family == "smolvlm2" else "--image-tokens=30"
    question = [
        "-m",
        converted(family),
        size,
        "-i",
        COFFEE,
        "-v",
        "--prompt=What?",
        "--prompt=Why?",
    ]
    on_cpu = auto(*question, fault="crash").ok()
    gpu.edit_verdict(tmp_path, **ON_CPU | {stage: "vulkan"}, kernels="fp32", row="narrow")
    mixed = auto(*question).ok()
    assert mixed.records[0]["backend"][stage] == "vulkan"
    assert mixed.ids == on_cpu.ids
    assert mixed.records[0]["cached_tokens"] == 0
    assert "while tiles were encoded" not in on_cpu.stderr
    (early,) = re.findall(r"prefilled (\d+) tokens while tiles were encoded", mixed.stderr)
    assert 20 < int(early) < mixed.records[0]["prompt_tokens"]
    failing = auto(*question, fault="lost", after=1).ok()
    assert (failing.ids, failing.records[1]["backend"]) == (on_cpu.ids, ON_CPU)


def test_the_verdict_chooses_the_gemm_and_gemv_forms(on_gpu, tmp_path):
    def used(kernels, row):
        """Each shader for matrices, with the output quads of its workgroups."""
        gpu.edit_verdict(tmp_path, kernels=kernels, row=row)
        on_gpu("-n2", log=tmp_path / row).ok()
        pipelines = gpu.pipelines_in(tmp_path / row)
        return {(name, int(c.split()[4])) for name, c in pipelines if name.startswith("linear")}

    assert used("fp32-wide-texel", "narrow") == {("linear_gemm_texel", 64), ("linear_gemv", 4)}
    assert used("fp32", "wide-texel") == {("linear_gemm", 16), ("linear_gemv_texel", 64)}


def test_a_matrix_too_large_for_a_texel_buffer_uses_a_storage_buffer(tmp_path):
    model = gpu.shallow_model("smolvlm2-256m", "q8", tmp_path / "model.gguf")

    def ask(kernels):
        env = gpu.shim(baseline=1, log=tmp_path / kernels) | {"VKNN_GPU_KERNELS": kernels}
        question = ["-m", model, "--backend=vulkan", "--json", "-n3", "Hi"]
        return vlmhost("ask", "--local", *question, env=env).ids

    assert ask("fp32-texel") == ask("fp32")
    # 65,536 texels are 1 MiB, which holds this model's attention weights but not its first MLP's.
    shaders = {name for name, _ in gpu.pipelines_in(tmp_path / "fp32-texel")}
    assert {"linear_gemm", "linear_gemm_texel", "linear_gemv", "linear_gemv_texel"} < shaders


def test_a_portability_driver_such_as_moltenvk_is_found(ask, tmp_path):
    """The real loader hides a driver with this flag in its manifest, unless it is asked not to."""
    manifest = json.loads(gpu.lavapipe_manifest().read_text())
    manifest["file_format_version"] = "1.0.1"
    manifest["ICD"]["is_portability_driver"] = True
    (tmp_path / "icd.json").write_text(json.dumps(manifest))
    env = gpu.shim(portability=1) | {"VK_ICD_FILENAMES": tmp_path / "icd.json"}
    assert ask("--backend=vulkan", "--json", "Hi", env=env).ids == ask("--json", "Hi").ids


def test_a_library_that_cannot_be_opened_gives_the_linkers_reason(ask, tmp_path):
    for name in ("libvulkan.so.1", "libvulkan.so"):
        (tmp_path / name).write_text("damaged")
    done = ask("--backend=vulkan", "Hi", env={"LD_LIBRARY_PATH": tmp_path})
    done.refused(4, "the Vulkan library cannot be opened", "libvulkan.so.1: file too short")


def test_choosing_among_several_gpus(ask):
    lavapipe = gpu.lavapipe_manifest()
    both = {"VK_ICD_FILENAMES": f"{lavapipe}:{gpu.swiftshader()['VK_ICD_FILENAMES']}"}

    def used(name):
        done = ask("--backend=vulkan", "--gpu", name, "-v", "Hi", env=both).ok()
        return re.search(r"decoder on vulkan \((\w+)", done.stderr)[1]

    assert (used("swift"), used("LLVMpipe")) == ("SwiftShader", "llvmpipe")
    assert {used("0"), used("1")} == {"SwiftShader", "llvmpipe"}
    ask("--gpu=adreno", "Hi", env=both).refused(
        2, "no GPU matches", "is llvmpipe", "is SwiftShader"
    )


@pytest.mark.parametrize("kernels", [name for name in gpu.KERNEL_SETS if "-wide-texel" not in name])
def test_every_path_keeps_the_quality_bound(reference, model_q8, monkeypatch, kernels):
    monkeypatch.setenv("VKNN_GPU_KERNELS", kernels)
    prompt = reference.prompt([("user", "What?", CAT)])
    answer = reference.greedy(prompt, 20)
    with Session(model_q8, local=True, backend="vulkan", precision="low") as session:
        ours = forced_logits(session, Turn("What?", (session.model.pictures.attach(CAT),)), answer)
        assert session.start().report()["vision"]["device"].endswith(f", {kernels}")
    assert divergence(reference.logits(prompt, answer), ours)[0] < 0.006


@pytest.mark.parametrize("driver", ["lavapipe", "swiftshader"])
def test_a_whole_answer_within_the_baseline(ask, reference, driver):
    env = (
        gpu.shim(baseline=1)
        | native.VALIDATION
        | (gpu.swiftshader() if driver == "swiftshader" else {})
    )
    done = ask("--backend=vulkan", "--json", "-v", "-i", CAT, "What?", env=env).ok()
    reference.assert_same_record([("user", "What?", CAT)], done.records[0])
    native.assert_valid(done.stderr)


def test_the_largest_shapes_keep_within_the_baseline_and_hold_weights_once(tmp_path, monkeypatch):
    model = gpu.shallow_model("smolvlm2-2.2b", "f16", tmp_path / "model.gguf")
    for name, value in gpu.shim(baseline=1).items():
        monkeypatch.setenv(name, value)
    logits = {}
    for backend in ("cpu", "vulkan"):
        with Session(model, local=True, backend=backend, precision="high") as session:
            runner = session.start()
            logits[backend] = [runner.logits([70, 71, 72, 73, 74, 75][:n], []) for n in (5, 6)]
            (pid,) = children(os.getpid())[-1:]
            mapped = re.search(r"RssFile:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    np.testing.assert_allclose(logits["vulkan"], logits["cpu"], atol=1e-3)
    assert int(mapped[1]) * 1024 < model.stat().st_size / 4  # the rest is the driver's own code
