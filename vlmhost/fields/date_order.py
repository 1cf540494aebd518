"""Whether 03/04/25 is in March or in April: by the user's word, the page, or the locale."""

import os
import re
import sys
from collections import Counter
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from vlmhost.fields.amounts import decimal_mark
from vlmhost.fields.dates import ORDERS, PrintedDate, find_dates

_STATES = (
    "AL|AK|AZ|AR|CA|CO|CT|DC|DE|FL|GA|HI|ID|IL|IN|IA|KS|KY|LA|ME|MD|MA|MI|MN|MS|MO|MT|NE|NV|NH|NJ|"
    "NM|NY|NC|ND|OH|OK|OR|PA|PR|RI|SC|SD|TN|TX|UT|VT|VA|WA|WV|WI|WY"
)
_CANADA = r"\b[A-Z]\d[A-Z] ?\d[A-Z]\d\b|\b(?:HST|PST|QST|TPS|TVQ|CAD|(?i:canada))\b"

# Signs of a country, and the order that it uses. Each counts once.
_SIGNS = [
    ("mdy", rf"[A-Za-z][ ,]+(?:{_STATES})[ ,.]*\d{{5}}(?:-\d{{4}})?\b"),
    ("mdy", r"(?<![\d-])(?:\([2-9]\d\d\) ?|[2-9]\d\d[-.])[2-9]\d\d[-.]\d{4}(?![\d-])"),
    ("mdy", r"\b(?:USA|U\.S\.A|(?i:united states|sales tax|philippines))\b|₱"),
    ("dmy", r"[€£₹₺₽₪₫฿]|R\$|HK\$|(?<![A-Za-z])(?:RM|Rp|Rs)(?![A-Za-z])"),
    ("dmy", r"\b(?:EUR|GBP|CHF|MYR|SGD|AUD|NZD|INR|IDR|HKD|AED|BRL|MXN|DKK|NOK|PLN|CZK|THB|TRY)\b"),
    ("dmy", r"(?i)\b(?:vat|sst|abn|gstin|mwst|ust|tva|iva|btw|mva|dph|pdv|ptu|kdv|ppn|cnpj)\b"),
    ("dmy", r"(?s)^(?!.*\$).*\bGST\b"),  # with dollars it may be Canada's
    ("dmy", r"(?i)\b(?:gmbh|sdn|bhd|pty|pte|pvt|plc|sarl|ltda|b\.v|s\.r\.l|s\.l)\b"),
    ("dmy", r"(?i)\b(?:datum|fecha|tarikh|tanggal|summe|totaal|totale|importe|montant|merci)\b"),
    ("dmy", r"(?i)\w\.(?:uk|ie|de|at|ch|fr|be|nl|es|it|pt|br|mx|au|nz|in|my|sg|hk)\b(?!\.)"),
    ("dmy", r"\+ ?\(?(?:3[0-59]|4[0-57-9]|5[1-8]|6[0-24-6]|9[01]|852|97[1-4])\)?[ \d(-]{7}"),
    ("dmy", r"\b[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}\b"),  # a British postcode
    ("dmy", r"(?i)\b(?:united kingdom|australia|new zealand|malaysia|singapore|india|ireland)\b"),
    ("ymd", r"[¥￥₩円]|\b(?:JPY|CNY|RMB|KRW|TWD|SEK|HUF)\b"),
    ("ymd", r"[\u3040-\u30ff\uac00-\ud7a3]{2}"),  # kana or hangul
    ("ymd", r"(?i)\b(?:kvitto|att betala|org\.? ?nr)\b|\w\.(?:se|jp|cn|kr|tw|hu|lt)\b(?!\.)"),
]


@dataclass(frozen=True)
class Reading:
    day: date
    others: tuple[date, ...] = ()  # that it can be too, since nothing settles it


class DateOrder:
    def __init__(self, given: str | None, page: str = "") -> None:
        self._given = given
        self._page = page
        self._has_dollars = "$" in page

    def read(self, found: PrintedDate, printed: str) -> Reading:
        readings = dict(found.readings)
        if not found.is_ambiguous:
            return Reading(next(iter(readings.values())))
        if self._given in readings:
            return Reading(readings[self._given])
        if readings.keys() <= set(ORDERS):
            possible = self._orders_by_shape.get(_shape(printed), set()) & readings.keys()
            readings = {k: day for k, day in readings.items() if k in possible} or readings
            if order := self._settled(readings, printed):
                return Reading(readings[order])
            readings.pop("ymd", None)  # a year of two digits seldom comes first
            if self._has_dollars and "mdy" in readings:
                readings = {"mdy": readings["mdy"]} | readings
        first, *others = dict.fromkeys(readings.values())
        return Reading(first, tuple(others))

    def _settled(self, readings: dict[str, date], printed: str) -> str | None:
        if len(readings) == 1:
            return next(iter(readings))
        if spelt_out := [order for order, day in readings.items() if day in self._plain_dates]:
            return spelt_out[0]
        signs = self._signs + Counter({"dmy": "." in printed})
        if any(signs[order] for order in readings):
            # The page is from somewhere, which need not be where the user is.
            first, second = sorted(readings, key=lambda order: -signs[order])[:2]
            return first if signs[first] > signs[second] else None
        return order if (order := locale_order()) in readings else None

    @cached_property
    def _orders_by_shape(self) -> dict[str, set[str]]:
        """Those that all the page's dates of one shape allow."""
        orders: dict[str, set[str]] = {}
        for each, printed in self._dates:
            orders.setdefault(_shape(printed), set(ORDERS)).intersection_update(each.readings)
        return orders

    @cached_property
    def _dates(self) -> list[tuple[PrintedDate, str]]:
        rows = self._page.splitlines()
        found = ((each, row) for row in rows for each in find_dates(row) if not each.is_compact)
        return [(each, row[each.start : each.end]) for each, row in found]

    @cached_property
    def _plain_dates(self) -> set[date]:
        plain = (each for each, _ in self._dates if not each.is_ambiguous)
        return {day for each in plain for day in each.readings.values()}

    @cached_property
    def _signs(self) -> Counter[str]:
        if re.search(_CANADA, self._page):  # it uses all three
            return Counter(ORDERS)
        signs = Counter(order for order, sign in _SIGNS if re.search(sign, self._page))
        if not signs["ymd"]:  # Sweden and Hungary have the decimal comma and its words too
            signs["dmy"] += decimal_mark([self._page]) == ","
        return signs


def locale_order() -> str | None:
    """None for one that names no country, such as C."""
    if not (name := re.match("[a-z]{2,3}_[A-Z]{2}", _locale_name())):
        return None
    from babel import Locale, UnknownLocaleError

    try:
        pattern = Locale.parse(name[0]).date_formats["short"].pattern
    except (ValueError, UnknownLocaleError):
        return None
    return "".join(dict.fromkeys(re.findall("[dmy]", pattern.lower())))


def _locale_name() -> str:
    name = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_TIME", "LANG"))), "")
    if sys.platform == "win32" and not name:
        import ctypes
        import locale

        name = locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultLCID(), "")
    return name


def _shape(printed: str) -> str:
    """Its separators, and where it has a year of four digits."""
    return re.sub(r"\d\d?| ", "", re.sub(r"\d{4}", "Y", printed))
