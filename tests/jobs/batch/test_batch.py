"""`vlmhost batch`."""

import csv
import functools
import json
import os
import random
import shutil
import signal
from collections import Counter
from html.parser import HTMLParser

import pytest
from PIL import Image

from tests.support.running import (
    CAT,
    ROOT,
    Finished,
    children,
    eventually,
    read_until,
    start,
    vlmhost,
)
from tests.support.terminal import Terminal
from vlmhost.constraints.choices import Choices

ASK = ["photos", "--prompt", "What?", "--out", "out.jsonl"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    return tmp_path


@pytest.fixture
def batch(tiny, here):
    return functools.partial(vlmhost, "batch", "--local", *tiny)


def make_photos(count):
    rng, names = random.Random(0), [f"photos/{number:03}.png" for number in range(count)]
    for name in names:
        Image.frombytes("RGB", (4, 4), rng.randbytes(48)).save(name)
    return names


def results(here):
    return [json.loads(line) for line in (here / "out.jsonl").read_bytes().splitlines()]


def lines_so_far(here):
    return (here / "out.jsonl").read_bytes().count(b"\n") if (here / "out.jsonl").exists() else 0


def assert_each_is_asks(session, records, **settings):
    for record in records:
        session.clear()
        alone = session.ask(record["prompt"], [record["image"]], **{"max_tokens": 12} | settings)
        assert (record["text"], record["token_ids"]) == (alone.text, alone.token_ids)
        assert [name for name in record if name != "concurrency"] == [
            "image",
            "prompt",
            *alone.to_dict(),
            "stamp",
        ]


def test_every_question_gets_the_answer_that_ask_gives(batch, here, session):
    names = make_photos(6)
    done = batch(*ASK, "--prompt", "Why?").ok()
    records = results(here)
    assert [(r["image"], r["prompt"]) for r in records] == [
        (name, prompt) for name in names for prompt in ("What?", "Why?")
    ]
    assert_each_is_asks(session, records)
    assert len({record["text"] for record in records}) > 6
    assert [r["image"] for r in records if r["timings"]["vision_ms"]] == names  # each only once
    assert sum(r["timings"]["load_ms"] > 0 for r in records) == 1
    assert done.stdout == ""
    assert "12 answered and 0 failed" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        (["--split", "--schema=s.json"], {"split": True, "schema": "s.json"}),
        (["--choices=cat,cut"], {"choices": ["cat", "cut"]}),
        (["--stop=e", "--stop=o", "-n99"], {"stop": ["e", "o"], "max_tokens": 99}),
    ],
)
def test_sending_ahead_disturbs_no_kind_of_answer(batch, here, session, arguments, settings):
    make_photos(8)
    (here / "s.json").write_text('{"type": "string", "maxLength": 6}')
    batch(*ASK, *arguments).ok()
    assert len(results(here)) == 8
    assert_each_is_asks(session, results(here), **settings)


def test_a_bad_picture_fails_alone_and_is_tried_again(batch, here):
    good, broken, _ = make_photos(3)
    (here / broken).write_bytes(CAT.read_bytes()[:5000])
    odd = os.fsdecode(b"photos/caf\xe9\n.png")
    shutil.copy(good, odd)
    for _ in range(2):
        batch(*ASK, "gone.jpg").refused(1, broken, "gone.jpg", "2 failed")
        errors = [record for record in results(here) if "error" in record]
        assert [list(record) for record in errors] == [["image", "prompt", "error"]] * 2
        assert len(results(here)) == 5
    shutil.copy(good, broken)
    shutil.copy(good, "gone.jpg")
    assert "has 3 of the 5 answers" in batch(*ASK, "gone.jpg").ok().stderr
    assert {record["image"] for record in results(here)} > {odd, broken, "gone.jpg"}
    assert ["text" in record for record in results(here)] == [True] * 5


def test_an_answer_that_is_cut_before_it_fits_the_schema_is_an_error(batch, here):
    make_photos(1)
    (here / "s.json").write_text('{"type": "string", "minLength": 20}')
    batch(*ASK, "--schema=s.json").refused(1, "cut at --max-tokens 12")
    assert "text" not in results(here)[0]


