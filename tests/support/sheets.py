"""A page with its text layer and a scripted reading, for testing `read` without a model."""

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from PIL import Image, ImageDraw, ImageFont

from vlmhost.jobs.read.assembly import assemble
from vlmhost.jobs.read.document import Document
from vlmhost.jobs.read.flow.pages import in_context
from vlmhost.jobs.read.strips import Strip
from vlmhost.jobs.read.transcribe import Reading
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word

SIZE = 1000, 1400
VOCABULARY = {"well", "known", "information", "in", "formation", "state", "of", "the", "art"}


class Sheet:
    def __init__(self, source="pdf", **layer):
        self.image = Image.new("RGB", SIZE, "white")
        self.draw = ImageDraw.Draw(self.image)
        self.lines, self.doctags, self.flag = [], "", None
        self._source, self._layer = source, layer

    def write(self, x, y, *lines, size=16, known=True, **style):
        """Unless `known`, it is only in the pixels. The result is its box."""
        font, boxes = ImageFont.load_default(size), []
        for row, line in enumerate(lines):
            left, top, words = x, y + row * size * 1.25, []
            for text in line.split():
                right = left + font.getlength(text)
                self.draw.text((left, top), text, "black", font)
                font_size = size * (self._source == "pdf")
                words.append(Word(text, Box(left, top, right, top + size), size=font_size, **style))
                left = right + 0.3 * size
            boxes += [word.box for word in words]
            self.lines += [Line(tuple(words), self._source)] * known
        return Box.around(boxes)

    def table(self, y, rows, lefts=range(60, 1000, 150), pitch=30):
        cells = (
            (left, y + at * pitch, *text.split("\n"))
            for at, row in enumerate(rows)
            for left, text in zip(lefts, row, strict=False)
            if text
        )
        return Box.around([self.write(*cell) for cell in cells])

    def say(self, tag, box, text=""):
        """The model's block."""
        edges = (round(edge * 500 / length) for edge, length in zip(box, SIZE * 2, strict=True))
        self.doctags += f"<{tag}>{''.join(f'<loc_{edge}>' for edge in edges)}{text}</{tag}>\n"

    def both(self, tag, x, y, *lines, **options):
        self.say(tag, self.write(x, y, *lines, **options), " ".join(lines))

    def page(self, number=1):
        layer = TextLayer(SIZE, tuple(self.lines), **self._layer)
        readings = [(Strip(0, SIZE[1]), Reading(self.doctags, self.flag))]
        return assemble(number, "It", self.image, layer, readings, VOCABULARY.__contains__)


def document(*sheets, is_paged=True, **options):
    pages = (sheet.page(number) for number, sheet in enumerate(sheets, 1))
    found = in_context(pages, VOCABULARY.__contains__, is_paged=is_paged)
    return Document("a.pdf", list(found), **options)


def paragraphs(*sheets, **options):
    return document(*sheets, **options).markdown.split("\n\n")


def otsl(rows):
    tags = ["<ched>", *["<fcel>"] * len(rows)]
    return "".join(
        "".join(f"{tag}{cell}" for cell in row) + "<nl>"
        for tag, row in zip(tags, rows, strict=False)
    )


def rendered(markdown):
    html = MarkdownIt().enable(["table", "strikethrough"]).render(markdown)
    return BeautifulSoup(html, "html.parser")


def texts(soup, selector):
    return [each.get_text(" ", strip=True) for each in soup.select(selector)]


def tables(*sheets):
    found = rendered(document(*sheets).markdown).select("table")
    return [[texts(row, "th, td") for row in table.select("tr")] for table in found]


def downwards(text, left, top, source, size=20):
    """A line of Chinese or Japanese. OCR takes it for one that lies on its side."""
    word = Word(text, Box(left, top, left + size, top + size * len(text)))
    return Line((word,), source, 90 if source == "ocr" and len(text) > 1 else 0)
