"""Fields through the library, the commands and the server, with real OCR."""

import json
from datetime import date

import pytest
from PIL import Image, ImageDraw, ImageFont

from tests.conftest import SMALL
from tests.fields.test_extraction import INVOICE, RECEIPT, USUAL, object_of
from tests.jobs.serve.test_serve import serving, user
from tests.support.running import CAT, vlmhost
from vlmhost import Session

ORDINARY = object_of(date={"type": "string", "format": "date"}, total={"type": "number"})


@pytest.fixture(scope="module")
def receipt(tmp_path_factory):
    image = Image.new("RGB", (520, 560), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(28)
    for number, row in enumerate(RECEIPT.splitlines()):
        left, _, right = row.strip().partition("  ")
        draw.text((30, 30 + 42 * number), left, "black", font)
        draw.text((490, 30 + 42 * number), right.strip(), "black", font, anchor="ra")
    image.save(path := tmp_path_factory.mktemp("fields") / "receipt.png")
    return path


@pytest.fixture(scope="module")
def digits(speaking):
    """Its values are noise, so whatever is right comes from the page."""
    return ["--local", "--model", speaking('{}":, 0123456789.-dateol')]


def test_a_draft_that_cannot_be_converted_is_written_again(session):
    schema = object_of(on={"type": "string", "format": "date"})
    answer = session.ask("When?", schema=schema, logprobs=0, temp=5, seed=1)
    assert list(answer) == [answer.text]
    assert date.fromisoformat(answer.parsed["on"])
    assert answer.flags == ["unconverted"]
    assert json.loads(b"".join(each.bytes for each in answer.logprobs)) == answer.parsed


def test_a_cut_answer_has_its_text_and_no_fields(session):
    answer = session.ask("When?", schema=ORDINARY, max_tokens=4)
    assert answer.text.startswith("{")
    assert answer.schema_error
    assert not answer.fields


@pytest.mark.ocr
def test_the_server_streams_only_what_fits_the_schema(digits, receipt):
    form = {"type": "json_schema", "json_schema": {"name": "receipt", "schema": ORDINARY}}
    with serving(*digits) as server:
        stream = server.create(
            user("?", receipt), response_format=form, stream=True, extra_body={"date_order": "mdy"}
        )
        choices = [chunk.choices[0] for chunk in stream]
    text = "".join(each.delta.content or "" for each in choices)
    assert text == '{"date": "2025-03-04", "total": 9.00}'
    assert choices[-1].fields["total"]["line"] == "Total 9.00"


@pytest.mark.ocr
def test_a_kept_chat_asks_for_fields_and_retries_them(digits, receipt, keepers):
    script = "/fields date:date,total:money\n/retry\n"
    chat = vlmhost("chat", *digits, "--keep=30", "-i", receipt, stdin=script).ok()
    assert chat.stdout == '{"date": "2025-04-03", "total": 9.00}\n' * 2


@pytest.mark.slow
def test_real_weights_on_a_receipt_an_invoice_and_a_cat(receipt, tmp_path):
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(str(invoice := tmp_path / "invoice.pdf"))
    for page in INVOICE:
        text = canvas.beginText(60, 760)
        text.setFont("Courier", 12)
        text.textLines(page)
        canvas.drawText(text)
        canvas.showPage()
    canvas.save()

    with Session(SMALL, local=True, threads=1) as session:
        found = {}
        for picture in (receipt, invoice, CAT):
            session.clear()
            found[picture] = session.ask(images=[picture], fields=USUAL).fields
    assert [[each.text for each in fields.values()] for fields in found.values()] == [
        ["Corner Books Ltd", "2025-04-03", "9.00"],
        ["Holzbau Eiche GmbH", "2024-03-04", "1234.50"],
        ["", "", ""],
    ]
    assert found[receipt]["total"].box.contains(465, 425)
    assert (found[invoice]["total"].source, found[invoice]["total"].page) == ("pdf", 2)
