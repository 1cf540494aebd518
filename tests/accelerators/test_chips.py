"""Recognising a phone's chip from what it reports."""

import pytest

from vlmhost.accelerators.chips import CHIPS, recognise
from vlmhost.adb import facts


@pytest.mark.parametrize(
    ("soc", "platform", "name"),
    [
        ("SM8650", "pineapple", "SM8650"),
        ("SM8750P", "sun", "SM8750"),
        ("SM8650-AB", "", "SM8650"),
        (" qti sm8550 ", "kalama", "SM8550"),
        ("SM8735", "sun", "SM8735"),
        ("", "lahaina", "SM8350"),
        ("unknown", "lahaina", "SM8350"),
        ("SM7325", "lahaina", None),
        ("", "sun", None),
        ("SM86500", "", None),
        ("Tensor G3", "zuma", None),
        ("MT6989", "mt6989", None),
        ("", "", None),
    ],
)
def test_what_phones_report(soc, platform, name):
    known = facts.parse(f"abi=arm64-v8a\r\nsoc={soc}\r\nplatform={platform}\r\n")
    assert recognise(known.soc) is (name and CHIPS[name])


def test_no_two_chips_share_a_number():
    assert len({chip.soc_model for chip in CHIPS.values()}) == len(CHIPS)
