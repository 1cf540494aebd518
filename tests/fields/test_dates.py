"""Dates, against Babel's formatting of them, and what settles their order."""

import sys
from datetime import date

import pytest
from babel.dates import format_date

from tests.support.running import vlmhost
from vlmhost.fields.date_order import DateOrder
from vlmhost.fields.dates import find_dates, parse_date

APRIL, MARCH = date(2025, 4, 3), date(2025, 3, 4)


@pytest.fixture(autouse=True)
def _no_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")


def read(printed, page="", given=None):
    (found,) = find_dates(printed)
    return DateOrder(given, f"{page}\n{printed}").read(found, printed[found.start : found.end])


@pytest.mark.parametrize(
    "printed",
    [
        "25/12/2018",
        "12/25/2018",
        "2018-12-25",
        "25.12.18",
        "Date:25-12-18 21:13",
        "25/12/20188:13:39 PM",
        "25 DEC 18",
        "25DEC2018",
        "25-Dec-2018",
        "December 25th, 2018",
        "Tue Dec 25 2018",
        "Dec25'18",
        "25. Dezember 2018",
        "2018年12月25日",
        "平成30年12月25日",
        "2018년 12월 25일",
        "20181225",
    ],
)
def test_christmas(printed):
    assert read(printed).day == date(2018, 12, 25)
    assert not read(printed).others


@pytest.mark.parametrize(
    "locale", ["en_US", "en_GB", "de", "fr", "es", "it", "pt", "nl", "sv", "hu", "tr", "ru", "ja"]
)
def test_what_babel_prints_is_read_back(locale):
    for day in (date(2021, month, 3 * month % 28 + 1) for month in range(1, 13)):
        printed = format_date(day, "long", locale)
        assert parse_date(printed) == day, printed


@pytest.mark.parametrize(
    "text", ["31/02/2018", "1.2.3", "10.0.12.15", "Tel 03-4162-2318", "2 PCS 10", "May 2018", ""]
)
def test_what_is_no_date(text):
    assert not find_dates(text)


def test_a_year_of_two_digits_is_not_far_ahead():
    assert parse_date("25 Dec 85") == date(1985, 12, 25)


def test_a_month_that_languages_disagree_on_is_ambiguous():
    assert read("5 listopada 2020").others


@pytest.mark.parametrize(
    ("page", "day"),
    [
        ("Due 17/04/25", APRIL),
        ("Return by 04/17/25", MARCH),
        ("Sold on 4 March 2025", MARCH),
        ("Total £4.50", APRIL),
        ("Summe 4,50", APRIL),
        ("Austin, TX 78701\nTotal $4.50", MARCH),
        ("合計 ¥450", date(2003, 4, 25)),
    ],
)
def test_the_page_settles_the_order_before_the_locale(page, day, monkeypatch):
    for locale in ("en_US.UTF-8", "en_GB.UTF-8"):
        monkeypatch.setenv("LC_ALL", locale)
        assert (read("03/04/25", page).day, read("03/04/25", page).others) == (day, ())


@pytest.mark.parametrize(("locale", "day"), [("en_US.UTF-8", MARCH), ("de_DE@euro", APRIL)])
def test_the_locale_settles_what_the_page_leaves_open(locale, day, monkeypatch):
    monkeypatch.setenv("LC_ALL", locale)
    assert (read("03/04/25").day, read("03/04/25").others) == (day, ())


@pytest.mark.parametrize("page", ["", "Total $4.50", "Toronto M5V 2T6\nHST 0.52\n416-555-0100"])
def test_otherwise_both_readings_are_given(page):
    reading = read("03/04/2025", page)
    assert {reading.day, *reading.others} == {APRIL, MARCH}


def test_the_given_order_beats_the_page_but_makes_no_impossible_date():
    assert read("03/04/25", "Total £4.50", "mdy").day == MARCH
    assert read("25/03/04", "", "ymd").day == MARCH
    assert read("25/12/2018", "", "mdy").day == date(2018, 12, 25)


def test_reading_a_foreign_month_leaves_babel_whole_for_the_program():
    script = (
        "from vlmhost.fields.dates import find_dates; assert find_dates('3. Dezember 2024');"
        "from babel.numbers import format_currency as f;"
        "print(f(-1, 'EUR', locale='de_DE', format_type='accounting').split()[0])"
    )
    assert vlmhost("-c", script, program=[sys.executable]).ok().stdout == "-1,00\n"
