"""Prints an answer as it comes, for `ask` and `chat`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from vlmhost.base.formatting import plural
from vlmhost.fields import field
from vlmhost.inputs import doubts as input_doubts
from vlmhost.jobs.terminal.console import Console, write, write_json
from vlmhost.library import doubts
from vlmhost.library.answer import Answer
from vlmhost.text_layer import doubts as layer_doubts

_SOURCES = {"tree": "the view tree", "ocr": "OCR"}


class AnswerPrinter:
    def __init__(self, console: Console, *, as_json: bool) -> None:
        self._console = console
        self._as_json = as_json

    def show(self, answer: Answer, max_tokens: int) -> bool:
        """Ctrl-C cancels the answer. Returns whether it came, if only after the last token."""
        with cancelling_on_interrupt(answer) as interruptions:
            if self._as_json:
                write_json(answer.to_dict())
            else:
                _stream(answer)
        if answer.finish_reason != "cancelled":
            self._comment(answer, max_tokens)
        elif answer.text and answer.dropped_turns:
            self._console.warn(_dropped(answer))
        return bool(interruptions)

    def _comment(self, answer: Answer, max_tokens: int) -> None:
        console = self._console
        for sentence in describe_flags(answer, max_tokens):
            console.warn(sentence)
        if answer.thinking is not None:
            console.detail(answer.thinking)
            console.note(f"[thought for {plural(answer.thinking_tokens, 'token')}]")
        first, rate = answer.timings.ttft_ms / 1000, answer.timings.decode_tok_s
        if "model" not in answer.sources:
            console.note(f"[by {_SOURCES[answer.sources[0]]}, not the model: {answer.reason}]")
        elif answer.probabilities:
            console.note(
                f"[{answer.probabilities[answer.text]:.0%} among the choices, {first:.2f}s]"
            )
        else:
            console.note(f"[{len(answer.token_ids)} tokens, TTFT {first:.2f}s, {rate:.1f} tok/s]")


def _stream(answer: Answer) -> None:
    """The line is ended also when the answer fails."""
    printed = False
    try:
        for piece in answer:
            write(piece)
            printed = True
        printed |= answer.finish_reason != "cancelled"
    finally:
        if printed:
            write("\n")


def describe_flags(answer: Answer, max_tokens: int) -> list[str]:
    sentences = {
        doubts.CUT: why_cut(answer, max_tokens),
        doubts.CUT_THINKING: (
            f"The model had to answer after {plural(answer.thinking_tokens, 'token')} of thinking. "
            "Raise --think-tokens, and if need be --context."
        ),
        doubts.LOOP: "The answer repeats itself in a loop. Try --repetition-penalty 1.2.",
        doubts.DROPPED_TURNS: _dropped(answer),
        doubts.CANNOT_TELL: f"Cannot tell: {answer.reason}.",
        doubts.EMPTY: "The answer is empty.",
        input_doubts.BLANK_PICTURE: "The picture is blank (one flat colour), "
        "so the answer is a guess.",
        input_doubts.SHRUNK_PICTURE: "The picture is too long for its print to be read in this "
        "context. Crop it, or raise --context.",
        input_doubts.SMALL_PRINT: "The context has no room to show the small print in detail. "
        "Give fewer pictures or pages, or raise --context.",
        input_doubts.CUT_PRINT: "The context has room for only a part of the print. "
        "Give fewer pictures or pages, or raise --context.",
        layer_doubts.NO_OCR: "Without OCR, what the answer says of the print may be a guess.",
        layer_doubts.UNREAD_PRINT: "OCR cannot read much of the print, which may be handwritten, "
        "blurred or in a script that it does not know. Check the answer against the picture.",
        layer_doubts.TOO_MUCH_PRINT: "The picture has more print than OCR reads. Crop it.",
        input_doubts.DROPPED_FRAMES: "The answer is about the animation's first frame alone.",
        input_doubts.DROPPED_PAGES: "The answer is about the document's first page alone.",
        input_doubts.DAMAGED_VIDEO: "The video is cut off or damaged, and the answer is about "
        "what is left of it.",
        input_doubts.THINNED_VIDEO: "Frames of the video were left out, to fit the context. "
        "Raise --context, or choose a part with --from and --to.",
    } | _about_fields(answer)
    return [sentences.get(flag, f"The answer is flagged {flag}.") for flag in answer.flags]


def _about_fields(answer: Answer) -> dict[str, str]:
    sentences = {
        field.NOT_ON_PAGE: "Not found on the page: {}.",
        field.CLOSE_CALL: "A close call: {}. Check it against the picture.",
        field.AMBIGUOUS_DATE: "The order of day and month is unknown: {}. Give --date-order.",
        field.UNCLEAR_PRINT: "The print is hard to read: {}. Check it against the picture.",
        field.UNCONVERTED: "What the model read does not fit the schema: {}.",
    }
    for flag, sentence in sentences.items():
        flagged = [
            f"{name} (or {' or '.join(each.alternatives)})" if each.alternatives else name
            for name, each in answer.fields.items()
            if flag in each.flags
        ]
        sentences[flag] = sentence.format(", ".join(flagged))
    return sentences


def _dropped(answer: Answer) -> str:
    return f"The context is full: dropped {plural(answer.dropped_turns, 'turn')} from the start."


def why_cut(answer: Answer, max_tokens: int) -> str:
    if len(answer.token_ids) == max_tokens:
        return f"The answer was cut at --max-tokens {max_tokens}."
    return "The answer was cut at the end of the context."


@contextmanager
def cancelling_on_interrupt(answer: Answer) -> Iterator[list[int]]:
    """The first Ctrl-C cancels the answer and keeps the runner. A second one ends both."""
    interruptions: list[int] = []
    previous = signal.getsignal(signal.SIGINT)
    if previous is signal.SIG_IGN:
        yield interruptions
        return

    def cancel(number: int, _: object) -> None:
        interruptions.append(number)
        answer.cancel()
        signal.signal(signal.SIGINT, previous)

    signal.signal(signal.SIGINT, cancel)
    try:
        yield interruptions
    finally:
        signal.signal(signal.SIGINT, previous)
