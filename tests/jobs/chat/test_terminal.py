"""`vlmhost chat` on a pseudo-terminal."""

import shutil

import pytest

from tests.conftest import SMALL
from tests.support.running import CAT, children
from tests.support.terminal import Terminal

UP, LEFT, CTRL_C, CTRL_D = "\x1b[A", "\x1b[D", "\x03", "\x04"


@pytest.fixture
def terminal(tiny, tmp_path):
    (tmp_path / "my photos").mkdir()
    shutil.copy(CAT, tmp_path / "my photos/a cat.png")
    with Terminal("chat", "--local", *tiny, cwd=tmp_path) as terminal:
        terminal.await_prompt()
        yield terminal


def test_completion_editing_and_history(terminal, ask):
    terminal.type("/img my\t")
    terminal.await_prompt("/img my photos/")
    terminal.type("\t")
    terminal.await_prompt("/img my photos/a cat.png")
    terminal.type("\r")
    terminal.await_text("Attached a cat.png")
    terminal.enter("/img nowhere.png", "Cannot use nowhere.png")
    terminal.enter("/frob", "There is no command /frob")
    terminal.enter(f"Wht?{LEFT}{LEFT}a", ask("-i", CAT, "What?").stdout.strip())
    terminal.await_prompt()
    terminal.type(UP)
    terminal.await_prompt("What?")
    terminal.type(CTRL_C)
    terminal.await_prompt()
    terminal.type(CTRL_D)
    assert terminal.finish() == 0


def test_a_paste_is_one_question(terminal, ask):
    terminal.enter("\x1b[200~one\rtwo\x1b[201~", ask("one\ntwo").stdout.strip())
    terminal.enter("/stats", "1 turn")


def test_a_dropped_picture_and_a_continued_answer(terminal, ask, tmp_path):
    whole = ask("-i", CAT, "What?").stdout.strip()
    terminal.enter("/set max-tokens 6", "max-tokens is 6")
    terminal.enter(f"\x1b[200~'{tmp_path}/my photos/a cat.png' \x1b[201~", "Attached a cat.png")
    terminal.enter("What?", "/continue goes on")
    terminal.enter("/continue", whole[6:])
    terminal.enter("/history", f"1> [a cat.png] What?\n   {whole}")


def test_ctrl_c_stops_the_answer_and_keeps_the_runner(terminal, ask):
    runner = children(terminal.child.pid)
    terminal.enter("/set max-tokens 8000", "max-tokens is 8000")
    terminal.enter("Hello", ask("Hello").stdout.strip())
    terminal.type(CTRL_C)
    terminal.await_text("[stopped]")
    terminal.enter("/set max-tokens 3", "max-tokens is 3")
    terminal.enter("More", "[3 tokens")
    assert children(terminal.child.pid) == runner


@pytest.mark.slow
def test_ctrl_c_during_the_encode_keeps_the_picture(runner):
    options = ["--local", "-m", SMALL, "--split", "--no-text-layer"]
    with Terminal("chat", *options, "-i", CAT) as terminal:
        terminal.await_text("Ask away", seconds=600)
        terminal.enter("What?", "Encoding 13 tiles")
        terminal.type(CTRL_C)
        terminal.await_text("[stopped]")
        terminal.enter("/stats", "0 turns")
        terminal.await_text("cat.png")
