"""Settles each value of an answer: converts it, finds it on the page, and weighs its rivals."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from vlmhost.fields import field, roles
from vlmhost.fields.amounts import parse_amount
from vlmhost.fields.as_printed import is_listed
from vlmhost.fields.candidate import LABELLED, Candidate
from vlmhost.fields.choice import choose
from vlmhost.fields.conversion import Wanted, converted, for_sheet, wanted_by
from vlmhost.fields.date_order import DateOrder
from vlmhost.fields.dates import find_dates
from vlmhost.fields.document import Document, Span
from vlmhost.fields.evidence import Evidence, among
from vlmhost.fields.folding import squeeze
from vlmhost.fields.leaves import Leaf, Number, Value, spelling
from vlmhost.fields.roles import Role

Score = Callable[[Leaf, Sequence[str]], Sequence[float]]
"""The model's log-probability of each of these JSON values, in the leaf's place."""

_MAIN = {Role.SHOP, Role.DATE, Role.TOTAL, Role.BALANCE}  # which need no label
_GENERIC = {Role.OTHER_DATE, Role.OTHER_MONEY}
# OCR's confidence in a word. It confuses letters far more than digits.
_SURE_OF_TEXT, _SURE_OF_DIGITS = 0.7, 0.55
_ENOUGH = {Role.SHOP: LABELLED, Role.DATE: 0.0}  # evidence to go unflagged, if not LABELLED - 1
_MOST_TRIED = 20  # candidates that are checked against the schema


@dataclass(frozen=True)
class Outcome:
    value: Value
    found: Candidate | None = None
    flags: tuple[str, ...] = ()
    alternatives: tuple[Value, ...] = ()


class Resolver:
    """For one answer."""

    def __init__(self, document: Document, date_order: str | None, score: Score) -> None:
        self._document = document
        self._order = DateOrder(date_order, document.text)
        self._evidence = Evidence(document, self._order)
        self._score = score
        self._row_start = 0  # of the latest value in an array
        self._taken_spans: set[tuple[Span, *tuple[str, ...]]] = set()  # with their fields' keys

    def resolve(self, leaf: Leaf) -> Outcome:
        """The value may still not fit the schema, if the model wrote nothing that does."""
        role = self._role(leaf)
        written = self._as_written(leaf, role)
        if role == Role.JUDGEMENT or not self._document.is_known:
            return written
        own = self._own(leaf, role)
        if role == Role.UNKNOWN:
            return self._checked(leaf, written, own)
        if own is None and leaf.is_in_array:
            return self._absent(leaf, written)
        if own is None and written.value is not None and not self._document.is_complete:
            return replace(written, flags=(*written.flags, field.NOT_ON_PAGE))
        if own and leaf.is_in_array:
            return self._taken(leaf, own, written)
        return self._contested(leaf, role, written, own)

    def describe(self, leaf: Leaf) -> Outcome:
        """With the value left as it is."""
        role = self._role(leaf)
        if role == Role.JUDGEMENT or not self._document.is_known:
            return Outcome(leaf.value)
        return self._checked(leaf, Outcome(leaf.value), self._own(leaf, role))

    def _role(self, leaf: Leaf) -> Role:
        """What its name says, as far as its type bears that out."""
        if isinstance(leaf.value, bool) or any(map(is_listed, leaf.options)):
            return Role.JUDGEMENT
        role, wanted = roles.role_of(leaf.keys), wanted_by(leaf)
        if wanted == Wanted.DATE:
            return role if role in roles.DATES else Role.OTHER_DATE
        if "money" in leaf.formats:
            return role if role in roles.MONEY else Role.OTHER_MONEY
        is_count = "integer" in leaf.types and not self._document.is_document
        is_at_odds = wanted == Wanted.NUMBER and (role not in roles.MONEY or is_count)
        is_scalar = leaf.types & {"string", "number", "integer"}
        return role if role == Role.JUDGEMENT or (is_scalar and not is_at_odds) else Role.UNKNOWN

    def _as_written(self, leaf: Leaf, role: Role) -> Outcome:
        """The model's value, converted."""
        text, wanted = leaf.value, wanted_by(leaf)
        if not isinstance(text, str) or wanted == Wanted.TEXT:
            return Outcome(text)
        if wanted == Wanted.NUMBER and (amount := self._amount(leaf, role)) is not None:
            if leaf.accepts(value := converted(amount, leaf, text)):
                return Outcome(value)
        elif wanted == Wanted.DATE and (found := find_dates(text)):
            reading = self._order.read(found[0], text[found[0].start : found[0].end])
            if leaf.accepts(value := converted(reading.day, leaf, text)):
                others = tuple(converted(each, leaf, text) for each in reading.others)
                return Outcome(value, None, (field.AMBIGUOUS_DATE,) * bool(others), others)
        if leaf.accepts(text):
            return Outcome(text)
        if not leaf.accepts(None):
            return Outcome(text, flags=(field.UNCONVERTED,))
        has_digits = any(map(str.isdigit, text))  # or else it says "none" in some way
        return Outcome(None, None, (field.UNCONVERTED,), (text,)) if has_digits else Outcome(None)

    def _amount(self, leaf: Leaf, role: Role) -> Decimal | None:
        if isinstance(leaf.value, Number):
            return Decimal(leaf.value.digits) if "e" not in leaf.value.digits.lower() else None
        mark = self._document.decimal_mark
        return parse_amount(for_sheet(leaf.value), mark, is_money=role in roles.MONEY)

    def _own(self, leaf: Leaf, role: Role) -> Candidate | None:
        """Where the page has what the model wrote. The items of an array follow each other."""
        text, found = for_sheet(leaf.value), []
        if role in roles.DATES:
            found = self._evidence.of_date(text)
        elif role in roles.MONEY or wanted_by(leaf) == Wanted.NUMBER:
            amount = self._amount(leaf, role)
            found = [] if amount is None else self._evidence.of_amount(amount)
        if not found and wanted_by(leaf) == Wanted.TEXT and role not in roles.MONEY:
            found = self._evidence.of_text(text, role)
        if not (found and leaf.is_in_array):
            return next(iter(found), None)
        free = [each for each in found if (each.span, *leaf.keys) not in self._taken_spans] or found
        own = min(free, key=lambda each: (each.span.start < self._row_start, each.span))
        self._row_start = self._document.row_at(own.span.start).start
        self._taken_spans.add((own.span, *leaf.keys))
        return own

    def _checked(self, leaf: Leaf, written: Outcome, own: Candidate | None) -> Outcome:
        """For a field that may be a judgement for all we know, and so is never corrected."""
        text = for_sheet(written.value)
        if own and (not isinstance(own.value, str) or squeeze(own.value) == squeeze(text)):
            return replace(written, found=own, flags=(*written.flags, *self._doubts(own)))
        if not (squeeze(text) and leaf.schemas and self._document.is_document):
            return written
        near = (str(own.value),) if own else written.alternatives
        return replace(written, flags=(*written.flags, field.NOT_ON_PAGE), alternatives=near)

    def _contested(
        self, leaf: Leaf, role: Role, written: Outcome, own: Candidate | None
    ) -> Outcome:
        offered = self._evidence.offered(role, roles.name_of(leaf.keys))
        own = own and among(offered, own)
        needs_label = role not in _MAIN and not (own and role in _GENERIC)
        least = LABELLED - 1 if needs_label or leaf.value is None else -2 * (role == Role.DATE)
        pool = [each for each in offered if each.evidence >= least and each is not own]
        pool = sorted(pool, key=lambda each: -each.evidence)[:_MOST_TRIED]
        if own and (own.evidence >= least or role in (Role.PRINTED, Role.SHOP, Role.DATE)):
            pool.append(own)
        if not (pool := [each for each in pool if leaf.accepts(self._value(leaf, each))]):
            return self._unlabelled(leaf, role, written, own)

        def likelihoods(rivals: Sequence[Candidate]) -> Sequence[float]:
            return self._score(leaf, [self._spelling(leaf, each) for each in rivals])

        choice = choose(pool, own, likelihoods)
        outcome = self._taken(leaf, choice.winner, written)
        is_weak = role in _MAIN and choice.winner.evidence < _ENOUGH.get(role, LABELLED - 1)
        if not (choice.close or is_weak):
            return outcome
        others = tuple(self._value(leaf, each) for each in choice.close)
        return replace(
            outcome,
            flags=(*outcome.flags, field.CLOSE_CALL),
            alternatives=(*outcome.alternatives, *others),
        )

    def _unlabelled(
        self, leaf: Leaf, role: Role, written: Outcome, own: Candidate | None
    ) -> Outcome:
        """Nothing on the page is known to be this field. The model may have taken another."""
        has_label = role not in _MAIN | _GENERIC | {Role.PRINTED, Role.NUMBER}
        if has_label and self._evidence.has_known_labels and leaf.accepts(None):
            return Outcome(None)
        if own is None or role in (Role.TOTAL, Role.BALANCE):
            return self._absent(leaf, written, is_expected=role in _MAIN)
        outcome = self._taken(leaf, own, written)
        return replace(outcome, flags=(*outcome.flags, field.CLOSE_CALL))

    def _absent(self, leaf: Leaf, written: Outcome, *, is_expected: bool = False) -> Outcome:
        if written.value is None:
            is_doubtful = is_expected or written.flags
            return replace(written, flags=(field.NOT_ON_PAGE,) if is_doubtful else ())
        if not leaf.accepts(None):
            return replace(written, flags=(*written.flags, field.NOT_ON_PAGE))
        guess = (written.value,) if self._document.rows else ()
        return Outcome(None, None, (field.NOT_ON_PAGE,), guess)

    def _taken(self, leaf: Leaf, found: Candidate, written: Outcome) -> Outcome:
        if not leaf.accepts(value := self._value(leaf, found)):
            return replace(written, found=found)
        readings = found.other_readings if wanted_by(leaf) == Wanted.DATE else ()
        others = tuple(self._value(leaf, replace(found, value=each)) for each in readings)
        flags = (field.AMBIGUOUS_DATE,) * bool(others)
        return Outcome(value, found, (*flags, *self._doubts(found)), others)

    def _doubts(self, found: Candidate) -> tuple[str, ...]:
        """A value that OCR has read twice alike is not in doubt."""
        document = self._document
        sure = _SURE_OF_TEXT if isinstance(found.value, str) else _SURE_OF_DIGITS
        if all(word.confidence >= sure for word in document.words(found.span)):
            return ()
        return (field.UNCLEAR_PRINT,) * (len(document.find(document.printed(found.span))) < 2)

    def _value(self, leaf: Leaf, candidate: Candidate) -> Value:
        if wanted_by(leaf) != Wanted.TEXT:
            row = self._document.row_at(candidate.span.start)
            return converted(candidate.value, leaf, row.text)
        if isinstance(candidate.value, str):
            is_same = squeeze(candidate.value) == squeeze(for_sheet(leaf.value))
            is_whole = is_same and not any(map(str.isdigit, candidate.value))
            return leaf.value if is_whole else candidate.value
        is_negative = isinstance(candidate.value, Decimal) and candidate.value < 0
        return "-" * is_negative + self._document.printed(candidate.span)

    def _spelling(self, leaf: Leaf, candidate: Candidate) -> str:
        """As the model would write it."""
        if isinstance(leaf.value, Number) and not isinstance(candidate.value, str | date):
            return spelling(converted(candidate.value, leaf, ""))
        return json.dumps(self._document.printed(candidate.span), ensure_ascii=False)
