"""The guard of users' files."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from vlmhost.base.errors import InputError
from vlmhost.base.outputs import Kind, Output, check_outputs, model_inputs
from vlmhost.base.settings import ModelSettings

NOTE = Kind.marked("a note", rb"\Anote")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes, symlinks or /dev/fd")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old").write_text("note 1")


def note(name, option="--out", **details):
    return Output(Path(name), NOTE, option, **details)


@posix
@pytest.mark.parametrize("name", ["old", "sub/../old", "soft", "hard", "here/old"])
def test_no_path_or_link_leads_to_an_input_or_another_output(name):
    Path("sub").mkdir()
    Path("soft").symlink_to("old")
    Path("here").symlink_to(".")
    Path("hard").hardlink_to("old")
    with pytest.raises(InputError, match="which is the input old"):
        note(name).check([None, "an-alias", "{" * 5000, "\0", "old"])
    with pytest.raises(InputError, match=r"--report would overwrite .* which --out writes too"):
        check_outputs([note("old"), note(name, "--report")])


@posix
def test_two_outputs_cannot_share_a_file_that_is_not_there_yet():
    Path("link").symlink_to("new")
    with pytest.raises(InputError, match="writes too"):
        check_outputs([note("new"), note("link")])


@pytest.mark.parametrize("name", ["old", "empty", "new", "n" * 255])
def test_an_earlier_output_or_an_empty_file_is_replaced(name):
    Path("empty").touch()
    note(name).check()
    note(name).write("note 2\n")
    assert Path(name).read_bytes() == b"note 2\n"


def test_a_file_of_another_kind_stays_even_if_it_came_after_the_check():
    output = note("diary")
    output.check()
    Path("diary").write_text("Dear diary")
    for step in (output.check, lambda: output.write("note")):
        with pytest.raises(InputError, match="diary, which is not a note"):
            step()
    assert Path("diary").read_text() == "Dear diary"


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    with pytest.raises(KeyboardInterrupt), note("old").open() as file:  # noqa: PT012
        file.write(b"no")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in Path().iterdir()] == [("old", "note 1")]


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_replaced_file_keeps_its_mode_and_its_links(mode):
    Path("old").chmod(mode)
    Path("link").symlink_to("old")
    with note("link").replacing() as partial:
        assert partial.stat().st_mode & 0o077 == 0
        partial.write_text("note 2")
    assert Path("old").stat().st_mode & 0o777 == mode
    assert Path("old").read_text() == "note 2"


@posix
def test_a_private_output_is_for_its_owner_alone():
    note("new", is_private=True).write("note")
    assert Path("new").stat().st_mode & 0o777 == 0o600


@posix
def test_a_loop_of_links_is_refused():
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match="Cannot write loop"):
        note("loop").check()


def test_a_dash_never_names_a_file(capfd):
    for step in (note("-").check, lambda: note("-").write("note")):
        with pytest.raises(InputError, match="cannot write to standard output"):
            step()
    note("-", allows_stdout=True).write("note")
    assert capfd.readouterr().out == "note"
    assert os.listdir() == ["old"]  # noqa: PTH208


@posix
@pytest.mark.parametrize(
    ("name", "redirection", "error", "left"),
    [
        ("/dev/stdout", ">> old", "", "note 1note 2"),
        ("/dev/fd/1", ">> old", "", "note 1note 2"),
        ("/dev/fd/3", "3>> old", "not an ordinary file", "note 1"),
        ("old", ">> old", "is standard output", "note 1"),
        ("old", "< old", "is standard input", "note 1"),
    ],
)
def test_a_redirected_file_is_never_emptied(name, redirection, error, left):
    script = (
        "import pathlib, sys; from vlmhost.base.outputs import Kind, Output;"
        "out = Output(pathlib.Path(sys.argv[1]), Kind('any', bool), allows_stdout=True);"
        "out.check(); out.write('note 2')"
    )
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-c", script, name]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == bool(error)
    assert error in done.stderr
    assert Path("old").read_text() == left


def test_a_checkpoints_files_are_inputs_and_outputs_beside_them_are_not():
    Path("ck").mkdir()
    for name in ("ck/merges.txt", "ck/notes.txt", "template"):
        Path(name).write_text("note")
    inputs = list(model_inputs(ModelSettings("ck", chat_template="template")))
    note("ck/notes.txt").check(inputs)
    for name in ("ck/merges.txt", "template"):
        with pytest.raises(InputError, match="is the input"):
            note(name).check(inputs)
