"""Running a batch again, after its pictures, settings or exports have changed."""

import csv
import functools
import json
import ntpath
import os
import random
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.jobs.batch.test_batch import Page
from tests.support.families import InProcess
from tests.support.running import ROOT
from vlmhost import InputError
from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch import exports, settings_file
from vlmhost.jobs.batch.changes import Changes, former_defaults
from vlmhost.jobs.batch.jobs import Job
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.batch.sources import Sources
from vlmhost.jobs.batch.stamps import Stamps

OUT = ["--prompt=What?", "--out=out.jsonl"]
TABLES = ["r.csv", "metadata.jsonl"]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set").mkdir()


@pytest.fixture
def batch(tiny):
    return functools.partial(InProcess, "batch", "--local", *tiny)


def draw(name, seed):
    Image.frombytes("RGB", (4, 4), random.Random(seed).randbytes(48)).save(name)


def records(name="out.jsonl"):
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def rows():
    with Path("r.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_an_answer_belongs_to_the_content(batch):
    for seed, name in enumerate(["set/a.bmp", "set/b.bmp"]):
        draw(name, seed)
    arguments = ["set", *OUT, "--export=r.csv", "--export=captions"]
    batch(*arguments).ok()
    old_a, old_b = records()
    times = Path("set/a.bmp").stat()
    draw("set/a.bmp", 7)  # the same size, and then the same time
    os.utime("set/a.bmp", ns=(times.st_atime_ns, times.st_mtime_ns))
    Path("set/b.bmp").touch()
    assert "has 1 of the 2 answers" in batch(*arguments).ok().stderr
    b, a = records()
    assert b == old_b
    assert old_a["text"] != a["text"] == batch("-i", "set/a.bmp", OUT[0]).ok().records[0]["text"]
    assert [row["text"] for row in rows()] == [a["text"], b["text"]]
    assert Path("set/a.txt").read_text() == a["text"].strip() + "\n"

    Path("set/a.txt").write_text("Mine.")
    draw("set/a.bmp", 8)
    batch(*arguments).refused(1, "a.txt: it exists with another text")
    assert Path("set/a.txt").read_text() == "Mine."


def test_a_changed_file_on_the_phone_is_asked_again(rig, phone, tiny):
    folder = phone.root / "sdcard/set"
    folder.mkdir(parents=True)
    for seed, name in enumerate(["it's\n$a.bmp", "b.bmp"]):
        draw(folder / name, seed)
    command = ["batch", "--local", *tiny, "device:/sdcard/set", *OUT]
    rig.vlmhost(*command).ok()
    unchanged, old = records()
    draw(folder / "it's\n$a.bmp", 7)
    (folder / "b.bmp").touch()
    assert "has 1 of the 2 answers" in rig.vlmhost(*command).ok().stderr
    kept, new = records()
    assert (kept, new["image"]) == (unchanged, old["image"])
    assert new["text"] != old["text"]


def test_only_files_that_were_touched_are_read_again(monkeypatch):
    sources, read = Sources(None, Reporter()), []
    sha256 = sources.sha256
    monkeypatch.setattr(sources, "sha256", lambda file: read.append(file) or sha256(file))
    for name in ("a.pdf", "b.png", "c.png"):
        Path(name).write_text(name)
    with Stamps(["a.pdf", "b.png", "c.png"], sources, Path("out.jsonl")) as stamps:
        Path("c.png").write_text("changed while the model was looking")
        a, b, c = map(stamps.of_answer, ["a.pdf#page=1", "b.png", "c.png"])
    Path("a.pdf").write_text("Other pages.")
    read.clear()
    with Stamps(["a.pdf", "b.png", "c.png"], sources, Path("out.jsonl")) as stamps:
        assert stamps.matches("a.pdf#page=1", a) is stamps.matches("a.pdf#page=2", a) is False
        assert stamps.matches("b.png", b) is True
        assert stamps.matches("c.png", c) is False
    assert read == ["a.pdf"]


def test_exports_reports_and_counts_are_of_the_present_input(batch):
    for seed in range(3):
        draw(f"set/{seed}.png", seed)
    outputs = ["--out=out.jsonl", "--export=r.csv", "--export=metadata.jsonl", "--report=r.html"]
    Path("l.csv").write_text("image,prompt\nset/0.png,Waht?\n")
    batch("l.csv", "set", *outputs).ok()
    Path("l.csv").write_text("image,prompt\nset/0.png,What?\n")
    Path("set/1.png").rename("set/9.png")
    Path("set/2.png").unlink()
    assert "Flagged answers: 3 cut short" in batch("l.csv", "set", *outputs).ok().stderr
    default = "Describe this image."
    present = [("set/0.png", "What?"), ("set/0.png", default), ("set/9.png", default)]
    assert [(row["image"], row["prompt"]) for row in rows()] == present
    assert [(row["file_name"], row["prompt"]) for row in records("metadata.jsonl")] == present
    assert Page(Path("r.html")).tags["article"] == 2
    assert len(records()) == 6


def test_a_named_picture_that_is_away_fails_and_keeps_its_answer(batch):
    draw("a.png", 0)
    batch("a.png", *OUT).ok()
    before = records()
    Path("a.png").rename("away")
    batch("a.png", *OUT, "--export=r.csv").refused(1, "1 failed")
    assert [(row["text"], bool(row["error"])) for row in rows()] == [("", True)]
    Path("away").rename("a.png")
    assert "has 1 of the 1 answers" in batch("a.png", *OUT).ok().stderr
    assert records() == before


def test_a_higher_limit_asks_again_what_was_cut(batch):
    for seed in range(3):
        draw(f"set/{seed}.png", seed)
    batch("set", *OUT, "-n3").ok()
    finished, *cut = records()
    finished |= {"finish_reason": "stop", "flags": []}
    Path("out.jsonl").write_text("".join(json.dumps(each) + "\n" for each in [finished, *cut]))
    assert "has 1 of the 2 answers" in batch("set/0.png", "set/1.png", *OUT, "-n6").ok().stderr
    assert "has 2 of the 3 answers" in batch("set", *OUT, "-n6", "--seed=1").ok().stderr
    assert [len(each["token_ids"]) for each in records()] == [3, 6, 6]
    batch("set", *OUT, "-n5").refused(2, "other settings (--max-tokens)")


@pytest.mark.parametrize(
    ("old", "new", "conflicts", "outdated"),
    [
        ({"max_tokens": 9}, {"max_tokens": 4}, [], []),
        ({"max_tokens": 9}, {"max_tokens": 3}, ["max_tokens"], []),
        ({"max_tokens": 4}, {"max_tokens": 9}, [], ["cut"]),
        ({}, {"think_tokens": 9000}, [], ["cut_thinking"]),
        ({}, {"context": 9000}, [], ["cut", "cut_thinking", "thinned_video"]),
        ({}, {"context": 13}, ["context"], []),
        ({"temp": 0}, {"temp": 0, "top_k": 5, "seed": 1}, [], []),
        ({"temp": 1, "seed": 2}, {"temp": 1, "top_k": 5, "seed": 1}, ["top_k", "seed"], []),
        ({"temp": 0}, {"repetition_penalty": 1.2}, ["repetition_penalty"], []),
    ],
)
def test_which_settings_may_change(old, new, conflicts, outdated):
    changes, answer = Changes(old, new), {"token_ids": [1, 2, 3, 4], "prompt_tokens": 10}
    assert changes.conflicts(lambda: [answer]) == conflicts
    flags = ["cut", "cut_thinking", "thinned_video", "loop"]
    assert [flag for flag in flags if changes.outdates({"flags": [flag]})] == outdated


def test_a_batch_keeps_the_defaults_that_it_began_with():
    stored = json.loads((ROOT / "tests/stored/batch-v2.jsonl.settings").read_text())["settings"]
    kept = former_defaults(stored | {"top_k": 7}, given=["top_p"])
    assert (kept["precision"], kept["temp"], kept["presence_penalty"]) == ("low", 0, 0)
    assert kept.keys().isdisjoint(["top_k", "top_p"])


@pytest.mark.parametrize("target", TABLES)
def test_an_edited_export_is_left_alone(batch, target):
    draw("set/a.png", 0)
    batch("set", *OUT, f"--export={target}").ok()
    batch("set", "--prompt=Why?", f"--export={target}").ok()  # unedited, so any batch replaces it
    edited = Path(target).read_bytes().replace(b"Why?", b"Who?")
    Path(target).write_bytes(edited)
    draw("set/b.png", 1)
    batch("set", *OUT, f"--export={target}").refused(2, f"{target} has been edited")
    assert Path(target).read_bytes() == edited


# What the release of version 2 exported from the stored sample.
OLD_EXPORTS = {
    "r.csv": "\ufeffimage,prompt,text,flags,error,probability,id\r\n"
    "dot.png,What colour?,blue,,,0.5926,7\r\n",
    "metadata.jsonl": '{"file_name": "dot.png", "answered_by": "smolvlm2-256m", '
    '"prompt": "What colour?", "text": "blue", "id": "7"}\n',
}


@pytest.fixture
def old_results(monkeypatch, tmp_path):
    """With a cache that knows no export."""
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))
    for suffix in ("", ".settings"):
        shutil.copy(ROOT / f"tests/stored/batch-v2.jsonl{suffix}", f"out.jsonl{suffix}")
    return Results(Path("out.jsonl"))


