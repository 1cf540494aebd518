"""The flags of a batch's answers, which are counted and not reported one by one."""

from collections import Counter
from collections.abc import Iterable

from vlmhost.fields import field as field_doubts
from vlmhost.inputs import doubts as input_doubts
from vlmhost.jobs.batch.records import Record
from vlmhost.library import doubts
from vlmhost.text_layer import doubts as layer_doubts

LABELS = {
    doubts.CUT: "cut short",
    doubts.CUT_THINKING: "with thoughts cut short",
    doubts.LOOP: "in a loop",
    doubts.EMPTY: "empty",
    doubts.CANNOT_TELL: "not borne out by the screen",
    field_doubts.NOT_ON_PAGE: "with a value not found on the page",
    field_doubts.CLOSE_CALL: "with a value that is a close call",
    field_doubts.AMBIGUOUS_DATE: "with an ambiguous date",
    field_doubts.UNCLEAR_PRINT: "with a value in unclear print",
    field_doubts.UNCONVERTED: "with a value that could not be converted",
    input_doubts.BLANK_PICTURE: "about a blank picture",
    input_doubts.SHRUNK_PICTURE: "about a picture too long to read",
    input_doubts.SMALL_PRINT: "about print too small to read",
    input_doubts.CUT_PRINT: "about more print than the context holds",
    layer_doubts.NO_OCR: "about print that no OCR was there to read",
    layer_doubts.UNREAD_PRINT: "about print that OCR cannot read",
    layer_doubts.TOO_MUCH_PRINT: "about more print than OCR reads",
    input_doubts.DROPPED_FRAMES: "about an animation's first frame alone",
    input_doubts.DROPPED_PAGES: "about only some of a document's pages",
    input_doubts.THINNED_VIDEO: "about a thinned video",
    input_doubts.DAMAGED_VIDEO: "about a damaged video",
}


def flags_of(record: Record) -> list[str]:
    """A record from before there were flags gets those that its text shows."""
    if "error" in record or "flags" in record:
        return list(record.get("flags", []))
    return doubts.flags_of(record["text"], record.get("finish_reason", "stop"))


def of_whole_answer(record: Record) -> list[str]:
    """Its flags, without those of single fields."""
    of_fields = {flag for field in record.get("fields", {}).values() for flag in field["flags"]}
    return [flag for flag in flags_of(record) if flag not in of_fields]


def is_doubtful(record: Record) -> bool:
    return "error" in record or bool(flags_of(record))


def count(records: Iterable[Record]) -> Counter[str]:
    return Counter(flag for record in records for flag in flags_of(record))


def describe(counts: Counter[str]) -> str:
    """As in "12 cut short, 1 empty"."""
    return ", ".join(f"{n} {LABELS.get(flag, flag)}" for flag, n in counts.most_common())
