"""The defaults that a model needs in place of the general ones."""

import dataclasses
from dataclasses import dataclass

from vlmhost.base import defaults
from vlmhost.base.settings import Generation
from vlmhost.modelfile.info import ModelInfo

_MEASURED_TOWER = ("grid", 12, 768)  # its tiling, layers and width


@dataclass(frozen=True)
class Preset:
    prompt: str = defaults.PROMPT  # for a picture that comes without a question
    max_tokens: int = defaults.MAX_TOKENS
    always_split: bool = False
    always_special_tokens: bool = False

    def applied_to(self, generation: Generation, *, is_structured: bool = False) -> Generation:
        """A `max_tokens` that the user gave stays. JSON or a call that is cut is of no use."""
        is_given = not isinstance(generation.max_tokens, defaults.Unset)
        default = defaults.UNLIMITED if is_structured else self.max_tokens
        return dataclasses.replace(
            generation,
            max_tokens=generation.max_tokens if is_given else default,
            special_tokens=generation.special_tokens or self.always_special_tokens,
        )


# Such a model loops on a page that is not split, and its tags are all that separates table cells.
DOCTAGS = Preset(
    "Convert this page to docling.",
    defaults.READING_TOKENS,
    always_split=True,
    always_special_tokens=True,
)


def preset_of(info: ModelInfo) -> Preset:
    """By its vocabulary and not its name, so that it holds for a fine-tune or a converted file."""
    return DOCTAGS if info.has_vision and '"<doctag>"' in info.text.tokenizer else Preset()


def precision_of(info: ModelInfo) -> str:
    """`low` gives a vision tower one scale a token, which large outliers can ruin.

    So it is the default only where its loss was measured on real weights: for SigLIP base under
    SmolVLM's tiling, as in the 256M, the 500M and granite-docling.
    """
    if not info.has_vision:
        return "low"
    shape = (info.preprocessing.scheme, *map(info.metadata.get, ("vision.layers", "vision.width")))
    return "low" if shape == _MEASURED_TOWER else "normal"
