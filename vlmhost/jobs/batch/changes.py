"""Which settings may differ when a batch goes on, and which answers are then out of date."""

import dataclasses
import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from vlmhost.base import defaults
from vlmhost.base.options import options_of
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.inputs.doubts import THINNED_VIDEO
from vlmhost.jobs.batch.doubts import flags_of
from vlmhost.jobs.batch.records import Record, Records
from vlmhost.library import doubts

Settings = Mapping[str, Any]

# These were the defaults for every model. Now they are others, or depend on the model or --think.
_FORMER_DEFAULTS = {
    "text_layer": False,
    "precision": "low",
    "temp": 0.0,
    "top_k": 0,
    "top_p": 1.0,
    "min_p": 0.0,
    "repetition_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}
_ONLY_FOR_SAMPLING = ("top_k", "top_p", "min_p", "seed")
_OF_THE_QUESTION = ("prompt", "choices", "schema")


@dataclass(frozen=True)
class _Limit:
    """A setting that changes only the answers that reach it."""

    if_none: float
    flags: tuple[str, ...]  # of the answers that reached it
    used_by: Callable[[Record], int]

    def of(self, value: int | None) -> float:
        return self.if_none if value is None else value


def _answer_tokens(record: Record) -> int:
    return len(record.get("token_ids", ()))


def _thought_tokens(record: Record) -> int:
    return int(record.get("thinking_tokens", 0))


def _all_tokens(record: Record) -> int:
    return int(record.get("prompt_tokens", 0)) + _thought_tokens(record) + _answer_tokens(record)


_LIMITS = {
    "max_tokens": _Limit(float("inf"), (doubts.CUT,), _answer_tokens),
    "think_tokens": _Limit(float("inf"), (doubts.CUT_THINKING,), _thought_tokens),
    "context": _Limit(
        defaults.CONTEXT, (doubts.CUT, doubts.CUT_THINKING, THINNED_VIDEO), _all_tokens
    ),
}


def former_defaults(stored: Settings, given: Collection[str]) -> dict[str, Any]:
    """The defaults that a batch began with, and keeps. `given` names the options that were set."""
    return {
        name: value
        for name, value in _FORMER_DEFAULTS.items()
        if name not in given and stored.get(name, value) == value
    }


def flags_for(names: Collection[str]) -> str:
    """The options that set these settings."""
    labels = {each.name: each.label for each in options_of(ModelSettings)}
    return ", ".join(f"--{labels.get(name) or name.replace('_', '-')}" for name in names)


class Changes:
    def __init__(self, stored: Settings, wanted: Settings) -> None:
        # An option that is newer than the file had its default then.
        fields = (*dataclasses.fields(ModelSettings), *dataclasses.fields(Generation))
        implied = {each.name: each.default for each in fields} | _FORMER_DEFAULTS
        self._old, self._new = json.loads(json.dumps([implied | dict(stored), wanted]))
        self._new.pop("scoring", None)  # no option sets it: a batch goes on with the one it has
        self.names = [name for name in self._new if self._new[name] != self._old.get(name)]
        self.values = {name: self._new[name] for name in self.names}
        self.is_another_question = any(name in self.values for name in _OF_THE_QUESTION)
        self._outdated_flags = {
            flag
            for name in self.names
            if name in _LIMITS and self._is_limit_raised(name)
            for flag in _LIMITS[name].flags
        }

    def conflicts(self, records: Records) -> list[str]:
        """The changed settings with which some of these answers would have been others."""
        return [name for name in self.names if not self._keeps_answers_valid(name, records)]

    def outdates(self, record: Record) -> bool:
        """Whether it was cut by a limit that is now higher. One with its own settings stays."""
        flags = flags_of(record) if self._outdated_flags and "settings" not in record else ()
        return not self._outdated_flags.isdisjoint(flags)

    def _keeps_answers_valid(self, name: str, records: Records) -> bool:
        if limit := _LIMITS.get(name):
            most = limit.of(self._new[name])
            return self._is_limit_raised(name) or all(
                limit.used_by(each) <= most for each in records() if "settings" not in each
            )
        if name == "seed" and self._old["seed"] is None:  # the answers so far are those of any seed
            return True
        return name in _ONLY_FOR_SAMPLING and self._old["temp"] == 0

    def _is_limit_raised(self, name: str) -> bool:
        return _LIMITS[name].of(self._new[name]) > _LIMITS[name].of(self._old[name])
