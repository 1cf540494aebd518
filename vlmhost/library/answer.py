"""One answer, as a stream of text and then as a result."""

import dataclasses
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn

from vlmhost.base.errors import InputError, SchemaError, VlmhostError
from vlmhost.constraints.choice_scorer import Chosen
from vlmhost.constraints.schema import Schema
from vlmhost.fields.field import Extracted, Field
from vlmhost.library import doubts
from vlmhost.library.completion import Redraft, Thought, Update
from vlmhost.library.logprobs import TokenLogprob
from vlmhost.library.planner import AnswerPlan
from vlmhost.library.request import Request
from vlmhost.library.supervisor import Shared, Started, Supervisor
from vlmhost.library.ticket import Ticket
from vlmhost.preprocess import sources_of
from vlmhost.protocol import Encoded, End, Token

_LOOP_CHECK_EVERY = 64  # tokens


@dataclass
class Timings:
    load_ms: float = 0.0
    preprocess_ms: float = 0.0
    vision_ms: float = 0.0
    prefill_ms: float = 0.0
    ttft_ms: float = 0.0  # preprocessing included, loading not
    decode_tok_s: float = 0.0
    total_ms: float = 0.0  # loading included


@dataclass(kw_only=True)
class Record:
    """The fields of `--json`, in their order."""

    text: str = ""
    token_ids: list[int] = field(default_factory=list)
    finish_reason: str = "cancelled"
    prompt_tokens: int
    cached_tokens: int = 0
    model: str
    weights: str
    device: str
    backend: dict[str, str] = field(default_factory=dict)
    timings: Timings
    probabilities: dict[str, float] | None = None  # only with choices
    reason: str | None = None  # only for yes or no about a screen
    schema_error: str | None = None  # only if the answer does not fit its schema
    fields: dict[str, Field] | None = None  # only if it does
    flags: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    thinking: str | None = None  # these two only if the model thought
    thinking_tokens: int | None = None
    concurrency: float | None = None  # only if it shared the device, and so its timings
    logprobs: list[TokenLogprob] | None = None  # only if they were asked for


