"""`vlmhost read` with granite-docling's real weights."""

import re

import pytest
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet

from tests.support.documents import order, order_list
from tests.support.families import InProcess

pytestmark = pytest.mark.slow


def rows_in(markdown):
    rows = (line.strip("|").split("|") for line in re.findall(r"(?m)^\| +\w.*", markdown))
    return [tuple(map(str.strip, row)) for row in rows]


def test_a_pdf_becomes_markdown(tmp_path):
    """The page is low, so that it takes five tiles."""
    table = [("Item", "Units", "Price"), ("Rivets", "933", "14.05"), ("Canvas", "744", "26.20")]
    story = [
        platypus.Paragraph("Stock review", getSampleStyleSheet()["Heading1"]),
        platypus.Table(table, 150, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")]),
    ]
    margins = {"topMargin": 10, "bottomMargin": 10}
    platypus.SimpleDocTemplate(str(tmp_path / "a.pdf"), pagesize=(640, 150), **margins).build(story)
    markdown = InProcess("read", "--local", "--backend=cpu", tmp_path / "a.pdf").ok().stdout
    assert "Stock review\n" in markdown
    assert rows_in(markdown) == table


@pytest.fixture(scope="module")
def long_list(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "long.png"
    order_list(32).save(path)
    return InProcess("read", "--local", "--backend=cpu", path).ok().stdout


@pytest.mark.matrix
def test_a_long_screenshot_keeps_every_row_once(long_list):
    assert re.findall(r"(Order \d+)\W+([\d.]+)", long_list) == list(map(order, range(32)))


@pytest.mark.matrix
def test_a_long_screenshot_becomes_one_table(long_list):
    assert rows_in(long_list) == list(map(order, range(32)))