def test_killed_again_and_again_it_loses_and_doubles_nothing(tiny, batch, here, session):
    names, rng = make_photos(150), random.Random(1)
    arguments = [*ASK, "--prompt=Why?"]
    for way in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        goal = lines_so_far(here) + rng.randrange(1, 30)
        process = start("batch", "--local", *tiny, *arguments)
        eventually(lambda goal=goal: lines_so_far(here) >= goal)
        process.send_signal(way)
        assert Finished(process).status == (130 if way == signal.SIGINT else -way)
    kept = (here / "out.jsonl").read_bytes().splitlines(keepends=True)[:-1]
    (here / "out.jsonl").write_bytes(b"".join(kept) + kept[0][:40])  # as if killed in a write
    batch(*arguments).ok()
    assert (here / "out.jsonl").read_bytes().startswith(b"".join(kept))
    asked = Counter((record["image"], record["prompt"]) for record in results(here))
    assert asked == Counter((name, prompt) for name in names for prompt in ("What?", "Why?"))
    assert_each_is_asks(session, results(here)[::10])


def test_a_runner_that_dies_is_replaced_and_a_second_batch_is_kept_out(tiny, batch, here):
    names = make_photos(100)
    process = start("batch", "--local", *tiny, *ASK, "-n40")
    eventually(lambda: lines_so_far(here))
    process.send_signal(signal.SIGSTOP)
    os.kill(children(process.pid)[0], signal.SIGSEGV)
    second = batch(*ASK, "-n40", env={"VLMHOST_CACHE": here / "another-cache"})
    process.send_signal(signal.SIGCONT)
    second.refused(2, "Another batch is writing")
    Finished(process).ok()
    assert [record["image"] for record in results(here)] == names


def test_no_name_or_kind_of_file_stops_the_others(batch, here):
    [good] = make_photos(1)
    os.mkfifo("photos/pipe.png")
    (here / "photos/loop.png").symlink_to("loop.png")
    bad = ["x" * 300 + ".png", "y/" * 3000 + "z.png", "~nul\0.png", "/dev/zero", f"{good}/a.png"]
    (here / "l.jsonl").write_text("".join(json.dumps({"image": name}) + "\n" for name in bad))
    for _ in range(2):
        batch("l.jsonl", *ASK, "--report=r.html").refused(1, "not an ordinary file", "7 failed")
        assert [record["image"] for record in results(here) if "text" in record] == [good]
        assert len(results(here)) == 8


def test_each_row_gets_a_record_with_its_other_columns(batch, here):
    first, second = make_photos(2)
    table = f"id,image,prompt,text\n1,{first},A,x\n2,{second},A,\n3,{first},A,y\n4,gone.png,A,z\n"
    for edited in (table, table.replace(",y", ",corrected")):
        (here / "l.csv").write_text(edited)
        done = batch("l.csv", "--out=out.jsonl").refused(1)
        records = sorted(results(here), key=lambda record: record["columns"]["id"])
        assert [record.pop("columns") for record in records] == [
            {"id": row["id"], "text": row["text"]} for row in csv.DictReader(edited.splitlines())
        ]
        assert records[0] == records[2]  # asked once
        assert len(records[0]["text"]) == 12
    assert "has 2 of the 3 answers" in done.stderr


def test_results_go_to_stdout_and_a_picture_comes_from_stdin(batch, here):
    done = batch("/dev/stdin", "--out", "-", "--export=a.csv", stdin=CAT.read_bytes()).ok()
    [record] = done.records
    assert record["text"] in (here / "a.csv").read_text()
    assert sorted(os.listdir()) == ["a.csv", "photos"]  # noqa: PTH208


def test_flagged_answers_are_counted_in_one_line(batch, here):
    make_photos(3)
    Image.new("RGB", (64, 64), "white").save("photos/white.png")
    done = batch(*ASK[:-1], "out.csv", "-q", "--report=r.html").ok()
    misnamed, flagged = done.stderr.splitlines()
    assert "--out out.jsonl --export out.csv" in misnamed
    assert flagged == "Flagged answers: 4 cut short, 1 about a blank picture."
    texts = Page(here / "r.html").texts
    assert flagged in "".join(texts)
    assert texts.count("Flagged: cut short") == 3


