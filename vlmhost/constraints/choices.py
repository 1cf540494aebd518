"""The few answers among which a model is to choose."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from vlmhost.base.errors import InputError
from vlmhost.inputs.text import checked

MAX_CHOICES = 1000
MAX_LENGTH = 500

# The version of the method. Version 1 asks once, in the user's order; it remains for the batches
# that were started with it.
SCORING = 2


@dataclass(frozen=True)
class Choices:
    names: tuple[str, ...]
    scoring: int = SCORING

    def __post_init__(self) -> None:
        if not 2 <= len(self.names) <= MAX_CHOICES:
            raise InputError(
                f"Give from 2 to {MAX_CHOICES} choices, as in yes,no, not {len(self.names)}."
            )
        for name, count in Counter(self.names).items():
            if not isinstance(name, str) or not checked(name, "A choice").strip():
                raise InputError("A choice cannot be empty. Check the commas.")
            if len(name) > MAX_LENGTH:
                raise InputError(f"A choice has over {MAX_LENGTH} characters. Shorten it.")
            if count > 1:
                raise InputError(f"The choice {name} is given twice. Leave one out.")

    @classmethod
    def parse(cls, text: str) -> Self:
        """Choices between commas. One that has a comma itself is in double quotes."""
        try:
            rows = list(csv.reader(text.splitlines(), skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"Cannot read the choices ({error}). Write them as a,b,c.") from error
        return cls(tuple(name.strip() for row in rows for name in row))


@dataclass(frozen=True)
class Wording:
    """A question with its choices, as the model gets it."""

    text: str
    lettered: Sequence[str] = ()  # the choices that A, B and so on stand for, if it has letters
    start: int = 0  # of the question, in the text

    def moved(self, offsets: Sequence[int]) -> tuple[int, ...]:
        """Pictures' offsets in the question, as offsets in the text. Those that lead still do."""
        return tuple(offset and offset + self.start for offset in offsets)
