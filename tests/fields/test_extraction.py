"""From what a model wrote about a page to the answer and its fields. The pages are typed here."""

import json
import random
import re
import time
from datetime import date, datetime
from decimal import Decimal

import jsonschema
import pytest
from pydantic import BaseModel

from vlmhost.constraints.field_list import schema_of
from vlmhost.constraints.schema import Schema
from vlmhost.fields.document import Document, Page
from vlmhost.fields.extraction import Extraction, MisfitError
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word

RECEIPT = """\
      Corner Books Ltd
   12 Mill Road, Leeds
Receipt no: A-10442
03/04/25 14:05
Return by 03/05/25
Atlas               5.50
Pen                 2.00
Subtotal            7.50
VAT 20%             1.50
Total               9.00
Cash               20.00
Change             11.00
"""
INVOICE = """\
Holzbau Eiche GmbH
Waldweg 3, 79100 Freiburg
Rechnungsnummer: 2024-117
Lieferdatum: 28.02.2024
Rechnungsdatum: 04.03.2024
Regal       2     518,70     1.037,40
""", """\
Netto                        1.037,40
MwSt 19%                       197,10
Gesamtbetrag                 1.234,50 €
Zahlbar bis 18.03.2024
"""  # fmt: skip
USUAL = "shop,date:date,total:money"


@pytest.fixture(autouse=True)
def _no_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")


def typed(text, unclear=(), **more):
    """Each character is 10 pixels wide and 16 high. Two spaces end a line."""
    lines = []
    for y, row in enumerate(text.splitlines()):
        for run in re.finditer(r"\S+( \S+)*", row):
            words = []
            for word in re.finditer(r"\S+", run[0]):
                left, right = (10 * (run.start() + at) for at in word.span())
                box = Box(left, 20 * y, right, 20 * y + 16)
                words.append(Word(word[0], box, 0.3 if word[0] in unclear else 1))
            lines.append(Line(tuple(words), "ocr"))
    return TextLayer((600, 800), tuple(lines), **more)


def extraction_of(schema, *pages, order=None, question=""):
    """A page is its text, its layer, or None for one whose print is unknown."""
    layers = [typed(each) if isinstance(each, str) else each for each in pages]
    document = Document([Page(layer, number) for number, layer in enumerate(layers, 1)])
    if not isinstance(schema, Schema):
        schema = schema_of(schema) if isinstance(schema, str) else Schema(schema)
    return Extraction(schema, document, order, question)


def extract(schema, written, *pages, **options):
    """The model is sure of what it wrote."""
    extraction, draft = extraction_of(schema, *pages, **options), json.dumps(written)
    jsonschema.validate(written, extraction.draft_schema.document)

    def score(start, values):
        return [0 if draft.startswith(start + each) else -20 for each in values]

    extracted = extraction.resolve(draft, score)
    jsonschema.validate(json.loads(extracted.text), extraction.schema.document)
    return extracted


def flags(extracted):
    return {name: each.flags for name, each in extracted.fields.items() if each.flags}


