"""The scorer behind the accuracy figures of `read`: what it passes, and what it must not."""

from collections import Counter

import pytest

from bench.documents import losses
from bench.documents.assertions import CHECKS
from bench.documents.markdown import Rendered
from bench.documents.pages import HALVES, pages_of

READING = r"""
## Stock \& *prices*

A [well\-known](https://example.org/9) model, the 737&ndash;9, costs 1,173.50.

| Item | In | Out |
|---|--:|--:|
| Oak | 4 | |
| Tin \| lead | | 7 |

<table><tr><th rowspan="2">Year</th><th colspan="2">Net<br>sales</th></tr>
<tr><th>East</th><th>West</th></tr><tr><td>2020</td><td>11</td><td>12</td></tr></table>

5. Fifth <!-- unseen -->
"""


@pytest.mark.parametrize(
    ("kind", "holds", "fails"),
    [
        ("present", "Stock & prices", "stock & prices"),
        ("present", "well-known model, the 737-9", "the 7379"),
        ("present", "1,173.50", "173.5"),
        ("present", "5. Fifth", "unseen"),
        ("absent", "173", "STOCK"),
        ("order", ["Oak", "West"], ["West", "Oak"]),
        ("order", ["Stock", "Fifth"], ["Missing", "Fifth"]),
        ("cells", {"text": "7", "column": "Out"}, {"text": "7", "column": "In"}),
        ("cells", {"text": "7", "row": "Tin | lead"}, {"text": "7", "row": "Oak"}),
        ("cells", {"text": "4", "left": "Oak"}, {"text": "4", "right": "Oak"}),
        ("cells", {"text": "12", "up": "West"}, {"text": "12", "up": "East"}),
        ("cells", {"text": "12", "column": "Net sales"}, {"text": "1", "column": "Net sales"}),
        ("cells", {"text": "Year", "down": "2020"}, {"text": "Year", "down": "11"}),
    ],
)
def test_each_kind_of_assertion_can_fail(kind, holds, fails):
    assert CHECKS[kind](holds, Rendered(READING))
    assert not CHECKS[kind](fails, Rendered(READING))
    assert not CHECKS[kind](holds, Rendered(""))


@pytest.mark.parametrize(
    ("printed", "read", "lost"),
    [
        ("from experi- ence", "From experience", ""),
        ("wellknown", "well-known", ""),
        ("x1 \u03c6 \u03bb", r"$x_{1} \varphi \lambda$", ""),
        ("one and one", "one and", "one"),
        ("a cat", "cart", "a cat"),
        ("\u516c\u8def", "\u8def", "\u516c"),
    ],
)
def test_a_word_is_lost_unless_it_was_only_joined_or_split(printed, read, lost):
    assert losses.lost_words(printed, read) == Counter(lost.split())


def test_a_number_counts_whole_and_as_often_as_it_is_printed():
    lost = losses.numbers("9.00 9.00 1.234,50 04.07.19") - losses.numbers("9.00 1.234 50 04.07.19.")
    assert lost == Counter(["9.00", "1.234,50"])


def test_no_file_is_both_tuned_on_and_held_out():
    tuned, held_out = ({page.file for page in pages_of(half)} for half in HALVES)
    assert tuned
    assert held_out
    assert tuned.isdisjoint(held_out)
