"""Building the runner: toolchains, the cache, and interruptions."""

import json
import os
import platform
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.conftest import SMALL
from tests.support import native
from tests.support.running import CAT, Finished, children, eventually, is_running, start, vlmhost
from vlmhost.base.progress import Reporter
from vlmhost.build import toolchains
from vlmhost.build.builder import Build
from vlmhost.build.plan import Plan


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("variables", "phrase"),
    [({"CXX": "no-such++"}, "CXX names no-such++"), ({"CXXFLAGS": "-D'"}, "CXXFLAGS cannot be")],
)
def test_a_bad_variable_is_found_before_converting(checkpoint, tmp_path, variables, phrase):
    env = variables | {"VLMHOST_CACHE": tmp_path / "cache"}
    vlmhost("ask", "--local", "-m", checkpoint, "Hi", env=env).refused(4, phrase, "unset it")
    assert not (tmp_path / "cache").exists()


def test_a_named_compiler_that_fails_is_not_replaced(tmp_path):
    done = vlmhost("build", env={"CXX": "false", "VLMHOST_CACHE": tmp_path})
    done.refused(4, "Building the runner failed", "build.log")
    assert {path.name for path in tmp_path.glob("builds/*/[!.]*")} == {"build.log"}


def test_the_first_error_is_shown_and_the_log_has_the_rest(tmp_path):
    (tmp_path / "bad.h").write_text("#error first\n#error second\n#include <absent>\n")
    env = {"CXXFLAGS": f"-include '{tmp_path}/bad.h'", "VLMHOST_CACHE": tmp_path}
    done = vlmhost("build", env=env | {"CXX": "g++"}).refused(4, "error: #error first")
    assert "#error second" not in done.stderr
    (log,) = tmp_path.glob("builds/*/build.log")
    assert "#error second" in log.read_text()


def test_a_users_flags_reach_the_host_build_only(tmp_path, monkeypatch):
    calls = tmp_path / "calls"
    makes_its_output = 'for last; do :; done; touch "$last"'
    compiler = script(tmp_path / "my bin/cxx", f'echo "$*" >>{calls}; {makes_its_output}')
    env = {"CXX": f"'{compiler}' --own", "CXXFLAGS": "-O1 -g", "LDFLAGS": "-lmine"}
    vlmhost("build", env=env | {"VLMHOST_CACHE": tmp_path}).ok()
    *compiles, link = calls.read_text().splitlines()
    assert all(call.startswith("--own -O3 -pthread -O1 -g ") for call in [*compiles, link])
    assert ["-lmine" in call for call in [*compiles, link]] == [False] * len(compiles) + [True]

    static = toolchains.for_target("static-arm64")
    for name, value in (env | {"CPATH": "/usr/include"}).items():
        monkeypatch.setenv(name, value)
    assert toolchains.for_target("static-arm64") == static
    assert "CPATH" not in static[0].environment()


def test_zig_takes_over_from_a_system_compiler_that_fails(tmp_path, monkeypatch):
    calls = tmp_path / "calls"
    script(tmp_path / "bin/c++", f"echo >>{calls}; echo 'c++: error: no C++17 here' >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))
    by_zig = Build(toolchains.for_target("host")[-1], Reporter())
    assert by_zig.toolchain.is_zig
    by_zig.path.parent.mkdir(parents=True)
    by_zig.path.touch()  # test_install.py has Zig really build it

    done = vlmhost("-m", "vlmhost", "build", program=[sys.executable]).ok()  # with the same Zig
    assert done.stdout == f"{by_zig.path}\n"
    assert "cannot build the runner, so Zig does: c++: error: no C++17 here" in done.stderr
    calls.unlink()
    assert Plan("host", Reporter()).runner() == by_zig.path
    assert not calls.exists()


@pytest.mark.parametrize(
    ("system", "libc", "target"),
    [
        ("linux", ("glibc", "2.41"), "aarch64-linux-gnu.2.28"),
        ("linux", ("glibc", "2.17"), "aarch64-linux-gnu.2.17"),
        ("linux", ("", ""), "aarch64-linux-musl"),
        ("linux", ("musl", "1.2.5"), "aarch64-linux-musl"),
        ("darwin", ("", ""), "aarch64-macos"),
    ],
)
def test_zigs_host_runner_can_load_the_systems_libraries(monkeypatch, system, libc, target):
    with monkeypatch.context() as patch:
        patch.setenv("CXX", "zig")
        patch.setattr("sys.platform", system)
        patch.setattr("platform.libc_ver", lambda: libc)
        patch.setattr("platform.machine", lambda: "arm64" if system == "darwin" else "aarch64")
        (chain,) = toolchains.for_target("host")
    assert target in chain.compiler
    assert ("-dynamic" in chain.link_flags) == ("musl" in target)


def stat(pid):
    return Path(f"/proc/{pid}/stat").read_text()


def test_ctrl_c_ends_the_compilers_and_leaves_nothing(tmp_path):
    env = {"CXX": script(tmp_path / "slow", "exec sleep 600"), "VLMHOST_CACHE": tmp_path}
    process = start("build", env=env)
    eventually(lambda: len(children(process.pid)) >= min(os.cpu_count(), 8))
    compilers = children(process.pid)
    # A terminal's Ctrl-C reaches a compiler that is just being started; this signal would not.
    eventually(lambda: all("(sleep) S" in stat(pid) for pid in compilers))
    eventually(lambda: ") S" in stat(process.pid))
    process.send_signal(signal.SIGINT)
    Finished(process).refused(130)
    assert not any(map(is_running, compilers))
    assert not list(tmp_path.glob("builds/*/[!.]*"))


def test_a_compiler_that_is_killed_is_not_given_up(tmp_path):
    script(tmp_path / "bin/c++", "kill -9 $$")
    done = vlmhost("build", env={"PATH": tmp_path / "bin", "VLMHOST_CACHE": tmp_path})
    done.refused(4, "signal 9", "memory")
    assert "Zig" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["copying", pytest.param("real", marks=pytest.mark.matrix)])
