"""One request to the runner, in a form that can be sent again if the runner fails."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from vlmhost.base.settings import Generation
from vlmhost.constraints.choice_scorer import ChoiceScorer, Chosen
from vlmhost.fields.field import Extracted
from vlmhost.inputs.tiles import Tile
from vlmhost.prompt.messages import Prompt
from vlmhost.protocol import Encoded, End, Masker, Prediction, Scores, Token
from vlmhost.runner.lane import Lane


@dataclass(frozen=True)
class Thought:
    """A token of what the model thinks before it answers."""

    spelling: bytes
    is_cut: bool  # the thoughts have reached their limit with it


@dataclass(frozen=True)
class Redraft:
    """The tokens so far, which were held back, are void. The model begins again."""


Update = Encoded | Thought | Token | Redraft | Extracted | Chosen | End
"""What a completion makes of the runner's replies."""

IsCancelled = Callable[[], bool]


class Completion(Protocol):
    def run(self, lane: Lane, cancelled: IsCancelled, upcoming: Sequence[Tile]) -> Iterator[Update]:
        """Yield the replies, up to an End. Another run yields no token a second time.

        The `upcoming` tiles, of the lane's next request, travel meanwhile.
        """


@dataclass
class Generating:
    prompt: Prompt
    generation: Generation
    masker: Masker | None  # with a schema
    prediction: Prediction = ()
    _tokens: list[int] = field(init=False, default_factory=list)

    def run(self, lane: Lane, cancelled: IsCancelled, upcoming: Sequence[Tile]) -> Iterator[Update]:
        repeated = len(self._tokens)
        for reply in lane.turn(
            self.prompt.ids,
            self.prompt.tiles,
            self.generation,
            cancelled,
            mask=self._replay_masker(lane.hello.vocabulary) if repeated else self.masker,
            drafts=True,
            prediction=self.prediction,
            ahead=upcoming,
        ):
            if isinstance(reply, Token):
                if repeated:
                    repeated -= 1
                    continue
                self._tokens.append(reply.id)
            yield reply

    def _replay_masker(self, vocabulary: int) -> Masker:
        """Forces the tokens that an earlier run gave, since the caller may have shown them.

        Putting them in the prompt would do that too, but a seeded sampler would lose its place.
        """
        forced = tuple(self._tokens)
        anything = b"\xff" * ((vocabulary + 7) // 8)

        def mask(answer: Sequence[int]) -> bytes:
            if len(answer) < len(forced):
                return (1 << forced[len(answer)]).to_bytes(len(anything), "little")
            return self.masker(answer) if self.masker else anything

        return mask


@dataclass
class Choosing:
    prompts: Sequence[Prompt]  # one for each wording; the runner prefills what they share once
    scorer: ChoiceScorer

    def run(self, lane: Lane, cancelled: IsCancelled, upcoming: Sequence[Tile]) -> Iterator[Update]:
        scored: list[Scores] = []
        for prompt in self.prompts:
            ahead = upcoming if prompt is self.prompts[-1] else ()
            for reply in lane.score(
                prompt.ids,
                prompt.tiles,
                self.scorer.answers,
                cancelled,
                margin=self.scorer.margin,
                ahead=ahead,
            ):
                if isinstance(reply, Scores):
                    scored.append(reply)
                    continue
                yield reply
                if isinstance(reply, End):  # cancelled
                    return
        yield self.scorer.choose([each.values for each in scored])
        yield End("stop", scored[0].cached, sum(each.prefill_ms for each in scored))
