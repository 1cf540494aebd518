"""A corrected sheet as `eval`'s labels, and how wrong fields are counted."""

import json
from pathlib import Path

import pytest

from tests.jobs.batch.test_batch_fields import field, record
from vlmhost import InputError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.jobs.eval import cases, scores, tables

FIELDS = "shop,date:date,total:money"
RIGHT = [
    {"shop": "Café", "date": "2018-12-25", "total": 1234},
    {"shop": "007", "date": "2018-04-03", "total": -9.5},
    {"shop": None, "date": None, "total": None},
]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(content, encoding="utf-8", fields=FIELDS, **generation):
    Path("a.csv").write_bytes(content.encode(encoding))
    spec = BatchSpec.parse([], None, False, Generation(**generation), None, None, fields)
    return cases.load(["a.csv"], spec, spec.sources(None, Reporter()), Reporter())


def labels(*arguments, **options):
    return [case.expected for case in load(*arguments, **options).cases]


@pytest.mark.parametrize(
    ("cells", "delimiter", "encoding"),
    [
        ("2018-12-25|1234.00|2018-04-03|-9.50", ",", "utf-8-sig"),
        ('12/25/2018|"1,234"|4/3/2018|-9.5', ",", "cp1252"),
        ('12/25/18|"$1,234.00 "|4/3/18|($9.50)', ",", "cp1252"),
        ("25/12/18|1234|03/04/18|-£9.50", "\t", "utf-16"),
        ("25.12.2018|1.234|03.04.2018|-9,5", ";", "cp1252"),
        ("25.12.2018 00:00|1\xa0234,00 €|2018-04-03|-9,50 €", ";", "utf-8"),
        ("25-Dec-18|1.234E+03|3-Apr-18|-9.5", ",", "utf-8"),
        ("43459|1234|43193|'-9.5", ",", "utf-8"),
    ],
)
def test_a_sheet_as_spreadsheets_save_it(cells, delimiter, encoding):
    rows = "file|Shop|date|total|review\r\na|Café|{}|{}|\r\nb|'007|{}|{}|Look.\r\nc||||\r\n"
    rows += "||||\r\nTotal|||1225|\r\n"
    assert labels(rows.format(*cells.split("|")).replace("|", delimiter), encoding) == RIGHT


def test_the_sheets_own_dates_come_before_the_order_given_for_the_pages():
    content = "file,date\na,4/3/2018\n"
    assert labels(content, date_order="dmy") == [{"date": "2018-03-04"}]
    assert labels(content + "b,12/25/2018\n", date_order="dmy")[0] == {"date": "2018-04-03"}


def test_fields_with_names_that_a_list_gives_a_meaning():
    content = "file,field.photo,label,paid,review\na,Yes,Sale,WAHR,\n"
    expected = {"photo": "Yes", "label": "Sale", "paid": True}
    assert labels(content, fields="photo,label,paid:boolean") == [expected]


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ("file,date\na,4/3/2018\n", "for a is 4/3/2018, which can be read in two ways"),
        ("file,date\na,4/3/18\nb,25/1/18\nc,1/25/18\n", "4/3/18, which can be read in two ways"),
        ("file,date\na,########\n", "is no date"),
        ("file,total\na,1.234\n", "1.234, which can be read in two ways"),
        ("file,total\na,9 or 10\n", "is no number"),
        ("file,total\na,#DIV/0!\n", "is a formula's error"),
        ("file,sum\na,9\n", "a column for each field"),
    ],
)
def test_a_cell_is_never_guessed(content, phrase):
    with pytest.raises(InputError, match=phrase):
        load(content)


def test_a_wrong_field_counts_as_flagged_only_if_the_flag_leads_to_it():
    dataset = load("file,shop,total\na,Inn,9\n")
    answers = [
        record(shop=field("Inn"), total=field(9, "close_call")),
        record(shop=field("Out"), total=field(8, "close_call")),
        record(flags=["unread_print"], shop=field("Out"), total=field(9)),
    ]
    for each in answers:
        each["text"] = json.dumps({name: it["value"] for name, it in each["fields"].items()})
        each["timings"] = {"total_ms": 1, "load_ms": 0, "decode_tok_s": 0}
    schema = dataset.spec.constraint
    outcomes = [scores.judge(*dataset.cases, each, schema) for each in [*answers, {"error": "No."}]]
    found = scores.figures(outcomes, schema, 0.95) | {"label": "m"}
    text = tables.as_text({"kind": "schema", "models": [found]})
    heading, shop, total = (line.split() for line in text.splitlines()[-3:])
    assert " ".join(heading).endswith("WRONG, FLAGGED WRONG, NO FLAG RIGHT, FLAGGED")
    assert (shop[:2], shop[-3:]) == (["shop", "1/4"], ["2", "1", "0"])
    assert (total[:2], total[-3:]) == (["total", "2/4"], ["2", "0", "2"])
