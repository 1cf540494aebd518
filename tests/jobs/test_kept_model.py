"""`chat` and `watch` with --keep."""

import os
import signal

import numpy as np
import pytest

from tests.support.running import CAT, ROOT, Finished, eventually, start, vlmhost
from tests.support.terminal import Terminal
from tests.support.videos import write_video

TINY = ["--local", "--backend=cpu", "--precision=high", "-m", ROOT / "tests/stored/model-v1.gguf"]
KEEP = "--keep=600"


def without_timings(done):
    varying = ("timings", "cached_tokens")
    return [{k: v for k, v in each.items() if k not in varying} for each in done.records]


def test_a_chat_uses_the_model_that_ask_left_and_leaves_it(keepers):
    vlmhost("ask", *TINY, KEEP, "-n1", "Hi").ok()
    runner = keepers.runner()
    script = f"/img {CAT}\nWhat?\n/continue\nAnd?\n"
    alone, kept = (
        vlmhost("chat", *TINY, "-n4", "--json", keep, stdin=script).ok()
        for keep in ("--keep=0", KEEP)
    )
    assert without_timings(kept) == without_timings(alone)
    assert kept.records[-1]["cached_tokens"] > kept.records[0]["prompt_tokens"] / 2
    assert (keepers.runner(), keepers.only().commands) == (runner, 5)


@pytest.mark.parametrize(
    "constraint", ["--choices=a,b", '--schema={"type": "string", "maxLength": 3}']
)
def test_watch_answers_as_it_does_alone(keepers, tmp_path, constraint):
    write_video(tmp_path / "a.mp4", [np.full((64, 64, 3), level, np.uint8) for level in (0, 200)])
    work = ["watch", *TINY, "--video", tmp_path / "a.mp4", "--json", "-n9", constraint, "What?"]
    alone, kept = vlmhost(*work), vlmhost(*work, KEEP)
    assert without_timings(kept) == without_timings(alone) != []
    assert (kept.status, keepers.only().commands) == (alone.status, 1 + len(kept.records))


def test_a_waiting_chat_holds_up_nobody_and_outlives_its_keeper(keepers):
    chat = start("chat", *TINY, KEEP, "-n2", "--json", "One")
    assert chat.stdout.readline()
    vlmhost("ask", *TINY, KEEP, "-n1", "Hi").ok()
    assert keepers.only().commands == 3
    vlmhost("stop").ok()
    assert len(Finished(chat, "Two\n").ok().records) == 1


def test_a_failure_to_load_keeps_its_status(keepers):
    alone, kept = (vlmhost("chat", *TINY, "--runner", CAT, keep) for keep in ("--keep=0", KEEP))
    assert (kept.status, kept.stderr) == (alone.status, alone.stderr)
    assert kept.status


@pytest.mark.linux
def test_editing_and_ctrl_c_at_a_terminal(keepers):
    with Terminal("chat", *TINY, KEEP, "-n3") as terminal:
        terminal.await_prompt()
        runner = keepers.runner()
        os.kill(runner, signal.SIGSTOP)  # so that the answer cannot end before Ctrl-C
        terminal.type("Wht?\x1b[D\x1b[Da\r")
        eventually(lambda: terminal.lines and keepers.only().state == "busy")
        terminal.type("\x03")
        terminal.await_text("[stopped]")
        os.kill(runner, signal.SIGCONT)
        terminal.enter("/retry", "TTFT")
        terminal.await_prompt()
        terminal.type("\x04")
        assert terminal.finish() == 0
        assert "> What?" in terminal.lines
    assert keepers.runner() == runner


def test_on_a_phone_with_a_stop_string(rig, phone, keepers):
    work = [*TINY[1:], KEEP, "-n12", "--json", "Hi"]
    (whole,) = rig.vlmhost("ask", *work).ok().records
    (runner,) = phone.runners()
    stop = whole["text"][4:6]
    (cut,) = rig.vlmhost("chat", *work, "--once", f"--stop={stop}").ok().records
    assert (cut["text"], cut["finish_reason"]) == (whole["text"].partition(stop)[0], "stop")
    assert (cut["device"], phone.runners()) == (phone.serial, [runner])
