"""The vision tower on the real OpenVINO and on Qualcomm's emulator, with tiny checkpoints."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import onnx
import pytest
from PIL import Image

from tests.support import accelerators, gpu
from tests.support.families import InProcess, converted, seeded
from tests.support.running import CAT, COFFEE, children, eventually, is_running
from vlmhost import Session
from vlmhost.accelerators.preparation import graph_file
from vlmhost.base.defaults import PROMPT
from vlmhost.base.progress import Reporter
from vlmhost.models import store

pytestmark = [pytest.mark.slow, accelerators.x86_only]

ON_CPU = {"vision": "cpu", "decoder": "cpu"}


@pytest.fixture(autouse=True)
def cache(monkeypatch, runner, tmp_path):
    accelerators.install(monkeypatch)
    monkeypatch.setenv("VKNN_WARM_UP_MS", "20")
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/builds").symlink_to(Path(runner).parents[1])
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def ask(tiny):
    return lambda *options: InProcess("ask", "--local", "--json", *tiny, "-i", CAT, *options)


@pytest.fixture
def expected(reference):
    return reference.greedy(reference.prompt([("user", PROMPT, CAT)]), 12)


def edit_graph(model, edit):
    path = graph_file(model, store.ModelFile(model).info, Reporter())
    graph = onnx.load(path)
    edit(graph.graph)
    onnx.save(graph, path)


def rows_error(name, weights, backend, *options):
    model = ["-m", converted(name, weights), "--against", seeded(name), "--backend", backend]
    (record,) = InProcess("verify", "--local", "--json", "-n2", *model, *options).records
    assert record["backend"]["vision"] == backend
    return next(s["figures"]["error"] for s in record["stages"] if s["stage"] == "image rows")


def worker():
    def is_worker(pid):
        return b"--accelerator-worker" in Path(f"/proc/{pid}/cmdline").read_bytes()

    (pid,) = (pid for runner in children(os.getpid()) for pid in children(runner) if is_worker(pid))
    return pid


@pytest.mark.parametrize("backend", ["openvino", "qnn"])
def test_it_compiles_once_and_answers_as_transformers_does(ask, backend, reference, cache):
    first = ask("--backend", backend).ok()
    assert first.records[0]["backend"] == {"vision": backend, "decoder": "cpu"}
    reference.assert_same_record([("user", PROMPT, CAT)], first.records[0])
    assert "Compiling the vision tower" in first.stderr

    (compiled,) = cache.glob("gpu/tower-*")
    assert [node.op_type for node in onnx.load(compiled).graph.node] == ["EPContext"]
    made = compiled.stat().st_mtime_ns
    second = ask("--backend", backend)
    assert (second.ids, compiled.stat().st_mtime_ns) == (first.ids, made)
    assert "Compiling" not in second.stderr

    compiled.write_bytes(compiled.read_bytes()[:5000])
    assert ask("--backend", backend).ids == first.ids


@pytest.mark.parametrize(("backend", "bound"), [("openvino", 1e-5), ("qnn", 0.005)])
@pytest.mark.parametrize("name", ["smolvlm", "moondream"])
def test_every_family_with_tiles_of_one_size(name, backend, bound, tmp_path):
    Image.open(COFFEE).resize((512, 200)).save(wide := tmp_path / "wide.png")  # two crops
    assert rows_error(name, "f16", backend, "--precision", "high", "-i", wide) < bound


def test_quantised_weights_lose_what_they_lose_on_the_cpu():
    on_cpu, on_openvino = (
        rows_error("smolvlm", "q8", backend, "--precision", "high")
        for backend in ("cpu", "openvino")
    )
    assert on_openvino == pytest.approx(on_cpu, rel=0.02)


@pytest.mark.parametrize("name", ["smolvlm", "moondream"])
def test_a_chip_without_fp16_gets_a_tower_as_good_as_q8(name, monkeypatch):
    monkeypatch.setenv("VLMHOST_QNN_CHIP", "SM8635")
    on_npu, on_cpu = (rows_error(name, "q8", each, "--precision=low") for each in ("qnn", "cpu"))
    assert on_npu < 2 * on_cpu


def test_each_chip_gets_a_compiled_tower_of_its_own(ask, cache, monkeypatch):
    for chip in ("SM8750", "SM8850"):
        monkeypatch.setenv("VLMHOST_QNN_CHIP", chip)
        assert chip in ask("--backend", "qnn").ok().stderr
    assert len({path.read_bytes() for path in cache.glob("gpu/tower-*")}) == 2


def test_through_adb_and_clean_removes_it_all(rig, tiny, ask):
    phone = rig.add("400m")
    there = rig.vlmhost("ask", "--json", *tiny, "-i", CAT, "--backend", "qnn")
    assert there.ids == ask("--backend", "qnn").ids
    assert there.records[0]["backend"]["vision"] == "qnn"
    assert there.records[0]["device"] == phone.serial

    listing = rig.vlmhost("clean").ok().stdout
    assert "libQnnHtp.so" in listing
    assert ".vlmhost/tower-" in listing
    assert phone.files() == []


def test_bench_names_the_processor(model):
    options = ["--backend", "openvino", "--gpu", "CPU", "--runs", "1", "--profile", "--json"]
    done = InProcess("bench", "--local", "-m", model, *options).ok()
    assert '"vision": "OpenVINO on the CPU"' in done.stdout


def test_a_node_that_would_run_on_onnx_runtimes_cpu_is_a_failure(ask, model):
    def add_what_qnn_lacks(graph):
        graph.node[-1].output[0] = "last"
        graph.node.append(onnx.helper.make_node("Shrink", ["last"], ["rows"], lambd=0.0))

    edit_graph(model, add_what_qnn_lacks)
    ask("--backend", "qnn").refused(4, "the qnn backend could not compile", "fallback to CPU")


def test_refusals(ask, monkeypatch):
    ask("--backend", "openvino", "--gpu", "adreno").refused(2, "cpu, gpu or npu")
    ask("--backend", "openvino", "--gpu", "npu").refused(4, "finds no npu, only: CPU")
    for name, cause in (("qwen3-vl", "pictures of any size"), ("tinyllama", "no vision tower")):
        done = InProcess("ask", "--local", "-m", converted(name), "--backend", "qnn", "Hi")
        done.refused(2, cause)
    monkeypatch.setenv("VLMHOST_QNN_CHIP", "MT6989")
    ask("--backend", "qnn").refused(2, "SM8650")
    monkeypatch.setenv("VLMHOST_QNN_CHIP", "SM8350")
    ask("--backend", "qnn").refused(2, "too old")
    monkeypatch.undo()
    ask("--backend", "openvino").refused(2, "pip install", "openvino")


def test_auto_tests_it_once_and_follows_the_verdict(ask, expected, cache):
    first = ask().ok()
    verdict = gpu.stored_verdict(cache, "tower")
    times = {name: int(verdict[f"vision_ms.{name}"]) for name in ("openvino", "cpu")}
    assert times[verdict["vision"]] == min(times.values())
    assert first.records[0]["backend"]["vision"] == verdict["vision"]

    for backend in ("openvino", "cpu"):
        gpu.edit_verdict(cache, "tower", vision=backend)
        (record,) = ask().records
        assert (record["backend"]["vision"], record["token_ids"]) == (backend, expected)
    assert ask("--backend", "cpu").records[0]["backend"] == ON_CPU


def test_auto_rejects_wrong_results_and_says_so_once(ask, model, expected):
    def spoil(graph):
        next(node for node in graph.node if node.op_type == "Sigmoid").op_type = "Tanh"

    edit_graph(model, spoil)
    first, second = ask(), ask()
    assert "the openvino backend disagrees with the CPU" in first.stderr
    assert "disagrees" not in second.stderr
    for done in (first, second):
        assert (done.ids, done.records[0]["backend"]) == ([expected], ON_CPU)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise(SIGSEGV);", "crashed with signal 11"),
        ("pause();", "did not answer in 10 s"),
        ('puts("noise"); exit(0);', "exited with status 0"),
        ("if (getenv(\"ORT_DISABLE_TELEMETRY\")[0] == '1') exit(7);", "exited with status 7"),
    ],
    ids=["crash", "hang", "exit", "telemetry is off before it loads"],
)
def test_a_library_that_fails_as_it_loads(ask, expected, fault, cause, tmp_path, monkeypatch):
    package = tmp_path / "faulty/onnxruntime"
    (package / "capi").mkdir(parents=True)
    (package / "__init__.py").touch()
    includes = [f"-include{name}.h" for name in ("signal", "stdio", "stdlib", "unistd")]
    subprocess.run(
        ["g++", "-shared", "-fPIC", *includes, "-xc++", "-", "-o", "capi/libonnxruntime.so"],
        input=f"__attribute__((constructor)) void load() {{ {fault} }}".encode(),
        cwd=package,
        check=True,
    )
    accelerators.install(monkeypatch, package.parent)
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)  # the quantiser imports it
    monkeypatch.setenv("VLMHOST_ACCELERATOR_TIMEOUT", "1")
    done = ask()
    assert (done.ids, done.records[0]["backend"]) == ([expected], ON_CPU)
    assert cause in done.stderr


@pytest.mark.parametrize("fault", [signal.SIGSEGV, signal.SIGSTOP], ids=["crash", "hang"])
def test_the_cpu_finishes_when_it_fails_later(ask, model, expected, fault, cache, monkeypatch):
    monkeypatch.setenv("VLMHOST_ACCELERATOR_TIMEOUT", "8")
    ask().ok()
    gpu.edit_verdict(cache, "tower", vision="openvino")
    with Session(model, local=True, precision="high") as session:
        assert session.ask(PROMPT, images=[COFFEE]).to_dict()["backend"]["vision"] == "openvino"
        session.clear()
        os.kill(pid := worker(), fault)
        record = session.ask(PROMPT, images=[CAT], max_tokens=12).to_dict()
        assert (record["token_ids"], record["backend"]) == (expected, ON_CPU)
        assert not is_running(pid)


def test_a_lack_of_memory_is_not_held_against_it(ask, cache, tmp_path, monkeypatch):
    source = """__attribute__((constructor)) void load(int argc, char** argv) {
        if (argc > 2 && !strcmp(argv[2], "--accelerator-worker")) raise(SIGKILL);
    }"""
    subprocess.run(
        ["g++", "-shared", "-fPIC", "-includesignal.h", "-includestring.h", "-xc++", "-"],
        input=source.encode(),
        cwd=tmp_path,
        check=True,
    )

    def ask_with_a_worker_that_is_killed():
        with monkeypatch.context() as patch:
            patch.setenv("LD_PRELOAD", str(tmp_path / "a.out"))
            done = ask().ok()
        assert "probably for lack of memory" in done.stderr
        assert done.records[0]["backend"] == ON_CPU

    ask_with_a_worker_that_is_killed()
    assert not list(cache.glob("gpu/tower-*.verdict"))
    ask().ok()
    gpu.edit_verdict(cache, "tower", vision="openvino")
    ask_with_a_worker_that_is_killed()
    assert ask().records[0]["backend"]["vision"] == "openvino"


def test_a_demanded_one_is_started_again_and_ends_with_the_runner(model, expected):
    reporter = Mock(wraps=Reporter(), verbose=False)
    options = {"local": True, "precision": "high", "backend": "openvino"}
    with Session(model, reporter=reporter, **options) as session:
        session.start()
        os.kill(worker(), signal.SIGSEGV)
        record = session.ask(PROMPT, images=[CAT], max_tokens=12).to_dict()
        assert (record["token_ids"], record["backend"]["vision"]) == (expected, "openvino")
        assert "the openvino backend crashed" in reporter.warn.call_args.args[0]
        os.kill(pid := worker(), signal.SIGSTOP)
    eventually(lambda: not is_running(pid))
