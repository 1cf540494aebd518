"""The words and numbers of a born-digital page that a reading lacks, by Poppler's account."""

import io
import re
import subprocess
import unicodedata
from collections import Counter
from contextlib import suppress

from bs4 import BeautifulSoup
from PIL import Image

from bench.documents.markdown import HAN, normalized

_WORD = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]+|\d+")
_NUMBER = re.compile(r"\d+(?:[.,:/]\d+)*")  # an amount, a date or a time is one number
_PIXELS_PER_POINT = 2
_LEAST_CONTRAST = 16  # of 255. A word whose box has less is not printed
_MOST_PIECES = 12  # of one word, as when its letters are spaced out


def printed_text(pdf, number):
    """The page's own text, without the words that leave no mark, such as white ones on white."""
    page = ["-f", str(number), "-l", str(number), "-cropbox", pdf]
    pixels = _output("pdftoppm", "-gray", "-r", str(72 * _PIXELS_PER_POINT), *page)
    image = Image.open(io.BytesIO(pixels))

    def is_printed(word):
        box = [float(word[side]) * _PIXELS_PER_POINT for side in ("xmin", "ymin", "xmax", "ymax")]
        darkest, lightest = image.crop(box).getextrema() or (0, 0)
        return lightest - darkest >= _LEAST_CONTRAST

    boxes = BeautifulSoup(_output("pdftotext", "-bbox", *page, "-").decode(), "html.parser")
    return normalized(" ".join(word.text for word in boxes("word") if is_printed(word)))


def numbers(text):
    return Counter(_NUMBER.findall(normalized(text)))


def words(text):
    return _WORD.findall(re.sub(r"\\(?:var)?([A-Za-z]+)", _greek, normalized(text)).casefold())


def lost_words(printed, read):
    """As a multiset. A word that was only joined or split, as at a line's end, is not lost."""
    printed, read = words(printed), words(read)
    lost, added = Counter(printed) - Counter(read), Counter(read) - Counter(printed)
    _cancel_joined(printed, pieces=lost, wholes=added)
    _cancel_joined(read, pieces=added, wholes=lost)
    return +lost


def _cancel_joined(sequence, pieces, wholes):
    for start in range(len(sequence)):
        for end in range(start + 2, min(start + _MOST_PIECES, len(sequence)) + 1):
            run = sequence[start:end]
            if wholes[whole := "".join(run)] and Counter(run) <= pieces:
                wholes[whole] -= 1
                pieces.subtract(run)


def _greek(command):
    """TeX's name for a Greek letter counts as the letter."""
    with suppress(KeyError):
        name = command[1].upper().replace("LAMBDA", "LAMDA")  # as Unicode spells it
        return unicodedata.lookup(f"GREEK SMALL LETTER {name}")
    return command[0]


def _output(*command):
    return subprocess.run(command, capture_output=True, check=True).stdout
