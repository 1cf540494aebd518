"""A schema's answer whose values the host converts, and checks against the page."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from vlmhost.constraints.schema import Schema
from vlmhost.fields.document import Document, Page
from vlmhost.fields.extraction import Extraction, MisfitError
from vlmhost.fields.field import Extracted
from vlmhost.inputs.pages import page_number
from vlmhost.inputs.tiles import Tile, Tiling
from vlmhost.library.completion import Completion, IsCancelled, Redraft, Update
from vlmhost.preprocess import layered
from vlmhost.prompt.builder import PromptBuilder
from vlmhost.prompt.messages import Message, Prompt
from vlmhost.protocol import Encoded, End, Scores, Token
from vlmhost.runner.lane import Lane
from vlmhost.stream import on_one_line, spelling_of


def document_of(messages: Sequence[Message]) -> Document:
    """Of the latest pictures that were given with no answer between them."""
    pictures: list[Tiling] = []
    for message in reversed(messages):
        if pictures and message.role == "assistant":
            break
        pictures[:0] = message.pictures
    pages = [Page(each.layer, page_number(each.name)) for each in layered(pictures)]
    has_others = any(each.captions for each in pictures) or (pictures and not pages)
    return Document([*pages, Page(None)] if has_others else pages)


@dataclass
class Extracting:
    """If a draft cannot be made to fit the user's schema, the model writes to that one itself."""

    prompt: Prompt
    extraction: Extraction
    generating: Callable[[Schema], Completion]
    builder: PromptBuilder
    context: int
    _ids: list[int] = field(init=False, default_factory=list)
    _unconverted: Collection[str] = field(init=False, default=())

    def __post_init__(self) -> None:
        self._schema = self.extraction.draft_schema
        self._draft = self.generating(self._schema)

    def run(self, lane: Lane, cancelled: IsCancelled, upcoming: Sequence[Tile]) -> Iterator[Update]:
        for reply in self._draft.run(lane, cancelled, upcoming):
            if isinstance(reply, Token):
                self._ids.append(reply.id)
            if not isinstance(reply, End):
                yield reply
        assert isinstance(reply, End)
        if reply.reason != "stop":
            yield reply
            return
        replies: list[Encoded | Scores | End] = []
        extracted = self._extracted(partial(self._score, lane, cancelled, replies))
        yield from (each for each in replies if isinstance(each, Encoded))
        if any(isinstance(each, End) for each in replies):
            yield replace(reply, reason="cancelled")
        elif extracted:
            yield extracted
            scoring_ms = sum(each.prefill_ms for each in replies if isinstance(each, Scores))
            yield replace(reply, prefill_ms=reply.prefill_ms + scoring_ms)
        elif self._schema is self.extraction.schema:  # the answer stays as the model wrote it
            yield reply
        else:
            self._schema, self._ids = self.extraction.schema, []
            self._draft = self.generating(self._schema)
            yield Redraft()
            yield from self.run(lane, cancelled, ())

    def _extracted(self, score: Callable[[str, Sequence[str]], list[float]]) -> Extracted | None:
        spell = on_one_line(spelling_of(self.builder.tokenizer))
        draft = b"".join(map(spell, self._ids)).decode(errors="replace")
        try:
            return self.extraction.resolve(draft, score, self._unconverted)
        except MisfitError as misfit:
            self._unconverted = misfit.names
            return None

    def _score(
        self,
        lane: Lane,
        cancelled: IsCancelled,
        replies: list[Encoded | Scores | End],
        start: str,
        values: Sequence[str],
    ) -> list[float]:
        """The runner has the prompt in its cache, and scores all values in one pass."""
        # Each is followed by a comma, since a model ends a string and its member with one token.
        answers = [self.builder.encode_answer(f" {start}{value},") for value in values]
        shared = _shared_length(answers)
        if len(self.prompt.ids) + max(map(len, answers)) < self.context:
            ids, ends = [*self.prompt.ids, *answers[0][:shared]], [a[shared:] for a in answers]
            replies += lane.score(ids, self.prompt.tiles, ends, cancelled)
            if isinstance(replies[-1], Scores):
                return list(replies[-1].values)
        return [0.0] * len(values)


def _shared_length(answers: Sequence[Sequence[int]]) -> int:
    """Of the start that they have in common, which leaves each at least one token."""
    length = min(map(len, answers)) - 1
    return next((at for at in range(length) if len({each[at] for each in answers}) > 1), length)
