"""A conversation with a model."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.files import PathLike
from vlmhost.base.options import takes_options_of
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.constraints.parse import (
    ChoicesSource,
    Constraint,
    FieldsSource,
    SchemaSource,
    parse_constraint,
    question_of,
)
from vlmhost.inputs import text
from vlmhost.inputs.attachment import Attachment, Source
from vlmhost.inputs.page_ranges import ALL_PAGES, PageRanges, PagesSource
from vlmhost.inputs.pictures import Picture, PictureSource
from vlmhost.library.answer import Answer
from vlmhost.library.model import Model
from vlmhost.library.pointing.location import Location
from vlmhost.library.request import Request
from vlmhost.library.yes_no import evidence_for, no_and_yes
from vlmhost.prompt.messages import Message
from vlmhost.runner.client import Runner


@dataclass(frozen=True)
class Turn:
    question: str
    attachments: tuple[Attachment, ...] = ()
    answer: str = ""
    # How the answer was made. A saved chat keeps neither.
    answer_ids: tuple[int, ...] = field(default=(), compare=False, repr=False)
    is_complete: bool = field(default=False, compare=False, repr=False)
    offsets: tuple[int, ...] = ()  # of the attachments in the question, unless they all come first

    @property
    def question_message(self) -> Message:
        tilings = (each.tiling for each in self.attachments)
        return Message.of("user", self.question, tilings, self.offsets)


@dataclass(frozen=True)
class _Asked:
    answer: Answer
    history: Sequence[Turn]
    turn: Turn | None  # as it was put to the model; None if it is outside the conversation

    def turns(self) -> list[Turn] | None:
        """With its answer, which has ended. None if that failed, or was cancelled with no text."""
        answer, turn = self.answer, self.turn
        if not (turn and answer._has_ended):
            return None
        if answer.finish_reason == "cancelled" and not answer.text:
            return None
        answered = dataclasses.replace(
            turn,
            answer=turn.answer + answer.text,
            answer_ids=(*turn.answer_ids, *answer.token_ids),
            is_complete=answer.finish_reason == "stop",
        )
        return [*self.history[answer.dropped_turns :], answered]


class Session:
    """A conversation with a model. The arguments are the command-line options of the same names.

    Making a session checks them. The first question downloads, builds and deploys what is missing.
    A session is for one thread at a time, though `Answer.cancel` may be called from any.
    """

    @takes_options_of(ModelSettings)
    def __init__(
        self,
        model: PathLike | Model = defaults.MODEL,
        *,
        system: str | None = None,
        reporter: Reporter | None = None,
        **options: Any,
    ) -> None:
        self.system = text.system_prompt(system)
        if not isinstance(model, Model):
            model = Model(ModelSettings(model, **options), reporter)
        elif options or reporter:
            raise TypeError("A Model has its settings already.")
        self.model = model
        self._turns: list[Turn] = []
        self._latest: _Asked | None = None  # until its answer has joined the turns

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object = None, *_: object) -> None:
        if failure and self._latest:  # Ctrl-C must not wait for an answer that nobody will read
            self._latest.answer.cancel()
        self.close()

    @takes_options_of(Generation)
    def ask(
        self,
        prompt: str | Sequence[Source] = "",
        images: Sequence[Source] = (),
        *,
        split: bool = False,
        pages: PagesSource = None,
        choices: ChoicesSource | None = None,
        schema: SchemaSource | None = None,
        fields: FieldsSource | None = None,
        raw: bool = False,
        **options: Any,
    ) -> Answer:
        """Ask the next question. The answer is made as it is read, and joins the conversation.

        `prompt` can be a list of texts and pictures, which the model reads in that order. A string
        in it is always text, so give a path as a `pathlib.Path`. A `Video` can stand wherever a
        picture can.

        An earlier answer that is partly read is cancelled first, and one that nobody has begun to
        read is finished. With `raw`, the model just continues `prompt`, with no template and
        outside the conversation.
        """
        generation = Generation(**options)
        constraint = parse_constraint(choices, schema, generation.stop, fields)
        if isinstance(images, str | bytes | os.PathLike) or not isinstance(images, Sequence):
            raise InputError("`images` takes a list of pictures, also for a single one.")
        question, pictures, offsets = _taken_apart(prompt, images)
        return self.send(
            question,
            pictures,
            generation,
            constraint,
            split=split,
            pages=PageRanges.parse(pages),
            raw=raw,
            offsets=offsets,
        )

    def screen(self, *, tree: bool = False) -> Picture:
        """What the device shows now, as a picture for `ask`. The `tree` knows its switches."""
        return self.model.pictures.screen(tree=tree)

    def locate(
        self, thing: str, image: PictureSource | None = None, *, split: bool = False
    ) -> Location:
        """Where `thing` is in the picture, or else on the screen. This is no part of the turns."""
        from vlmhost.library.pointing import find  # which imports numpy

        self._settle()
        return find.locate(self.model, thing, image, split=split)

    def tap(self, location: Location) -> None:
        """Tap what was located on the screen, provided that the screen still shows it."""
        from vlmhost.library.pointing import find  # which imports numpy

        find.tap(self.model, location)

    def undo(self) -> Turn | None:
        """Take back the last turn, and return it."""
        self._settle()
        return self.turns.pop() if self.turns else None

    def clear(self) -> None:
        """Forget every turn. The system prompt stays."""
        self.turns = []

    def start(self) -> Runner:
        """Load the model now, instead of at the first question."""
        return self.model.start()

    def close(self) -> None:
        """End the runner. The conversation stays, and another question starts a new one."""
        try:
            if self._latest:
                self._latest.answer._finish_if_unread()
        finally:
            self.model.close()

    # What follows is for the commands, and no part of the public API.

    @property
    def turns(self) -> list[Turn]:
        if self._latest and (turns := self._latest.turns()):
            self._turns, self._latest = turns, None
        return self._turns

    @turns.setter
    def turns(self, turns: list[Turn]) -> None:
        self._settle()
        self._turns = turns

    def send(
        self,
        question: str,
        pictures: Sequence[Source],
        generation: Generation,
        constraint: Constraint = None,
        *,
        split: bool = False,
        pages: PageRanges = ALL_PAGES,
        raw: bool = False,
        offsets: tuple[int, ...] = (),
    ) -> Answer:
        """`ask`, for a caller that has its settings parsed."""
        offsets = offsets if question.strip() else ()
        default = question_of(constraint) or self.model.preset.prompt
        question = text.question(question, has_pictures=bool(pictures), default=default)
        if raw and (pictures or self.system):
            raise InputError("--raw takes text alone. Leave out the pictures and --system.")
        self._settle()
        if raw:
            return self._begin(Request(question, generation, constraint), [], None)

        documents = [self.model.pictures.pages(picture, pages) for picture in pictures]
        offsets = tuple(at for at, each in zip(offsets, documents, strict=False) for _ in each)
        admitted = self.model.pictures.admit(
            ((page, split) for each in documents for page in each), f"{self.system or ''}{question}"
        )
        # The print alone may decide yes or no, and then the model is never loaded.
        ahead = None if no_and_yes(constraint) or len(admitted) > 1 else self.model.encode_ahead
        attach = partial(self.model.pictures.attach, split=split, encode_ahead=ahead)
        attachments = list(map(attach, admitted))
        turn = Turn(question, tuple(map(Attachment.reused, attachments)), offsets=offsets)
        preprocess_ms = sum(attachment.preprocess_ms for attachment in attachments)
        return self._complete(list(self.turns), turn, generation, constraint, preprocess_ms)

    def resume(self, generation: Generation) -> Answer:
        """Go on with the last answer, which was cut or cancelled. The turn stays one turn."""
        self._settle()
        if not self.turns:
            raise InputError("There is no answer to continue. Ask a question first.")
        *history, last = self.turns
        if last.is_complete:
            raise InputError("The last answer is complete. Ask a question, or /retry.")
        if last.answer and not last.answer_ids:
            ids = self.model.prompts.encode_prefill(last.answer)
            last = dataclasses.replace(last, answer_ids=ids)
        return self._complete(history, last, generation)

    def messages(self, history: Sequence[Turn], turn: Turn) -> list[Message]:
        """The messages that ask `turn`'s question after `history`."""
        messages = [Message.of("system", self.system)] if self.system else []
        for each in history:
            messages += [each.question_message, Message.of("assistant", each.answer)]
        return [*messages, turn.question_message]

    def check_fits(self, turn: Turn) -> None:
        """Refuse a question that is too long even with no turns before it."""
        self.model.check_fits(self.messages([], turn))

    def _settle(self) -> None:
        """End the latest answer, so that what it has said joins the turns."""
        if latest := self._latest:
            latest.answer._finish_if_unread()
            latest.answer._cancel_and_wait()
            self._turns, self._latest = self.turns, None

    def _complete(
        self,
        history: list[Turn],
        turn: Turn,
        generation: Generation,
        constraint: Constraint = None,
        preprocess_ms: float = 0.0,
    ) -> Answer:
        """Answer `turn`, after whatever answer it has so far."""
        shown = next((each.attachments for each in [turn, *history[::-1]] if each.attachments), ())
        request = Request(
            self.messages(history, turn),
            generation,
            constraint,
            prefill_ids=turn.answer_ids,
            may_drop_turns=True,
            evidence=evidence_for(turn.question, constraint, shown, self.model.pictures.layers),
            preprocess_ms=preprocess_ms,
        )
        for wording in self.model.planner.wordings(turn.question, constraint)[-1:]:
            moved = wording.moved(turn.offsets)
            turn = dataclasses.replace(turn, question=wording.text, offsets=moved)
        return self._begin(request, history, turn)

    def _begin(self, request: Request, history: Sequence[Turn], turn: Turn | None) -> Answer:
        answer = self.model.complete(request)
        if not (request.evidence and request.evidence.is_decisive):
            self.model.load()
        self._latest = _Asked(answer, history, turn)
        return answer


def _taken_apart(
    prompt: str | Sequence[Source], images: Sequence[Source]
) -> tuple[str, list[Source], tuple[int, ...]]:
    """The text, the pictures, and each picture's offset in the text."""
    if isinstance(prompt, str):
        return prompt, list(images), ()
    if not isinstance(prompt, list | tuple):
        raise InputError(
            f"A prompt is a string, or a list of strings and pictures, not {type(prompt).__name__}."
        )
    question, pictures, offsets = "", list(images), [0] * len(images)
    for part in prompt:
        if isinstance(part, str):
            question += part
        else:
            pictures.append(part)
            offsets.append(len(question))
    return question, pictures, tuple(offsets)
