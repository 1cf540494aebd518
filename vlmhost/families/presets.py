"""Chooses a model's defaults among those that the families declare.

The choice goes by what the model file holds and not by its name, so that it holds for a fine-tune.
"""

from vlmhost.constraints.choices import Choices, Wording
from vlmhost.families import all_families
from vlmhost.families.preset import Preset
from vlmhost.modelfile.info import ModelInfo


def preset_of(info: ModelInfo) -> Preset:
    return next(filter(None, (family.preset_of(info) for family in all_families())), Preset())


def wordings_of(question: str, choices: Choices, info: ModelInfo) -> list[Wording]:
    """A model whose preset has no wordings gets those of the default model's family."""
    from vlmhost.families.smolvlm.choice_wording import wordings

    return (preset_of(info).wordings or wordings)(question, choices, info)


def precision_of(info: ModelInfo) -> str:
    """`low` gives a vision tower one scale a token, which large outliers can ruin.

    So it is the default only for a tower whose loss was measured on real weights.
    """
    if not info.has_vision:
        return "low"
    tower = info.metadata["vision.layers"], info.metadata.get("vision.width")
    is_measured = any(
        family.tiling == info.preprocessing.scheme and tower in family.low_precision_towers
        for family in all_families()
    )
    return "low" if is_measured else "normal"
