"""Inline maths: finding it in the model's text, and comparing it with print."""

import re
import unicodedata

from vlmhost.jobs.read.blocks import Span, Text, text_of

# Between two prices there is no TeX, and the second dollar sign has a digit after it.
_INLINE = re.compile(
    r"\$(?=[^$]*[\\^_]|\s?[A-Za-z]\s?\$|\s?[A-Za-z][^$]*[=<>])([^$]{1,400})\$(?!\d)"
    r"|\$([_^]\{[^$]{1,40}\})\$|\\\((.{1,400}?)\\\)"
)
_COMMAND = re.compile(r"\\(?:begin|end)\s*\{\w+\*?\}(?:\s*\{[ lcr|]+\})?|\\([A-Za-z]+)")
_SPELT_OUT = re.compile(r"a?(rc)?(sin|cos|tan|cot)h?|log|ln|exp|min|max|lim|sup|inf|det|arg|dim")
_SPECIAL = re.compile(r"[#$%&_{}]")


def with_maths(text: str) -> Text:
    spans, end = [], 0
    for found in _INLINE.finditer(text):
        tex = found[1] or found[2] or found[3]
        spans += [Span(text[end : found.start()]), Span(tex.strip(), is_maths=True)]
        end = found.end()
    return text_of([*spans, Span(text[end:])])


def as_printed(tex: str) -> str:
    """Roughly: its letters and digits are right, and its symbols are left out."""
    return re.sub(r"[{}^_\\\s]", "", _COMMAND.sub(lambda found: _glyph(found[1] or ""), tex))


def shifted(text: str, shift: str) -> Span:
    """A superscript for `^`, or a subscript for `_`."""
    tex = _SPECIAL.sub(r"\\\g<0>", text.replace("\\", "\u2216"))
    return Span(f"{shift}{{{tex}}}", is_maths=True)


def _glyph(command: str) -> str:
    if _SPELT_OUT.fullmatch(command):
        return command
    name = command.removeprefix("var").upper().replace("LAMBDA", "LAMDA")
    try:
        return unicodedata.lookup(f"GREEK SMALL LETTER {name}")
    except KeyError:
        return ""
