"""Tells, from a page's text layer, that the model has begun to write what is not on the page."""

import re

from vlmhost.text_layer.layer import TextLayer

_MARKUP = re.compile(r"<[^<>]{1,40}>|\\[A-Za-z]+|[\W_]")
_PASSAGE = 40  # letters and digits
_SPARE_REPEATS = 3
_SPARE_LENGTH = 1000  # letters and digits, for formulas and for print in figures
_LONGEST_FILLER = 1200  # characters with no letter or digit: 200 empty cells, or a row of dots


class Overrun:
    """Stops a loop far sooner than the text alone allows. The layer then finishes the page."""

    def __init__(self, layer: TextLayer) -> None:
        self._printed = _letters(" ".join(line.text for line in layer.lines))

    def __call__(self, doctags: str) -> bool:
        written = _letters(doctags)
        if len(written) > 2 * len(self._printed) + _SPARE_LENGTH:
            return True
        if len(doctags) > _LONGEST_FILLER and not _letters(doctags[-_LONGEST_FILLER:])[_PASSAGE:]:
            return True
        end = written[-_PASSAGE:]
        return written.count(end) > 2 * self._printed.count(end) + _SPARE_REPEATS


def _letters(text: str) -> str:
    return _MARKUP.sub("", text).casefold()