def test_a_batch_goes_on_with_the_scoring_that_it_began_with(batch, here, session):
    def probabilities(image, scoring):
        session.clear()
        return session.ask("What?", [image], choices=Choices(("cat", "cut"), scoring)).probabilities

    names, settings = make_photos(2), here / "out.jsonl.settings"
    arguments = [*ASK[1:], "--choices=cat,cut"]
    batch(names[0], *arguments).ok()
    document = json.loads(settings.read_text())
    assert (document["version"], document["settings"].pop("scoring")) == (3, 2)
    settings.write_text(old := json.dumps(document | {"version": 1}))
    batch(*names, *arguments).ok()
    assert settings.read_text() == old
    for record, scoring in zip(results(here), (2, 1), strict=True):
        given = record["probabilities"]
        assert given == pytest.approx(probabilities(record["image"], scoring), rel=1e-4)
        assert given != pytest.approx(probabilities(record["image"], 3 - scoring), rel=1e-4)


def test_results_are_neither_overwritten_nor_mixed(batch, here, model_q8, checkpoint):
    make_photos(1)
    batch(*ASK).ok()
    before = (here / "out.jsonl").read_bytes()
    changes = ["--prompt=Why?", "--temp=1", "-n5", "--split", "--system=Hi", "--choices=a,b"]
    refusal = batch(*ASK, *changes, "-m", model_q8).refused(2, "other settings", "--weights")
    for option in ("model", "prompt", "temp", "max-tokens", "split", "system", "choices"):
        assert f"--{option}" in refusal.stderr
    elsewhere = [".", "--prompt=What?", "--out=../out.jsonl"]
    batch(*elsewhere, cwd="photos").refused(2, f"start at {here}")
    batch(*ASK, "--report=photos/000.png").refused(2, "is the input")
    batch(here / "photos", *ASK[1:], "--threads=1").ok()
    (here / "out.jsonl.settings").unlink()
    batch(*ASK).refused(2, "out.jsonl exists")
    assert (here / "out.jsonl").read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("out", [f"batch-{each}.jsonl" for each in ("v1", "v2", "v3", "v3-redo")])
