"""Which arguments are files and which are text, with and without a shell that expands patterns."""

import shlex
import shutil
from pathlib import Path

import click
import pytest

from tests.support.running import CAT
from vlmhost.base.errors import InputError
from vlmhost.cli import cli
from vlmhost.commands import path_arguments


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.png", "b.png", "my cat.jpg", "scan", "x[1].gif"):
        shutil.copy(CAT, name)
    for name in ("hello", "notes.txt", "a.mp4", "b.mp4"):
        Path(name).write_text("text")


def parsed(line, *names):
    name, *arguments = shlex.split(line)
    values = cli.get_command(None, name).make_context(name, arguments).params
    return tuple(values[each] for each in names)


@pytest.mark.parametrize(
    ("line", "images", "prompt"),
    [
        ("a.png", ("a.png",), None),
        ("-i a.png b.png", ("a.png", "b.png"), None),
        ("-qi a.png b.png -i scan Why?", ("a.png", "b.png", "scan"), "Why?"),
        ("-ib.png 'my cat.jpg' Why? scan", ("b.png", "my cat.jpg", "scan"), "Why?"),
        ("mistyped.png", ("mistyped.png",), None),
        ("'device:/sdcard/my cat.jpg'", ("device:/sdcard/my cat.jpg",), None),
        ("-i a.png notes.txt", ("a.png", "notes.txt"), None),
        ("hello", (), "hello"),
        ("'What is in a.png'", (), "What is in a.png"),
        ("-- a.png", (), "a.png"),
        ("--prompt a.png --stop b.png -", (), "-"),
    ],
)
def test_a_files_name_is_not_the_question(line, images, prompt):
    assert parsed(f"ask {line}", "images", "prompt") == (images, prompt)


def test_so_it_is_in_every_command():
    assert parsed("ask a.mp4 Why?", "videos", "images") == (("a.mp4",), ())
    assert parsed("chat -i a.png b.png", "images") == (("a.png", "b.png"),)
    assert parsed("verify a.png", "image", "prompt") == ("a.png", None)
    assert parsed("watch a.mp4", "video", "prompt") == ("a.mp4", None)
    assert parsed("locate a.png report.pdf", "images", "thing") == (("a.png",), "report.pdf")
    assert parsed("locate --screen notes.txt", "thing") == ("notes.txt",)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("verify -i a.png b.png", "one file"),
        ("watch --video a.mp4 b.mp4", "one file"),
        ("bench -i a.png -i b.png", "one file"),
        ("batch --prompt a.png b.png --out -", "followed by the file a.png"),
        ("eval --prompt a.png b.png", "followed by the file a.png"),
    ],
)
def test_a_file_too_many_is_refused(line, reason):
    with pytest.raises((click.UsageError, InputError), match=reason):
        parsed(line)


def test_without_a_shell_to_do_it_paths_are_expanded_and_text_is_not(monkeypatch, tmp_path):
    assert parsed("ask -i *.png", "images") == (("*.png",),)
    monkeypatch.setattr(path_arguments, "SHELL_EXPANDS", False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert parsed("ask -i *.png", "images") == (("a.png", "b.png"),)
    assert parsed("ask *.png -i x[1].g?f", "images") == (("a.png", "b.png", "x[1].gif"),)
    assert parsed("ask -i *.bmp -i ~a.png", "images") == (("*.bmp", "~a.png"),)
    assert Path(*parsed("preprocess ~/my* --out o", "picture")) == tmp_path / "my cat.jpg"
    assert parsed("batch *.png --out -", "paths") == (("*.png",),)  # the batch expands these
    for text in ("*", "~", "$HOME costs $$", "%HOME%", "hell?"):
        line = f"ask '{text}' --system '{text}'"
        assert parsed(line, "prompt", "system") == (text, text)
    assert parsed("read *.png", "files") == (("a.png", "b.png"),)
    with pytest.raises(click.UsageError, match="one file"):
        parsed("preprocess *.png --out o")
