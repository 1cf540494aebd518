"""A bookkeeper's job: `batch --fields`, its sheet and its report, and `--redo`."""

import base64
import csv
import functools
import io
import json
import shutil
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image, ImageDraw
from reportlab.pdfgen.canvas import Canvas

from tests.fields.test_extraction import INVOICE, RECEIPT
from tests.jobs.batch.test_batch_again import draw, records
from tests.support.families import InProcess
from tests.support.running import CAT
from vlmhost.base.progress import Reporter
from vlmhost.constraints.field_list import schema_of
from vlmhost.jobs.batch import answering, cells, cutouts, exports, review, review_page
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.batch.sources import Sources

FIELDS = "--fields=date:date,total:money"
OUT = ["--prompt=What?", "--out=out.jsonl"]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set").mkdir()


@pytest.fixture(scope="module")
def digits(speaking):
    """Its values are noise, so whatever is right comes from the page."""
    return ["--local", "--model", speaking('{}":, 0123456789.-dateol')]


@pytest.fixture
def batch(tiny):
    return functools.partial(InProcess, "batch", "--local", *tiny)


def print_pdf(name, *pages):
    canvas = Canvas(name, (300, 260))
    for page in pages:
        for number, row in enumerate(page.splitlines()):
            left, _, right = row.strip().partition("  ")
            canvas.drawString(20, 235 - 18 * number, left)
            canvas.drawRightString(280, 235 - 18 * number, right.strip())
        canvas.showPage()
    canvas.save()


def sheet(name="a.csv"):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def report(name="r.html"):
    return BeautifulSoup(Path(name).read_text(), "html.parser")


def field(value, *flags, **more):
    return {"value": value, "text": "" if value is None else str(value), "flags": [*flags], **more}


def record(image="a.png", flags=(), **fields):
    flags = [*flags, *(flag for each in fields.values() for flag in each["flags"])]
    return {"image": image, "prompt": "?", "text": "{}", "flags": flags, "fields": fields}


def test_from_a_folder_to_a_corrected_sheet_and_its_score(digits):
    print_pdf("set/a.pdf", RECEIPT)
    print_pdf("set/b #2.pdf", *INVOICE)
    shutil.copy(CAT, "set/cat.png")
    run = functools.partial(InProcess, "batch", *digits, "set/", FIELDS, "--report=r.html")
    assert run("--export=a.csv").ok().stdout == ""
    assert sheet() == [
        ["file", "date", "total", "review"],
        ["set/a.pdf", "2025-04-03", "9.00", ""],
        ["set/b #2.pdf", "2024-03-04", "1234.50", ""],
        ["set/cat.png", "", "", "None of the fields was found. Is it the right file?"],
    ]
    cat, _, invoice = report().select("tbody")
    assert (cat["class"], cat.a["href"]) == (["doubtful"], "set/cat.png")
    total = invoice.select("tr")[1]
    assert total.select_one(".value").text == "1234.50"
    assert total.a["href"] == "set/b%20%232.pdf#page=2"
    assert total.img["alt"].startswith("Gesamtbetrag")

    again = run("--export=a.csv", "--redo=a.pdf", "--date-order=mdy").ok()
    assert "Asking 1 question" in again.stderr
    assert sheet()[1][1] == "2025-03-04"
    assert "Asking" not in run("--export=a.csv").ok().stderr
    assert sheet()[1][1] == "2025-03-04"

    corrected = (
        "file;date;total;review\nset/a.pdf;03.04.2025;9;\nset/b #2.pdf;04.03.2024;1.234,5;\n"
    )
    Path("a.csv").write_text(corrected := corrected + "set/cat.png;31.12.2024;;\n")
    run("--export=a.csv", "--redo=doubtful").refused(2, "a.csv has been edited")
    assert "has 3 of the 3 answers" in run("--export=b.csv", "--redo=doubtful").ok().stderr
    assert Path("a.csv").read_text() == corrected

    [summary] = InProcess("eval", *digits, "a.csv", FIELDS, "--json", "--out=e").ok().records
    counts = {
        name: (each["right"], each["wrong_flagged"], each["wrong_unflagged"])
        for name, each in summary["models"][0]["fields"].items()
    }
    assert counts == {"date": (2, 1, 0), "total": (3, 0, 0)}


