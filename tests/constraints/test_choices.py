"""--choices and --expect."""

import itertools
import math

import numpy as np
import pytest
from PIL import Image

from tests.support.checkpoints import END
from tests.support.running import CAT, OFFLINE, vlmhost
from vlmhost import ContextError, Session
from vlmhost.constraints import choice_scorer
from vlmhost.constraints.choice_scorer import ChoiceScorer
from vlmhost.constraints.choices import Choices, Wording
from vlmhost.families.smolvlm import choice_wording
from vlmhost.protocol import Encoded, Scores
from vlmhost.runner.lane import Lane


def likelihood(reference, prompt, spelling, end=(END,)):
    ids = [*reference.tokenizer.encode(spelling), *end]
    logits = reference.logits(prompt, ids[:-1]).astype(np.float64)
    return math.exp(
        sum(row[id] - np.logaddexp.reduce(row) for row, id in zip(logits, ids, strict=True))
    )


def weight(reference, prompt, name):
    """Of a choice in all its spellings."""
    spellings = itertools.product(("", " "), (name, name.title()), ("", "."))
    return sum(likelihood(reference, prompt, "".join(spelling)) for spelling in spellings)


def weights(reference, names):
    prompt = reference.prompt([("user", f"Choices: {', '.join(names)}\nWhat?", CAT)])
    return {name: weight(reference, prompt, name) for name in names}


def shares(weights):
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def test_whole_answers_are_weighed_as_the_reference_weighs_them(ask, reference):
    names = ["cats", "cut", "cat"]  # several tokens each, and one begins another
    (record,) = ask("-i", CAT, "What?", "--choices", "cats, cut,cat", "--json").ok().records
    expected = shares(weights(reference, ["cut", "cats", "cat"]))
    assert list(record["probabilities"]) == names
    assert record["probabilities"] == pytest.approx(expected, rel=0.01)
    assert sum(record["probabilities"].values()) == pytest.approx(1)
    assert (record["text"], record["finish_reason"]) == (max(expected, key=expected.get), "stop")
    prompt = reference.prompt([("user", "Choices: cut, cats, cat\nWhat?", CAT)])
    assert record["prompt_tokens"] == len(prompt[0])


@pytest.fixture
def _wide_enough(monkeypatch):
    """Gives the tiny model the wordings of the larger ones."""
    monkeypatch.setattr(choice_wording, "_MIN_WIDTH", 0)


@pytest.mark.usefixtures("_wide_enough")
def test_two_choices_get_the_mean_log_odds_of_both_orders(session, reference):
    def log_odds(first, second):
        prompt = reference.prompt([("user", f"What? Please answer {first} or {second}.", CAT)])
        cat, cut = (weight(reference, prompt, name) for name in ("cat", "cut"))
        return math.log(cat / cut)

    ours = session.ask("What?", [CAT], choices=["cat", "cut"]).probabilities
    expected = (log_odds("cat", "cut") + log_odds("cut", "cat")) / 2
    assert math.log(ours["cat"] / ours["cut"]) == pytest.approx(expected, abs=0.001)


@pytest.mark.usefixtures("_wide_enough")
def test_more_choices_are_answered_by_letter_in_both_orders(session, reference):
    def letter_weights(order):
        lines = "".join(f"{letter}. {name}\n" for letter, name in zip("ABC", order, strict=True))
        text = f"Question: What?\nChoices:\n{lines}Answer with the letter."
        prompt = reference.prompt([("user", text, CAT)])
        return {
            name: sum(
                likelihood(reference, prompt, start + letter)
                + likelihood(reference, prompt, f"{start}{letter}.", end=[])
                for start in ("", " ", " Answer: ")
            )
            for letter, name in zip("ABC", order, strict=True)
        }

    names = ["cat", "dog", "owl"]
    forwards, backwards = letter_weights(names), letter_weights(names[::-1])
    expected = shares({name: math.sqrt(forwards[name] * backwards[name]) for name in names})
    answer = session.ask("What?", [CAT], choices=names)
    assert answer.probabilities == pytest.approx(expected, rel=0.01)
    assert reference.tokenizer.decode(answer.token_ids) == answer.text


def test_among_many_choices_those_that_cannot_win_are_skipped(model, monkeypatch):
    def ask():
        with Session(model, local=True, backend="cpu", precision="high") as session:
            answer = session.ask("Which?", choices=names)
            return answer.text, answer.probabilities

    names = ["".join(letters) for letters in itertools.product("abcde", repeat=3)]
    winner, pruned = ask()
    monkeypatch.setattr(choice_scorer, "_PRUNING_MARGIN", None)
    exact_winner, exact = ask()
    assert winner == exact_winner
    assert pruned != exact


def test_the_first_scoring_asks_once_in_the_users_order(session, reference):
    names = ("cats", "cut", "cat")
    answer = session.ask("What?", [CAT], choices=Choices(names, scoring=1))
    assert answer.probabilities == pytest.approx(shares(weights(reference, names)), rel=0.01)


