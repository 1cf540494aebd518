"""Has the model write the DocTags of one picture, and mends two faults of the model's."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

from vlmhost.base.cancel import CancelledError
from vlmhost.base.settings import Generation
from vlmhost.families.smolvlm.doctags import doctags_loop_start, is_doctags_runaway
from vlmhost.inputs.tiles import Tiling
from vlmhost.jobs.read import doctags
from vlmhost.jobs.read.prediction import ids_of
from vlmhost.library.doubts import CUT, EMPTY, LOOP
from vlmhost.library.model import Model
from vlmhost.library.request import Request
from vlmhost.library.submission import Complete
from vlmhost.prompt.messages import Message

_TABLE_START = 80  # characters, at most
_CHECK_EVERY = 32  # pieces of text


@dataclass(frozen=True)
class Reading:
    """What the model made of one page or strip."""

    doctags: str
    flag: str | None = None


def transcribe(
    model: Model,
    page: Tiling,
    generation: Generation,
    complete: Complete,
    has_overrun: Callable[[str], bool] | None = None,
    predicted: str = "",
) -> Reading:
    """The model often closes a table before its first cell, though it can read the cells.

    Then that tag is replaced with the start of a cell, and the model goes on from its KV cache.
    """
    messages = [Message.of("user", model.preset.prompt, [page])]
    tokenizer = model.prompts.tokenizer
    first_cell = tokenizer.token_to_id(doctags.FIRST_CELL)
    prediction = [ids_of(predicted, tokenizer)] if predicted else []
    text, ids = "", list[int]()
    while (left := generation.max_tokens - len(ids)) > 0:
        rest = dataclasses.replace(generation, max_tokens=left)
        answer = complete(
            Request(messages, rest, prefill_ids=ids, prediction=prediction, may_drop_turns=True)
        )
        for count, piece in enumerate(answer, 1):
            text += piece
            if has_overrun and count % _CHECK_EVERY == 0 and has_overrun(text):
                answer.cancel()
                answer.wait()  # an answer that is dropped under way would end the runner
                return Reading(text[: doctags_loop_start(text, is_cut=True)], LOOP)
            if first_cell and doctags.EMPTY_TABLE.search(text[-_TABLE_START:]):
                answer.cancel()
                break
        else:
            if answer.finish_reason == "cancelled":
                raise CancelledError
            return _judged(text, is_cut=answer.finish_reason == "length")
        ids += [*answer.token_ids[:-1], first_cell]
        text = text.removesuffix(piece) + doctags.FIRST_CELL
        is_full = answer.prompt_tokens + len(answer.token_ids) >= model.context
        if is_full or is_doctags_runaway(text):
            break
    return _judged(text, is_cut=True)


def _judged(text: str, *, is_cut: bool) -> Reading:
    if (loop := doctags_loop_start(text, is_cut=is_cut)) is not None:
        return Reading(text[:loop], LOOP)
    if is_cut:
        return Reading(text, CUT)
    return Reading(text, None if any(each.text for each in doctags.parse(text)) else EMPTY)
