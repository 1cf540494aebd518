"""Picks one of the page's candidates, by its evidence and by how likely the model finds it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from vlmhost.fields.candidate import Candidate
from vlmhost.fields.folding import squeeze

Likelihoods = Callable[[Sequence[Candidate]], Sequence[float]]
"""The model's log-probability of each."""

# Tuned with SmolVLM2-500M on receipts 000 to 199 of SROIE. A small model can be sure and wrong, so
# its say has a limit. That is lower for a text, where it favours the first line and short ones.
_MODEL_WEIGHT = 0.5
_MODEL_LIMIT, _MODEL_LIMIT_FOR_TEXT = 3.0, 1.0
_CLOSE = 1.5
_MOST_SCORED = 5


class Choice(NamedTuple):
    winner: Candidate
    close: tuple[Candidate, ...] = ()


def choose(
    candidates: Sequence[Candidate], written: Candidate | None, likelihoods: Likelihoods
) -> Choice:
    """`written` is the one that the model wrote, which is scored even if others crowd it out."""
    ranked = sorted(candidates, key=lambda each: (-each.evidence, each is not written))
    limit = _MODEL_LIMIT_FOR_TEXT if isinstance(ranked[0].value, str) else _MODEL_LIMIT
    reach = ranked[0].evidence - limit - _CLOSE
    rivals = [
        each
        for place, each in enumerate(ranked)
        if each.evidence > reach and (place < _MOST_SCORED or each is written)
    ]
    if len(rivals) == 1:
        return Choice(rivals[0])
    logs = likelihoods(rivals)
    scores = {
        each: each.evidence + max(_MODEL_WEIGHT * (log - max(logs)), -limit)
        for each, log in zip(rivals, logs, strict=True)
    }
    winner, *others = sorted(rivals, key=lambda each: -scores[each])
    close = (each for each in others if scores[winner] - scores[each] < _CLOSE)
    return Choice(winner, tuple(each for each in close if not _is_short_for(each, winner)))


def _is_short_for(one: Candidate, other: Candidate) -> bool:
    """As a logo is for the whole name, or a part of its line. That only bears the name out."""
    if not isinstance(one.value, str):
        return False
    is_within = other.span.start <= one.span.start and one.span.end <= other.span.end
    return is_within or squeeze(str(other.value)).startswith(squeeze(one.value))
