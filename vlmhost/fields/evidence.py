"""What a document offers for a field, and where it has the value that the model wrote."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

from vlmhost.fields import labels
from vlmhost.fields.candidate import Candidate
from vlmhost.fields.date_evidence import DateEvidence
from vlmhost.fields.date_order import DateOrder
from vlmhost.fields.dates import find_dates
from vlmhost.fields.document import Document, Span
from vlmhost.fields.folding import squeeze
from vlmhost.fields.labels import Label
from vlmhost.fields.ledger import Entry, entries_of
from vlmhost.fields.money_evidence import OWN_LABELS, MoneyEvidence
from vlmhost.fields.number_evidence import document_numbers
from vlmhost.fields.roles import DATES, MONEY, Role
from vlmhost.fields.shop_evidence import shop_at, shops


class Evidence:
    def __init__(self, document: Document, order: DateOrder) -> None:
        self._document = document
        self._order = order

    def offered(self, role: Role, name: str) -> list[Candidate]:
        if role in MONEY:
            return self._money.candidates(role, name)
        if role in DATES:
            return self._dates.candidates(role, name)
        if role == Role.SHOP:
            return shops(self._document)
        return document_numbers(self._document) if role == Role.NUMBER else []

    def never_mentions(self, role: Role) -> bool | None:
        """Whether it lacks the label that such a field always has. None if there is no telling."""
        if not any(each.label in (Label.TOTAL, Label.FINAL) for each in self._entries):
            return None  # it may be in a language whose labels we do not know
        texts = (row.text for row in self._document.rows)
        if role == Role.DUE_DATE:
            return all(each.evidence <= 0 for each in self._dates.candidates(role, ""))
        return OWN_LABELS[role] not in map(labels.of_amount, texts) if role in OWN_LABELS else None

    def of_amount(self, value: Decimal) -> list[Candidate]:
        """Wherever it is printed, with either sign."""
        same = (each for each in self._entries if abs(each.value) == abs(value))
        ranked = sorted(same, key=lambda each: (each.value != value, not each.is_money))
        return [Candidate(each.value, each.span) for each in ranked]

    def of_date(self, written: str) -> list[Candidate]:
        """The model may have put its parts in another order, and read that wrongly."""
        if not (found := find_dates(written)):
            return []
        days, printed = set(found[0].readings.values()), written[found[0].start : found[0].end]
        same = [each for each in self._dates.everywhere if self._days(each.span) & days]
        if same:
            return sorted(same, key=lambda each: not self._is_spelt(each.span, printed))
        reading = self._order.read(found[0], printed)  # the page's copy has a fault of OCR's
        return [
            Candidate(reading.day, at, 0, reading.others) for at in self._document.find(printed)
        ]

    def of_text(self, written: str, role: Role) -> list[Candidate]:
        """Its values are the page's own spellings."""
        document = self._document
        spans = document.find(written) or list(filter(None, [document.find_alike(written)]))
        if role == Role.SHOP and spans:
            return [shop_at(document, spans[0])]
        if spans:
            return [Candidate(document.printed(span), span) for span in spans]
        # The lines of an address can lie between those of another column.
        parts = [document.find(each) for each in written.replace("\n", ",").split(",")]
        return [Candidate(written, parts[0][0])] if all(parts) else []

    def _days(self, span: Span) -> set[object]:
        found = find_dates(self._document.printed(span))
        return {day for each in found for day in each.readings.values()}

    def _is_spelt(self, span: Span, text: str) -> bool:
        return squeeze(self._document.printed(span)) == squeeze(text)

    @cached_property
    def _entries(self) -> list[Entry]:
        return entries_of(self._document)

    @cached_property
    def _money(self) -> MoneyEvidence:
        return MoneyEvidence(self._entries)

    @cached_property
    def _dates(self) -> DateEvidence:
        return DateEvidence(self._document, self._order)


def among(offered: Sequence[Candidate], found: Candidate) -> Candidate:
    """The one of them that has the same value, or else `found` itself."""

    def key(candidate: Candidate) -> object:
        value = candidate.value
        if isinstance(value, Decimal):
            return abs(value)
        return squeeze(value) if isinstance(value, str) else value

    return next((each for each in offered if key(each) == key(found)), found)