def test_each_version_of_the_results_is_resumed(here, out):
    shutil.copytree(ROOT / "tests/stored", here, dirs_exist_ok=True)
    before = (here / out).read_bytes()
    arguments = ["dot.png", "--prompt=What colour?", "--choices=red,blue", f"--out={out}"]
    done = vlmhost("batch", "--local", "-m", "smolvlm2-256m", *arguments, "--report=r.html").ok()
    assert "has 1 of the 1 answers" in done.stderr
    assert (here / out).read_bytes() == before


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = Counter(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_shows_names_and_answers_as_text(batch, here):
    name, prompt = 'photos/"><img src=x onerror=alert(1)>.png', "<b>{{7*7}}</b> &amp; 猫"
    choices = ["<script>alert(1)</script>", "<script>alert(2)</script>"]
    shutil.copy(CAT, name)
    (here / "photos/<i>.png").touch()
    arguments = ["--prompt", prompt, "--choices", ",".join(choices), "--report=report.html"]
    for _ in range(2):
        batch("photos", "--out=out.jsonl", *arguments).refused(1, "it is empty")
    page = Page(here / "report.html")
    assert [page.tags[tag] for tag in ("article", "img", "script", "b", "i")] == [2, 1, 0, 0, 0]
    assert {name, prompt, results(here)[0]["text"], results(here)[1]["error"]} <= set(page.texts)


def test_a_terminal_shows_progress(tiny, here):
    make_photos(3)
    with Terminal("batch", "--local", *tiny, *ASK) as terminal:
        assert terminal.finish() == 0
        bar, summary, flagged = terminal.lines
    assert bar.startswith("Asking 3 questions")
    assert "3/3" in bar
    assert summary.startswith("3 answered")
    assert flagged == "Flagged answers: 3 cut short."


def test_a_folder_on_the_phone(rig, phone, tiny, here, session):
    camera = phone.root / "sdcard/DCIM/My Camera"
    (camera / ".thumbnails").mkdir(parents=True)
    names = ["$(id) 'a'\n.png", "b.png", ".trashed-1.png", ".thumbnails/c.png", "clip.mp4"]
    for name, photo in zip(names, make_photos(5), strict=True):
        shutil.copy(photo, camera / name)
    command = ["batch", "--local", *tiny, *ASK[1:]]
    rig.vlmhost(*command, "device:/sdcard/Nothing").refused(2, "There is no device:/sdcard/Nothing")
    paths = ["device:/sdcard/DCIM/", "device:/sdcard/DCIM/My Camera/b.png", "device:/sdcard/x.jpg"]
    rig.vlmhost(*command, *paths, "--report=r.html").refused(1, "2 answered and 1 failed")
    records = results(here)[:2]
    assert [r["image"] for r in records] == [
        f"device:/sdcard/DCIM/My Camera/{n}" for n in names[:2]
    ]
    assert_each_is_asks(
        session, [r | {"image": f"photos/00{n}.png"} for n, r in enumerate(records)]
    )
    assert Page(here / "r.html").tags["img"] == 2


def test_losing_the_phone_with_the_pictures_stops_the_batch(rig, phone, tiny, here):
    make_photos(200)
    shutil.copytree("photos", phone.root / "sdcard/photos")
    process = rig.start("batch", "--local", *tiny, "device:/sdcard/photos", *ASK[1:])
    eventually(lambda: lines_so_far(here))
    phone.control("unplug")
    Finished(process).refused(3, "was lost")
    assert all("text" in record for record in results(here))


def test_all_devices_share_the_work_and_cover_for_one_that_drops_out(rig, tiny, here, session):
    stays, leaves, remote = rig.add(), rig.add(), rig.add(connect=False)
    rig.second_server("connect", remote.serial)
    cramped = rig.add(android="armeabi-v7a")
    serials = [stays.serial, leaves.serial, f"{remote.serial}@127.0.0.1:5038"]
    names = make_photos(400)
    arguments = ["--all-devices", "--adb-server=localhost:5038", "--threads=1", "-n40"]
    process = rig.start("batch", *tiny, *ASK, *arguments)

    def all_have_answered():
        written = (here / "out.jsonl").read_text() if lines_so_far(here) else ""
        return all(f'"{serial}"' in written for serial in serials)

    eventually(all_have_answered)
    leaves.control("unplug")
    done = Finished(process).ok()
    assert f"The others take over from {leaves.serial}" in done.stderr
    assert f"Leaving out {cramped.serial}" in done.stderr
    assert sorted(record["image"] for record in results(here)) == names
    assert_each_is_asks(session, results(here)[::20], max_tokens=40)


def test_a_device_that_comes_back_joins_in_again(rig, tiny, here):
    _, flaky = rig.add(), rig.add()
    make_photos(1000)  # far more than they get to

    def its_answers():
        return lines_so_far(here) and (here / "out.jsonl").read_text().count(flaky.serial)

    process = rig.start("batch", *tiny, *ASK, "--all-devices", "--threads=1", "-n500", bufsize=0)
    eventually(its_answers)
    flaky.control("unplug")
    read_until(process.stderr, b"The others take over")
    before = its_answers()
    flaky.plug()
    read_until(process.stderr, f"{flaky.serial} is back".encode())
    eventually(lambda: its_answers() > before)
    process.send_signal(signal.SIGINT)
    assert Finished(process).status == 130


def test_losing_the_only_device_stops_the_batch_until_it_is_run_again(rig, tiny, here):
    names = make_photos(200)
    command = ["batch", *tiny, *ASK, "--all-devices"]
    rig.vlmhost(*command).refused(3, "no usable device")
    rig.vlmhost(*command, "--adb-server=127.0.0.1:5039").refused(3, "5039 does not answer")
    phone = rig.add()
    process = rig.start(*command)
    eventually(lambda: lines_so_far(here))
    phone.control("unplug")
    Finished(process).refused(3, "was lost")
    phone.plug()
    rig.vlmhost(*command).ok()
    assert [record["image"] for record in results(here)] == names
