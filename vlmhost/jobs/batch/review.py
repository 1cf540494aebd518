"""What a person should check about a record of --fields, in plain words."""

from collections.abc import Mapping
from typing import Any

from vlmhost.fields import field as field_doubts
from vlmhost.inputs import doubts as input_doubts
from vlmhost.jobs.batch import doubts
from vlmhost.jobs.batch.records import Record
from vlmhost.text_layer import doubts as layer_doubts

_ABOUT_THE_FILE = {
    input_doubts.BLANK_PICTURE: "A page is blank.",
    input_doubts.SHRUNK_PICTURE: "The picture is too long to read well.",
    input_doubts.SMALL_PRINT: "Some print is too small to read.",
    input_doubts.CUT_PRINT: "It has more text than the model could be shown.",
    input_doubts.DROPPED_FRAMES: "Only the first frame was read.",
    layer_doubts.NO_OCR: "OCR was not available, so no value was checked against the print.",
    layer_doubts.UNREAD_PRINT: "Much of the print cannot be read, so check each value.",
    layer_doubts.TOO_MUCH_PRINT: "It has so much print that only a part was read.",
}
_NOTHING_FOUND = "None of the fields was found. Is it the right file?"


def summary(record: Record) -> str:
    """Empty if nothing is in doubt."""
    fields = (f"{name}: {words}." for name, words in about_fields(record).items())
    return " ".join([*about_file(record), *fields])


def about_file(record: Record) -> list[str]:
    """Sentences about the doubts that are no single field's."""
    if "error" in record:
        return [f"Not read. {record['error']}"]
    sentences = [_about_file(flag, record) for flag in doubts.of_whole_answer(record)]
    return [_NOTHING_FOUND, *sentences] if _has_nothing(record) else sentences


def about_fields(record: Record) -> dict[str, str]:
    """For each doubtful field, by its name."""
    fields = {} if _has_nothing(record) else record.get("fields", {})
    return {
        name: "; ".join(_about_field(flag, field) for flag in field["flags"])
        for name, field in fields.items()
        if field["flags"]
    }


def _has_nothing(record: Record) -> bool:
    fields = record.get("fields", {}).values()
    is_empty = all(each["value"] is None for each in fields)
    return is_empty and field_doubts.NOT_ON_PAGE in doubts.flags_of(record)


def _about_file(flag: str, record: Record) -> str:
    if flag == input_doubts.DROPPED_PAGES:
        pages = record.get("pages", [1])
        read = f"pages {', '.join(map(str, pages))} were" if pages[1:] else f"page {pages[0]} was"
        return f"It is long, so only {read} read."
    return _ABOUT_THE_FILE.get(flag) or f"The answer is {doubts.LABELS.get(flag, flag)}."


def _about_field(flag: str, field: Mapping[str, Any]) -> str:
    others = " or ".join(field.get("alternatives", ())[:3])
    printed = field.get("printed", "it")
    match flag:
        case field_doubts.NOT_ON_PAGE if field["value"] is None:
            return f"not found, though the model read {others}" if others else "not found"
        case field_doubts.NOT_ON_PAGE:
            return "not found in the print, so compare it with the original"
        case field_doubts.CLOSE_CALL:
            return f"could also be {others}" if others else "little on the page confirms it"
        case field_doubts.AMBIGUOUS_DATE:
            return f"check the order of day and month in {printed}"
        case field_doubts.UNCLEAR_PRINT:
            return "the print is unclear, so check each character"
        case field_doubts.UNCONVERTED:
            return "what was read is no valid value, so take it from the original"
    return doubts.LABELS.get(flag, flag)