def test_eval_keeps_answers_with_and_without_the_text_layer_apart(tiny):
    print_pdf("a.pdf", "One")
    Path("l.csv").write_text("image,prompt,expected\na.pdf,What?,One\n")
    for flags, sources in [([], ["pdf", "model"]), (["--no-text-layer"], ["model"])]:
        done = InProcess("eval", "--local", *tiny, "l.csv", "--json", "--out=e", *flags).ok()
        [answer] = records(done.records[0]["models"][0]["results"])
        assert answer["sources"] == sources


def test_a_long_document_is_read_at_both_ends_and_says_so(digits):
    print_pdf("set/a.pdf", INVOICE[0], *["Regal  518,70"] * 40, INVOICE[1])
    InProcess("batch", *digits, "set", FIELDS, "--export=a.csv", "--out=out.jsonl").ok()
    [answer], (_, row) = records(), sheet()
    assert (answer["pages"][0], answer["pages"][-1]) == (1, 42)
    assert (answer["fields"]["total"]["page"], "dropped_pages" in answer["flags"]) == (42, True)
    assert row[:3] == ["set/a.pdf", "2024-03-04", "1234.50"]
    assert row[3].startswith("It is long, so only pages 1, 2,")
    chosen = ["batch", *digits, "set", FIELDS, "--out=out.jsonl", "--pages=1,42"]
    InProcess(*chosen).refused(2, "--pages")
    InProcess(*chosen, "--redo=doubtful").ok()
    assert [(each["pages"], each["flags"]) for each in records()] == [([1, 42], [])]


def test_a_redo_keeps_its_settings_through_later_runs(batch):
    for seed in range(3):
        draw(f"set/{seed}.png", seed)
    batch("set", *OUT, "--redo=all").refused(2, "no earlier results")
    batch("set", *OUT).ok()
    first, _, last = records()
    batch("set", *OUT, "--split").refused(2, "add --redo")
    batch("set", *OUT, "--redo=set/7.png").refused(2, "not one of this batch's files")
    batch("set", OUT[1], "--prompt=Why?", "--redo=all").refused(2, "the same prompts")
    batch("set", *OUT, "--redo=set/1.png", "--split", "-n20").ok()
    *others, redone = after = records()
    assert others == [first, last]
    assert (redone["settings"], len(redone["token_ids"])) == ({"split": True, "max_tokens": 20}, 20)
    for options in ([], ["--split", "-n20"]):
        assert "has 3 of the 3 answers" in batch("set", *OUT, *options).ok().stderr
        assert records() == after
    batch("set", *OUT, "-n13").ok()  # which outdates the two that 12 had cut
    assert records()[0] == redone


def test_a_redo_that_is_interrupted_or_fails_loses_nothing(batch, monkeypatch):
    for seed in range(3):
        draw(f"set/{seed}.png", seed)
    batch("set", *OUT).ok()
    before, redo = records(), ["set", *OUT, "--redo=doubtful", "-n5"]

    def interrupted(*arguments):
        answers = answering.answer_all(*arguments)
        yield next(answers)
        answers.close()
        raise OSError("The power is off.")

    with monkeypatch.context() as patch:
        patch.setattr("vlmhost.jobs.batch.run.answer_all", interrupted)
        assert "The power is off" in batch(*redo).stderr
    assert records()[:3] == before
    assert "Asking" not in batch("set", *OUT).ok().stderr
    assert [len(each["token_ids"]) for each in records()] == [12, 12, 5]
    assert "Asking 2 questions" in batch(*redo).ok().stderr
    assert [len(each["token_ids"]) for each in records()] == [5, 5, 5]

    before = records()
    monkeypatch.setattr(answering, "_outcome", lambda *_: {"error": "The runner failed."})
    batch(*redo).refused(1, "Its earlier answer stays")
    assert records() == before


def test_a_batch_that_was_begun_without_the_text_layer_goes_on_without_it(batch):
    print_pdf("a.pdf", "One", "Two", "Three")
    batch("a.pdf", *OUT, "--pages=1", "--no-text-layer").ok()
    batch("a.pdf", *OUT, "--pages=2").ok()
    stored = json.loads(Path("out.jsonl.settings").read_text())
    del stored["settings"]["text_layer"]
    Path("out.jsonl.settings").write_text(json.dumps(stored))
    batch("a.pdf", *OUT).ok()
    assert [each["sources"] for each in records()] == [["model"]] * 3
    batch("a.pdf", "--out=new.jsonl", "--pages=1").ok()
    batch("a.pdf", "--out=new.jsonl", "--no-text-layer").refused(2, "(--no-text-layer)")