def object_of(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def test_values_are_converted_and_placed():
    found = extract(USUAL, {"shop": "Corner Books Ltd", "date": "03/04/25", "total": "9"}, RECEIPT)
    assert found.text == '{"shop": "Corner Books Ltd", "date": "2025-04-03", "total": 9.00}'
    assert found.fields["total"].to_dict() == {
        "value": 9.0,
        "text": "9.00",
        "source": "ocr",
        "printed": "9.00",
        "picture": 0,
        "page": 1,
        "box": [200, 180, 240, 196],
        "line": "Total 9.00",
        "line_box": [0, 180, 240, 196],
        "flags": [],
    }
    assert not flags(found)


@pytest.mark.parametrize("total", ["7.50", "20.00", "11.00", "99.99", None])
@pytest.mark.parametrize("day", ["03/05/25", "2512-01-18", None])
def test_the_page_overrules_a_subtotal_or_the_cash(total, day):
    found = extract(USUAL, {"shop": "Corner Bocks Ltd", "date": day, "total": total}, RECEIPT)
    assert found.text == '{"shop": "Corner Books Ltd", "date": "2025-04-03", "total": 9.00}'


@pytest.mark.parametrize(
    ("page", "total"),
    [
        ("Total  33.92\nRounding  -0.02\n  33.90\nCash  50.00\nChange  16.10", "33.90"),
        ("Total  40.00\nTip  6.00\nTotal  46.00", "46.00"),
        ("Net total  100.00\nVAT  20.00\nTotal  120.00\nTotal savings  150.00", "120.00"),
        ("Total TTC  1 234,50 €\nTotal HT  1 028,75 €", "1234.50"),
        ("小計  ¥1,000\n消費税  ¥100\n合計  ¥1,100\nお預り  ¥2,000\nお釣り  ¥900", "1100"),
        ("Total food  30.00\nTotal drinks incl. VAT  12.00\nTotal  42.00", "42.00"),
        ("Total incl. GST  52.08\nRounding adj.  .02\nRounding  52.10", "52.10"),
        ("Refund\nTotal  -12.00\nVisa  -12.00", "-12.00"),
        ("Subtotal    Tax     Total\n10.00       1.00    11.00", "11.00"),
        ("Total  80.00\nVisa  -80.00\nBalance due  0.00", "80.00"),
    ],
)
def test_totals_by_labels_and_arithmetic(page, total):
    found = extract("total:money", {"total": "777"}, page)
    assert (found.fields["total"].text, flags(found)) == (total, {})


def test_two_totals_are_a_close_call_unless_the_model_is_sure():
    extraction = extraction_of("total:money", "Total  9.00\nTotal  9.50")
    field = extraction.resolve('{"total": "9.50"}', lambda *_: [-0.7, -0.9]).fields["total"]
    assert (field.text, field.flags, field.alternatives) == ("9.50", ("close_call",), ("9.00",))
    assert not flags(extract("total:money", {"total": "9.50"}, "Total  9.00\nTotal  9.50"))


def test_a_register_number_after_a_name_makes_no_close_call():
    line = "Corner Books Ltd (04417-W)"
    found = extract("shop", {"shop": line}, RECEIPT.replace("Corner Books Ltd", line))
    assert (found.text, flags(found)) == ('{"shop": "Corner Books Ltd"}', {})


def test_other_fields_over_two_pages():
    names = (
        "vendor,invoice_number,date:date,due_date:date,net:money,vat:money,total:money,tip:money"
    )
    wrong = dict.fromkeys(("date", "due_date"), "28.02.2024")
    wrong |= dict.fromkeys(("net", "vat", "total", "tip"), "518,70")
    found = extract(names, {"vendor": "Regal", "invoice_number": "79100"} | wrong, *INVOICE)
    assert {name: (each.text, each.page) for name, each in found.fields.items()} == {
        "vendor": ("Holzbau Eiche GmbH", 1),
        "invoice_number": ("2024-117", 1),
        "date": ("2024-03-04", 1),
        "due_date": ("2024-03-18", 2),
        "net": ("1037.40", 2),
        "vat": ("197.10", 2),
        "total": ("1234.50", 2),
        "tip": ("", None),
    }
    assert not flags(found)


def test_any_name_is_looked_for_as_a_label():
    page = "Check in: 3 May 2024\nCheck out: 6 May 2024\nDeposit  50.00\nTotal  300.00"
    written = {"check_out": "3 May 2024", "deposit": "300.00"}
    found = extract("check_out:date,deposit:money", written, page)
    assert found.text == '{"check_out": "2024-05-06", "deposit": 50.00}'


def test_a_field_that_the_page_lacks_does_not_repeat_another():
    written = {"shop": "Corner Books Ltd", "date": "03/04/25", "total": "9.00"}
    copies = {"customer": "Corner Books Ltd", "phone": "A-10442", "born": "03/04/25", "fee": "9.00"}
    found = extract(f"{USUAL},customer,phone,born:date,fee:money", written | copies, RECEIPT)
    assert [found.fields[name].value for name in copies] == [None] * 4
    assert flags(extract("fee:money", {"fee": "2.00"}, RECEIPT)) == {"fee": ("close_call",)}


@pytest.mark.parametrize(
    ("question", "written", "answer"),
    [
        ("What did the atlas cost?", "5.50", "5.50"),
        ("How much tax?", "1.50", "1.50"),
        ("Give the amount of this receipt, in JSON.", "7.50", "9.00"),
    ],
)
def test_a_question_can_mean_another_amount_than_the_total(question, written, answer):
    field = extract("amount:money", {"amount": written}, RECEIPT, question=question).fields[
        "amount"
    ]
    assert (field.text, field.alternatives) == (answer, ("9.00",) * (answer != "9.00"))


def test_an_object_that_may_be_null():
    vendor = {"anyOf": [object_of(name={"type": "string"}), {"type": "null"}]}
    written = {"vendor": {"name": "Corner Books Ltd"}}
    assert extract(object_of(vendor=vendor), written, "").text == '{"vendor": null}'
    for pages in ([RECEIPT], [None], []):
        assert json.loads(extract(object_of(vendor=vendor), written, *pages).text) == written


def test_a_photo_has_no_shop_but_keeps_its_judgements():
    written = {"shop": "Cat", "date": "1/0/2020", "total": "10", "caption": "A cat", "pet": "cat"}
    found = extract(f"{USUAL},caption,pet", written, "")
    assert json.loads(found.text) == written | dict.fromkeys(("shop", "date", "total"))
    assert flags(found) == dict.fromkeys(("shop", "date", "total"), ("not_on_page",))
    assert not any(each.alternatives for each in found.fields.values())


def test_on_a_document_only_judgements_need_not_be_printed():
    written = {"summary": "Books", "kind": "food", "paid": True, "warranty": "Two years"}
    written |= {"iban": "DE02 1203"}
    found = extract("summary,kind:food|fuel,paid:boolean,warranty,iban", written, RECEIPT)
    assert json.loads(found.text) == written | {"iban": None}
    assert flags(found) == dict.fromkeys(("warranty", "iban"), ("not_on_page",))
    assert found.fields["iban"].alternatives == ("DE02 1203",)


def test_what_cannot_be_null_is_flagged():
    schema = object_of(date={"type": "string", "format": "date"}, total={"type": "number"})
    found = extract(schema, {"date": "25/12/2018", "total": "$10"}, "")
    assert found.text == '{"date": "2018-12-25", "total": 10}'
    assert flags(found) == dict.fromkeys(("date", "total"), ("not_on_page",))


def test_print_that_was_not_read_may_hold_the_value():
    written = {"shop": "Книги", "date": "25.12.2018", "total": "9,00"}
    partly = extract(USUAL, written, typed("1 x 4,50", doubts=("unread_print",)))
    unread = extract(USUAL, written, typed("", doubts=("no_ocr",)))
    assert partly.text == unread.text == '{"shop": "Книги", "date": "2018-12-25", "total": 9.00}'
    assert set(flags(partly)) == set(written)


@pytest.mark.parametrize(("order", "day"), [("dmy", "2025-04-03"), ("mdy", "2025-03-04")])
def test_without_a_layer_values_are_still_converted(order, day):
    written = {"shop": "A", "date": "03/04/2025", "total": "1.234,50 €"}
    found = extract(USUAL, written, None, order=order)
    assert found.text == f'{{"shop": "A", "date": "{day}", "total": 1234.50}}'
    assert not flags(found)
    assert flags(extract(USUAL, written, None)) == {"date": ("ambiguous_date",)}


def test_a_date_that_the_model_reordered_is_still_ambiguous():
    field = extract("date:date", {"date": "2025-03-04"}, "Date 03/04/2025").fields["date"]
    assert (field.flags, field.alternatives) == (("ambiguous_date",), ("2025-03-04",))


def test_unclear_print_is_flagged():
    found = extract("total:money", {"total": "9.00"}, typed(RECEIPT, unclear=["9.00"]))
    assert flags(found) == {"total": ("unclear_print",)}


def test_fields_of_text_stay_as_printed():
    found = extract("date,total", {"date": "04.03.2024", "total": "197,10"}, *INVOICE)
    assert found.text == '{"date": "04.03.2024", "total": "1.234,50"}'


def test_nested_models():
    class Vendor(BaseModel):
        name: str

    class Item(BaseModel):
        name: str
        total: Decimal

    class Receipt(BaseModel):
        vendor: Vendor
        issued: datetime
        due_date: date | None
        items: list[Item]

    items = [{"name": "Atlas", "total": "£5.50"}, {"name": "Pen", "total": "2.00"}]
    written = {"vendor": {"name": "Atlas"}, "issued": "03/04/25", "due_date": "03/04/25"}
    schema = Schema.from_model(Receipt)
    found = extract(schema, written | {"items": [*items, {"name": "Ink", "total": "3"}]}, RECEIPT)
    receipt = schema.parse(found.text, "stop")
    assert (receipt.vendor.name, receipt.due_date) == ("Corner Books Ltd", None)
    assert receipt.issued.isoformat() == "2025-04-03T14:05:00+00:00"
    assert [each.total for each in receipt.items] == [Decimal("5.50"), 2, 3]
    assert re.findall(r'"total": "?([\d.]+)', found.text) == ["5.50", "2.00", "3"]
    assert found.fields["items[1].total"].line == "Pen 2.00"
    assert flags(found) == dict.fromkeys(("items[2].name", "items[2].total"), ("not_on_page",))


def test_equal_values_in_an_array_each_get_their_own_row():
    schema = {"type": "array", "items": object_of(price={"type": "number"})}
    found = extract(schema, [{"price": "2.00"}] * 2, "Pen  2.00\nInk  2.00")
    assert [each.line for each in found.fields.values()] == ["Pen 2.00", "Ink 2.00"]


def test_no_candidate_breaks_the_schema():
    schema = object_of(total={"type": "number", "maximum": 8})
    assert extract(schema, {"total": "7.50"}, RECEIPT).fields["total"].flags


def test_a_value_that_cannot_be_converted():
    found = extract("date:date", {"date": "31/02/2018"}, None)
    assert (found.text, flags(found)) == ('{"date": null}', {"date": ("unconverted",)})
    with pytest.raises(MisfitError) as misfit:
        extract(object_of(on={"type": "string", "format": "date"}), {"on": "soon"}, None)
    assert misfit.value.names == ["on"]


def test_only_an_answer_that_may_change_is_held_back():
    assert extraction_of(USUAL, None).may_change
    assert extraction_of("shop", "").may_change
    assert not extraction_of("caption,animal,legs:integer,confidence:number", RECEIPT).may_change
    assert not extraction_of("total:number").may_change


def test_any_jumble_gives_an_answer_that_fits():
    generator = random.Random(0)
    pieces = [*" ".join((RECEIPT, *INVOICE)).split(), *"-(),.:/&#%€年月ßİﬁ²٣", "9" * 25, "0,000"]
    names = "shop,invoice_number,date:date,due_date,total:money,tax:integer,fee:money,address,note2"

    def jumble(length, gaps):
        chosen = generator.choices(pieces, k=length)
        return "".join(each + generator.choice(gaps) for each in chosen)

    for _ in range(60):
        page = jumble(generator.randrange(60), ["", " ", " ", "  ", "\n"])
        written = {
            name: jumble(generator.randrange(3), ["", " "])
            for name in re.findall(r"(?:^|,)(\w+)", names)
        }
        extraction = extraction_of(names, page)
        found = extraction.resolve(json.dumps(written), lambda _, values: [0] * len(values))
        jsonschema.validate(json.loads(found.text), extraction.schema.document)
        for field in found.fields.values():
            assert not field.printed or field.printed in " ".join(page.split())


def test_a_vast_page_is_quick():
    rows = (f"Total  {n}.00  VAT 1.{n % 100:02}  {n % 28 + 1}/1/2020" for n in range(1000))
    page = typed("\n".join(rows))
    began = time.process_time()
    found = extract(USUAL, {"shop": "A shop", "date": "1/1/2020", "total": "5.00"}, page)
    assert found.fields["total"].page == 1
    assert time.process_time() - began < 5


@pytest.mark.parametrize(
    ("name", "written", "is_flagged"),
    [
        ("phone", "0113 496 0123", False),
        ("phone", "03/04/25 14:05", True),
        ("phone", "867388-U", True),
        ("address", "12 Mill Road, Leeds", False),
        ("address", "03/04/25 14:05", True),
        ("cashier", "Till Two", False),
        ("cashier", "Atlas", True),
        ("cashier", "Cashier", True),
        ("order_number", "77-120", False),
        ("order_number", "A-10442", True),
    ],
)
def test_a_text_needs_its_shape_or_its_label(name, written, is_flagged):
    page = f"{RECEIPT}867388-U\n0113 496 0123\nCashier: Till Two\nOrder no\n77-120\n"
    assert bool(extract(name, {name: written}, page).fields[name].flags) == is_flagged
