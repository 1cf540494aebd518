"""Has the model write the DocTags of one picture, and keeps it from two faults of its own."""

import dataclasses
from dataclasses import dataclass

from vlmhost.base.settings import Generation
from vlmhost.inputs.tiles import Tiling
from vlmhost.jobs.read import doctags
from vlmhost.library.completion import IsCancelled
from vlmhost.library.doubts import CUT, EMPTY, LOOP
from vlmhost.library.loops import loop_start
from vlmhost.library.model import Model
from vlmhost.prompt.messages import Message

_LOOP_CHECK_EVERY = 64  # tokens
_TABLE_START = 80  # characters, at most


@dataclass(frozen=True)
class Reading:
    """What the model made of one page or strip."""

    doctags: str
    flag: str | None = None


def transcribe(
    model: Model, page: Tiling, generation: Generation, cancelled: IsCancelled
) -> Reading:
    """The model often closes a table before its first cell, though it can read the cells.

    Then that tag is replaced with the start of a cell, and the model goes on from its KV cache.
    """
    messages = [Message.of("user", model.preset.prompt, [page])]
    first_cell = model.prompts.tokenizer.token_to_id(doctags.FIRST_CELL)
    text, ids = "", list[int]()
    while (left := generation.max_tokens - len(ids)) > 0:
        rest = dataclasses.replace(generation, max_tokens=left)
        answer = model.complete(messages, rest, drop_old_turns=True, begun=ids, cancelled=cancelled)
        for count, piece in enumerate(answer, 1):
            text += piece
            if first_cell and doctags.EMPTY_TABLE.search(text[-_TABLE_START:]):
                answer.cancel()
                break
            if count % _LOOP_CHECK_EVERY == 0 and (loop := loop_start(text)) is not None:
                model.cancel()  # it would go on for minutes, to the end of the context
                return Reading(text[:loop], LOOP)
        else:
            return _judged(text, is_cut=answer.finish_reason == "length")
        ids += [*answer.token_ids[:-1], first_cell]
        text = text.removesuffix(piece) + doctags.FIRST_CELL
        if answer.prompt_tokens + len(answer.token_ids) >= model.context:
            break
    return _judged(text, is_cut=True)


def _judged(text: str, *, is_cut: bool) -> Reading:
    if (loop := loop_start(text, is_cut=is_cut)) is not None:
        return Reading(text[:loop], LOOP)
    if is_cut:
        return Reading(text, CUT)
    return Reading(text, None if any(each.text for each in doctags.parse(text)) else EMPTY)
