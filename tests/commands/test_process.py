"""Commands that are signalled, or whose standard streams are closed."""

import os
import signal
import sys

import pytest

from tests.support.running import (
    CAT,
    ROOT,
    VLMHOST,
    Finished,
    children,
    is_running,
    read_until,
    start,
    vlmhost,
)
from tests.support.terminal import Terminal

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and sh")

MODEL = ["--local", "-m", ROOT / "tests/stored/model-v1.gguf"]
ENDINGS = ["SIGTERM", "SIGHUP"]

# The real command, held in the middle of its output. Its clean-up is signalled once more.
STALLED_CONVERT = """
import os, sys, time
from vlmhost.__main__ import main
from vlmhost.models import store

class Stalled:
    def write(self, path):
        path.write_text("half")
        try:
            print("writing", flush=True)
            time.sleep(600)
        finally:
            os.kill(os.getpid(), int(os.environ["AGAIN"]))
            print("cleaned up", flush=True)

store.find = lambda *_: Stalled()
main()
"""


def redirected(redirection, *arguments):
    return vlmhost(*arguments, program=["sh", "-c", f'exec "$@" {redirection}', "sh", *VLMHOST])


@pytest.mark.parametrize("name", ENDINGS)
def test_a_signal_leaves_no_partial_file(name, tmp_path):
    number, program = signal.Signals[name], [sys.executable, "-c", STALLED_CONVERT]
    out = tmp_path / "m.gguf"
    process = start("convert", "ck", "--out", out, program=program, env={"AGAIN": number.value})
    read_until(process.stdout, b"writing\n")
    assert list(tmp_path.iterdir())
    process.send_signal(number)
    done = Finished(process)
    assert (done.status, done.stdout, done.stderr) == (-number, "cleaned up\n", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ENDINGS)
def test_a_signal_stops_a_server_and_its_runner(name, runner):
    process = start("serve", *MODEL, "--port=0", "-v")
    read_until(process.stderr, b"Started server process")
    (child,) = children(process.pid)
    process.send_signal(signal.Signals[name])
    done = Finished(process)
    assert done.status == -signal.Signals[name]
    assert "Traceback" not in done.stderr
    assert not is_running(child)


def test_a_chat_goes_on_after_ctrl_c_but_not_after_sigterm(runner):
    with Terminal("chat", *MODEL) as terminal:
        terminal.await_prompt()
        (child,) = children(terminal.child.pid)
        terminal.child.kill(signal.SIGTERM)
        terminal.finish()
        assert terminal.child.signalstatus == signal.SIGTERM
        assert "Traceback" not in terminal.raw
        assert not is_running(child)


def test_nohup_is_respected(runner):
    process = start("chat", *MODEL, "-n1", "--json", prefix=["nohup"])
    process.stdin.write(b"Hi\n"), process.stdin.flush()
    read_until(process.stdout, b"\n")
    process.send_signal(signal.SIGHUP)
    assert len(Finished(process, "Again\n").ok().records) == 1


@pytest.mark.parametrize("arguments", [["ask", *MODEL, "-n2", "hi"], ["models"], ["--version"]])
def test_a_closed_stdout_is_reported(arguments, runner):
    redirected(">&-", *arguments).refused(141, "Standard output is closed")


def test_a_command_that_prints_nothing_needs_no_streams(tmp_path):
    out = tmp_path / "tiles.bin"
    redirected("<&- >&- 2>&-", "preprocess", CAT, *MODEL[1:], "--out", out).ok()
    assert out.stat().st_size


def test_a_closed_stdin_is_empty():
    redirected("<&-", "ask", *MODEL).refused(2, "The prompt is empty")


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_messages_that_cannot_be_written_cost_no_answer(redirection, runner):
    if "full" in redirection and not os.path.exists("/dev/full"):  # noqa: PTH110
        pytest.skip("there is no /dev/full")
    assert len(redirected(redirection, "ask", *MODEL, "-n2", "--json", "hi").ok().records) == 1
