"""The self-test: what it catches, what it chooses, and what it remembers."""

import re
import struct
from pathlib import Path

import pytest

from tests.support import gpu
from tests.support.gpu import ON_CPU, ON_GPU
from tests.support.running import OFFLINE, vlmhost

pytestmark = pytest.mark.slow


@pytest.fixture
def self_test(runner, model_q8, tmp_path):
    """Runs `vknn_vlm --self-test` on lavapipe, posing as hardware, and returns the verdict."""
    (tmp_path / "gpu").mkdir()

    def self_test(mode="again", *, model=model_q8, env=None, **shim):
        arguments = [f"--self-test={mode}", f"--state={tmp_path}/gpu", *filter(None, [model])]
        env = gpu.shim(hardware=1, **shim) | (env or {})
        lines = vlmhost(*arguments, program=[runner], env=env).ok().stdout.splitlines()
        return dict(line.split(" ", 1) for line in lines)

    return self_test


@pytest.fixture
def auto(ask, runner, tmp_path):
    return gpu.asking_auto(ask, runner, tmp_path)


def test_auto_tests_a_gpu_once_and_doctor_shows_it(auto, runner, tmp_path):
    def doctor(*arguments, **shim):
        env = gpu.shim(hardware=1, **shim) | {"VLMHOST_CACHE": tmp_path}
        (report,) = vlmhost("doctor", "--json", *arguments, env=env, prefix=OFFLINE).records
        return next(check for check in report["checks"] if check["name"] == "gpu")

    (tmp_path / "builds").symlink_to(Path(runner).parents[1])
    assert "the first question will test it" in doctor()["detail"]
    first = auto(baseline=1).ok()
    assert first.records[0]["backend"] == ON_CPU  # which beats any software driver
    assert "the CPU takes over" not in first.stderr
    assert re.search(r"vision on cpu \(GPU \d+ ms, CPU \d+ ms\).* fp32", doctor()["detail"])
    assert "the CPU takes over" not in auto(fault="crash").ok().stderr  # no second test
    assert "wrong results in" in doctor("--retest", fault="nan")["detail"]


def test_a_faster_gpu_is_chosen_and_used(runner, self_test, tmp_path):
    model = gpu.shallow_model("smolvlm2-256m", "q8", tmp_path / "model.gguf")
    # The GPU's timings skip all the work, and the CPU's get its slowest kernels.
    unequal = {"fast": "time-", "env": {"VKNN_ISA": "portable"}, "baseline": 1}
    verdict = self_test(model=None, **unequal)
    assert {stage: verdict[stage] for stage in ON_GPU} == ON_GPU
    kernels = verdict["kernels"]
    times = {f"{stage}_ms.{who}" for stage in ON_GPU for who in ("cpu", kernels)}
    assert {"gpu", "row", "row_ms.narrow", "row_ms.wide", *times} < verdict.keys()

    # With no model, it has tested the default model's widths, so that model needs no second test.
    env = gpu.shim(hardware=1, fault="crash", only="trial") | {"VLMHOST_CACHE": tmp_path}
    question = ["-m", model, "--runner", runner, "--json", "-v", "-n2", "Hi"]
    done = vlmhost("ask", "--local", *question, env=env).ok()
    assert done.records[0]["backend"] == ON_GPU
    assert f", {kernels})" in done.stderr


def test_the_fastest_kernels_win(self_test):
    verdict = self_test(fast="int8,int8-wide,wide-texel,wide-texel wide")
    assert (verdict["kernels"], verdict["row"][:4]) == ("int8-wide-texel", "wide")
    assert float(verdict["error.int8-wide-texel"]) < 1e-4
    assert self_test("stored") == self_test("stored", model=None) == verdict


def test_neither_compiling_nor_idle_clocks_count_against_the_gpu(self_test):
    cold = {"fault": "cold", "only": "time-vision fp32 ", "env": {"VKNN_WARM_UP_MS": ""}}
    verdict = self_test(fast="time-", baseline=1, **cold)
    assert int(verdict["vision_ms.fp32"]) < 160  # what the shim adds to a run at idle clocks


