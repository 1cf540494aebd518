"""Lines in the order in which they are read."""

import random
import time

import pytest

from tests.support.sheets import downwards
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word
from vlmhost.text_layer.rows import rows_of, text_of


def line(text, left, top, slope=0.0, height=20, turn=0):
    words, x = [], left - slope * top
    for word in text.split():
        right = x + 10 * len(word)
        ends = [top + slope * x, top + slope * right]
        words.append(Word(word, Box(x, min(ends), right, max(ends) + height)))
        x = right + 10
    return Line(tuple(words), "ocr", turn)


def read(lines, slope=0.0):
    shuffled = random.Random(0).sample(lines, len(lines))
    return list(map(text_of, rows_of(TextLayer((2000, 2000), tuple(shuffled), slope=slope))))


def column(name, left, top, count=6):
    return [
        line(f"{name} {n} of a column of running prose", left, top + 24 * n) for n in range(count)
    ]


@pytest.mark.parametrize("slope", [0, 0.05, -0.05])
def test_a_label_and_its_amount_share_a_row_also_on_a_skewed_receipt(slope):
    pairs = [("Subtotal", "8.50"), ("Tax", "0.50"), ("Total", "9.00"), ("Cash", "10.00")]
    lines = []
    for row, (label, amount) in enumerate(pairs):
        lines += [line(label, 50, 100 + 24 * row, slope), line(amount, 800, 103 + 24 * row, slope)]
    assert read(lines, slope) == [" ".join(pair) for pair in pairs]


@pytest.mark.parametrize("count", [2, 3])
def test_columns_of_prose_are_read_one_after_the_other(count):
    title = line("A title " + "that runs across all of the columns " * 3, 50, 20)
    columns = [column(f"Part{n}", 50 + 420 * n, 80 + 7 * n) for n in range(count)]
    lines = [title, *(each for part in columns for each in part)]
    total = [line("Total", 50, 500), line("9.00", 700, 500)]
    assert read(lines + total) == [*(each.text for each in lines), "Total 9.00"]


def test_a_table_with_long_descriptions_keeps_its_rows():
    items = column("Item", 50, 80)
    prices = [line(f"{n}.00", 700, 80 + 24 * n) for n in range(6)]
    assert read(items + prices) == [f"{each.text} {n}.00" for n, each in enumerate(items)]


def test_a_tall_line_or_a_stamp_in_the_margin_joins_no_two_rows():
    lines = [line("LOGO", 0, 100, height=70), line("One", 200, 115), line("Two", 200, 137)]
    assert read([line("Stamp", 900, 120, turn=90), *lines]) == ["LOGO One", "Two", "Stamp"]


def test_every_line_comes_once_and_quickly_wherever_the_lines_are():
    rng = random.Random(0)
    texts = ["9.00", "a line with enough letters for prose"]
    lines = [
        line(f"{rng.choice(texts)} {n}", rng.choice([50, 500, 20 * n]), rng.choice([5, n % 900]))
        for n in range(10_000)
    ]
    began = time.process_time()
    rows = rows_of(TextLayer((2000, 2000), tuple(lines)))
    assert time.process_time() - began < 5
    assert sorted(each.text for row in rows for each in row) == sorted(each.text for each in lines)


@pytest.mark.parametrize("source", ["pdf", "ocr"])
def test_vertical_writing_is_read_from_the_right(source):
    texts = ["図書館は九時に開いて夕", "方の五時には必ず閉まりま", "す"]
    lines = [downwards(text, 800 - 30 * at, 300, source) for at, text in enumerate(texts)]
    around = [line("Above", 60, 200), line("Below", 60, 900)]
    assert read(lines + around) == ["Above", *texts, "Below"]
