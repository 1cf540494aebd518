"""A page's amounts, each with what its label says that it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from vlmhost.fields import labels
from vlmhost.fields.amounts import Amount, find_amounts
from vlmhost.fields.dates import find_dates
from vlmhost.fields.document import GAP, Document, Row, Span
from vlmhost.fields.labels import Label

_WORD = re.compile(r"[^\W\d_]{4}|[\u3040-\u9fff]{2}")  # longer than a currency's code
_UNIT = re.compile(r" ?(?:[%\uff05]|(?:h|kg|km|ml|[ap]m|uhr)\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    value: Decimal
    span: Span
    row: int
    is_money: bool = False  # it looks like the page's prices, and not like a count or a code
    label: Label = Label.NONE
    words: str = ""  # of its label
    is_in_table: bool = False  # its label is that of its column, or of several amounts


def entries_of(document: Document) -> list[Entry]:
    """In the order of reading."""
    entries: list[Entry] = []
    for row in document.rows:
        above = document.rows[row.index - 1].text if row.index else ""
        has_own = bool(entries) and entries[-1].row == row.index - 1 and entries[-1].is_money
        entries += _of_row(document, row, "" if has_own else above)
    return entries


def _of_row(document: Document, row: Row, bare_label_above: str) -> Iterator[Entry]:
    dates = find_dates(row.text)
    amounts = [
        amount
        for amount in find_amounts(row.text, document.decimal_mark)
        if not any(
            d.start < amount.end and amount.start < d.end and not d.is_compact for d in dates
        )
    ]
    prices = [each for each in amounts if _is_money(each, row, document)]
    start, words = 0, ""
    for amount in amounts:
        entry = Entry(amount.value, row.span(amount.start, amount.end), row.index)
        before = _own_words(row.text[start : amount.start])
        if amount not in prices:
            yield replace(entry, words=before)
            continue
        start, is_shared = amount.end, False
        if _says_something(before):
            words = before
            following = prices[prices.index(amount) + 1 :][:1]
            is_shared = any(not _says_something(row.text[start : e.start]) for e in following)
        elif words:
            is_shared = True
        label, own = labels.of_amount(words), words
        if is_shared or not words:
            heading = document.heading(entry.span)
            is_shared |= len(prices) > 1
            if len(prices) == 1 and GAP not in bare_label_above:
                heading = bare_label_above or heading
            if not words or labels.of_amount(heading) in (Label.TAX, Label.SUBTOTAL):
                label, own = labels.of_amount(heading), heading
        if label == Label.ROUNDING and amount.decimals == 2 and abs(amount.value) >= 1:
            label = Label.FINAL  # too much for the rounding itself, so it is the rounded total
        entry = replace(entry, is_money=True, label=label, words=own, is_in_table=is_shared)
        yield from _after_a_count(document, entry)
        yield entry


def _is_money(amount: Amount, row: Row, document: Document) -> bool:
    if _UNIT.match(row.text, amount.end) or abs(amount.value) >= 10**12:
        return False
    if amount.decimals == 2 or (amount.has_currency and amount.decimals < 2):
        return True
    ends_row = len(row.text) - amount.end <= 4 and not row.text[amount.start].startswith("0")
    return ends_row and not document.decimal_mark


def _says_something(text: str) -> bool:
    return bool(_WORD.search(text)) or labels.of_amount(text) != Label.NONE


def _own_words(before: str) -> str:
    """Without a sentence that only happens to stand to the left of the label."""
    *others, last = [each for each in before.split(GAP) if _says_something(each)] or [""]
    is_apart = others and len(others[-1]) > 20 and labels.of_amount(last) != Label.NONE
    return (last if is_apart else before)[-100:]


def _after_a_count(document: Document, entry: Entry) -> Iterator[Entry]:
    """The digits of 2 150,00 can also be a quantity and a price."""
    text = document.text[entry.span.start : entry.span.end]
    if match := re.fullmatch(r"\d+ (\d{3}[.,]\d\d)", text):
        span = Span(entry.span.start + match.start(1), entry.span.end)
        yield replace(entry, value=Decimal(match[1].replace(",", ".")), span=span, is_in_table=True)
