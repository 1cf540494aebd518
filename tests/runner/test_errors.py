"""The codes of the runner's errors, and what the host makes of them and of an older runner."""

import shlex

import pytest

from tests.support.running import ROOT, vlmhost
from vlmhost import InputError, RunnerError, protocol
from vlmhost.runner import exits, selftest, startup
from vlmhost.runner.process import LocalProcess

MODEL = ROOT / "tests/stored/model-v1.gguf"
NO_DRIVER = {"VK_ICD_FILENAMES": "/nowhere.json"}


def script(folder, body):
    path = folder / "runner"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("stdin", ["", "hello 1\n", "hello 2\n"])
@pytest.mark.parametrize(
    ("arguments", "status", "code", "cause"),
    [
        ([MODEL, "--temp=hot"], 2, "usage", "the temperature"),
        ([MODEL, "--backend=cpu", "--eos=999"], 2, "usage", "--eos 999 is outside"),
        (["missing.gguf"], 4, "model", "cannot use missing.gguf"),
        ([MODEL, "--backend=vulkan"], 4, "backend", "Vulkan"),
    ],
)
def test_a_fatal_error_has_a_code_and_leaves_stdout_empty(
    runner, stdin, arguments, status, code, cause
):
    done = vlmhost(*arguments, program=[runner], stdin=stdin, env=NO_DRIVER)
    assert done.status == status
    assert [line for line in done.stdout.splitlines() if not line.startswith("ALIVE")] == []
    fatal = protocol.parse_fatal(done.stderr)
    assert fatal.code == code
    assert cause in fatal.cause


@pytest.mark.parametrize(
    ("status", "code", "kind", "remedy"),
    [
        (2, "usage", InputError, ""),
        (4, "backend", RunnerError, "; try --backend cpu"),
        (4, "memory", RunnerError, "; try a smaller model or --context"),
        (4, "later", RunnerError, ""),
    ],
)
def test_the_code_decides_whatever_a_driver_prints_around_it(status, code, kind, remedy):
    error = exits.error_of(status, f"noise: vknn_vlm: error[{code}]: any words\r\nmore noise\n")
    assert (type(error), str(error)) == (kind, f"The runner stopped: any words{remedy}.")


def test_a_crash_after_a_fatal_error_is_still_a_crash():
    assert "crashed (SIGSEGV)" in str(exits.error_of(139, "vknn_vlm: error[usage]: no\n"))


def test_whether_a_runner_starts(runner, tmp_path):
    assert startup.failure(LocalProcess, runner) is None
    broken = script(tmp_path, "echo CANNOT LINK EXECUTABLE >&2; exit 2")
    assert startup.failure(LocalProcess, broken) == "CANNOT LINK EXECUTABLE"


def test_the_reason_for_having_no_gpu_comes_without_the_runners_hint(runner, tmp_path, monkeypatch):
    monkeypatch.setenv(*next(iter(NO_DRIVER.items())))
    verdict = selftest.verdict(LocalProcess, [runner], str(tmp_path), again=False)
    assert verdict.fields == {}
    assert "Vulkan" in verdict.absence
    assert "--backend" not in verdict.absence


@pytest.mark.parametrize(("asked", "agreed"), [(1, 1), (2, 2), (99, protocol.VERSION)])
def test_the_handshake_agrees_on_a_version(runner, asked, agreed):
    done = vlmhost(MODEL, "--backend=cpu", program=[runner], stdin=f"hello {asked}\n").ok()
    assert f"HELLO protocol={agreed} " in done.stdout


@pytest.mark.parametrize(
    "body",
    [
        '{{ echo hello 1; cat >/dev/null; }} | {runner} "$@"',
        "echo FALLBACK the GPU was lost; cat >/dev/null",
        "echo 'vknn_vlm: there is no option --state; see --help' >&2; exit 2",
    ],
    ids=["at the handshake", "after a fallback", "at a flag"],
)
def test_an_older_runner_is_refused_with_the_remedy(runner, tmp_path, body):
    older = script(tmp_path, body.format(runner=shlex.quote(runner)))
    done = vlmhost("ask", "--local", "-m", MODEL, "--runner", older, "Hi")
    done.refused(4, "build it again from this version of vlmhost")
