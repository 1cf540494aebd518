"""The C++ tests, in each build and on each driver."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import fuzzing, gpu, native
from tests.support.running import CAT, vlmhost


def backends_tested(output):
    assert "Status: SUCCESS" in output
    return set(re.findall(r"^testing (.*)", output, re.MULTILINE))


def expected_backends():
    with open("/proc/cpuinfo") as file:  # noqa: PTH123
        flags = set(file.read().split())
    names = {
        "avx2": "avx2",
        "avx512_vnni": "avx512vnni",
        "asimd": "neon",
        "asimddp": "dotprod",
        "i8mm": "i8mm",
    }
    return {"portable", "emulated avx512vnni", "vulkan", *gpu.KERNEL_SETS} | {
        name for flag, name in names.items() if flag in flags
    }


@pytest.mark.slow
def test_kernels_match_the_reference_and_vulkan_is_valid():
    output = native.run([native.build("release") / "vknn_tests"], **native.VALIDATION)
    assert backends_tested(output) == expected_backends()
    native.assert_valid(output)


@pytest.mark.matrix
def test_kernels_on_swiftshader_within_the_baseline():
    environment = gpu.swiftshader() | gpu.shim(baseline=1) | native.VALIDATION
    output = native.run([native.build("release") / "vknn_tests"], ONLY="vulkan", **environment)
    assert backends_tested(output) == {"vulkan", *gpu.KERNEL_SETS[:4]}
    native.assert_valid(output)


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("harness", "runs", "edges"),
    [
        ("fuzz_command", 100_000, 300),
        ("fuzz_model", 3000, 2000),
        ("fuzz_picture", 50_000, 300),
        ("fuzz_prompting", 5000, 1500),
    ],
)
def test_a_short_run_of_each_fuzzer(harness, runs, edges, tmp_path):
    assert fuzzing.fuzz(harness, tmp_path, f"-runs={runs}", "-seed=1") > edges


@pytest.mark.slow
def test_validation_catches_a_planted_hazard():
    command = [native.build("release") / "vknn_tests", "--no-skip", "--test-case=planted hazard"]
    output = native.run(command, **native.VALIDATION)
    assert "SYNC-HAZARD" in output
    with pytest.raises(AssertionError):
        native.assert_valid(output)


@pytest.fixture
def sanitizers(tmp_path):
    # The drivers' own leaks are not ours to mend. Ours would show under the validation layer.
    (tmp_path / "leaks").write_text("leak:libvulkan\nleak:libLLVM\nleak:libVkLayer\n")
    return {"LSAN_OPTIONS": f"suppressions={tmp_path / 'leaks'}", "LD_PRELOAD": native.lavapipe()}


@pytest.mark.slow
def test_kernels_under_sanitizers(sanitizers):
    output = native.run([native.build("sanitized") / "vknn_tests"], **sanitizers)
    assert backends_tested(output) == expected_backends()


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_whole_runner_under_sanitizers(model_q8, backend, sanitizers):
    runner = native.build("sanitized") / "runner/vknn_vlm"
    question = ["ask", "--local", "-m", model_q8, "--backend", backend, "--json", "-n9", "x" * 200]
    question += ["--split", "-i", CAT, "--temp=1", "--top-k=9", "--top-p=.9", "--prompt=more"]
    question.append("--precision=low")
    checked = vlmhost(*question, "--runner", runner, env=sanitizers)
    assert [len(ids) for ids in checked.ids] == [9, 9]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "kernels"), [("cortex-a53", "neon"), ("cortex-a76", "dotprod"), ("max", "i8mm")]
)
def test_arm64_kernels(cpu, kernels):
    command = ["qemu-aarch64", "-cpu", cpu, native.build("arm64") / "vknn_tests"]
    assert backends_tested(native.run(command, ONLY=kernels)) == {kernels}


@pytest.mark.slow
@pytest.mark.parametrize("bits", [128, 256, 512, 2048])
def test_sme2_kernels(bits):
    """A shape's first GEMM always goes to the matrix unit."""
    cpu = ["-cpu", f"max,sme-default-vector-length={bits // 8}"]
    tests = [
        native.build("arm64") / "vknn_tests",
        "--test-case=linear*quantised*,*linear layer*,*NaN*",
    ]
    assert backends_tested(native.run([native.qemu_with_sme2(), *cpu, *tests], ONLY="sme2")) == {
        "sme2"
    }


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["release", "sanitized", "arm64"])
def test_no_code_is_shared_between_instruction_sets(variant):
    """The linker keeps one copy of a weak function, and it might be one that the CPU cannot run."""
    names = ("avx2", "avx512", "dotprod", "i8mm", "sme2")
    objects = [o for name in names for o in native.build(variant).glob(f"runner/**/{name}.cpp.o")]
    assert len(objects) in (2, 3)
    for path in objects:
        exported = native.run(["llvm-nm", "--defined-only", "--extern-only", "--demangle", path])
        assert [
            line
            for line in exported.splitlines()
            if line.split()[1] in "TW" and "__clang" not in line
        ] == []


@pytest.mark.slow
def test_shaders_keep_to_the_android_baseline():
    optional = {
        "linear_gemm_fp16": ["Float16"],
        "linear_gemm_int8": ["DotProductInput4x8BitPacked", "DotProduct"],
    }
    assert len(gpu.binaries()) == 19
    for name, binary in gpu.binaries().items():
        native.run(["spirv-val", "--target-env", "vulkan1.1", binary])
        text = native.run(["spirv-dis", binary])
        capabilities = re.findall(r"OpCapability (\w+)", text.replace("KHR", ""))
        kernel = name.removesuffix("_texel")
        texels = ["SampledBuffer"] if name != kernel else []  # which every Vulkan device has
        assert sorted(capabilities) == sorted(["Shader", *optional.get(kernel, []), *texels])
        assert "OpExtension" not in text or kernel in optional
        assert "LocalSize 64 1 1" in text
        assert max(map(int, re.findall(r"Binding (\d+)", text))) < 4
        assert shared_bytes(text) <= 16384


def shared_bytes(disassembly):
    defined = {
        line[0]: line[2:] for line in map(str.split, disassembly.splitlines()) if line[1:2] == ["="]
    }

    def size(name):
        match defined[name]:
            case ["OpTypePointer", _, target]:
                return size(target)
            case ["OpTypeArray", item, length]:
                return size(item) * int(defined[length][2])
            case ["OpTypeVector", item, count]:
                return size(item) * int(count)
            case [_, bits, *_]:
                return int(bits) // 8

    return sum(
        size(line[1])
        for line in defined.values()
        if line[0] == "OpVariable" and line[2] == "Workgroup"
    )


@pytest.mark.slow
@pytest.mark.parametrize("nodes", [15_000, pytest.param(225_000, marks=pytest.mark.matrix)])
def test_clang_tidy(nodes):
    """At its full depth, the static analyser takes nine tenths of the time."""
    folder = native.build("release")
    commands = json.loads((folder / "compile_commands.json").read_text())
    files = {entry["file"] for entry in commands if "/native/vknn_vlm/" in entry["file"]}
    assert len(files) > 25
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda file: native.tidy(folder, file, nodes), sorted(files)))
    assert not "".join(reports), "".join(reports)
