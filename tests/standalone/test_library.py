"""libvknn_vlm, as `vlmhost build --library` makes it, from a program in C."""

import functools
import re
from pathlib import Path

import pytest

from tests.support import gpu, native
from tests.support.running import ROOT, vlmhost

pytestmark = pytest.mark.linux


@pytest.fixture(scope="module")
def library():
    return Path(vlmhost("build", "--library").ok().stdout.strip())


def compiled(source, out, library, *flags):
    include = f"-I{ROOT / 'native/vknn_vlm/api'}" if flags else f"-I{library.parent}"
    linking = [f"-L{library.parent}", f"-Wl,-rpath,{library.parent}", "-lvknn_vlm", "-pthread"]
    native.run(
        ["clang", "-std=c99", *native.WARNINGS, include, *flags, source, *linking, "-o", out]
    )
    return functools.partial(vlmhost, program=[out])


@pytest.fixture(scope="module")
def program(library, tmp_path_factory):
    out = tmp_path_factory.mktemp("c") / "library_test"
    return compiled(Path(__file__).with_name("library_test.c"), out, library)


def check_calls(program, model, folder):
    (packed := folder / "app.apk").write_bytes(bytes(20_484) + model.read_bytes() + bytes(99))
    done = program("calls", model, packed, 20_484, model.stat().st_size)
    assert (done.status, done.stdout, done.stderr) == (0, "", "")


def test_every_call(program, model_q8, tmp_path):
    check_calls(program, model_q8, tmp_path)


@pytest.mark.slow
def test_every_call_under_sanitizers(model_q8, tmp_path):
    folder = native.build("sanitized")
    with native.locked(folder):
        native.run([native.tool("cmake"), "--build", folder, "--target", "vknn_library"])
    source, library = Path(__file__).with_name("library_test.c"), folder / "runner/libvknn_vlm.so"
    flags = ["-fsanitize=address,undefined", "-fsanitize-link-c++-runtime", "-lstdc++"]
    check_calls(compiled(source, tmp_path / "test", library, *flags), model_q8, tmp_path)


def test_it_is_small_and_exports_only_its_own_names(library):
    assert library.stat().st_size < 4_000_000
    assert b"vkGetInstanceProcAddr" in library.read_bytes()
    exported = native.run(["llvm-nm", "-D", "--defined-only", "-j", library]).split()
    declared = re.findall(r"VKNN_API \w+ (\w+)\(", library.with_name("vknn_vlm.h").read_text())
    java = (ROOT / "android/vlmhost/src/main/java/vlmhost/Native.java").read_text()
    natives = [f"Java_vlmhost_Native_{name}" for name in re.findall(r" native \S+ (\w+)\(", java)]
    assert sorted(exported) == sorted(declared + natives)
    segments = re.findall(r"LOAD .* (\w+)$", native.run(["llvm-readelf", "-l", library]), re.M)
    assert set(segments) == {"0x4000"}


def test_a_static_target_has_no_library():
    vlmhost("build", "--library", "--target=static-arm64").refused(2, "--target android-arm64")


def test_the_manuals_example(library, model, tmp_path):
    (example,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs/apps.md").read_text(), re.DOTALL)
    (tmp_path / "example.c").write_text(example)
    done = compiled(tmp_path / "example.c", tmp_path / "example", library)(model)
    assert re.fullmatch("[a-z]{256}", done.ok().stdout)


@pytest.mark.slow
def test_a_driver_that_crashed_is_not_tried_again(program, model_q8, tmp_path):
    crashing = gpu.shim(hardware=1, fault="crash", log=tmp_path / "log")
    assert program("gpu", model_q8, "", env=crashing).ok().stdout == "cpu \n"
    assert (
        "cannot be written" in program("gpu", model_q8, tmp_path / "no", env=crashing).ok().stdout
    )
    assert not (tmp_path / "log").exists()

    assert program("gpu", model_q8, tmp_path, env=crashing).status < 0
    for _ in range(2):
        done = program("gpu", model_q8, tmp_path, env=crashing).ok()
        assert re.fullmatch(r"cpu an earlier attempt .* delete \S+/gpu.marker\n", done.stdout)


@pytest.mark.slow
def test_a_gpu_is_checked_in_the_same_process(program, model_q8, tmp_path):
    def run(**shim):
        return program("gpu", model_q8, tmp_path, env=gpu.shim(hardware=1, baseline=1, **shim)).ok()

    wrong = run(fault="nan")
    assert (wrong.stdout[:4], wrong.stderr) == ("cpu ", "")
    assert "wrong results" in wrong.stdout
    (verdict,) = tmp_path.glob("*.verdict")
    verdict.unlink()
    assert run().stdout.split()[1:] == []
    assert "error.baseline" in verdict.read_text()

    stored = verdict.read_text().partition("\n")[2]
    gpu.write_cache_file(verdict, stored.replace("vision cpu", "vision vulkan"))
    assert run().stdout == "vulkan \n"
    assert not (tmp_path / "gpu.marker").exists()
