"""What is known about a yes-or-no question before the model is asked, and how its answer counts."""

import math
from dataclasses import dataclass

from vlmhost.text_layer.layer import Source

# The log-odds of yes between which no answer holds up. They were tuned for SmolVLM2-500M with
# bench/screen_questions.py. Asking the opposite too, other wordings and a close look did not help.
_MOST_FOR_NO, _LEAST_FOR_YES = -0.9, 0.4
_CERTAIN = 20.0


@dataclass(frozen=True)
class Weighed:
    is_yes: bool
    probability: float  # of yes
    holds_up: bool
    reason: str


@dataclass(frozen=True)
class Evidence:
    reason: str
    answer: bool | None = None  # if the layer decides, so that no model is asked
    source: Source | None = None  # of that answer
    lean: float = 0.0  # what it adds to the model's log-odds of yes
    excludes: tuple[bool, ...] = ()  # the answers that cannot hold up, however sure the model is

    @property
    def is_decisive(self) -> bool:
        return self.answer is not None

    def weigh(self, probability: float) -> Weighed:
        """`probability` is the model's, of yes."""
        if self.answer is not None:
            return Weighed(self.answer, float(self.answer), True, self.reason)
        floor = math.exp(-_CERTAIN)
        odds = math.log(max(probability, floor) / max(1 - probability, floor)) + self.lean
        is_yes = odds > 0
        model = f"the model gives yes {probability:.0%}"
        return Weighed(
            is_yes,
            1 / (1 + math.exp(-odds)),
            not _MOST_FOR_NO < odds < _LEAST_FOR_YES and is_yes not in self.excludes,
            f"{model}, and {self.reason}",
        )
