"""The functions that a model is offered, and how it writes a call to one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class Function:
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None  # a JSON Schema


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any]


class Arguments(Protocol):
    """How one function's arguments are written. It is made from their schema and a rule's name."""

    @property
    def rules(self) -> Sequence[str]:
        """In llguidance's Lark. They define that rule, and others whose names begin with it."""

    def read(self, text: str, at: int) -> tuple[str, int]:
        """The arguments that begin at `at`, as JSON, and where they end. ValueError if cut."""


@dataclass(frozen=True, kw_only=True)
class CallFormat:
    """As a family declares it. The first five fields frame a call's name and its arguments."""

    start: str  # a token, and so is `end`
    before_name: str
    after_name: str
    after_arguments: str
    end: str
    result_tags: tuple[str, ...]  # the tokens around what a tool returns
    arguments: Callable[[dict[str, Any], str], Arguments] | None = None  # None for JSON
    sample_arguments: str = '{"a": 1}'  # how it writes that object

    @property
    def tags(self) -> tuple[str, ...]:
        return self.start, self.end, *self.result_tags

    def sample(self, name: str) -> str:
        """A call with the sample arguments."""
        body = f"{self.before_name}{name}{self.after_name}{self.sample_arguments}"
        return f"{self.start}{body}{self.after_arguments}{self.end}"


@dataclass(frozen=True)
class CallSyntax:
    """A format in one model's vocabulary."""

    format: CallFormat
    start: int  # the ids of the tags around a call
    end: int
