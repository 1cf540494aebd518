"""`vlmhost batch --export`."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.support.running import CAT, vlmhost
from vlmhost import InputError
from vlmhost.base.outputs import check_outputs
from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch import exports
from vlmhost.jobs.batch.jobs import Job
from vlmhost.jobs.batch.results import Results


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set").mkdir()


def answer(image, text, **fields):
    return {"image": image, "prompt": "What?", "text": text, "model": "m"} | fields


def export(target, records, *, has_schema=False):
    exporter = exports.parse(target, Results(Path("out.jsonl")), has_schema=has_schema)
    exporter.check([Job(record["image"], {record["prompt"]: []}) for record in records])
    return exporter.write(lambda: records, Reporter())


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_nothing_in_a_csv_is_a_formula():
    formulas, plain = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"], ["-2.5", 'a,"猫"\n=1']
    export("a.csv", [answer("a", text, columns={"=x": text}) for text in formulas + plain])
    assert Path("a.csv").read_bytes().startswith(b"\xef\xbb\xbfimage,")
    expected = [f"'{text}" for text in formulas] + plain
    assert [(row["text"], row["'=x"]) for row in rows_of("a.csv")] == [(e, e) for e in expected]


def test_a_csv_has_a_column_for_each_field_and_each_of_the_list():
    records = [
        answer("a", '{"n": 1, "tags": ["x"]}', columns={"text": "own", "id": 7}),
        {"image": "b", "prompt": "What?", "error": "Bad."},
    ]
    export("a.csv", records, has_schema=True)
    first, second = ({k: v for k, v in row.items() if v} for row in rows_of("a.csv"))
    fields = {"text.n": "1", "text.tags": '["x"]', "list.text": "own", "id": "7"}
    assert first == {"image": "a", "prompt": "What?", "text": records[0]["text"]} | fields
    assert second == records[1]


def test_no_caption_replaces_a_file():
    Path("set/mine.txt").write_text("My own.")
    Path("set/link.txt").symlink_to("elsewhere")
    records = [answer(f"set/{name}", name) for name in ("a.jpg", "a.png", "mine.png", "link.png")]
    assert not export("captions", records)
    written = {path.name: path.read_text() for path in Path("set").iterdir() if path.is_file()}
    assert written == {"a.txt": "a.jpg\n", "mine.txt": "My own."}
    assert export("captions", records[:1])


@pytest.mark.parametrize(
    ("target", "job", "phrase"),
    [
        ("captions", Job("a.png", {"A": [], "B": []}), "holds one answer"),
        ("captions", Job("device:/a.png", {"A": []}), "beside device:/a.png"),
        ("set/metadata.jsonl", Job("a.png", {"A": []}), "its own folder"),
        ("set/metadata.jsonl", Job("device:/a.png", {"A": []}), "its own folder"),
        ("metadata.jsonl", Job("a.png", {"A": []}), "would overwrite"),
        ("list.csv", Job("a.png", {"A": []}), "would overwrite"),
        ("a.xlsx", Job("a.png", {"A": []}), "takes NAME.csv"),
    ],
)
def test_an_export_that_cannot_work_is_refused_first(target, job, phrase):
    Path("metadata.jsonl").write_text('{"file_name": "a.png", "text": "My own."}\n')
    Path("list.csv").write_text("image,prompt\n", encoding="utf-8-sig")

    def check():
        exporter = exports.parse(target, Results(Path("out.jsonl")), has_schema=False)
        exporter.check([job])
        check_outputs(exporter.outputs)

    with pytest.raises(InputError, match=phrase):
        check()


def test_all_three_from_the_command_line_and_again(tiny):
    Path("set/sub").mkdir()
    shutil.copy(CAT, "set/sub/a.png")
    Path("l.csv").write_text("image,prompt,id\nset/sub/a.png,What?,7\n")
    targets = ["--export=a.csv", "--export=captions", "--export=set/metadata.jsonl"]
    for _ in range(2):
        vlmhost("batch", "--local", *tiny, "l.csv", "--out=out.jsonl", *targets).ok()
    record = json.loads(Path("out.jsonl").read_text())
    shared = {"prompt": "What?", "text": record["text"], "id": "7"}
    assert rows_of("a.csv") == [{"image": "set/sub/a.png", "flags": "cut", "error": ""} | shared]
    assert Path("set/sub/a.txt").read_text() == record["text"] + "\n"
    metadata = json.loads(Path("set/metadata.jsonl").read_text())
    assert metadata == {"file_name": "sub/a.png", "answered_by": record["model"]} | shared
