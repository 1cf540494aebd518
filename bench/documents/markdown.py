"""What someone sees of a Markdown text once it is rendered: its text and its tables."""

import re
import unicodedata
from itertools import product

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

HAN = "\u3400-\u9fff"
_PLAIN_MARKS = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
)
_OPTIONAL_SPACE = re.compile(rf" (?=[:;,.?!{HAN}])|(?<=[{HAN}]) ")


def normalized(text):
    """Without the differences that a picture of the page cannot settle, such as a dash's length."""
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS)
    return _OPTIONAL_SPACE.sub("", " ".join(text.split()))


class Rendered:
    def __init__(self, markdown):
        html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
        soup = BeautifulSoup(html, "html.parser")
        for tag in soup(["br", "caption", "td", "th", "li", "p"]):
            tag.insert_after(" ")
        for image in soup("img"):
            image.replace_with(f" {image.get('alt', '')} ")
        for numbered in soup("ol"):
            items = numbered("li", recursive=False)
            for number, item in enumerate(items, int(numbered.get("start", 1))):
                item.insert(0, f"{number}. ")
        self.text = normalized(soup.get_text())
        self.tables = [_grid(table) for table in soup("table")]


def _grid(table):
    """Each cell's text by (row, column). A merged cell is in every place that it covers."""
    grid = {}
    for row, cells in enumerate(table("tr")):
        column = 0
        for cell in cells(["td", "th"], recursive=False):
            while (row, column) in grid:
                column += 1
            rows = range(row, row + int(cell.get("rowspan", 1)))
            columns = range(column, column + int(cell.get("colspan", 1)))
            grid |= dict.fromkeys(product(rows, columns), normalized(cell.get_text()))
    return grid
