"""--keep, `ps` and `stop` over named pipes."""

import _winapi
import ctypes
import shutil
import subprocess
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPVOID, LPWSTR
from pathlib import Path

import pytest

from tests.support.running import Finished, eventually, read_until
from tests.support.windows import (
    is_running,
    kill,
    press_ctrl_c,
    processes_of,
    start,
    suspend,
    vlmhost,
)
from vlmhost.base.win32 import function
from vlmhost.jobs.keep import control
from vlmhost.jobs.keep.windows import pipes, security


@pytest.fixture
def words(options):
    yield ["ask", *options, "--keep=600"]
    control.stop_named([])


@pytest.fixture
def kept(words):
    return lambda *more, **how: vlmhost(*words, *more, **how)


def keeper():
    (only,) = control.running()
    return only


def test_later_commands_find_the_model_until_it_is_stopped(kept, options, runner):
    def load_ms(done):
        return done.ok().records[0]["timings"]["load_ms"]

    assert load_ms(kept("--json", "-i", "a.png", "Hi")) > 0
    assert load_ms(kept("--json", "Hi")) == load_ms(vlmhost("ask", *options, "--json", "Hi")) == 0
    (listed,) = vlmhost("ps", "--json").ok().records
    assert (listed["state"], listed["device"], listed["commands"]) == ("idle", "local", 3)
    assert processes_of(runner)
    assert "Stopped 1 kept model." in vlmhost("stop").ok().stderr
    assert not processes_of(runner)
    assert not Path(listed["socket"]).exists()
    eventually(lambda: not is_running(listed["pid"]))

    kept("Hi").ok()
    pid = keeper().pid
    kept("--keep=0.01", "Hi").ok()
    eventually(lambda: not is_running(pid))


def test_a_command_has_its_callers_folder_streams_and_status(kept, words, folder):
    def outputs(*arguments, **how):
        done = kept("-q", *arguments, **how)
        return done.status, done.stdout, done.stderr

    (folder / "other").mkdir()
    shutil.copy("a.png", "other/b.png")
    picture = (folder / "a.png").read_bytes() + bytes(300_000)
    cases = [
        (["-m", folder / "m.gguf", "-i", "b.png", "Hi"], {"cwd": folder / "other"}),
        (["--echo", "-"], {"stdin": "Grüße 写真 %PATH%"}),
        (["-i", "-", "Hi"], {"stdin": picture}),
        (["-i", "b.png", "Hi"], {}),
    ]
    found = [outputs(*arguments, **how) for arguments, how in cases]
    assert found == [outputs("--keep=0", *arguments, **how) for arguments, how in cases]
    assert [status for status, _, _ in found] == [0, 0, 0, 2]
    assert keeper().commands == len(cases)
    shutil.rmtree("other")

    first = start(*words, "Hi")
    second = start(*words, "--echo", "-", stdin=first.stdout)
    assert Finished(second, None).ok().stdout.startswith("cccc\n")
    assert first.wait() == 0

    unread = start(*words, "-q", "Hi")
    unread.stdout.close()
    assert (unread.wait(), unread.stderr.read()) == (141, b"")
    assert keeper().commands == len(cases) + 3


def test_a_chat_uses_the_kept_model(words, options):
    chat = ["chat", *options, "-q"]
    alone = vlmhost(*chat, stdin="Hi\nMore\n").ok().stdout
    assert vlmhost(*chat, "--keep=600", stdin="Hi\nMore\n").ok().stdout == alone
    assert keeper().commands >= 2


def test_callers_at_once_get_their_own_answers_from_one_keeper(words):
    questions = ["One", "Two", "Three"]
    callers = [start(*words, "--echo", question) for question in questions]
    for question, caller in zip(questions, callers, strict=True):
        assert question in Finished(caller).ok().stdout
    assert keeper().state == "idle"


def test_a_command_that_is_stuck_can_be_ended_and_holds_up_nobody(words, kept, runner):
    def stuck():
        """Nobody reads all that it writes."""
        questions = [f"--prompt={'long ' * 20}"] * 250
        caller = start(*words, "-q", "--raw", "--echo", *questions, stderr=subprocess.DEVNULL)
        read_until(caller.stdout, b"long")
        return caller

    caller = stuck()
    runners = processes_of(runner)
    assert keeper().state == "busy"
    press_ctrl_c(caller)
    done = Finished(caller)
    assert (done.status, done.stdout.count("\n") < 250) == (130, True)

    caller = stuck()
    caller.kill()
    Finished(caller)
    eventually(lambda: keeper().state == "idle")
    assert processes_of(runner) == runners

    caller = stuck()
    assert kept("Hi").ok().stdout == "cccc\n"
    control.stop_named([])
    assert caller.wait(60) == 4


def test_a_dead_keeper_is_replaced_and_a_frozen_one_stopped(kept, runner, monkeypatch):
    kept("Hi").ok()
    kill(keeper().pid)
    eventually(lambda: not processes_of(runner))
    assert kept("Hi").ok().stdout == "cccc\n"

    pid = keeper().pid
    suspend(pid)
    monkeypatch.setattr(control, "_STATUS_TIMEOUT", 0.1)
    monkeypatch.setattr(pipes, "TIMEOUT", 0.1)
    for look in (control.running, lambda: control.stop_named([])):  # the first takes its last call
        assert [(each.pid, each.state) for each in look()] == [(pid, "frozen")]
    eventually(lambda: not is_running(pid) and not processes_of(runner))


def described(handle):
    """Its access list, in SDDL."""
    query = function("advapi32.GetKernelObjectSecurity", BOOL, HANDLE, DWORD, LPVOID, DWORD, LPVOID)
    name = "advapi32.ConvertSecurityDescriptorToStringSecurityDescriptorW"
    describe = function(name, BOOL, LPVOID, DWORD, DWORD, LPVOID, LPVOID)
    descriptor, text, access_list = ctypes.create_string_buffer(4096), LPWSTR(), 0x4
    query(handle, access_list, descriptor, len(descriptor), ctypes.byref(DWORD()))
    describe(descriptor, 1, access_list, ctypes.byref(text), None)
    return text.value


def test_the_pipe_admits_only_this_user(kept):
    kept("Hi").ok()
    handle = pipes._open(Path(keeper().socket).read_text())
    try:
        assert security.owner(handle) == security.user()
        # SDDL has a short name for the computer's first account.
        users = (security.user(), "LA") if security.user().endswith("-500") else (security.user(),)
        assert described(handle) in [f"D:P(A;;FA;;;{user})" for user in users]
    finally:
        _winapi.CloseHandle(handle)


def test_another_users_pipe_is_not_used(monkeypatch):
    ours, theirs = pipes.Server(), pipes.Server()
    with pipes.connect(ours.name) as connection:
        assert connection
    monkeypatch.setattr(security, "user", lambda: "S-1-5-21-1-2-3-1001")
    assert pipes.connect(theirs.name) is None
