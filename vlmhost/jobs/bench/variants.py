"""From --vary, and a repeated -m or --weights, to the settings of each combination."""

import csv
import dataclasses
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vlmhost.base.errors import InputError
from vlmhost.base.options import Option, options_of
from vlmhost.base.settings import ModelSettings

_NAMES = "model weights backend threads precision image-tokens gpu serial runner"
_MAX_VARIANTS = 64


@dataclass(frozen=True)
class Variant:
    settings: ModelSettings
    varied: dict[str, Any]  # the values that set it apart, by their fields' names


def variants(chosen: Sequence[ModelSettings], arguments: Sequence[str]) -> list[Variant]:
    """Each argument is OPTION=A,B,... The chosen settings differ only in model and weights."""
    settings = chosen[0]
    values: dict[str, dict[Any, None]] = {}
    for name in ("model", "weights"):
        if len(repeated := dict.fromkeys(getattr(each, name) for each in chosen)) > 1:
            values[name] = repeated
    for argument in arguments:
        option, given = _parse(argument)
        if any(getattr(each, option.name) != option.default for each in chosen):
            raise InputError(f"The {option.label} is both set and varied. Give only --vary.")
        values.setdefault(option.name, {}).update(dict.fromkeys(given))
    if settings.local and "serial" in values:
        raise InputError("With --local no device is measured. Leave it out, or --vary serial.")
    if (count := math.prod(map(len, values.values()))) > _MAX_VARIANTS:
        raise InputError(
            f"That makes {count} combinations, and the limit is {_MAX_VARIANTS}. Vary less."
        )
    combinations = (
        dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())
    )
    return [Variant(dataclasses.replace(settings, **each), each) for each in combinations]


def _parse(argument: str) -> tuple[Option, list[Any]]:
    options = {each.label: each for each in options_of(ModelSettings)}
    name, _, listed = argument.partition("=")
    if name not in _NAMES.split():
        raise InputError(f"--vary takes one of {', '.join(_NAMES.split())}, not {name}.")
    option = options[name]
    try:
        texts = next(csv.reader([listed], skipinitialspace=True))
        if texts and all(texts):
            return option, [option.value_type(text) for text in texts]
    except (ValueError, csv.Error):
        pass
    kind = "whole numbers" if option.value_type is int else "values"
    raise InputError(f"Cannot use --vary {argument}. Write {name}=A,B with {kind} between commas.")
