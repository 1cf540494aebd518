"""`vlmhost chat`, piped."""

import json
import os
import shutil
import signal
from pathlib import Path
from urllib.request import urlopen

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from PIL import Image

from tests.support.running import CAT, COFFEE, ROOT, Finished, children, read_until, start
from vlmhost.jobs.chat import paths

SCRIPT = f"/system Be brief.\n/img {CAT}\nWhat?\n\nWhy?\n/image {COFFEE}\nAnd this?\n"


def test_each_answer_is_the_references_and_computes_only_what_is_new(chat, reference):
    first, second, third = chat("--json", stdin=SCRIPT).ok().records
    messages, before = [("system", "Be brief.")], 0
    for question, record in (
        (["What?", CAT], first),
        (["Why?"], second),
        (["And this?", COFFEE], third),
    ):
        messages.append(("user", *question))
        reference.assert_same_record(messages, record)
        messages.append(("assistant", record["text"]))
        assert record["cached_tokens"] >= before
        assert (record["timings"]["vision_ms"] > 0) == (len(question) > 1)
        before = record["prompt_tokens"]


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
        SCRIPT.replace("\n", "\r").encode(),
        SCRIPT.replace("\n", "\r\n").encode("utf-16"),
        SCRIPT.replace("\n", " \t\n").rstrip().encode(),
    ],
    ids=["bom-crlf", "cr", "utf-16", "trailing-blanks"],
)
def test_a_script_as_people_save_it(chat, saved):
    clean = chat("-q", stdin=SCRIPT).ok().stdout
    assert len(clean.split()) == 3
    assert chat("-q", stdin=saved).ok().stdout == clean


