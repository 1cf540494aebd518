"""A picture's text layer in a saved chat. A page is saved as pixels, which lack the PDF's text."""

from typing import Any, get_args

from vlmhost.inputs.text import checked
from vlmhost.text_layer.layer import Box, Line, Source, TextLayer, Word

_TURNS = (0, 90, 180, 270)


def dump(layer: TextLayer) -> dict[str, Any]:
    return {
        "size": layer.size,
        "turn": layer.turn,
        "slope": layer.slope,
        "flags": layer.doubts,
        "unread": layer.unread,
        "lines": [
            {
                "source": line.source,
                "turn": line.turn,
                "words": [[word.text, word.confidence, *word.box] for word in line.words],
            }
            for line in layer.lines
        ],
    }


def load(saved: Any) -> TextLayer:
    """Raises KeyError, TypeError or ValueError if it is damaged."""
    width, height = (int(_number(each)) for each in saved["size"])
    return TextLayer(
        (width, height),
        tuple(map(_line, saved["lines"])),
        _one_of(_TURNS, saved["turn"]),
        tuple(map(_text, saved["flags"])),
        _number(saved["slope"]),
        tuple(Box(*map(_number, box)) for box in saved["unread"]),
    )


def _line(saved: Any) -> Line:
    words = tuple(
        Word(_text(text), Box(*map(_number, box)), _number(confidence))
        for text, confidence, *box in saved["words"]
    )
    if not words:
        raise ValueError("a line has no words")
    return Line(words, _one_of(get_args(Source), saved["source"]), _one_of(_TURNS, saved["turn"]))


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected str, found {type(value).__name__}")
    return checked(value, "A saved text layer")


def _number(value: Any) -> float:
    if not abs(value) < 1e9:  # which also holds for NaN
        raise ValueError(f"{value} is out of range")
    return float(value)


def _one_of(allowed: tuple[Any, ...], value: object) -> Any:
    if value not in allowed:
        raise ValueError(f"expected one of {allowed}")
    return value
