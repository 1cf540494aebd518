"""Dates as the world prints them, each with every day that it can mean."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time
from functools import cache

from vlmhost.fields.folding import fold, narrow

ORDERS = ("dmy", "mdy", "ymd")

_LANGUAGES = "de fr es it pt nl ca sv da no fi et lt lv pl cs sk sl hr hu ro tr el ru uk id ms"
_ENGLISH = "january february march april may june july august september october november december"
_YEARS_AHEAD = 20  # a year of two digits that would lie further ahead is of the last century
_ERAS = {"令和": 2018, "平成": 1988, "民國": 1911, "民国": 1911}  # the year before their first

# OCR often drops the space before a time.
_END = r"(?:(?=\d\d?:\d\d)|(?!\d|[.,/:]\d))"
_START = r"(?<!\d)(?<!\d[.,/:])"
_YEAR = r"(?P<y>(?:19|20)\d\d|\d\d)"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|er|º|°)?"
_MONTH = r"(?P<month>[^\W\d_]{3,14}|0[ck]t)\.?"
_GAP = r"(?:[-/.,' ]{0,3}| del? | of )"

_NUMERIC = re.compile(
    rf"{_START}(\d{{4}}|\d\d?) ?([-/.]) ?(\d\d?) ?\2 ?((?:19|20)\d\d|\d\d?){_END}(?!-\d+-)"
)
_COMPACT = re.compile(r"(?<![\w.,/-])\d{8}(?![\w/-]|[.,]\d)")
_CJK = re.compile(
    rf"({'|'.join(_ERAS)})? ?(?<!\d)(\d{{1,4}}|元) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?)(?: ?[日일])?"
)
_WORDED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_START}(?P<y>(?:19|20)\d\d)(?: m)?{_GAP}{_MONTH}{_GAP}{_DAY}{_END}",
        rf"{_START}{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}{_END}",
        rf"(?<![^\W\d_]){_MONTH}{_GAP}{_DAY}[-/.,' ]{{1,3}}{_YEAR}{_END}",
    )
]
_TIME = re.compile(
    r"(?<![\d+-])([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?(?: ?([ap])\.?m\b)?", re.IGNORECASE
)


@dataclass(frozen=True)
class PrintedDate:
    start: int
    end: int
    readings: Mapping[str, date]  # by order, or for a month's name by its number
    is_compact: bool = False  # eight digits, which are more often some other number

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1


def parse_date(text: str, order: str | None = None) -> date | None:
    """The first in the text. None too if it is ambiguous, and `order` does not settle it."""
    for found in find_dates(text):
        if order and order in found.readings:
            return found.readings[order]
        return None if found.is_ambiguous else next(iter(found.readings.values()))
    return None


def find_dates(text: str) -> list[PrintedDate]:
    """In the order of the text. Of two that overlap, the surer kind stays."""
    text = narrow(text)
    found: list[PrintedDate] = []
    for each in (*_numeric(text), *_cjk(text), *_worded(text), *_compact(text)):
        if each.readings and not any(each.start < o.end and o.start < each.end for o in found):
            found.append(each)
    return sorted(found, key=lambda each: each.start)


def find_time(text: str) -> time | None:
    if not (match := _TIME.search(narrow(text))):
        return None
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    if match[4] and hour <= 12:
        hour = hour % 12 + 12 * (match[4].lower() == "p")
    return time(hour, minute, second)


def _numeric(text: str) -> Iterator[PrintedDate]:
    for match in _NUMERIC.finditer(text):
        a, _, b, c = match.groups()
        yield PrintedDate(*match.span(), _valid(dmy=(c, b, a), mdy=(c, a, b), ymd=(a, b, c)))


def _compact(text: str) -> Iterator[PrintedDate]:
    for match in _COMPACT.finditer(text):
        n = match[0]
        parts = {"dmy": (n[4:], n[2:4], n[:2]), "mdy": (n[4:], n[:2], n[2:4])}
        readings = _valid(**parts, ymd=(n[:4], n[4:6], n[6:]))
        yield PrintedDate(*match.span(), readings, is_compact=True)


def _cjk(text: str) -> Iterator[PrintedDate]:
    for match in _CJK.finditer(text):
        era, year, month, day = match.groups()
        if era:
            year = str(_ERAS[era] + int(year.replace("元", "1")))
        start = match.start(1 if era else 2)
        yield PrintedDate(start, match.end(), _valid(ymd=(year, month, day)))


def _worded(text: str) -> Iterator[PrintedDate]:
    for pattern in _WORDED:
        at = 0
        while match := pattern.search(text, at):
            months = _months_named(fold(match["month"]).replace("0", "o"))
            parts = {str(month): (match["y"], str(month), match["d"]) for month in months}
            yield PrintedDate(*match.span(), _valid(**parts))
            at = match.end() if months else match.end("month")


def _valid(**parts: tuple[str, str, str]) -> dict[str, date]:
    readings = {}
    for key, (year, month, day) in parts.items():
        if len(day) <= 2 and re.fullmatch(r"(1[89]|2[01])?\d\d", year):
            with suppress(ValueError):
                readings[key] = date(_full_year(year), int(month), int(day))
    return readings


def _full_year(year: str) -> int:
    if len(year) == 4:
        return int(year)
    latest = date.today().year + _YEARS_AHEAD
    return latest - (latest - int(year)) % 100


def _months_named(word: str) -> list[int]:
    """Several where languages differ: listopad is October in Croatia, and November in Poland."""
    english = [n for n, name in enumerate(_ENGLISH.split(), 1) if name.startswith(word)]
    return english or sorted(_foreign_months().get(word, ()))


@cache
def _foreign_months() -> dict[str, set[int]]:
    """From the Unicode CLDR. Loading takes a third of a second."""
    from babel import Locale

    months: dict[str, set[int]] = {"mrz": {3}, "maerz": {3}, "janner": {1}}  # not in its German
    for language in _LANGUAGES.split():
        for widths in Locale(language).months.values():
            for names in (widths["wide"], widths["abbreviated"]):
                for number, name in names.items():
                    word = fold(re.sub("^(de |d\u2019)", "", name)).rstrip(".")
                    months.setdefault(word, set()).add(number)
    return months