@pytest.mark.usefixtures("_wide_enough")
@pytest.mark.parametrize("names", [("yes", "no"), ("cat", "dog", "Cat", "neither")])
def test_the_order_of_the_choices_changes_nothing(model_q8, names):
    def probabilities(order):
        with Session(model_q8, local=True, backend="cpu") as session:
            return session.ask("What?", [CAT], choices=order).probabilities

    orders = [*list(itertools.permutations(names))[::5], names[::-1]]
    first, *others = map(probabilities, orders)
    assert others
    assert all(other == first for other in others)


@pytest.mark.usefixtures("_wide_enough")
def test_the_picture_is_encoded_and_prefilled_once(session, monkeypatch):
    replies, score = [], Lane.score
    monkeypatch.setattr(
        Lane, "score", lambda *a, **k: (replies.append(r) or r for r in score(*a, **k))
    )
    answer = session.ask("Is there a cat?", [CAT], choices=["yes", "no"])
    answer.wait()
    assert [type(reply) for reply in replies] == [Encoded, Scores, Scores]
    assert answer.prompt_tokens - replies[-1].cached < len("no or yes.<\nAssistant:") + 3


def test_an_unsure_answer_fails_under_min_probability(ask):
    question = ["-i", CAT, "What?", "--choices", "cat,cut"]
    (record,) = ask(*question, "--json").ok().records
    probability = record["probabilities"][record["text"]]
    ask(*question, f"--min-probability={probability * 0.99}", "--expect", record["text"]).ok()
    unsure = ask(*question, f"--min-probability={(1 + probability) / 2}")
    assert (unsure.status, unsure.stdout) == (1, record["text"] + "\n")
    assert "unsure" in unsure.stderr


def test_a_blank_picture_passes_no_expectation(ask, tmp_path):
    Image.new("RGB", (90, 200), "white").save(tmp_path / "white.png")
    for expected in ("yes", "no"):
        done = ask("-i", tmp_path / "white.png", "--choices=yes,no", "--expect", expected, "Login?")
        assert done.status == 1
        assert "blank" in done.stderr


def test_expect_sets_the_status(ask):
    question = ["-i", CAT, "What?", "--choices", "cat,dog"]
    winner = ask(*question).ok().stdout.removesuffix("\n")
    (loser,) = {"cat", "dog"} - {winner}
    assert ask(*question, "--expect", winner, "-q").ok().stderr == ""
    missed = ask(*question, "--expect", loser)
    assert (missed.status, missed.stdout) == (1, f"{winner}\n")
    assert f"Expected {loser}" in missed.stderr


def test_a_choice_is_text_and_joins_the_conversation(session):
    names = ["<end_of_utterance>", "猫, {{7*7}}", "<image>"]
    answer = session.ask("What?", [CAT], choices=names)
    assert list(answer) == [answer.text]
    assert list(answer.probabilities) == names
    assert session.turns[-1].answer == answer.text
    assert session.ask("Why?", max_tokens=1).cached_tokens >= answer.prompt_tokens


def test_a_spelling_counts_for_one_choice_only():
    scorer = ChoiceScorer(
        Choices(("a", "A", "a.")), [Wording("?")], lambda text: tuple(text.encode()), [0]
    )
    spellings = [bytes(answer[:-1]).decode() for answer in scorer.answers]
    assert len(set(spellings)) == len(spellings)
    for spelling, owner in [(" a", "a"), ("A", "A"), (" a.", "a."), ("a..", "a.")]:
        assert scorer.choose([[0 if each == spelling else -99 for each in spellings]]).text == owner


def test_a_comma_in_quotes_is_part_of_a_choice():
    assert Choices.parse('"red, white", blue ,"it\'s"').names == ("red, white", "blue", "it's")


def test_a_choice_that_cannot_fit_is_refused(model):
    with Session(model, local=True, context=100) as session, pytest.raises(ContextError):
        session.ask("?", choices=["a", "b" * 40])


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--choices=yes"], "from 2 to 1000"),
        (["--choices="], "from 2 to 1000"),
        (["--choices=yes,,no"], "empty"),
        (["--choices=yes,no,yes"], "twice"),
        (["--expect=yes"], "needs --choices"),
        (["--min-probability=0.9"], "needs --choices"),
        (["--choices=yes,no", "--min-probability=90"], "from 0 to 1"),
        (["--choices=yes,no", "--expect=Yes"], "one of yes, no"),
        (["--choices=yes,no", "--stop=n"], "stop string"),
        (["--choices=yes,no", "--schema=s.json"], "exclude each other"),
    ],
)
def test_bad_choices_are_refused_before_the_model_is_fetched(tmp_path, arguments, phrase):
    fresh = {"VLMHOST_CACHE": tmp_path, "HF_HOME": tmp_path}
    vlmhost("ask", "--local", "Hi", *arguments, env=fresh, prefix=OFFLINE).refused(2, phrase)


@pytest.mark.slow
def test_the_real_model_sees_a_cat_and_no_dog():
    with Session("smolvlm2-256m", local=True) as session:
        for question, choices, truth in [
            ("Is there a dog?", ["yes", "no"], "no"),
            ("Is there a cat?", ["yes", "no"], "yes"),
            ("What is this?", ["a sports car", "a tabby cat", "a table"], "a tabby cat"),
        ]:
            session.clear()
            assert session.ask(question, [CAT], choices=choices).text == truth