def test_a_path_with_accents_under_the_c_locale(chat, tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    script = f"/img {shutil.copy(CAT, tmp_path / 'café.png')}\nWhat?"
    assert chat("--json", stdin=script, env=ascii_only).ids == chat("--json", stdin=script).ids


def test_a_bad_line_is_reported_and_loses_nothing(chat):
    bad = [b"/img nowhere.png", b"/frob", b"/set temp hot", b"/set temp -1", b"/load /", b"caf\xe9"]
    bad += [b"x" * 9000, b"x" * 1_200_000, b"/img", b"/undo now", b"/img \0", b"/save /no/where"]
    attach = f"/img {CAT}\n".encode()
    done = chat("--json", stdin=attach + b"\n".join(bad) + b"\nWhat?\n")
    assert done.status == 1
    assert [r["token_ids"] for r in done.records] == chat("--json", stdin=attach + b"What?").ids
    for number in range(2, len(bad) + 2):
        assert f"vlmhost: line {number}: " in done.stderr


def test_undo_retry_clear_set_and_exit(chat):
    script = "A\nB\n/undo\nB\n/retry\n/clear\nA\n/set max-tokens 3\n/retry\n/exit\nnever\n"
    a, b, after_undo, retried, after_clear, short = chat("--json", stdin=script).ids
    assert b == after_undo == retried != a == after_clear
    assert short == a[:3]


def test_stats_and_help_stay_off_stdout(chat):
    done = chat(stdin=f"/img {CAT}\nHi\n/stats\n/help\n/set\n").ok()
    assert len(done.stdout.splitlines()) == 1
    for phrase in ("1 turn, 1 picture", "of 8192 tokens", "/save FILE", "top-p"):
        assert phrase in done.stderr


def test_a_picture_is_known_by_its_content(tiny, chat, tmp_path):
    path = shutil.copy(CAT, tmp_path / "same.png")
    question = f"/clear\n/img {path}\nWhat?\n".encode()
    process = start("chat", "--local", *tiny, "--json", bufsize=0)
    process.stdin.write(question)
    read_until(process.stdout, b"\n")
    shutil.copy(COFFEE, path)
    done = Finished(process, question + f"/clear\n/img {CAT}\nWhat?\n".encode())
    assert done.ids[:1] == chat("--json", stdin=f"/img {COFFEE}\nWhat?").ids
    assert [record["timings"]["vision_ms"] > 0 for record in done.records] == [True, False]


def test_a_full_context_drops_the_oldest_turns_and_keeps_the_system_prompt(chat, reference):
    done = chat("--json", "--context=160", "--system=Be brief.", stdin="One\nTwo\nThree\nFour\n")
    *_, second, third, last = done.ok().records
    assert done.stderr.count("The context is full: dropped 1 turn") == 1
    kept = [("user", "Two"), ("assistant", second["text"]), ("user", "Three")]
    kept += [("assistant", third["text"]), ("user", "Four")]
    reference.assert_same_record([("system", "Be brief."), *kept], last)


def test_a_saved_chat_opens_after_its_pictures_have_gone(chat, tmp_path):
    picture, file = shutil.copy(CAT, tmp_path / "it's a cat.png"), tmp_path / "my chat.json"
    script = (
        f"/system Hi\n/set max-tokens 5\n/img {picture}\n猫?\n/img {COFFEE}\n/save {file}\nMore\n"
    )
    _, more = chat("--json", stdin=script).ids
    picture.unlink()
    assert json.loads(file.read_text())["version"] == 3
    assert chat("--json", stdin=f"Other\n/load {file}\nMore\n").ids[1] == more
    file.write_text(file.read_text(), encoding="utf-16", newline="\r\n")
    assert chat("--json", stdin=f"/load {file}\nMore\n").ids == [more]


@pytest.mark.parametrize("file", ["chat-v1.json", "chat-v2.json"])
def test_each_version_of_the_saved_chat_opens(chat, reference, file):
    stored = ROOT / "tests/stored"
    (record,) = chat("--json", stdin=f"/load {stored / file}\nMore\n").ok().records
    history = [
        ("system", "Be brief."),
        ("user", "What?", stored / "dot.png"),
        ("assistant", "A dot."),
    ]
    reference.assert_same_record([*history, ("user", "More")], record)


def test_other_files_are_neither_loaded_nor_overwritten(chat, tmp_path):
    notes, newer = tmp_path / "notes.txt", tmp_path / "newer.json"
    notes.write_text("mine")
    newer.write_text('{"format": "vlmhost-chat", "version": 99}')
    done = chat(stdin=f"/save {notes}\n/load {notes}\n/load {newer}\n")
    done.refused(1, "Choose another name", "not a saved chat", "newer vlmhost")
    assert notes.read_text() == "mine"


def test_once_with_the_flags_of_older_scripts(chat, ask, checkpoint):
    flags = ["--image", CAT, "--question", "What?", "--max-tokens", 7, "--temp", 0, "--top-k", 5]
    done = chat(*flags, "--top-p", 0.9, "--tokenizer", checkpoint, "--once", stdin="Never\n").ok()
    assert done.stdout == ask("-i", CAT, "What?", "-n7").stdout


def test_tokenizer_overrides_the_template(chat, checkpoint, tmp_path):
    other = shutil.copytree(checkpoint, tmp_path / "other")
    (other / "chat_template.jinja").write_text("{{ messages[-1].content[-1].text }}")
    assert chat("--json", "--tokenizer", other, stdin="Hello").ok().records[0]["prompt_tokens"] == 5


def test_a_runner_that_died_is_replaced(tiny, chat):
    process = start("chat", "--local", *tiny, "--json", bufsize=0)
    process.stdin.write(f"/img {CAT}\nWhat?\n".encode())
    read_until(process.stdout, b"\n")
    os.kill(children(process.pid)[0], signal.SIGSEGV)
    done = Finished(process, "Why?\n")
    assert done.ids == chat("--json", stdin=f"/img {CAT}\nWhat?\nWhy?").ids[1:]
    assert "crashed (SIGSEGV)" in done.stderr


@pytest.mark.parametrize(
    "typed",
    [
        "{home}/it's a (b).png",
        '"{home}/it\'s a (b).png"',
        "~/it\\'s\\ a\\ \\(b\\).png ",
        "'{home}/it'\\''s a (b).png'",
        "file://{home}/it's%20a%20(b).png",
        "\u201c~/it's a (b).png\u201d",
    ],
)
def test_paths_as_typed_and_dropped(typed, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "it's a (b).png").touch()
    assert paths.parse(typed.format(home=tmp_path)) == [tmp_path / "it's a (b).png"]


def test_a_picture_and_its_question_on_one_line(chat, tmp_path):
    cat = shutil.copy(CAT, tmp_path / "a cat.png")
    lines = [f"/img {cat}\nWhat?", f"/img {cat} What?", f"'{cat}' \nWhat?", f"What? {cat}"]
    lines += [f"/img {COFFEE} {'x' * 9000}\n{cat} What?"]  # the first of these changes nothing
    done = chat("--json", stdin="\n/clear\n".join(lines))
    first, *others = [(record["prompt_tokens"], record["token_ids"]) for record in done.records]
    assert others == [first] * 4


@pytest.mark.parametrize(
    ("line", "names", "question"),
    [
        ("b.png", ["b.png"], ""),
        ("{home}/a\\ cat.png {home}/b.png ", ["a cat.png", "b.png"], ""),
        ("'{home}/a cat.png' what's this?", ["a cat.png"], "what's this?"),
        ("What's this? file://{home}/a%20cat.png", ["a cat.png"], "What's this?"),
        ("Is ~/a cat.png like ~/b.png?", ["a cat.png", "b.png"], "Is a cat.png like b.png?"),
        ("{home}/missing.png", ["missing.png"], ""),
        ("What is b.png?", None, None),
        ("notes", None, None),
        ("What is in {home}/notes or /nowhere/c.png", None, None),
    ],
)
def test_paths_dropped_into_a_line(line, names, question, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for name in ("a cat.png", "b.png", "notes"):
        (tmp_path / name).touch()
    found = paths.dropped(line.format(home=tmp_path))
    assert (found and ([path.name for path in found[0]], found[1])) == (names and (names, question))


def test_the_question_after_a_path_that_is_not_here():
    assert paths.with_question("device:/a b.JPG What?") == (["device:/a b.JPG"], "What?")
    assert paths.with_question("no such.png What?") == ([Path("no such.png")], "What?")


def test_continue_gives_the_answer_that_was_never_cut(chat, tmp_path):
    file = tmp_path / "chat.json"
    script = f"/img {CAT} What?\nWhy?\n/clear\n/set max-tokens 4\n/img {CAT} What?\n/continue\n"
    script += f"/save {file}\n/continue\n/set max-tokens 12\nWhy?\n/stats\n/load {file}\n/continue"
    done = chat("--json", stdin=script)
    whole, why, first, second, third, why_again, _ = done.ids
    assert (first + second + third, why_again) == (whole, why)
    assert done.records[3]["cached_tokens"] >= done.records[2]["prompt_tokens"]
    assert "2 turns, 1 picture" in done.stderr
    # A saved chat has only the text, before which the template puts a space.
    assert done.records[-1]["prompt_tokens"] == done.records[4]["prompt_tokens"] + 1
    chat(stdin="/continue").refused(1, "no answer to continue")


def test_another_model_takes_over_the_conversation(chat, model_q8):
    done = chat("--json", stdin=f"/img {CAT} A\n/model ./no.gguf\nB\n/model {model_q8}\nC\n/model")
    a, b, c = done.records
    assert [each["weights"] for each in (a, b, c)] == ["f16", "f16", "q8"]
    assert a["prompt_tokens"] < b["prompt_tokens"] < c["prompt_tokens"]
    assert c["timings"]["vision_ms"] > 0
    assert "line 2: " in done.stderr
    assert "(q8) on" in done.stderr


def test_history_and_the_markdown_export(chat, tmp_path):
    file, notes = tmp_path / "chat.md", tmp_path / "notes.md"
    notes.write_text("mine")
    question = "# <img src=x> *a* [b](c) &amp; `d` 1. e"
    script = f"/img {CAT} {question}\n/history\n/export {file}\n/export {file}\n/export {notes}"
    done = chat(stdin=script)
    assert f"1> [cat.png] {question}\n   {done.stdout}" in done.stderr
    assert (done.stderr.count("Choose another name"), notes.read_text()) == (1, "mine")
    page = BeautifulSoup(MarkdownIt().render(file.read_text()), "html.parser")
    assert [each.text for each in page("p")] == ["", question, done.stdout.strip()]
    (picture,) = page("img")
    assert Image.open(urlopen(picture["src"])).size == Image.open(CAT).size
