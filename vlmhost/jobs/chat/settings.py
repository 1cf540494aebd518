"""The settings that /set changes, as people type them."""

from typing import Any

from vlmhost.base.errors import InputError
from vlmhost.base.options import Option, options_of
from vlmhost.base.settings import FrameChoice, Generation

_SPLIT = Option("split", bool, False, "See each picture in more detail.")
_PAGES = Option("pages", str, "all", "Only these pages of a PDF or a TIFF.")
SETTINGS = {
    each.label: each
    for each in (*options_of(Generation), _SPLIT, _PAGES, *options_of(FrameChoice))
    if not each.is_repeatable
}


def parse(argument: str) -> tuple[str, Any]:
    """The field's name and its value, from `NAME VALUE` or `NAME=VALUE`."""
    label, *words = argument.lower().replace("=", " ", 1).split() or [""]
    option = SETTINGS.get(label.replace("_", "-"))
    if option is None or len(words) != 1:
        raise InputError(f"Type /set NAME VALUE, where NAME is one of {', '.join(SETTINGS)}.")
    (word,) = words
    is_switch = option.value_type is bool
    try:
        if is_switch:
            return option.name, {"on": True, "off": False}[word]
        return option.name, None if word == "off" and option.is_optional else option.value_type(
            word
        )
    except (KeyError, ValueError):
        wanted = "on or off" if is_switch else "a number such as 0.7 or 40"
        raise InputError(f"{option.label} cannot be {word}. Give {wanted}.") from None


def show(value: object) -> str:
    return "on" if value is True else "off" if value is None or value is False else str(value)
