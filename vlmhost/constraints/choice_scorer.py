"""Picks one of some choices, by how likely the model is to give it.

The likelihood of a choice as the user typed it misleads: a model that means no says " No." and
gives next to nothing to either "yes" or "no". So each one counts in all its usual spellings, each
followed by the end of the answer.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from vlmhost.base.errors import InputError
from vlmhost.constraints.choices import Choices, Wording

Ids = tuple[int, ...]
Encode = Callable[[str], Ids]

# Among more choices than there are letters, the runner skips a spelling as soon as it is a thousand
# times less likely than the best. Fewer are all scored exactly.
_PRUNING_MARGIN = math.log(1000)


@dataclass(frozen=True)
class Chosen:
    text: str
    token_ids: Ids  # of its likeliest spelling
    probabilities: dict[str, float]


class ChoiceScorer:
    """The token sequences for the runner to score, and the choice that their scores give."""

    def __init__(
        self,
        choices: Choices,
        wordings: Sequence[Wording],
        encode: Encode,
        end_tokens: Sequence[int],
    ) -> None:
        self._names = choices.names
        self._encode = encode
        self._is_lettered = bool(wordings[0].lettered)
        is_many = choices.scoring > 1 and len(self._names) > len(ascii_uppercase)
        self.margin = _PRUNING_MARGIN if is_many else None

        if self._is_lettered:
            letters = ascii_uppercase[: len(self._names)]
            spelt = {letter: _letter_answers(letter, encode, end_tokens) for letter in letters}
            self._labels = [dict(zip(each.lettered, letters, strict=True)) for each in wordings]
        else:
            spelt = _name_answers(sorted(self._names), encode, end_tokens)
            self._labels = [{name: name for name in spelt} for _ in wordings]
        self.answers = [answer for answers in spelt.values() for answer in answers]
        places = itertools.count()
        self._places = {label: [next(places) for _ in answers] for label, answers in spelt.items()}

    def choose(self, scores: Sequence[Sequence[float]]) -> Chosen:
        """`scores` has, for each wording, the log-probability of each of `answers`.

        A choice's share is the geometric mean over the wordings. For two choices that is the mean
        of the log-odds, in which a preference for the first one cancels out.
        """
        means = dict.fromkeys(sorted(self._names), 0.0)
        for labels, row in zip(self._labels, scores, strict=True):
            for name, label in labels.items():
                means[name] += _log_sum_exp([row[at] for at in self._places[label]]) / len(scores)
        total = _log_sum_exp(list(means.values()))
        winner = max(means, key=means.__getitem__)
        shares = {name: math.exp(means[name] - total) for name in self._names}
        if self._is_lettered:
            return Chosen(winner, self._encode(winner), shares)
        likeliest = max(self._places[winner], key=scores[-1].__getitem__)
        return Chosen(winner, self.answers[likeliest][:-1], shares)


def _log_sum_exp(values: Sequence[float]) -> float:
    peak = max(values)
    return peak + math.log(sum(math.exp(value - peak) for value in values))


def _letter_answers(letter: str, encode: Encode, end_tokens: Sequence[int]) -> list[Ids]:
    """The letter as the whole answer, or before a full stop. SmolVLM says "Answer:" first."""
    answers = []
    for start in ("", " ", " Answer: "):
        answers += [(*encode(start + letter), end) for end in end_tokens]
        answers.append(encode(f"{start}{letter}."))
    return list(dict.fromkeys(answers))


def _name_answers(
    names: Sequence[str], encode: Encode, end_tokens: Sequence[int]
) -> dict[str, list[Ids]]:
    answers: dict[str, list[Ids]] = {name: [] for name in names}
    for ids, name in _owners(names, encode).items():
        answers[name] += [(*ids, end) for end in end_tokens]
    if lost := [name for name in names if not answers[name]]:
        raise InputError(f"This model cannot tell {lost[0]} from another choice. Reword it.")
    return answers


def _owners(names: Sequence[str], encode: Encode) -> dict[Ids, str]:
    """Which choice each spelling counts for.

    Where choices are as close as `a` and `A`, a spelling goes to the one that needs the fewest
    changes to reach it, and to neither if they need the same.
    """
    claims: dict[Ids, dict[str, int]] = {}
    for name in names:
        for spelling, changes in _spellings(name):
            claims.setdefault(encode(spelling), {}).setdefault(name, changes)
    owners = {}
    for ids, claimants in claims.items():
        fewest = min(claimants.values())
        nearest = [name for name, changes in claimants.items() if changes == fewest]
        if ids and len(nearest) == 1:
            owners[ids] = nearest[0]
    return owners


def _spellings(name: str) -> Iterator[tuple[str, int]]:
    """Each with its number of changes. Every spelling costs a decoding step, so they are few."""
    cases = dict.fromkeys([name, name.lower(), name[0].upper() + name[1:], name.capitalize()])
    for space, cased, stop in itertools.product(("", " "), cases, ("", ".")):
        yield space + cased + stop, (cased != name) + bool(stop)