def test_a_verdict_of_an_earlier_format_is_made_again(auto, tmp_path):
    auto(fault="crash").ok()
    (path,) = tmp_path.glob("gpu/*.verdict")
    _, _, verdicts = path.read_text().split("\n", 2)
    gpu.write_cache_file(path, f"verdicts 1\n{verdicts}")
    assert "wrong results" in auto(fault="nan").ok().stderr


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ("crash", "crashed with signal 6"),
        ("nan", "wrong results"),
        ("pipeline", "compile a shader"),
        ("null", "the driver returned null"),
        ("hang", "the GPU did not answer in 30 s"),
    ],
)
def test_a_gpu_that_fails_is_never_used(auto, fault, problem):
    first = auto(fault=fault).ok()
    assert problem in first.stderr
    again = auto(fault="lost").ok()
    assert "the CPU takes over" not in again.stderr
    assert first.records[0]["backend"] == again.records[0]["backend"] == ON_CPU


@pytest.mark.parametrize(
    ("fault", "trial", "problem"),
    [
        ("crash", "check-gemm int8", "crashed with signal 6"),
        ("crash", "time-decoder int8", "crashed with signal 6"),
        ("block-submit", "time-vision int8 ", "hung"),
    ],
)
def test_an_optional_set_that_fails_is_only_left_out(self_test, fault, trial, problem):
    env = {"VKNN_GPU_TIMEOUT": 8}
    verdict = self_test(fast="int8 ,int8 narrow", fault=fault, only=trial, env=env)
    assert "problem" not in verdict
    assert problem in verdict["vision_ms.int8"]
    assert verdict["kernels"] != "int8"
    assert self_test("stored") == verdict


def float_bits(value):
    return struct.unpack("I", struct.pack("f", value))[0]


@pytest.mark.parametrize(
    ("kernels", "right", "wrong"),
    [
        ("fp32", 1.59576912, 1.61),  # a coefficient of GELU, by 1%
        ("int8", 1 / 127, 1 / 128),  # the activations' scale, by 0.8%
        ("fp16", 128, 134.4),  # the weights' scale, by 5%
    ],
)
def test_a_slightly_wrong_kernel_is_caught(self_test, kernels, right, wrong):
    fault = f"{float_bits(right)}={float_bits(wrong)}"
    verdict = self_test(fast=f"{kernels} ", fault=fault, only=f" {kernels}")
    assert "wrong results in GEMM" in verdict.get("problem", verdict.get(f"vision_ms.{kernels}"))
    assert verdict.get("kernels") != kernels


@pytest.mark.parametrize(
    ("fault", "problem"), [("kill", "probably for lack of memory"), ("memory", "out of memory")]
)
def test_a_lack_of_memory_is_not_held_against_the_gpu(auto, fault, problem):
    first = auto(fault=fault).ok()
    assert problem in first.stderr
    assert first.records[0]["backend"] == ON_CPU
    assert "wrong results" in auto(fault="nan").ok().stderr  # it is tested again


def test_another_thread_count_is_compared_anew_without_testing_the_gpu(auto, self_test, tmp_path):
    auto("--threads=1", fast="time-", baseline=1).ok()
    gpu.edit_verdict(tmp_path, **ON_GPU, **{"vision_ms.cpu": 99999})

    two = auto("--threads=2", fault="crash", only="trial").ok()
    assert "the CPU takes over" not in two.stderr
    verdict = self_test("stored", model=None, baseline=1)
    assert verdict["threads"] == "2"
    assert int(verdict["vision_ms.cpu"]) < 99999
    assert two.records[0]["backend"] == {stage: verdict[stage] for stage in ON_GPU}
    assert auto("--threads=1").ok().records[0]["backend"] == ON_GPU


def test_each_model_is_tested_at_its_own_widths(auto, self_test, model, model_q8, tmp_path):
    def gemv_pipelines(log):
        return {constants for name, constants in gpu.pipelines_in(log) if name == "linear_gemv"}

    here = self_test("here", model=model, fast="time-", baseline=1, log=tmp_path / "tested")
    assert "problem" not in here
    assert self_test("stored", model=None).keys() == {"gpu"}  # `here` stores nothing
    auto("--backend=vulkan", log=tmp_path / "used").ok()
    # All but the vocabulary's projection, whose size the self-test does not follow.
    assert len(gemv_pipelines(tmp_path / "used") - gemv_pipelines(tmp_path / "tested")) <= 1

    assert "crashed" in auto(fault="crash").ok().stderr
    assert "wrong results" in auto("-m", model_q8, fault="nan").ok().stderr
    assert "crashed" in self_test("stored", model=model)["problem"]
    self_test(model=None, fault="lost")  # as `doctor --retest`, which forgets every model's
    assert self_test("stored", model=model).keys() == {"gpu"}