@pytest.mark.parametrize("target", TABLES)
def test_an_export_from_version_2_is_compared_with_its_results(old_results, target):
    def look(content, *, is_older):
        shutil.rmtree("cache", ignore_errors=True)
        shutil.copy(ROOT / "tests/stored/batch-v2.jsonl.settings", "out.jsonl.settings")
        Path(target).write_bytes(content.encode())
        os.utime(target if is_older else "out.jsonl", (1, 1))
        exports.parse(target, old_results, has_schema=False).look_for_edits()

    original = OLD_EXPORTS[target]
    look(original, is_older=False)
    with pytest.raises(InputError, match="has been edited"):
        look(original.replace("blue", "red"), is_older=False)
    old_results.add(records()[0] | {"image": "later.png"})
    look(original, is_older=True)  # the batch went on without --export
    with pytest.raises(InputError, match="has been edited"):
        look(original, is_older=False)  # its last row was deleted


def test_an_export_is_known_without_the_cache_until_it_is_edited(old_results):
    exporter = exports.parse("r.csv", old_results, has_schema=False)
    present = old_results.records_of([Job("dot.png", {"What colour?": [{"id": "8"}]})])
    assert exporter.write(present, Reporter())
    shutil.rmtree("cache")
    exporter.look_for_edits()
    Path("r.csv").write_bytes(edited := Path("r.csv").read_bytes() + b"during,the,batch\r\n")
    assert not exporter.write(present, Reporter())
    assert Path("r.csv").read_bytes() == edited


