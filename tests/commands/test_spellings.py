"""A question, a picture and JSON are asked for in the same way everywhere."""

import shlex
import shutil

import pytest

from tests.commands.test_help import TOP, below, flags_of
from tests.support.running import CAT, ROOT, vlmhost
from vlmhost.cli import cli

TINY = ["--local", "-m", ROOT / "tests/stored/model-v1.gguf"]

# The call that each command ends in, and how to find the question or the picture in it.
JOBS = {
    "ask": ("ask.Ask.run", lambda job, *_: job.prompts[0]),
    "chat": ("chat.run.run_chat", lambda *_, question, **__: question),
    "watch": ("watch.run.Watch.run", lambda job, *_: job.question),
    "locate": ("locate.Locate.run", lambda job, *_: job.thing),
    "batch": ("batch.run.run_batch", lambda paths, spec, *_: (paths, [*spec.prompts])),
    "eval": ("eval.run.run_eval", lambda paths, spec, *_: (paths, [*spec.prompts])),
    "read": ("read.run.Read.run", lambda job, *_: (*job.files, job.format)),
}


@pytest.fixture
def understood(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(CAT, "day 1")

    def understood(line):
        words, found = shlex.split(line), []
        target, pick = JOBS[words[0]]

        def record(*arguments, **keywords):
            found.append(pick(*arguments, **keywords))
            return 0 if words[0] in ("ask", "watch") else True  # a status, or whether all went well

        monkeypatch.setattr(f"vlmhost.jobs.{target}", record)
        cli(words, standalone_mode=False)
        return found[0]

    return understood


@pytest.mark.parametrize("flag", ["", "--prompt", "--question"])
def test_a_question_with_or_without_a_flag(understood, flag):
    for name in ("ask", "chat", "watch", "locate"):
        assert understood(f"{name} --screen {flag} 'Is it on?'") == "Is it on?"
    for name in ("batch", "eval"):
        assert understood(f"{name} photos {flag} 'Is it on?'") == (["photos"], ["Is it on?"])


@pytest.mark.parametrize(
    "path", ["My Photos", "day ?", "IMG_?", "a b/c ?", "device:/a b?", "a b.png"]
)
def test_what_may_be_a_path_is_not_taken_for_a_question(understood, path):
    assert understood(f"batch photos '{path}' --json") == (["photos", path], [])


def test_what_read_reads_and_writes(understood):
    assert understood("read -i a.pdf --json") == understood("read a.pdf --format json")
    assert understood("read -i a.pdf --json") == ("a.pdf", "json")


def test_preprocess_takes_its_picture_after_a_flag(tmp_path):
    for name, flag in [("a.bin", []), ("b.bin", ["-i"])]:
        vlmhost("preprocess", *flag, CAT, *TINY[1:], "--out", tmp_path / name).ok()
    assert (tmp_path / "a.bin").read_bytes() == (tmp_path / "b.bin").read_bytes()


@pytest.mark.parametrize(
    "line",
    [
        "chat a --prompt b",
        "verify --prompt a --prompt b",
        "locate -i a.png",
        "read a.pdf --json --format html",
    ],
)
def test_none_or_two_are_refused(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        cli(line.split())
    assert "Error: Give" in capsys.readouterr().err


def test_the_flags_go_together():
    for context in below(TOP):
        flags = flags_of(context)
        assert ("--image" in flags) == ("-i" in flags)
        assert ("--prompt" in flags) == ("--question" in flags)
        assert "--local" not in flags or "--serial" in flags


def test_a_schema_failure_has_one_name():
    work = [*TINY, "-i", CAT, "-n2", "--json", "--schema", '{"type": "string", "minLength": 99}']
    (asked,), (batched,) = (vlmhost(name, *work, "Say it.").records for name in ("ask", "batch"))
    assert batched["schema_error"] == asked["schema_error"]
    assert batched["error"]
