"""`vlmhost eval`."""

import functools
import json
import random
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image
from scipy.stats import binomtest

from tests.jobs.batch.test_batch import Page
from tests.support.running import vlmhost
from vlmhost import InputError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.schema import Schema
from vlmhost.jobs.batch.sources import Sources
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.jobs.eval import cases, compare, scores, tables

YES_NO = Choices(("yes", "no"))
BILL = {"type": "object", "properties": {"total": {"type": "number"}, "paid": {"type": "boolean"}}}


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def evaluate(tiny):
    return functools.partial(vlmhost, "eval", "--local", *tiny, "--out=answers")


def draw(name, seed):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.frombytes("RGB", (4, 4), random.Random(seed).randbytes(48)).save(name)
    return name


def figures(constraint, *answers, target=0.95):
    """Each answer is the expected one, the given one or None, and perhaps its probability."""
    outcomes = []
    for expected, text, *probability in answers:
        timings = {"total_ms": 1500, "load_ms": 500, "decode_tok_s": 0}
        record = {"text": text, "timings": timings, "probabilities": {text: sum(probability)}}
        case = cases.Case("a.png", "What?", expected)
        outcomes.append(scores.judge(case, record if text else {"error": "Bad."}, constraint))
    return scores.figures(outcomes, constraint, target)


def load(content, constraint=None):
    Path("l.csv").write_text(content)
    spec = BatchSpec(["What?"], None, False, Generation(), constraint)
    return cases.load(["l.csv"], spec, Sources(None, Reporter()), Reporter()).cases


@pytest.mark.parametrize(("right", "total"), [(0, 1), (0, 20), (7, 9), (20, 20), (850, 1000)])
def test_the_interval_is_scipys(right, total):
    expected = binomtest(right, total).proportion_ci(method="wilson")
    assert scores.interval(right, total) == pytest.approx(tuple(expected))


def test_the_figures_for_choices():
    answers = [("yes", "yes", 0.9)] * 10 + [("no", "no", 0.6), ("no", "yes", 0.705), ("no", None)]
    found = figures(YES_NO, *answers)
    assert (found["right"], found["total"], found["failed"]) == (11, 13, 1)
    assert found["confusion"] == {"yes": {"yes": 10}, "no": {"no": 1, "yes": 1}}
    assert (found["threshold"]["min_probability"], found["threshold"]["total"]) == (0.71, 10)
    assert found["speed"] == {"question_ms": 1000, "decode_tok_s": None}
    assert figures(YES_NO, *answers, target=0.9)["threshold"]["min_probability"] == 0
    assert figures(YES_NO, *answers[1:])["threshold"] is None

    summary = {"kind": "choices", "target": 0.95, "models": [found | {"label": "m"}]}
    lines = [
        " ".join(line.split())
        for names in (YES_NO.names, [*YES_NO.names, *"abcdefghi"])
        for line in tables.as_text(summary | {"choices": names}).splitlines()
    ]
    assert {"m 11/13 84.6% 58% to 96% 1.00", "yes 10 0 100%", "no 1 1 50%", "no yes 1"} < set(lines)
    assert any("--min-probability 0.71 keeps 10 of 13" in line for line in lines)


def test_the_figures_for_text():
    found = figures(None, ("Stop  here", " stop here."), ("kitten", "sitting"), ("exit", None))
    assert (found["right"], found["edit_distance"]) == (1, (0 + 3 + 4) / 3)
    assert found["character_error_rate"] == 7 / (9 + 6 + 4)
    found = figures(None, ("Gate 4", 'It says "GATE 4".'), ("Gate 4", "Gate 42"))
    assert (found["accuracy"], found["contains"]) == (0, 0.5)


def test_the_figures_for_a_schema():
    found = figures(
        Schema(BILL),
        ({"total": 5, "shop": {"name": "Ab"}}, '{"total": 5.0, "shop": {"name": "ab"}, "x": 1}'),
        ({"total": 6, "shop": {"name": "Ab"}}, '{"total": 6}'),
        ({"total": None}, None),
    )
    assert found["right"] == 1
    assert {name: (each["right"], each["total"]) for name, each in found["fields"].items()} == {
        "total": (2, 3),
        "shop.name": (1, 2),
    }


@pytest.mark.parametrize(
    ("expected", "answer", "right"),
    [
        ("TRUE", True, True),
        ("12.50", 12.5, True),
        (12.5, "12.50", True),
        ("007", "7", False),
        (1, True, False),
        ('["A", "b"]', ["a", "b"], True),
        (["a", "b"], ["b", "a"], False),
        ([{"n": 1}], [{"n": 1}, {"n": 2}], False),
    ],
)
def test_a_field_is_compared_by_its_meaning(expected, answer, right):
    assert dict(compare.fields({"x": expected}, {"x": answer})) == {"x": right}


def test_the_expected_answers_of_a_table():
    def expected(*arguments):
        return [case.expected for case in load(*arguments)]

    assert expected("image,Label\na,Yes.\nb,\nc,no\na,yes\n", YES_NO) == ["yes", "no"]
    assert expected('image,expected\na,"{""total"": 5}"\n', Schema(BILL)) == [{"total": 5}]
    assert expected("image,Total,paid,id\na,5,,1\n", Schema(BILL)) == [{"total": "5"}]


