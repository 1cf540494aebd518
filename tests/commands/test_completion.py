"""Tab in a real bash, set up as the help says."""

import shutil

import pytest

from tests.support.running import vlmhost
from tests.support.terminal import Terminal


@pytest.mark.posix
@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_tab_in_bash(tmp_path):
    (tmp_path / "kitten.png").touch()
    (tmp_path / "rc").write_text(f"PS1='> '{vlmhost('completion', 'bash').ok().stdout}")
    with Terminal("--rcfile", "rc", program=["bash"], cwd=tmp_path) as terminal:
        line = "vlmhost"
        terminal.await_prompt()
        terminal.type(f"{line} ")
        for typed, word in [
            ("cha", "chat"),
            ("--mod", "--model"),
            ("smolvlm2-25", "smolvlm2-256m"),
            ("kit", "kitten.png"),
        ]:
            terminal.type(f"{typed}\t")
            terminal.await_prompt(line := f"{line} {word}")
