"""The defaults that a model needs in place of the general ones."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vlmhost.base import defaults, loops
from vlmhost.base.settings import Generation

if TYPE_CHECKING:
    from vlmhost.constraints.choices import Choices, Wording
    from vlmhost.modelfile.info import ModelInfo


@dataclass(frozen=True)
class Preset:
    prompt: str = defaults.PROMPT  # for a picture that comes without a question
    max_tokens: int = defaults.MAX_TOKENS
    always_split: bool = False
    always_special_tokens: bool = False
    takes_print: bool = True  # whether a picture's text layer joins the prompt
    is_runaway: Callable[[str], bool] = loops.is_runaway  # whether a text is sure to be a loop
    wordings: "Callable[[str, Choices, ModelInfo], list[Wording]] | None" = None  # of choices

    def applied_to(self, generation: Generation, *, is_structured: bool = False) -> Generation:
        """A `max_tokens` that the user gave stays. JSON or a call that is cut is of no use."""
        is_given = not isinstance(generation.max_tokens, defaults.Unset)
        default = defaults.UNLIMITED if is_structured else self.max_tokens
        return dataclasses.replace(
            generation,
            max_tokens=generation.max_tokens if is_given else default,
            special_tokens=generation.special_tokens or self.always_special_tokens,
        )
