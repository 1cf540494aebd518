"""With --fields, all the pages of a document are one question."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vlmhost.inputs.doubts import DROPPED_PAGES
from vlmhost.inputs.tiles import Tiling
from vlmhost.text_layer.yes_no.evidence import Evidence

# Each may need OCR. An invoice has its sender and date at the start, and its total at the end.
MAX_PAGES = 10


@dataclass(frozen=True)
class Shown:
    """What the model is shown of one file."""

    tilings: Sequence[Tiling]
    about: dict[str, Any] = field(default_factory=dict)  # for the record
    evidence: Mapping[str, Evidence | None] = field(default_factory=dict)  # for each question


def shown_pages(numbers: Sequence[int], tile: Callable[[int], Tiling], context: int) -> Shown:
    """Of a long document, the first and the last ones. Half the context is left for their print."""
    first_and_last = (
        each for pair in zip(numbers, reversed(numbers), strict=True) for each in pair
    )
    tilings: dict[int, Tiling] = {}
    for number in list(dict.fromkeys(first_and_last))[:MAX_PAGES]:
        tiling = tile(number)
        if tilings and sum(each.tokens for each in [*tilings.values(), tiling]) > context // 2:
            break
        tilings[number] = tiling
    kept = [number for number in numbers if number in tilings]
    if len(kept) < len(numbers):
        tilings[kept[-1]] = tilings[kept[-1]].with_doubts(DROPPED_PAGES)
    return Shown([tilings[number] for number in kept], {"pages": kept})
