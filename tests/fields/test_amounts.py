"""Amounts, against Babel's formatting of them and against what tills print."""

import random
from decimal import Decimal

import pytest
from babel.numbers import format_currency

from vlmhost.fields.amounts import decimal_mark, find_amounts, parse_amount


@pytest.mark.parametrize(
    ("printed", "digits"),
    [
        ("9.00", "9.00"),
        ("1.234,50", "1234.50"),
        ("1 234,50 kr", "1234.50"),
        ("CHF 1'234.50", "1234.50"),
        ("$1,234,567.8", "1234567.8"),
        ("₹1,23,456.00", "123456.00"),
        ("Rp 25.000", "25000"),
        ("¥1,200", "1200"),
        ("RM9. 00", "9.00"),
        ("Rs.50", "50"),
        ("$.50", "0.50"),
        ("12,-", "12"),
        ("0,125", "0.125"),
        ("-RM 0.02", "-0.02"),
        ("\u22125,59 €", "-5.59"),
        ("5.59-", "-5.59"),
        ("($5.59)", "-5.59"),
        ("-0.00", "0.00"),
        ("Total-----9.00", "9.00"),
        ("\uff11\uff12\uff10円", "120"),
        ("none", None),
        ("12:30", None),
        ("1.2.3", None),
        ("4.00 or 5.00", None),
    ],
)
def test_an_amount_keeps_its_digits(printed, digits):
    amount = parse_amount(printed)
    assert (amount if amount is None else str(amount)) == digits


@pytest.mark.parametrize("locale", ["en_US", "de_DE", "de_CH", "fr_FR", "sv_SE", "en_IN", "nl_NL"])
def test_what_babel_prints_is_read_back(locale):
    generator = random.Random(locale)
    for _ in range(200):
        cents = generator.randrange(10 ** generator.randint(1, 11)) * generator.choice((1, -1))
        amount = Decimal(cents).scaleb(-2)
        for kind in ("standard", "accounting"):
            printed = format_currency(amount, "EUR", locale=locale, format_type=kind)
            assert parse_amount(printed) == amount, printed


def test_the_page_says_what_three_digits_after_a_mark_are():
    assert decimal_mark(["24.12.2019", "3,50", "1.200,00"]) == ","
    assert parse_amount("1.459", ",") == 1459
    assert parse_amount("1.459", ".") == Decimal("1.459")
    assert parse_amount("1.459", is_money=False) == Decimal("1.459")
    assert parse_amount("1,459", is_money=False) == 1459


def test_columns_do_not_join():
    assert [each.value for each in find_amounts("2  150,00  300,00")] == [2, 150, 300]
