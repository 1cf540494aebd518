"""A value that the page offers for a field."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from vlmhost.fields.document import Span

# The evidence of a label that names the field. All other evidence is weighed against it.
LABELLED = 4.0


@dataclass(frozen=True)
class Candidate:
    value: Decimal | date | str
    span: Span
    evidence: float = 0.0  # on the page, that it is the one which the field means
    other_readings: tuple[date, ...] = ()  # of a date whose order nothing settles