@pytest.mark.parametrize(
    "text",
    ["007", "3-12", "1/2/18", "4E21", "400638133393", "1,5", "10.50", "MAR-1", "TRUE", "=A1", "@x"],
)
def test_text_that_a_spreadsheet_would_rewrite_stays_text(text):
    line = cells.csv_line([cells.as_text(text)]).decode()
    [[cell]] = csv.reader([line])
    assert (cell, cells.without_apostrophe(cell)) == (f"'{text}", text)


@pytest.mark.parametrize("text", ["10442", "7-Eleven", "A-10442", "'t Hoekje", "03-1234 5678"])
def test_other_text_is_left_as_it_is(text):
    assert cells.as_text(text) == cells.without_apostrophe(text) == text


def test_the_sheet_keeps_its_own_columns_apart():
    fields = schema_of("no,review,total:money").document["properties"]
    export = exports.parse("a.csv", Results(Path("out.jsonl")), has_schema=True, fields=fields)
    rows = [
        record(no=field("007"), review=field("Good"), total=field(-9.0, text="-9.00")),
        {"image": "=b.png", "prompt": "?", "error": "It is empty.", "columns": {"total": "1"}},
    ]
    assert export.write(lambda: rows, Reporter())
    assert sheet() == [
        ["file", "no", "field.review", "total", "review", "list.total"],
        ["a.png", "'007", "Good", "-9.00", "", ""],
        ["'=b.png", "", "", "", "Not read. It is empty.", "1"],
    ]


def test_the_review_says_what_to_check():
    doubtful = record(
        flags=["cut_print"],
        shop=field(None, "not_on_page"),
        date=field("2025-04-03", "ambiguous_date", printed="03/04/25"),
        total=field(9, "close_call", alternatives=["20.00"]),
        tax=field(1),
    )
    assert review.summary(doubtful) == (
        "It has more text than the model could be shown. shop: not found. "
        "date: check the order of day and month in 03/04/25. total: could also be 20.00."
    )


def test_the_cutout_of_a_wide_row_has_its_label_and_its_value():
    page = Image.new("RGB", (3000, 200), "white")
    label, value = [50, 100, 150, 120], [2800, 100, 2850, 120]
    for box, shade in ((label, 0), (value, 120)):
        ImageDraw.Draw(page).rectangle(box, (shade,) * 3)
    place = {"box": value, "line_box": [50, 100, 2850, 120], "printed": "9.00"}
    cutout = np.asarray(cutouts.cut_out(page, place))
    middle = cutout[len(cutout) // 2]
    widths = [int((middle == shade).all(axis=1).sum()) for shade in (0, 120)]
    assert widths == pytest.approx([120, 60], abs=8)
    assert len(middle) < 300
    assert cutouts.cut_out(page.crop((0, 0, 40, 40)), place) is None


def test_the_report_turns_the_page_and_shows_names_as_text():
    name = "set/javascript:<img src=x onerror=alert(1)>.png"
    upright = Image.new("RGB", (200, 100), "white")
    ImageDraw.Draw(upright).rectangle([10, 10, 60, 30], "black")
    upright.rotate(-90, expand=True).save(name)
    place = {"box": [10, 10, 60, 30], "line_box": [10, 10, 60, 30], "turn": 90, "line": '"><b>'}
    rows = [record(name, shop=field("<script>", **place)), record("gone.png", ["loop"], a=field(1))]
    review_page.write(Path("set/r.html"), lambda: rows, Sources(None, Reporter()), Reporter())
    page = report("set/r.html")
    assert not page.select("script, b")
    gone, shown = page.select("tbody")
    assert (gone.a, shown.select_one(".value").text) == (None, "<script>")
    assert ":" not in shown.a["href"]
    assert Path("set", unquote(shown.a["href"])).samefile(name)
    cutout = Image.open(io.BytesIO(base64.b64decode(shown.img["src"].partition(",")[2])))
    assert max(cutout.getpixel((cutout.width // 2, cutout.height // 2))) < 40
