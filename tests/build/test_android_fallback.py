"""A phone gets the static runner whenever the Android build cannot be had, and is told why."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.maven import write_archives
from tests.support.ndk import make_ndk, pinned_to
from tests.support.running import vlmhost
from vlmhost.base.progress import Reporter
from vlmhost.build import toolchains
from vlmhost.build.builder import Build
from vlmhost.build.download import Pinned

pytestmark = pytest.mark.slow

ARCHITECTURE, ABI = "arm64", "arm64-v8a"  # emulated if need be: other tests need this build too
TARGET = f"android-{ARCHITECTURE}"
UNREACHABLE = pinned_to(Pinned("http://127.0.0.1:9/ndk.zip", 1, ""))  # in the rig's own network


@pytest.fixture(scope="module")
def static():
    done = vlmhost("build", "--target", f"static-{ARCHITECTURE}").ok()
    return Path(done.stdout.splitlines()[-1])


@pytest.fixture
def phone(rig, static, tiny, tmp_path, monkeypatch):
    """With a cache of its own, which has only the static runner."""
    shutil.copytree(static.parent, tmp_path / "cache/builds" / static.parent.name)
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))
    return rig.add(android=ABI)


@pytest.fixture
def ask(rig, phone, tiny):
    def ask(*arguments, **options):
        return rig.vlmhost("ask", *tiny, "--json", *arguments, "Hi", program=UNREACHABLE, **options)

    return ask


@pytest.fixture
def android_runner(phone, tmp_path, monkeypatch):
    """The cached Android build, for the test to write, since there is no sysroot to make it."""
    monkeypatch.setenv("ANDROID_NDK_HOME", str(make_ndk(tmp_path / "ndk")))
    path = Build(toolchains.for_target(TARGET)[0], Reporter()).path
    path.parent.mkdir(parents=True)
    return path


def why_no_gpu(done):
    (line,) = [line for line in done.ok().stderr.splitlines() if "GPU" in line]
    return line


def test_without_consent(ask, phone, static):
    assert f"vlmhost build --target {TARGET} --ndk-terms accept" in why_no_gpu(ask())
    assert (phone.ddir / "vknn_vlm").read_bytes() == static.read_bytes()
    assert "GPU" not in ask("--backend=cpu").ok().stderr
    ask("--backend=vulkan").refused(4, "--ndk-terms accept", "--backend cpu")


def test_without_a_network(ask):
    first, second = (ask(env={"VLMHOST_NDK_TERMS": "accept"}) for _ in range(2))
    assert "could not be downloaded" in why_no_gpu(first)
    assert why_no_gpu(second) == why_no_gpu(first)
    assert "Downloading" in first.stderr
    assert "Downloading" not in second.stderr


def test_a_build_that_fails(ask, android_runner):
    first, second = ask(), ask()
    assert "the Android build failed: " in why_no_gpu(first)
    assert "error:" in why_no_gpu(first)
    assert why_no_gpu(second) == why_no_gpu(first)
    assert "Building" in first.stderr
    assert "Building" not in second.stderr


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("echo 'CANNOT LINK EXECUTABLE: no symbol' >&2; exit 1", "CANNOT LINK EXECUTABLE: no sym"),
        ("kill -ABRT $$", "(status 134|Abort)"),
    ],
)
def test_a_build_that_does_not_start(ask, rig, phone, android_runner, body, cause):
    android_runner.write_text(f"#!/system/bin/sh\n{body}\n")
    assert f"gets the {TARGET} build" in rig.vlmhost("doctor").stdout
    first, second = ask(), ask()
    assert re.search(f"does not start on {phone.serial}: .*{cause}", why_no_gpu(first))
    assert why_no_gpu(second) == why_no_gpu(first)
    assert [done.stderr.count("Pushing vknn_vlm") for done in (first, second)] == [2, 0]
    assert f"gets the static-{ARCHITECTURE} build" in rig.vlmhost("doctor").stdout

    rig.vlmhost("build", "--target", TARGET).ok()
    assert ask().ok().stderr.count("Pushing vknn_vlm") == 2


def test_the_doctor_says_which_build_it_could_test(rig, android_runner, runner, tmp_path):
    built = Path(runner).parent
    shutil.copytree(built, tmp_path / "cache/builds" / built.name)
    android_runner.write_text("#!/system/bin/sh\necho 'CANNOT LINK EXECUTABLE' >&2; exit 1\n")
    done = rig.vlmhost("doctor", "--retest").ok()
    assert f"cannot be used, so it gets static-{ARCHITECTURE}" in done.stdout
    assert "CANNOT LINK EXECUTABLE" in done.stderr


def test_a_build_that_starts_is_kept(rig, phone, model, android_runner, static):
    android_runner.write_bytes(content := static.read_bytes() + b"android")
    assert "GPU" not in rig.vlmhost("deploy", "-m", model).ok().stderr
    assert (phone.ddir / "vknn_vlm").read_bytes() == content


def test_an_npu_gets_its_own_libraries_and_their_failure_costs_no_answer(
    ask, rig, phone, android_runner, static, tmp_path
):
    """The made-up libraries cannot be opened."""
    built = static.parent.name.rpartition("-")[2], android_runner.parent.name.rpartition("-")[2]
    android_runner.write_bytes(static.read_bytes().replace(*map(str.encode, built)))
    phone.impersonate({"ro.product.cpu.abi": ABI, "ro.soc.model": "SM8750"}, "")
    assert "QNN" not in ask().ok().stderr
    ask("--backend", "qnn").refused(4, "--qnn-terms accept")

    env = {"VLMHOST_QNN_LIBRARIES": ":".join(map(str, write_archives(tmp_path / "aar")))}
    done = ask(env=env).ok()
    assert "the qnn backend could not open ONNX Runtime" in done.stderr
    assert done.records[0]["backend"]["vision"] == "cpu"
    pushed = {path.name for path in phone.ddir.glob("libQnnHtpV*")}
    assert pushed == {"libQnnHtpV79Stub.so", "libQnnHtpV79Skel.so"}
    ask("--backend", "qnn", env=env).refused(4, "could not open ONNX Runtime")
    rig.vlmhost("clean").ok()
    assert phone.files() == []


def test_a_folder_that_allows_no_programs_is_not_the_builds_fault(
    ask, rig, phone, android_runner, static
):
    android_runner.write_bytes(static.read_bytes() + b"android")
    phone.control("remount", "noexec")
    ask().refused(4, "--ddir allows programs")
    assert f"gets the {TARGET} build" in rig.vlmhost("doctor").stdout


def test_a_phone_older_than_android_9(ask, phone, android_runner):
    phone.install("getprop", f"case $1 in *abi) echo {ABI};; *sdk) echo 27;; esac")
    assert "Building" not in ask().ok().stderr
    ask("--backend=vulkan").refused(4, "Android 9", "--backend cpu")
