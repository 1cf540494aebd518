"""Gathers the tables of one model, or else the reason why it can have none."""

import numpy as np
from PIL import Image

from vlmhost.base.errors import InputError, ModelError
from vlmhost.convert.standalone import template, tokenizer
from vlmhost.convert.standalone.tables import InexpressibleError, Tables
from vlmhost.families import family_with_tiling, prompt_builder
from vlmhost.families.presets import precision_of, preset_of
from vlmhost.families.smolvlm.choice_wording import follows_instructions
from vlmhost.modelfile.info import ModelInfo

VERSION = 1
_FILTERS = ("lanczos", "bilinear", "bicubic")


def tables_of(model: ModelInfo) -> Tables:
    version = Tables({"standalone.version": VERSION})
    try:
        pictures, grids = _pictures(model) if model.has_vision else (Tables(), [])
        builder = prompt_builder(model)
        prompts = template.tables_of(model, builder, grids)
        return (
            version | _preset(model) | pictures | prompts | tokenizer.tables_of(builder.tokenizer)
        )
    except InexpressibleError as error:
        return version | Tables({"standalone.refusal": str(error)})
    except (InputError, ModelError):  # the host says more, when it meets the same
        return version | Tables({"standalone.refusal": "its chat template or tokenizer fails"})


def _preset(model: ModelInfo) -> Tables:
    preset = preset_of(model)
    if preset.wordings:
        raise InexpressibleError("its family puts choices in its own words")
    return Tables(
        {
            "standalone.question": preset.prompt,
            "standalone.max_tokens": int(preset.max_tokens),
            "standalone.precision": precision_of(model),
            "standalone.always_split": int(preset.always_split),
            "standalone.special_tokens": int(preset.always_special_tokens),
            "standalone.follows_instructions": int(follows_instructions(model)),
        }
    )


def _pictures(model: ModelInfo) -> tuple[Tables, list[template.Grid]]:
    """With each grid that a picture can be split into."""
    settings = model.preprocessing
    family = family_with_tiling(settings.scheme)
    if not family.runner_tiling:
        raise InexpressibleError(f"the runner cannot tile pictures as {family.name} does")
    filter = Image.Resampling(settings.resample).name.lower()
    if filter not in _FILTERS:
        raise InexpressibleError(f"the runner lacks the {filter} filter for its pictures")
    keys, grids = family.runner_tiling(settings)
    levels = np.array(settings.levels, np.float32)
    return Tables({**keys, "image.filter": filter}, {"image.levels": levels}), [(0, 0), *grids]
