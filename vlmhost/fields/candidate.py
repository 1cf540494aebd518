"""A value that the page offers for a field, and what becomes of the field."""

from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Self

from vlmhost.fields.document import Span
from vlmhost.fields.leaves import Value

# The evidence of a label that names the field. All other evidence is weighed against it.
LABELLED = 4.0


@dataclass(frozen=True)
class Candidate:
    value: Decimal | date | str
    span: Span
    evidence: float = 0.0  # on the page, that it is the one which the field means
    other_readings: tuple[date, ...] = ()  # of a date whose order nothing settles


@dataclass(frozen=True)
class Outcome:
    value: Value
    found: Candidate | None = None
    flags: tuple[str, ...] = ()
    alternatives: tuple[Value, ...] = ()

    def doubted(self, flag: str, *alternatives: Value) -> Self:
        others = (*self.alternatives, *alternatives)
        return replace(self, flags=(*self.flags, flag), alternatives=others)
