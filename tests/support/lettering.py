"""Pictures with print on them."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from vlmhost.base.progress import Reporter

RECEIPT = ["Corner Bakery", "2 Rye loaves 7.80", "Total 12.45", "Paid on 25/12/2018"]


def font(size, name=None):
    return ImageFont.truetype(name, size) if name else ImageFont.load_default(size)


def printed(lines=RECEIPT, size=24, sheet=None, paper="white", ink="black", name=None, at=(20, 20)):
    sheet = sheet or (16 * size, 40 + round(1.6 * size * len(lines)))
    image = Image.new("RGB", sheet, paper)
    for index, line in enumerate(lines):
        place = at[0], at[1] + 1.6 * size * index
        ImageDraw.Draw(image).text(place, line, ink, font(size, name))
    return image


def saved(image, path: Path):
    image.save(path)
    return path


def texts(layer):
    return [line.text for line in layer.lines]


class Warnings(Reporter):
    def __init__(self):
        self.said = []

    def warn(self, text):
        self.said.append(text)
