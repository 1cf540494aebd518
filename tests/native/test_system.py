"""The system calls of base/, with test_system.cpp, on Linux and under wine."""

import platform
import shutil

import pytest

from tests.support import native
from tests.support.running import ROOT, vlmhost
from vlmhost.build import sources, toolchains


def assert_passed(done):
    assert "Status: SUCCESS" in done.stdout, done.stdout + done.stderr
    done.ok()


@pytest.mark.slow
def test_on_linux(tmp_path):
    program = native.build("release") / "system_tests"
    assert_passed(vlmhost(program=[program], cwd=tmp_path, env={"INHERITED": "yes"}))


@pytest.mark.matrix
@pytest.mark.skipif(platform.machine() != "x86_64", reason="wine runs x86-64 programs")
def test_under_wine(tmp_path):
    from tests.support import wine

    chain = toolchains.zig_for("windows", "x86_64")
    files = [sources.FOLDER / n for n in sources.select(chain.conditions) if n.startswith("base/")]
    # A copy, because a cross-compiler must not see the rest of /usr/include.
    shutil.copytree("/usr/include/doctest", tmp_path / "doctest")
    program = tmp_path / "system tests é.exe"
    flags = ["-std=c++17", *native.WARNINGS, f"-I{sources.FOLDER}", "-isystem", tmp_path]
    test = ROOT / "tests/native/test_system.cpp"
    native.run([*chain.compiler, *flags, *files, test, "-o", program], **chain.environment())
    with wine.booted() as windows:
        assert_passed(windows.run(program, cwd=tmp_path, env={"INHERITED": "yes"}))
