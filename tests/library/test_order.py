"""Texts and pictures reach the model in the order in which they are given."""

import pytest

from tests.support.reference import prompt_of
from tests.support.running import CAT, COFFEE
from vlmhost import InputError
from vlmhost.base import defaults


@pytest.mark.parametrize(
    "parts",
    [
        ["Before: ", CAT, " After: ", COFFEE, " What changed?"],
        ["Describe", " this:", CAT],
        [CAT, "or", COFFEE, CAT],
        ["", CAT, COFFEE, "Which?"],
    ],
)
def test_the_answer_and_its_follow_up_are_the_references(session, reference, parts):
    messages = [("user", *filter(None, parts))]
    for question in (parts, "Why?"):
        answer = session.ask(question, max_tokens=6)
        prompt = reference.prompt(messages, in_order=True)
        assert answer.prompt_tokens == len(prompt[0])
        reference.assert_same_answer(prompt, answer.token_ids)
        messages += [("assistant", answer.text), ("user", "Why?")]


@pytest.mark.parametrize(
    ("choices", "worded"),
    [
        (["a", "b"], [COFFEE, "Was:", CAT, "Is:", COFFEE, "\nB or a?"]),
        (["a", "b", "c"], [COFFEE, "Choices: c, b, a\nWas:", CAT, "Is:", COFFEE]),
    ],
)
def test_choices_leave_the_pictures_in_their_places(session, reference, choices, worded):
    answer = session.ask(["Was:", CAT, "Is:", COFFEE], [COFFEE], choices=choices)
    ids, _ = reference.prompt([("user", *worded)], in_order=True)
    assert answer.prompt_tokens == len(ids)
    assert prompt_of(session, session.turns[0]).ids == ids


def test_a_list_without_text_or_with_something_else(session):
    session.ask([" ", CAT], max_tokens=1).wait()
    assert session.turns[0].question_message.parts[1:] == (defaults.PROMPT,)
    for prompt, cause in [([], "is empty"), (["a", 5], "not int"), (CAT, "not PosixPath")]:
        with pytest.raises(InputError, match=cause):
            session.ask(prompt)
