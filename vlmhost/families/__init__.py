"""Model families. Each folder here is one, and is found by being here. See family.py."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from vlmhost.base.errors import InputError, ModelError

if TYPE_CHECKING:
    from vlmhost.families.checkpoint import Checkpoint
    from vlmhost.families.family import Family
    from vlmhost.families.pointing_format import PointingFormat
    from vlmhost.modelfile.info import ModelInfo
    from vlmhost.prompt.builder import PromptBuilder


@cache
def all_families() -> list["Family"]:
    found = pkgutil.iter_modules(__path__, f"{__name__}.")
    return [import_module(each.name).FAMILY for each in found if each.ispkg]


def by_model_type() -> dict[str, "Family"]:
    return {name: family for family in all_families() for name in family.model_types}


def family_of(checkpoint: "Checkpoint") -> "Family":
    """Refuses a checkpoint that no family can convert."""
    config = checkpoint.json("config.json")
    if not config:
        raise InputError(
            f"{checkpoint.name} has no config.json. Name a transformers checkpoint's folder."
        )
    known = by_model_type()
    if checkpoint.model_type not in known:
        raise checkpoint.refusal(
            f"its architecture, {checkpoint.model_type}, is not supported. The supported ones are "
            f"{', '.join(known)}, and `vlmhost models` lists some models"
        )
    if "quantization_config" in config:
        raise checkpoint.refusal("it has a quantization_config. Use the unquantised checkpoint")
    return known[checkpoint.model_type]


def family_with_tiling(scheme: str) -> "Family":
    for family in all_families():
        if family.tiling == scheme:
            return family
    raise ModelError(
        f"This model preprocesses pictures by the unknown scheme {scheme}. "
        "Upgrade vlmhost, or convert the model again."
    )


def pointing_format(model: "ModelInfo") -> "PointingFormat":
    """Refuses a model that cannot point."""
    scheme = model.metadata.get("vision.pointing")
    if scheme is None:
        raise InputError(why_not_pointing(model.name))
    for family in all_families():
        if family.pointing == scheme:
            return family.pointing_format
    raise ModelError(f"{model.name} points by the unknown scheme {scheme}. Upgrade vlmhost.")


def why_not_pointing(name: str) -> str:
    aliases = (each for family in in_listed_order() for each in family.aliases.items())
    able = [other for other, alias in aliases if "pointing" in alias.good_for]
    return (
        f"{name} was not trained to point at things. Give --model one that was: {', '.join(able)}."
    )


def in_listed_order() -> list["Family"]:
    return sorted(all_families(), key=lambda family: family.rank)


def prompt_builder(model: "ModelInfo") -> "PromptBuilder":
    """One that recognises every family's thoughts and calls."""
    from vlmhost.prompt.builder import PromptBuilder

    thoughts = [family.thoughts for family in all_families() if family.thoughts]
    calls = [family.calls for family in all_families() if family.calls]
    return PromptBuilder(model, thoughts, calls)