@pytest.mark.parametrize(
    ("content", "constraint", "phrase"),
    [
        ("image,kind\na,yes\n", None, "a column named expected"),
        ("image,expected\na,maybe\n", YES_NO, "maybe, which is not among the choices"),
        ("image,expected\na,yes\na,no\n", YES_NO, "two expected answers"),
        ('image,total\na,"12,50"\n', Schema(BILL), "12,50, which is no number"),
        ("image,paid\na,yes\n", Schema(BILL), "yes, which is no boolean"),
        ("image,expected\na,{'total': 5}\n", Schema(BILL), "not a JSON object"),
    ],
)
def test_expected_answers_that_cannot_be_used_are_refused(content, constraint, phrase):
    with pytest.raises(InputError, match=phrase):
        load(content, constraint)


def test_folders_with_two_models_side_by_side(evaluate, session, model_q8):
    labels, given = ["<b>", "cat"], Counter()
    for seed in range(6):
        image = draw(f"set/{labels[seed % 2]}/{seed}.png", seed)
        session.clear()
        given[labels[seed % 2], session.ask("What is this?", [image], choices=labels).text] += 1
    [summary] = evaluate("set", "-m", model_q8, "--json", "--report=r.html").ok().records
    first, second = summary["models"]
    assert (first["weights"], second["weights"], summary["choices"]) == ("f16", "q8", labels)
    assert {(a, b): n for a, row in first["confusion"].items() for b, n in row.items()} == given
    assert first["right"] == sum(given[label, label] for label in labels)

    wrong = {
        record["image"]
        for model in summary["models"]
        for record in map(json.loads, Path(model["results"]).read_text().splitlines())
        if record["text"] != record["columns"]["expected"]
    }
    page = Page(Path("r.html"))
    assert {text for text in page.texts if text.startswith("set/")} == wrong != set()
    assert (page.tags["img"], page.tags["table"], page.tags["b"]) == (len(wrong), 3, 0)
    evaluate("set/cat").refused(2, "only one label")


def test_only_what_has_changed_is_asked_again(evaluate, session):
    def run(expected, *options):
        rows = (f"{number}.png,{text}\n" for number, text in enumerate(expected))
        Path("l.csv").write_text("image,expected\n" + "".join(rows))
        return evaluate("l.csv", "--prompt=What?", "--min-accuracy=0.6", *options)

    texts = []
    for number in range(2):
        session.clear()
        texts.append(session.ask("What?", [draw(f"{number}.png", number)], max_tokens=12).text)
    done = run([texts[0], "other"])
    assert (done.status, "1/2" in done.stdout) == (1, True)
    assert "Below --min-accuracy 0.6" in done.stderr
    assert "flagged answers: 2 cut short" in done.stdout
    done = run(texts).ok()
    assert ("2/2" in done.stdout, "has 2 of the 2 answers" in done.stderr) == (True, True)
    draw("1.png", 99)
    assert "has 1 of the 2 answers" in run(texts).stderr
    done = run([*texts, "no picture"], "-n11", "--min-accuracy=0")
    assert (done.status, "already" in done.stderr) == (1, False)
    assert "1 failed, which count as wrong" in done.stdout


def labels(*paths, constraint=None):
    reporter, warnings = Reporter(), []
    reporter.warn = warnings.append
    spec = BatchSpec([], None, False, Generation(), constraint)
    dataset = cases.load(paths, spec, Sources(None, reporter), reporter)
    return [case.expected for case in dataset.cases], warnings


def test_a_picture_beside_the_labels_folders_is_no_class():
    for name in ("set/cat/a", "set/dog/a", "set/stray", "more/cat/a", "more/dog/a"):
        draw(f"{name}.png", 0)
    warning = "Leaving out 1 file in no label's folder: set/stray.png."
    assert labels("set") == (["cat", "dog"], [warning])
    assert labels("set/cat", "set/dog", "set/stray.png") == (["cat", "dog"], [warning])
    assert labels("set", "more") == (["cat", "dog"] * 2, [warning])
    assert labels("set", constraint=Choices(("set", "cat", "dog"))) == (["set", "cat", "dog"], [])
    draw("set/cat/lion/a.png", 0)
    assert labels("set/cat", "set/dog") == (["cat", "lion", "dog"], [])


def test_pages_are_named_when_left_out_and_asked_again_when_changed(evaluate):
    def save(*colours):
        first, *rest = (Image.new("RGB", (8, 8), colour) for colour in colours)
        first.save("set/bill/a.pdf", save_all=True, append_images=rest)

    draw("set/bill/b.png", 0)
    draw("set/cat/a.png", 1)
    Path("set/cat/a.mp4").touch()
    save("red", "blue")
    done = evaluate("-i", "set").ok()
    assert "1 .pdf, 1 .mp4. For the PDFs, add --pages all. For the videos, add" in done.stderr
    [summary] = evaluate("set", "--pages=2", "--json").ok().records
    assert summary["questions"] == 3
    save("red", "green")
    assert "has 2 of the 3 answers" in evaluate("set", "--pages=2").ok().stderr

    stored = [Path("answers"), *Path("answers").glob("[!.]*")]
    assert sorted(path.stat().st_mode & 0o777 for path in stored) == [0o600, 0o600, 0o700]
    evaluate("set", "--out=-").refused(2, "takes a folder")