def test_no_file_beside_the_results_is_replaced(batch):
    draw("a.png", 0)
    for name in ("app.settings", ".app.lock"):
        Path(name).write_text("theme=dark\n")
        batch("a.png", "--out=app").refused(2, name)
        assert Path(name).read_text() == "theme=dark\n"
        Path(name).unlink()
    batch("a.png", "--report=-").refused(2, "standard output")
    assert sorted(os.listdir()) == ["a.png", "set"]  # noqa: PTH208


def test_each_replaced_file_keeps_its_mode(batch):
    draw("set/a.png", 0)
    arguments = ["set", *OUT, "--export=r.csv", "--report=r.html"]
    files = [Path(name) for name in ("out.jsonl", "out.jsonl.settings", "r.csv", "r.html")]
    batch(*arguments).ok()
    for file in files:
        file.chmod(0o600)
    batch(*arguments, "-n13").ok()
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


def test_results_on_another_drive_name_their_folder_in_full(monkeypatch):
    monkeypatch.setattr(settings_file.os.path, "relpath", lambda *_: ntpath.relpath("C:/", "D:/"))
    results = Results(Path("set/out.jsonl"))
    results.resume([], {})
    results.add({"image": "a.png", "prompt": "What?", "text": "A."})
    assert results.stored().folder == str(Path.cwd())
    assert results.resume([Job("a.png", {"What?": []})], {}) == []
