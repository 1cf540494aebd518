"""Amounts as the world prints them: 1,234.50, 1.234,50, 1 234,50, 1'234.50, (9.00) and 12,-."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from vlmhost.fields.folding import narrow

CURRENCY_SIGN = "[$¢£¥₡₦₩₪₫€₱₴₹₺₽฿￥円元]"

_NUMBER = re.compile(
    r"""
    (?<![\d]) (?<!\d[.,:/'])
    (?: (?: [1-9]\d{0,2} (?P<group>[.,' ]) \d{3} (?: (?P=group) \d{3} ){0,5}
          | [1-9]\d? (?: ,\d\d ){1,5} ,\d{3}  # lakhs and crores
          | \d{1,20} )
        (?: [.,]\d{1,20} | (?: [.,][ ] | [ ][.,] ) \d\d (?![.,]\d) )?  # OCR adds such spaces
      | (?<![\w.]) \.\d{1,20} )
    (?! \d | [.,:/']\d )
    """,
    re.VERBOSE,
)
_CURRENCY = rf"(?:[A-Z]{{0,2}}{CURRENCY_SIGN}|[A-Z]{{2,3}}|Rp|Rs|Fr|kr)\.? ?"
_MINUS_BEFORE = re.compile(rf"(?:(?<![-\d])-(?:{_CURRENCY})?|^- |{CURRENCY_SIGN} ?- )$")
_MINUS_AFTER = re.compile(rf"(?: ?{CURRENCY_SIGN})?-(?![-\w])")
_BRACKETS = re.compile(rf"\((?:{_CURRENCY})?$"), re.compile(rf" ?{CURRENCY_SIGN}?\)")
_SIGN_BESIDE = re.compile(rf"{CURRENCY_SIGN}|\b(?:Rp|Rs|kr|K[cč]|Ft|z[lł])\b|^[.,]-")
_NEARBY = 8  # characters


@dataclass(frozen=True)
class Amount:
    value: Decimal  # with as many decimals as are printed
    start: int
    end: int
    has_currency: bool

    @property
    def decimals(self) -> int:
        return -int(self.value.as_tuple().exponent)


def parse_amount(text: str, mark: str | None = None, *, is_money: bool = True) -> Decimal | None:
    """None unless the text has exactly one."""
    found = list(find_amounts(text, mark, is_money=is_money))
    return found[0].value if len(found) == 1 else None


def find_amounts(text: str, mark: str | None = None, *, is_money: bool = True) -> Iterator[Amount]:
    """`mark` is the page's decimal mark, which says what 1.234 is."""
    text = narrow(text)
    for match in _NUMBER.finditer(text):
        start, end = match.span()
        before, after = text[max(start - _NEARBY, 0) : start], text[end : end + _NEARBY]
        value = _value(match[0], mark, is_money)
        if value is None:
            continue
        in_brackets = _BRACKETS[0].search(before) and _BRACKETS[1].match(after)
        has_decimals = value.as_tuple().exponent != 0
        if _MINUS_BEFORE.search(before) or (
            has_decimals and (in_brackets or _MINUS_AFTER.match(after))
        ):
            value = value.copy_negate() if value else value
        has_currency = _SIGN_BESIDE.search(before[-4:]) or _SIGN_BESIDE.search(after[:3])
        yield Amount(value, start, end, bool(has_currency))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The one that most amounts with two decimals have."""
    pattern = re.compile(r"(?<![\d.,:/])\d+(?:[.,']\d{3})*([.,])\d\d(?![.,:/]?\d)")
    counts = Counter(mark for text in texts for mark in pattern.findall(narrow(text)))
    return None if counts["."] == counts[","] else max(".,", key=counts.__getitem__)


def _value(printed: str, mark: str | None, is_money: bool) -> Decimal | None:
    *groups, last = re.split("[.,]", re.sub("[ ']", "", printed))
    marks = re.findall("[.,]", printed)
    if not marks:
        return Decimal(last)
    whole = "".join(groups)
    if len(last) != 3 or len(set(marks)) > 1 or re.search(r"\d[ ']\d", printed):
        is_decimal = True
    elif len(marks) > 1:
        is_decimal = False
    elif not 1 <= len(whole) <= 3 or whole.startswith("0"):
        is_decimal = True
    else:  # few currencies have three decimals
        is_decimal = marks[0] == (mark or ("" if is_money else "."))
    if is_decimal and marks[-1] in marks[:-1] and len(last) != 2:  # 1.234.5 is a version
        return None
    return Decimal(f"{whole or 0}.{last}" if is_decimal else whole + last)