class Answer:
    """Iterate over it for the text as it comes. Reading a property waits for all of it."""

    def __init__(
        self, request: Request, plan: AnswerPlan, supervisor: Supervisor, ticket: Ticket
    ) -> None:
        self._request = request
        self._plan = plan
        self._record = Record(
            prompt_tokens=len(plan.prompt.ids),
            model=plan.model.name,
            weights=plan.model.weights,
            device=supervisor.first_device,
            timings=Timings(preprocess_ms=request.preprocess_ms + plan.planning_ms),
            flags=[*plan.prompt.doubts, *[doubts.DROPPED_TURNS] * bool(plan.dropped_turns)],
            sources=[*sources_of(plan.prompt.pictures), "model"],
            logprobs=[] if plan.spell_logprobs else None,
        )
        self._schema = request.constraint if isinstance(request.constraint, Schema) else None
        self._parsed: Any = None
        self._pieces: list[str] = []
        self._written: list[str] = []  # the same, but for what is held back
        self._is_held_back = bool(plan.extraction and plan.extraction.may_change)
        self._is_runaway = False
        self._is_unread = True
        self._has_ended = False  # without a failure
        self._failure: Exception | None = None
        self._reading = threading.RLock()
        self._work = self._run(supervisor, ticket)

    def __iter__(self) -> Iterator[str]:
        shown = 0
        while shown < len(self._pieces) or self._advance():
            shown += 1
            yield self._pieces[shown - 1]

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> NoReturn:
        """Otherwise `assert answer` would pass whatever the model said."""
        raise TypeError(
            'An Answer is neither true nor false. Compare its text, as in `answer.text == "yes"`.'
        )

    def cancel(self) -> None:
        """End the answer where it is. This may be called from any thread or signal handler."""
        self._request.cancel_token.cancel()

    def wait(self) -> None:
        """Let the answer run to its end."""
        self._finished()

    @property
    def text(self) -> str:
        return self._finished().text

    @property
    def token_ids(self) -> list[int]:
        """Without the end token."""
        return self._finished().token_ids

    @property
    def finish_reason(self) -> str:
        """`stop`, `length` or `cancelled`."""
        return self._finished().finish_reason

    @property
    def probabilities(self) -> dict[str, float] | None:
        """With choices, the share of each. They sum to 1, however poorly all of them fit."""
        return self._finished().probabilities

    @property
    def reason(self) -> str | None:
        """For yes or no about a screen, what decided, or why it has the flag `cannot_tell`."""
        return self._finished().reason

    @property
    def logprobs(self) -> list[TokenLogprob] | None:
        """One for each of `token_ids`. None unless they were asked for."""
        return self._finished().logprobs

    @property
    def logprobs_so_far(self) -> Sequence[TokenLogprob]:
        """Those of the tokens that have been read. This alone does not wait."""
        return self._record.logprobs or ()

    @property
    def schema_error(self) -> str | None:
        """Why the answer does not fit its schema. None if it does, or if there is no schema."""
        return self._finished().schema_error

    @property
    def parsed(self) -> Any:
        """The JSON's value, or the pydantic model's instance. Raises SchemaError if invalid."""
        if self._schema is None:
            raise InputError("Only an answer with a schema can be parsed. Give `schema` to `ask`.")
        if self.schema_error:
            raise SchemaError(self.schema_error)
        return self._parsed

    @property
    def fields(self) -> dict[str, Field]:
        """With a schema, each value by its path, as in `total` or `items[0].price`."""
        return self._finished().fields or {}

    @property
    def flags(self) -> list[str]:
        """Every reason to doubt it, such as `cut`, `loop`, `blank_picture` or `dropped_turns`."""
        return self._finished().flags

    @property
    def sources(self) -> list[str]:
        """What it rests on: the `model`, and any print that came from `pdf`, `tree` or `ocr`."""
        return self._finished().sources

    @property
    def dropped_turns(self) -> int:
        """How many of the conversation's oldest turns had to leave the full context."""
        return self._plan.dropped_turns

    @property
    def thinking(self) -> str | None:
        """What the model thought before it answered. None if it did not think."""
        return self._finished().thinking

    @property
    def thinking_tokens(self) -> int:
        return self._finished().thinking_tokens or 0

    @property
    def prompt_tokens(self) -> int:
        return self._finished().prompt_tokens

    @property
    def cached_tokens(self) -> int:
        """How many of the prompt's tokens the runner had computed already."""
        return self._finished().cached_tokens

    @property
    def timings(self) -> Timings:
        return self._finished().timings

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        fields = dataclasses.asdict(self._finished())
        fields["timings"] = {name: round(value, 1) for name, value in fields["timings"].items()}
        if self._record.fields is not None:
            fields["fields"] = {path: each.to_dict() for path, each in self.fields.items()}
        if self._record.logprobs is not None:
            fields["logprobs"] = [each.to_dict() for each in self._record.logprobs]
        return {name: value for name, value in fields.items() if value is not None}

    def _cancel_and_wait(self) -> None:
        """Cancel, and leave the runner ready for the next question."""
        self.cancel()
        if self._failure is None:
            self._finished()

    def _finish_if_unread(self) -> None:
        """A failure is kept for whoever reads the answer."""
        if self._is_unread:
            with suppress(VlmhostError):
                self._finished()

    def _abandon(self) -> None:
        """Give up its lane without waiting for the runner."""
        self.cancel()
        if self._reading.acquire(blocking=False):  # otherwise its reader notices the cancel
            try:
                self._work.close()
            finally:
                self._reading.release()

    def _finished(self) -> Record:
        while self._advance():
            pass
        self._record.text = "".join(self._pieces)
        return self._record

    def _advance(self) -> bool:
        """Get one more piece of text, unless the answer has ended."""
        self._is_unread = False
        with self._reading:
            if self._failure is not None:
                raise self._failure
            try:
                return any(self._work)
            except Exception as failure:
                self._failure = failure
                raise

    def _run(self, supervisor: Supervisor, ticket: Ticket) -> Generator[bool, None, None]:
        """Yields whether each step added a piece."""
        record, timings, stream = self._record, self._record.timings, self._plan.stream
        began = time.perf_counter()
        end, was_ahead = End("cancelled"), False
        thoughts: list[bytes] = []

        def elapsed_ms() -> float:
            return timings.preprocess_ms + (time.perf_counter() - began) * 1000

        with closing(self._replies(supervisor, ticket)) as replies:
            for reply in replies:
                if isinstance(reply, Started):
                    record.device, record.backend = reply.device, reply.backend
                    timings.load_ms += reply.load_ms
                    began = began if timings.ttft_ms else time.perf_counter()
                    continue
                if isinstance(reply, Shared):
                    record.concurrency = reply.concurrency
                    continue
                if isinstance(reply, Encoded):
                    timings.vision_ms += reply.vision_ms
                    continue
                timings.ttft_ms = timings.ttft_ms or elapsed_ms()
                if isinstance(reply, End):
                    end = reply
                elif self._is_unwanted():
                    was_ahead = True  # the runner, which had not yet heard
                elif isinstance(reply, Thought):
                    thoughts.append(reply.spelling)
                    record.flags += [doubts.CUT_THINKING] * reply.is_cut
                elif isinstance(reply, Chosen):
                    yield self._add_choice(reply)
                elif isinstance(reply, Redraft):
                    self._forget_tokens()
                elif isinstance(reply, Extracted):
                    self._written, record.fields = [reply.text], reply.fields
                else:
                    yield self._add_token(reply)

        added = self._add("".join(self._written) * self._is_held_back + stream.finish())
        record.backend = dict(record.backend)  # as it is now: the runner's own may yet change
        if thoughts:
            record.thinking = b"".join(thoughts).decode(errors="replace").strip()
            record.thinking_tokens = len(thoughts)
        record.cached_tokens = end.cached
        timings.prefill_ms = end.prefill_ms
        timings.decode_tok_s = end.decode_steps / end.decode_ms * 1000 if end.decode_ms else 0.0
        timings.total_ms = timings.load_ms + elapsed_ms()
        self._judge("cancelled" if was_ahead else end.reason)
        self._has_ended = True
        yield added

    def _replies(
        self, supervisor: Supervisor, ticket: Ticket
    ) -> Generator[Started | Shared | Update, None, None]:
        weighing = self._plan.weighing
        if weighing and (source := weighing.evidence.source):
            self._record.sources = [source]
            yield weighing.choose(None)[0]
            yield End("stop")
        else:
            yield from supervisor.run(self._plan, ticket, self._is_unwanted)

    def _add_choice(self, chosen: Chosen) -> bool:
        record = self._record
        if self._plan.weighing:
            chosen, weighed = self._plan.weighing.choose(chosen)
            record.reason = weighed.reason
            record.flags += [doubts.CANNOT_TELL] * (not weighed.holds_up)
        record.token_ids, record.probabilities = list(chosen.token_ids), chosen.probabilities
        return self._add(chosen.text)

    def _is_unwanted(self) -> bool:
        has_stopped = self._plan.stream.stopped or self._is_runaway
        return has_stopped or self._request.cancel_token.is_cancelled()

    def _add_token(self, token: Token) -> bool:
        record, plan = self._record, self._plan
        record.token_ids.append(token.id)
        if plan.spell_logprobs and record.logprobs is not None:
            record.logprobs.append(TokenLogprob.of(token, plan.spell_logprobs))
        self._written.append(piece := plan.stream.push(token.id))
        if len(record.token_ids) % _LOOP_CHECK_EVERY == 0 and not plan.stream.stopped:
            self._is_runaway = plan.is_runaway("".join(self._written))
        return not self._is_held_back and self._add(piece)

    def _forget_tokens(self) -> None:
        self._written, self._record.token_ids = [], []
        if self._record.logprobs:
            self._record.logprobs = []

    def _judge(self, runners_reason: str) -> None:
        """Say why it ended, what is doubtful about it, and whether it fits its schema."""
        record, text = self._record, "".join(self._pieces)
        if self._is_runaway:
            record.finish_reason = "length"
        elif self._plan.stream.stopped or runners_reason == "stop":
            record.finish_reason = "stop"
        elif runners_reason != "cancelled":
            record.finish_reason = "length"
        record.flags += (
            [doubts.LOOP] if self._is_runaway else doubts.flags_of(text, record.finish_reason)
        )
        if self._schema and self._is_runaway:
            record.schema_error = (
                "The answer began to repeat itself, and was stopped. Set maxLength and maxItems."
            )
        elif self._schema:
            try:
                self._parsed = self._schema.parse(text, record.finish_reason)
            except SchemaError as error:
                record.schema_error = str(error)
        if record.schema_error:
            record.fields = None
        elif extraction := self._plan.extraction:
            record.fields = record.fields or extraction.describe(text)
            flags = (flag for each in record.fields.values() for flag in each.flags)
            record.flags += dict.fromkeys(flags)

    def _add(self, piece: str) -> bool:
        if piece:
            self._pieces.append(piece)
        return bool(piece)
