"""Cells are filled by their coordinates."""

import pytest

from tests.support.sheets import Sheet, document, otsl, tables
from vlmhost.text_layer.layer import Box

ROWS = [
    ["Month", "Notices", "Staff", "Layoffs", "Closures"],
    ["July 2015", "71", "8,574", "30", "2"],
    ["August 2015", "69", "", "28", "2"],
    ["Total", "140", "8,574", "58", "4"],
]


@pytest.mark.parametrize(
    "said",
    [
        ROWS,
        [row[:2] + row[3:] for row in ROWS],
        [[row[0], f"{row[1]} {row[2]}", *row[3:]] for row in ROWS],
        [[cell for cell in row if cell] for row in ROWS],
        [[*row[:2], "", *row[2:]] for row in ROWS],
        [*ROWS[:2], *ROWS[1:2] * 5],
    ],
    ids=["right", "lost", "fused", "shifted", "invented", "loop"],
)
def test_the_columns_are_those_of_the_words(said):
    sheet = Sheet()
    sheet.say("otsl", sheet.table(300, ROWS), otsl(said))
    assert tables(sheet) == [ROWS]
    assert not sheet.page().flags


def test_a_table_that_the_model_read_as_loose_text_is_a_table():
    sheet = Sheet()
    sheet.table(300, ROWS)
    for line in sheet.lines[:12]:
        sheet.say("text", line.box, line.text)
    assert tables(sheet) == [ROWS]


def test_a_table_that_the_model_ended_too_early_goes_on():
    sheet = Sheet()
    sheet.say("otsl", sheet.table(300, ROWS), otsl(ROWS))
    count = len(sheet.lines)
    sheet.table(420, ROWS[1:])
    for line in sheet.lines[count:]:
        sheet.say("text", line.box, line.text)
    assert tables(sheet) == [ROWS + ROWS[1:]]


@pytest.mark.parametrize("is_said", [True, False])
def test_a_cell_of_two_lines_is_one_cell(is_said):
    rows = [
        ["Item", "Text", "Sum"],
        ["A1", "Rope for the\nold crane", "9.00"],
        ["B2", "Tar", "1.50"],
    ]
    whole = [[cell.replace("\n", " ") for cell in row] for row in rows]
    sheet = Sheet()
    box = sheet.table(300, rows, pitch=44)
    if is_said:
        sheet.say("otsl", box, otsl(whole))
    assert tables(sheet) == [whole]


def test_rules_show_a_cell_that_takes_two_rows():
    sheet = Sheet()
    sheet.table(
        300,
        [["Road", "Lanes", "Area"], ["", "8", "2.50"], ["", "6", "2.13"], ["Lane", "1", "0.20"]],
    )
    sheet.write(60, 345, "Motorway")
    for y in (293, 323, 353, 383, 413):
        sheet.draw.line((200 if y == 353 else 50, y, 500, y), "black")
    for x in (50, 200, 350, 500):
        sheet.draw.line((x, 293, x, 413), "black")
    assert [row[:2] for row in tables(sheet)[0][1:]] == [
        ["Motorway", "8"],
        ["Motorway", "6"],
        ["Lane", "1"],
    ]
    assert '<td rowspan="2">Motorway</td>' in document(sheet).html


def test_handwriting_in_a_cell_keeps_the_models_reading():
    sheet, rows = Sheet("ocr"), [["Plot", "Crop grown"], ["14", "Beans"], ["15", "Runner peas"]]
    sheet.table(300, [*rows[:2], ["15"]])
    sheet.write(210, 360, "Peas", known=False)
    sheet.say("otsl", Box(60, 300, 320, 378), otsl(rows))
    assert tables(sheet) == [rows]


def test_numbers_that_fit_no_column_are_flagged():
    sheet = Sheet()
    box = sheet.table(300, [*ROWS, *ROWS[1:]])
    sheet.write(370, 510, "1,234,567,890,123,456.00")
    sheet.write(60, 510, "Other")
    sheet.say("otsl", box._replace(bottom=530), otsl(ROWS))
    assert sheet.page().flags == ("unsure_table",)
    assert "1,234,567,890,123,456.00" in document(sheet).markdown


@pytest.mark.parametrize("repeats_header", [True, False])
def test_a_table_goes_on_over_pages(repeats_header):
    first, second = Sheet(), Sheet()
    more = ROWS[:1] * repeats_header + [
        ["May 2016", "5", "6", "7", "8"],
        ["June 2016", "9", "1", "2", "3"],
    ]
    first.say("otsl", first.table(1100, ROWS), otsl(ROWS))
    second.say("otsl", second.table(200, more), otsl(more))
    assert tables(first, second) == [ROWS + more[-2:]]
    (table,) = document(first, second).to_dict()["tables"]
    assert [place["page_no"] for place in table["prov"]] == [1, 2]
    assert tables(second)[0][0] == (ROWS[0] if repeats_header else [""] * 5)


def test_a_table_with_another_header_is_another_table():
    first, second = Sheet(), Sheet()
    other = [["Port", "In", "Out", "Lost", "Sold"], *ROWS[1:]]
    first.table(1100, ROWS), second.table(200, other)
    assert tables(first, second) == [ROWS, other]
