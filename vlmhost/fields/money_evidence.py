"""Which of a page's amounts is the total, or the tax: by their labels, and by their arithmetic."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

from vlmhost.fields.candidate import LABELLED, Candidate
from vlmhost.fields.folding import squeeze
from vlmhost.fields.labels import Label, of_amount
from vlmhost.fields.ledger import Entry
from vlmhost.fields.roles import Role

# The weights here were tuned on receipts 000 to 199 of SROIE, and on some from other countries.
_AS_TOTAL = {
    Label.FINAL: 5.0,
    Label.TOTAL: LABELLED,
    Label.BALANCE: LABELLED,
    Label.CARD: 3.0,
    Label.AMOUNT: 2.5,
    Label.CASH: 1.5,
    Label.SUBTOTAL: 1.5,
    Label.NONE: 0.0,
}
_TOTALS = (Label.FINAL, Label.TOTAL, Label.BALANCE)
OWN_LABELS = {
    Role.SUBTOTAL: Label.SUBTOTAL,
    Role.TAX: Label.TAX,
    Role.TIP: Label.TIP,
    Role.DISCOUNT: Label.DISCOUNT,
    Role.CASH: Label.CASH,
    Role.CHANGE: Label.CHANGE,
}
# How each may count on the way from a subtotal to a total. A tax can be included already.
_SIGNS = {
    Label.TAX: (1, 0),
    Label.CHARGE: (1, 0),
    Label.TIP: (1, 0),
    Label.ROUNDING: (1, -1, 0),
    Label.DISCOUNT: (-1, 0),
}
_REACH = 6  # amounts, from a subtotal to its total, or from the cash to the change
_SMALLEST_COIN = Decimal("0.05")  # where cash is rounded
_NEARLY_ALL = Decimal("0.99")
_HIGHEST_TAX = Decimal("0.35")  # of a total


class _Sum(NamedTuple):
    base: Decimal
    taxes: tuple[Decimal, ...]  # among what is added to it
    result: Decimal


class MoneyEvidence:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._prices = [each for each in entries if each.is_money]

    def candidates(self, role: Role, name: str) -> list[Candidate]:
        """One for each amount, where it is best labelled."""
        alike: dict[Decimal, list[Entry]] = defaultdict(list)
        for entry in self._entries:
            alike[abs(entry.value)].append(entry)
        found = []
        for value, entries in alike.items():
            best = max(entries, key=lambda each: _by_label(each, role, name))
            evidence = _by_label(best, role, name)
            if best.is_money:
                evidence += self._by_arithmetic(value, entries, role)
            found.append(Candidate(_signed(best, entries), best.span, evidence))
        return found

    def _by_arithmetic(self, value: Decimal, entries: Sequence[Entry], role: Role) -> float:
        if role == Role.TAX:
            is_too_much = value > self._largest_total * _HIGHEST_TAX > 0
            return 2 * (value in self._whole_taxes) - 6 * is_too_much
        if role == Role.SUBTOTAL:
            return LABELLED * (value in self._subtotals)
        if role not in (Role.TOTAL, Role.BALANCE):
            return 0
        if not value:
            return -5 if role == Role.TOTAL else 0
        paying = {each.label for each in entries if _AS_TOTAL.get(each.label)}
        is_superseded = value in self._bases or value in self._given
        is_largest = value >= self._largest_total - 1 and any(
            each.label in paying - {Label.SUBTOTAL} and not each.is_in_table for each in entries
        )
        return (
            0.5 * min(max(len(paying) - 1, 0), 2)
            + 3 * (value in self._paid)
            + 2 * (value in self._results)
            - 3 * is_superseded
            + 1.5 * (is_largest and not is_superseded)
            - 2 * (value < self._largest_total * _HIGHEST_TAX)
        )

    @cached_property
    def _largest_total(self) -> Decimal:
        totals = (abs(each.value) for each in self._prices if each.label in _TOTALS)
        return max(totals, default=Decimal())

    @cached_property
    def _paid(self) -> set[Decimal]:
        return {given - change for given, change in self._payments}

    @cached_property
    def _given(self) -> set[Decimal]:
        """Cash that was more than the total."""
        return {given for given, change in self._payments if change} - self._paid

    @cached_property
    def _payments(self) -> set[tuple[Decimal, Decimal]]:
        """The cash that was given, and the change. A skewed row may have lost its label."""
        return {
            (abs(given.value), abs(change.value))
            for at, change in enumerate(self._prices)
            for given in self._prices[max(at - _REACH, 0) : at]
            if change.label == Label.CHANGE
            and given.label in (Label.CASH, Label.CARD, Label.NONE, Label.AMOUNT)
            and (given.label == Label.CASH or given is self._prices[at - 1])
        }

    @cached_property
    def _sums(self) -> list[_Sum]:
        down = (each for at in range(len(self._prices)) for each in self._sums_from(at))
        return [*down, *self._sums_across(), *self._sums_of_totals()]

    @cached_property
    def _whole_sums(self) -> list[_Sum]:
        """Not those of the items at one rate of tax."""
        return [each for each in self._sums if each.result >= self._largest_total * _NEARLY_ALL]

    @cached_property
    def _whole_taxes(self) -> set[Decimal]:
        return {each.taxes[0] for each in self._whole_sums if len(each.taxes) == 1}

    @cached_property
    def _subtotals(self) -> set[Decimal]:
        return {each.base for each in self._whole_sums if each.taxes}

    @cached_property
    def _bases(self) -> set[Decimal]:
        return {each.base for each in self._sums}

    @cached_property
    def _results(self) -> set[Decimal]:
        return {each.result for each in self._sums}

    def _sums_of_totals(self) -> Iterator[_Sum]:
        """Each of two parts of a bill, such as food and drinks, can have a total of its own."""
        totals = [each.value for each in self._prices if each.label in _TOTALS and each.value]
        for one, other, both in zip(totals, totals[1:], totals[2:], strict=False):
            if one + other == both:
                yield from (_Sum(abs(part), (), abs(both)) for part in (one, other))

    def _sums_across(self) -> Iterator[_Sum]:
        """A table of taxes has the net amount and its tax side by side, in either order."""
        paying = {each.value for each in self._prices if _AS_TOTAL.get(each.label)}
        for one, other in pairwise(self._prices):
            tax, net = sorted((one.value, other.value))
            if one.row == other.row and 0 < tax < net * _HIGHEST_TAX and net + tax in paying:
                yield _Sum(net, (tax,), net + tax)

    def _sums_from(self, at: int) -> Iterator[_Sum]:
        first, *later = self._prices[at : at + 1 + _REACH]
        if first.label not in (Label.SUBTOTAL, *_TOTALS) or not first.value:
            return
        base = abs(first.value)
        steps: list[Entry] = []
        for entry in later:
            result = abs(entry.value)
            if result != base and entry.label in _AS_TOTAL:
                is_rounded = abs(result - base) < _SMALLEST_COIN and not result % _SMALLEST_COIN
                if is_rounded and entry.label != Label.NONE:
                    yield _Sum(base, (), result)
                for signs in product(*(_SIGNS[step.label] for step in steps)):
                    added = [(s, sign * abs(s.value)) for s, sign in zip(steps, signs, strict=True)]
                    if base + sum(value for _, value in added) == result:
                        taxes = (value for s, value in added if value and s.label == Label.TAX)
                        yield _Sum(base, tuple(taxes), result)
            if entry.label in _SIGNS and entry.value:
                steps.append(entry)


def _signed(best: Entry, same: Sequence[Entry]) -> Decimal:
    """A payment is often printed with a minus. A refund's total has one wherever it stands."""
    is_payment = best.label in (Label.CASH, Label.CARD, Label.CHANGE, Label.DISCOUNT)
    is_owed = any(each.value > 0 and each.label in _TOTALS for each in same)
    return abs(best.value) if is_payment or is_owed else best.value


def _by_label(entry: Entry, role: Role, name: str) -> float:
    if role in (Role.TOTAL, Role.BALANCE):
        evidence = _AS_TOTAL.get(entry.label, -2)
        if not entry.is_money:
            evidence = -1 if of_amount(entry.words) in _TOTALS else -LABELLED
        evidence += 6 * (role == Role.BALANCE and entry.label == Label.BALANCE)
    elif role in OWN_LABELS:
        evidence = (LABELLED + 1) * (entry.label == OWN_LABELS[role]) - 2 * (not entry.is_money)
    else:
        evidence = (LABELLED + 1) * bool(name and squeeze(name) in squeeze(entry.words))
    return evidence - 2 * entry.is_in_table
