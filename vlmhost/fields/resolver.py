"""Settles each value of an answer: converts it, finds it on the page, and weighs its rivals."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vlmhost.fields import field, roles
from vlmhost.fields.as_printed import is_listed
from vlmhost.fields.candidate import LABELLED, Candidate, Outcome
from vlmhost.fields.choice import choose
from vlmhost.fields.conversion import Converter, Wanted, for_sheet, wanted_by
from vlmhost.fields.date_order import DateOrder
from vlmhost.fields.document import Document, Span
from vlmhost.fields.evidence import Evidence, among
from vlmhost.fields.folding import squeeze
from vlmhost.fields.leaves import Leaf
from vlmhost.fields.question import Question
from vlmhost.fields.roles import Role
from vlmhost.fields.text_evidence import can_be, is_borne_out

Score = Callable[[Leaf, Sequence[str]], Sequence[float]]
"""The model's log-probability of each of these JSON values, in the leaf's place."""

# The evidence that a candidate needs to be considered, and to go unflagged. Most fields need a
# label for both, if only that of their column.
_AS_LABELLED = LABELLED - 1
_LEAST = {Role.SHOP: 0.0, Role.DATE: -2.0, Role.TOTAL: 0.0, Role.BALANCE: 0.0}
_ENOUGH = {Role.SHOP: LABELLED, Role.DATE: 0.0, Role.TAX: LABELLED, Role.SUBTOTAL: LABELLED}
# OCR's confidence in a word. It confuses letters far more than digits.
_SURE_OF_TEXT, _SURE_OF_DIGITS = 0.7, 0.55
_MOST_TRIED = 20  # candidates that are checked against the schema


class Resolver:
    """For one answer."""

    def __init__(
        self, document: Document, date_order: str | None, question: Question, score: Score
    ) -> None:
        self._document = document
        order = DateOrder(date_order, document.text)
        self._converter = Converter(document, order)
        self._evidence = Evidence(document, order)
        self._question = question
        self._score = score
        self._row_start = 0  # of the latest value in an array
        self._in_arrays: set[tuple[Span, *tuple[str, ...]]] = set()  # with their fields' keys
        self._chosen: set[Span] = set()  # by the fields so far that are in no array

    def resolve(self, leaf: Leaf) -> Outcome:
        """The value may still not fit the schema, if the model wrote nothing that does."""
        role = self._role(leaf)
        written = self._converter.as_written(leaf, role)
        if role == Role.JUDGEMENT or not self._document.is_known:
            return written
        own = self._own(leaf, role)
        if role == Role.UNKNOWN:
            return self._checked(leaf, written, own)
        if own is None and leaf.is_in_array:
            return self._absent(leaf, written)
        if own is None and written.value is not None and not self._document.is_complete:
            return written.doubted(field.NOT_ON_PAGE)
        if own and leaf.is_in_array:
            return self._taken(leaf, own, written)
        outcome = self._contested(leaf, role, written, own)
        if outcome.found:
            self._chosen.add(outcome.found.span)
        return outcome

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

    def _own(self, leaf: Leaf, role: Role) -> Candidate | None:
        """Where the page has what the model wrote. The items of an array follow each other."""
        text, found = for_sheet(leaf.value), []
        if role in roles.DATES:
            found = self._evidence.of_date(text)
        elif role in roles.MONEY or wanted_by(leaf) == Wanted.NUMBER:
            amount = self._converter.amount(leaf, role)
            found = [] if amount is None else self._evidence.of_amount(amount)
        is_text = wanted_by(leaf) == Wanted.TEXT and role not in roles.MONEY
        may_be_text = (is_text or role == Role.UNKNOWN) and can_be(roles.name_of(leaf.keys), text)
        if not found and may_be_text:
            found = self._evidence.of_text(text, role)
        if not (found and leaf.is_in_array):
            return next(iter(found), None)
        free = [each for each in found if (each.span, *leaf.keys) not in self._in_arrays] or found
        own = min(free, key=lambda each: (each.span.start < self._row_start, each.span))
        self._row_start = self._document.row_at(own.span.start).start
        self._in_arrays.add((own.span, *leaf.keys))
        return own

    def _checked(self, leaf: Leaf, written: Outcome, own: Candidate | None) -> Outcome:
        """For a field that may be a judgement for all we know, and so is never corrected."""
        text = for_sheet(written.value)
        if own and (not isinstance(own.value, str) or squeeze(own.value) == squeeze(text)):
            return replace(written, found=own, flags=(*written.flags, *self._doubts(own)))
        if not (squeeze(text) and leaf.schemas and self._document.is_document):
            return written
        return written.doubted(field.NOT_ON_PAGE, *([str(own.value)] if own else []))

    def _contested(
        self, leaf: Leaf, role: Role, written: Outcome, own: Candidate | None
    ) -> Outcome:
        offered = self._evidence.offered(role, roles.name_of(leaf.keys))
        own = own and among(offered, own)
        if not (pool := self._pool(leaf, role, offered, own)):
            return self._unlabelled(leaf, role, written, own)

        def likelihoods(rivals: Sequence[Candidate]) -> Sequence[float]:
            return self._score(leaf, [self._converter.as_model_writes(leaf, r) for r in rivals])

        winner, close = choose(pool, own, likelihoods)
        is_overruled = own is not winner and role in (Role.DATE, Role.TOTAL)
        if (
            own
            and is_overruled
            and self._question.asks_about(self._document.row_at(own.span.start))
        ):
            winner, close = own, (winner,)
        outcome = self._taken(leaf, winner, written)
        is_agreed = role == Role.SHOP and winner is own
        if close or winner.evidence + is_agreed < _ENOUGH.get(role, _AS_LABELLED):
            return outcome.doubted(
                field.CLOSE_CALL, *(self._converter.value(leaf, c) for c in close)
            )
        return outcome

    def _pool(
        self, leaf: Leaf, role: Role, offered: Sequence[Candidate], own: Candidate | None
    ) -> list[Candidate]:
        """Those that the page gives some reason for, and that the schema allows."""
        is_wanted = leaf.value is not None or role == Role.DATE
        least = _LEAST.get(role, _AS_LABELLED) if is_wanted else _AS_LABELLED
        pool = [each for each in offered if each.evidence >= least and each is not own]
        pool = sorted(pool, key=lambda each: -each.evidence)[:_MOST_TRIED]
        if own and (own.evidence >= least or role in (Role.SHOP, Role.DATE)):
            pool.append(own)
        return [each for each in pool if leaf.accepts(self._converter.value(leaf, each))]

    def _unlabelled(
        self, leaf: Leaf, role: Role, written: Outcome, own: Candidate | None
    ) -> Outcome:
        """Nothing on the page is known to be this field. A small model then copies another."""
        is_lacking = self._evidence.never_mentions(role)
        is_expected = role in _LEAST or is_lacking is False
        if leaf.accepts(None):
            if is_lacking or (own and own.span in self._chosen and not is_expected):
                return Outcome(None)
            if own and own.evidence <= -LABELLED:  # such as a house number, for a total
                own = None
        if own is None:
            return self._absent(leaf, written, is_expected=is_expected)
        outcome = self._taken(leaf, own, written)
        is_sure = not self._document.is_document or (
            role == Role.PRINTED and self._is_borne_out(leaf, own)
        )
        return outcome if is_sure else outcome.doubted(field.CLOSE_CALL)

    def _is_borne_out(self, leaf: Leaf, own: Candidate) -> bool:
        name, spans = roles.name_of(leaf.keys), [own.span, *self._document.find(str(own.value))]
        return any(is_borne_out(self._document, name, span) for span in spans)

    def _absent(self, leaf: Leaf, written: Outcome, *, is_expected: bool = False) -> Outcome:
        if written.value is not None and not leaf.accepts(None):
            return written.doubted(field.NOT_ON_PAGE)
        guesses = written.alternatives if written.value is None else (written.value,)
        if not (guesses or is_expected):
            return Outcome(None)
        return Outcome(None, None, (field.NOT_ON_PAGE,), guesses if self._document.rows else ())

    def _taken(self, leaf: Leaf, found: Candidate, written: Outcome) -> Outcome:
        if not leaf.accepts(value := self._converter.value(leaf, found)):
            return replace(written, found=found)
        readings = found.other_readings if wanted_by(leaf) == Wanted.DATE else ()
        others = tuple(self._converter.value(leaf, replace(found, value=each)) for each in readings)
        flags = (field.AMBIGUOUS_DATE,) * bool(others)
        return Outcome(value, found, (*flags, *self._doubts(found)), others)

    def _doubts(self, found: Candidate) -> tuple[str, ...]:
        """A value that OCR has read twice alike is not in doubt."""
        document = self._document
        sure = _SURE_OF_TEXT if isinstance(found.value, str) else _SURE_OF_DIGITS
        if all(word.confidence >= sure for word in document.words(found.span)):
            return ()
        return (field.UNCLEAR_PRINT,) * (len(document.find(document.printed(found.span))) < 2)
