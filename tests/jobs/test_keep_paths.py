"""A relative path means the file that it named where and when it was given."""

import os
import shutil
import signal

from tests.support.running import eventually, is_running, vlmhost
from vlmhost import Session


def two_folders(tmp_path, speaking):
    for name, letters in (("a", "ab"), ("b", "cd")):
        (tmp_path / name).mkdir()
        shutil.copy(speaking(letters), tmp_path / name / "m.gguf")
    return tmp_path / "a", tmp_path / "b"


def test_a_kept_model_is_loaded_again_from_its_own_file(tmp_path, speaking, keepers):
    a, b = two_folders(tmp_path, speaking)
    ask = ["ask", "--local", "--threads=1", "-n9", "--keep=600", "Hi", "-m"]
    first = vlmhost(*ask, "m.gguf", cwd=a).ok().stdout
    os.kill(runner := keepers.runner(), signal.SIGKILL)
    eventually(lambda: not is_running(runner))
    assert vlmhost(*ask, "../a/m.gguf", cwd=b).ok().stdout == first
    assert set(first) & set("abcd") == set("ab")


def test_a_session_keeps_its_model_when_the_program_changes_folder(tmp_path, speaking, monkeypatch):
    a, b = two_folders(tmp_path, speaking)
    monkeypatch.chdir(a)
    with Session("m.gguf", local=True, threads=1) as session:
        monkeypatch.chdir(b)
        assert set(session.ask("Hi", max_tokens=9).text) & set("abcd") == set("ab")
