"""One answer, as a stream of text and then as a result."""

import dataclasses
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from vlmhost.base.errors import InputError, SchemaError, VlmhostError
from vlmhost.constraints.choice_scorer import Chosen
from vlmhost.constraints.schema import Schema
from vlmhost.library.completion import IsCancelled, Reply, Thought
from vlmhost.library.doubts import CUT_THINKING, flags_of
from vlmhost.library.logprobs import TokenLogprob
from vlmhost.protocol import Encoded, End
from vlmhost.stream import Spelling, TextStream


@dataclass(frozen=True)
class Loaded:
    """A runner is ready for the request. This comes again if it has to be replaced."""

    backend: dict[str, str]
    load_ms: float


@dataclass(frozen=True)
class Shared:
    """Other requests were under way beside this one."""

    concurrency: float  # their mean number, with this one


Replies = Callable[[IsCancelled], Generator[Loaded | Shared | Reply, None, None]]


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
    backend: dict[str, str]
    timings: Timings
    probabilities: dict[str, float] | None = None  # only with choices
    schema_error: str | None = None  # only if the answer does not fit its schema
    flags: list[str] = field(default_factory=list)
    thinking: str | None = None  # these two only if the model thought
    thinking_tokens: int | None = None
    concurrency: float | None = None  # only if it shared the device, and so its timings
    logprobs: list[TokenLogprob] | None = None  # only if they were asked for


class Answer:
    """Iterate over it for the text as it comes. Reading a property waits for all of it."""

    def __init__(
        self,
        replies: Replies,
        stream: TextStream,
        record: Record,
        conclude: Callable[[str, bool], None],
        schema: Schema | None = None,
        spell: Spelling | None = None,
    ) -> None:
        """`conclude` gets the text and whether it was cancelled, unless the answer fails.

        With `spell`, which names their tokens, the record gets logprobs.
        """
        self._spell = spell
        record.logprobs = [] if spell else None
        self._record = record
        self._conclude = conclude
        self._schema = schema
        self._parsed: Any = None
        self._pieces: list[str] = []
        self._cancelled = False
        self._is_unread = True
        self._failure: Exception | None = None
        self._reading = threading.RLock()
        self._work = self._run(replies, stream)

    def __iter__(self) -> Iterator[str]:
        shown = 0
        while shown < len(self._pieces) or self._advance():
            shown += 1
            yield self._pieces[shown - 1]

    def __str__(self) -> str:
        return self.text

    def cancel(self) -> None:
        """End the answer where it is. This may be called from any thread or signal handler."""
        self._cancelled = True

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
    def flags(self) -> list[str]:
        """Reasons to doubt it: `cut`, `cut_thinking`, `loop`, `empty` and `blank_picture`."""
        return self._finished().flags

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
        """Stop without a word to the runner, which is about to be ended."""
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

    def _run(self, replies: Replies, stream: TextStream) -> Generator[bool, None, None]:
        """Yields whether each step added a piece."""
        record, timings = self._record, self._record.timings
        began = time.perf_counter()
        end, cut = End("cancelled"), False
        thoughts: list[bytes] = []

        def elapsed_ms() -> float:
            return timings.preprocess_ms + (time.perf_counter() - began) * 1000

        def unwanted() -> bool:
            return self._cancelled or stream.stopped

        with closing(replies(unwanted)) as coming:
            for reply in () if unwanted() else coming:
                if isinstance(reply, Loaded):
                    record.backend = reply.backend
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
                elif unwanted():
                    cut = True  # the runner was ahead of us
                elif isinstance(reply, Thought):
                    thoughts.append(reply.spelling)
                    record.flags += [CUT_THINKING] * reply.is_cut
                elif isinstance(reply, Chosen):
                    record.token_ids = list(reply.token_ids)
                    record.probabilities = reply.probabilities
                    yield self._add(reply.text)
                else:
                    record.token_ids.append(reply.id)
                    if self._spell and record.logprobs is not None:
                        record.logprobs.append(TokenLogprob.of(reply, self._spell))
                    yield self._add(stream.push(reply.id))

        cancelled = (cut or end.reason == "cancelled") and not stream.stopped
        added = self._add(stream.finish())
        if not cancelled:
            record.finish_reason = "stop" if stream.stopped or end.reason == "stop" else "length"
        record.backend = dict(record.backend)  # as it is now: the runner's own may yet change
        record.flags += flags_of("".join(self._pieces), record.finish_reason)
        if thoughts:
            record.thinking = b"".join(thoughts).decode(errors="replace").strip()
            record.thinking_tokens = len(thoughts)
        record.cached_tokens = end.cached
        timings.prefill_ms = end.prefill_ms
        timings.decode_tok_s = end.decode_steps / end.decode_ms * 1000 if end.decode_ms else 0.0
        timings.total_ms = timings.load_ms + elapsed_ms()
        self._conclude("".join(self._pieces), cancelled)
        if self._schema:
            try:
                self._parsed = self._schema.parse("".join(self._pieces), record.finish_reason)
            except SchemaError as error:
                record.schema_error = str(error)
        yield added

    def _add(self, piece: str) -> bool:
        if piece:
            self._pieces.append(piece)
        return bool(piece)
