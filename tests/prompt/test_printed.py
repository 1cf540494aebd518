"""What stays of print that the context has no room for."""

import random

from vlmhost.prompt import printed

ROWS = [f"Item {number} 1.00" for number in range(200)]


def test_what_one_page_does_not_need_goes_to_the_others():
    assert printed.fair_shares([900, 10, 500], 310) == [150, 10, 150]
    assert printed.fair_shares([90, 10, 50], 310) == [90, 10, 50]


def test_an_excerpt_has_both_ends_and_what_the_question_names():
    rows = [*ROWS[:120], "Warranty ends:", "March 2031", *ROWS[120:]]
    kept = printed.excerpt(rows, "When does the warranty of this item end?", 300, len)
    assert (kept[0], kept[-1], kept.count("...")) == (rows[0], rows[-1], 2)
    assert "Warranty ends:\nMarch 2031" in "\n".join(kept)


def test_an_excerpt_keeps_its_order_and_its_room():
    rng = random.Random(0)
    for _ in range(200):
        rows, room = ROWS[: rng.randint(1, 60)], rng.randint(0, 600)
        kept = printed.excerpt(rows, f"Is there a {rng.randint(0, 60)}?", room, len)
        assert not kept or len(printed.worded(kept)) <= room
        assert [row for row in rows if row in kept] == [row for row in kept if row != "..."]
        assert kept or room < 60