def test_killed_then_twice_at_once(compiler, runner, checkpoint, tmp_path):
    env = {"VLMHOST_CACHE": tmp_path, "CXXFLAGS": "-O0"}
    if compiler == "copying":  # it compiles only the build's id, and links
        objects = Path(runner).with_name("objects")
        env["CXX"] = script(
            tmp_path / "bin/cxx",
            'for last; do :; done; case $last in build_id.*|vknn_vlm) exec c++ "$@"; esac\n'
            f'sleep 0.1; cp "{objects}/$last" .',
        )
    question = ["ask", "--local", "-m", checkpoint, "--precision=high", "-n12", "--json", "Hi"]
    with start(*question, env=env, start_new_session=True) as killed:
        eventually(lambda: list(tmp_path.glob("builds/**/*.cpp.o")), 300)
        os.killpg(killed.pid, signal.SIGKILL)
    assert not list(tmp_path.glob("builds/*/vknn_vlm"))

    first, second = (Finished(p) for p in [start(*question, env=env) for _ in range(2)])
    assert first.ids == second.ids == vlmhost(*question).ids
    assert (first.stderr + second.stderr).count("Building the runner") == 1
    assert not list(tmp_path.glob("**/work-*"))


@pytest.mark.slow
def test_a_killed_download_and_conversion_leave_nothing_trusted(runner, tmp_path):
    env = {"HF_HOME": tmp_path / "hub", "VLMHOST_CACHE": tmp_path / "cache"}
    question = ["ask", "--local", "-m", SMALL, "--runner", runner, "-i", CAT, "-n9", "--json"]
    # No `**`, which raises when a temporary folder vanishes while it is being listed.
    for unfinished in ("hub/hub/*/blobs/*.partial", "cache/models/*/.*.partial"):
        with start(*question, env=env) as process:
            while not any(size_of(path) > 2e7 for path in tmp_path.glob(unfinished)):
                assert process.poll() is None
            process.kill()
        assert not list(tmp_path.glob("cache/models/*/*.gguf"))
    assert vlmhost(*question, env=env).ids == vlmhost(*question).ids
    assert not list(tmp_path.glob("cache/**/*.partial"))
    shutil.rmtree(tmp_path)


def size_of(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "machine"),
    # For each target, Zig takes minutes to compile its C++ library.
    [("arm64", "aarch64"), pytest.param("x86_64", "x86_64", marks=pytest.mark.matrix)],
)
def test_a_static_runner_answers_and_suits_16_kb_pages(target, machine, ask, tmp_path):
    runner = vlmhost("build", "--target", f"static-{target}").ok().stdout.splitlines()[-1]
    segments = native.run(["llvm-readelf", "--program-headers", runner])
    assert "INTERP" not in segments
    alignments = {line.split()[-1] for line in segments.splitlines() if " LOAD " in line}
    assert alignments == {"0x4000"}

    if machine != platform.machine():
        runner = script(tmp_path / "emulated", f'exec qemu-{machine} -cpu max {runner} "$@"')
    question = ["--json", "-i", CAT, "What?"]
    done = ask(*question, "-v", "--runner", runner)
    assert done.ids == ask(*question).ids
    assert "decoder on cpu (" in done.stderr
    assert "(portable" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "target"), [("release", "host"), ("arm64", "static-arm64")])
def test_cmake_reads_the_list_of_sources_as_vlmhost_does(variant, target):
    def kept(flags):
        return {flag for flag in flags if flag.startswith(("-m", "-f", "-DVKNN_X", "-DVKNN_A"))}

    build = Build(toolchains.for_target(target)[0], Reporter())
    ours = {Path(command[-3]): kept(command) for command in build.compile_commands().values()}
    entries = json.loads((native.build(variant) / "compile_commands.json").read_text())
    cmakes = {
        Path(entry["file"]): kept(entry["command"].split())
        for entry in entries
        if " runner/CMakeFiles/" in entry["command"]
    }
    assert ours == cmakes
