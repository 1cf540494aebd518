"""A completion that thinks first.

The thoughts are a request of their own, and the answer is a second whose prompt ends with them. So
they have their own limit, and choices, schemas and stop strings apply to the answer alone.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation
from vlmhost.inputs.tiles import Tile
from vlmhost.library.completion import Completion, Generating, IsCancelled, Thought, Update
from vlmhost.modelfile.info import ModelInfo
from vlmhost.modelfile.think_block import ThinkBlock, ThinkFormat
from vlmhost.prompt.messages import Prompt
from vlmhost.protocol import End, Masker, Token
from vlmhost.runner.lane import Lane
from vlmhost.stream import Spelling

_SEED = 0  # so that a question gets the same answer every time


def sampled_thoughts(answer: Generation, form: ThinkFormat, max_tokens: int) -> Generation:
    """How thoughts are sampled: as the answer is, if the user has set a temperature."""
    thoughts = replace(answer, max_tokens=max_tokens, logprobs=None)
    if answer.temp is not None:
        return thoughts
    return replace(
        thoughts,
        temp=form.temperature,
        top_p=form.top_p if answer.top_p == 1 else answer.top_p,
        top_k=answer.top_k or form.top_k,
        seed=_SEED if answer.seed is None else answer.seed,
    )


@dataclass
class Thinking:
    prompt: Prompt  # it ends within an open think block
    generation: Generation  # of the thoughts
    block: ThinkBlock
    model: ModelInfo
    spell: Spelling
    answering: Callable[[Prompt, int], Completion]  # given its prompt, and the thoughts' length
    reporter: Reporter
    _thoughts: list[int] = field(init=False, default_factory=list)
    _thoughts_end: End = field(init=False, default=End("stop"))
    _answer: Completion | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self._thinking = Generating(self.prompt, self.generation, self._masker())

    def run(self, lane: Lane, cancelled: IsCancelled, upcoming: Sequence[Tile]) -> Iterator[Update]:
        if self._answer is None:
            yield from self._think(lane, cancelled)
            if cancelled() or self._thoughts_end.reason == "cancelled":
                yield replace(self._thoughts_end, reason="cancelled")
                return
            length = len(self._thoughts) - self._thoughts.count(self.block.end)
            self._answer = self.answering(replace(self.prompt, ids=self._closed()), length)
        for reply in self._answer.run(lane, cancelled, upcoming):
            yield _added_up(self._thoughts_end, reply) if isinstance(reply, End) else reply

    def _think(self, lane: Lane, cancelled: IsCancelled) -> Iterator[Update]:
        replies = self._thinking.run(lane, cancelled, ())
        # The task begins with the first token, since encoding a picture is a task of its own.
        while not isinstance(reply := next(replies), Token | End):
            yield reply
        with self.reporter.task("Thinking", brief=True):
            while isinstance(reply, Token):
                self._thoughts.append(reply.id)
                if reply.id != self.block.end:
                    is_cut = len(self._thoughts) == self.generation.max_tokens
                    yield Thought(self.spell(reply.id), is_cut)
                reply = next(replies)
        assert isinstance(reply, End)
        self._thoughts_end = reply

    def _closed(self) -> list[int]:
        has_ended = self._thoughts[-1:] == [self.block.end]
        ending: Sequence[int] = self.block.blank_line if has_ended else self.block.closing
        return [*self.prompt.ids, *self._thoughts, *ending]

    def _masker(self) -> Masker:
        """Ends the request right after the block, so that a recurrent state need not go back."""
        vocabulary = self.model.vocabulary
        allowed = (1 << vocabulary) - 1
        if self.model.vision:  # in the answer's prompt it would stand for a picture
            allowed ^= 1 << self.model.vision.image_token
        thinking, ending = (
            bits.to_bytes((vocabulary + 7) // 8, "little")
            for bits in (allowed, 1 << self.model.end_tokens[0])
        )
        return lambda thoughts: ending if self.block.end in thoughts[-1:] else thinking


def _added_up(thoughts: End, answer: End) -> End:
    return End(
        answer.reason,
        thoughts.cached,
        thoughts.prefill_ms + answer.prefill_ms,
        thoughts.decode_ms + answer.decode_ms,
        thoughts.decode_steps + answer.decode_steps,
        thoughts.drafted + answer.drafted,
        thoughts.accepted + answer.accepted,
    )
