"""From one model's answers to its figures, which are the fields of `--json`."""

import json
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rapidfuzz.distance import Levenshtein

from vlmhost.constraints.choices import Choices
from vlmhost.constraints.parse import Constraint
from vlmhost.constraints.schema import Schema
from vlmhost.jobs.batch import doubts
from vlmhost.jobs.batch.records import Record
from vlmhost.jobs.eval import compare
from vlmhost.jobs.eval.cases import Case

Figures = dict[str, Any]

DEFAULT_TARGET = 0.95
FEWEST_KEPT = 10  # a threshold that keeps fewer answers shows only luck

_Z = statistics.NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Outcome:
    case: Case
    record: Record
    right: bool  # a question that failed is wrong
    fields: dict[str, bool]  # only with a schema


def judge(case: Case, record: Record, constraint: Constraint) -> Outcome:
    text = record.get("text")
    if isinstance(constraint, Schema):
        fields = dict(compare.fields(case.expected, json.loads(text) if text else None))
        fields = {name: right and text is not None for name, right in fields.items()}
        return Outcome(case, record, all(fields.values()), fields)
    if text is None or isinstance(constraint, Choices):
        return Outcome(case, record, text == case.expected, {})
    return Outcome(case, record, compare.normalised(text) == compare.normalised(case.expected), {})


def interval(right: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval, which holds up for small sets and near 0% and 100%."""
    centre = right + _Z**2 / 2
    margin = _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    scale = total + _Z**2
    return max((centre - margin) / scale, 0.0), min((centre + margin) / scale, 1.0)


def figures(outcomes: Sequence[Outcome], constraint: Constraint, target: float) -> Figures:
    answers = [each.record for each in outcomes if "error" not in each.record]
    common = _share([each.right for each in outcomes]) | {
        "failed": len(outcomes) - len(answers),
        "flags": dict(doubts.count(answers)),
        "speed": _speed(answers),
    }
    if isinstance(constraint, Choices):
        threshold = _threshold(outcomes, target)
        return common | {"confusion": _confusion(outcomes), "threshold": threshold}
    if isinstance(constraint, Schema):
        return common | {"fields": _fields(outcomes)}
    return common | _text_similarity(outcomes)


def baseline(cases: Sequence[Case]) -> Figures:
    """What always giving the commonest answer would score. A model has to beat that."""
    [(answer, count)] = Counter(case.expected for case in cases).most_common(1)
    return {"answer": answer, "accuracy": count / len(cases)}


def _share(marks: Sequence[bool]) -> Figures:
    right, total = sum(marks), len(marks)
    return {
        "right": right,
        "total": total,
        "accuracy": right / total,
        "interval": interval(right, total),
    }


def _speed(answers: Sequence[Record]) -> Figures:
    """Medians, without the loading of the model. Questions that ran together share their time."""
    timings = [(record["timings"], record.get("concurrency", 1)) for record in answers]
    samples = {
        "question_ms": [(each["total_ms"] - each["load_ms"]) / n for each, n in timings],
        "decode_tok_s": [each["decode_tok_s"] * n for each, n in timings if each["decode_tok_s"]],
    }
    return {name: round(statistics.median(of), 1) if of else None for name, of in samples.items()}


def _confusion(outcomes: Sequence[Outcome]) -> dict[str, Counter[str]]:
    """By the expected answer, how often each choice was given."""
    table: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for each in outcomes:
        table[each.case.expected].update(filter(None, [each.record.get("text")]))
    return dict(table)


def _threshold(outcomes: Sequence[Outcome], target: float) -> Figures | None:
    """The lowest probability, in whole percent, from which `target` of the answers are right."""
    answers = [
        (each.record["probabilities"][each.record["text"]], each.right)
        for each in outcomes
        if "error" not in each.record
    ]
    for percent in range(100):
        kept = [right for probability, right in answers if probability >= percent / 100]
        if len(kept) >= FEWEST_KEPT and sum(kept) / len(kept) >= target:
            return {"min_probability": percent / 100} | _share(kept)
    return None


def _fields(outcomes: Sequence[Outcome]) -> dict[str, Figures]:
    marks: defaultdict[str, list[tuple[bool, bool]]] = defaultdict(list)
    for each in outcomes:
        for name, right in each.fields.items():
            marks[name].append((right, is_flagged(each.record, name)))
    return {
        name: _share([right for right, _ in of])
        | {
            "right_flagged": of.count((True, True)),
            "wrong_flagged": of.count((False, True)),
            "wrong_unflagged": of.count((False, False)),
        }
        for name, of in marks.items()
    }


def is_flagged(record: Record, name: str) -> bool:
    """By a doubt about this field or the whole answer. Another field's would send nobody here."""
    if "error" in record or doubts.of_whole_answer(record):
        return True
    within = ("",) if name == compare.WHOLE else (f"{name}.", f"{name}[")
    fields = record.get("fields", {}).items()
    return any(each["flags"] for path, each in fields if path == name or path.startswith(within))


def _text_similarity(outcomes: Sequence[Outcome]) -> Figures:
    """A question that failed counts as an empty answer."""
    pairs = [
        (compare.normalised(each.case.expected), compare.normalised(each.record.get("text", "")))
        for each in outcomes
    ]
    edits = sum(Levenshtein.distance(*pair) for pair in pairs)
    characters = sum(len(expected) for expected, _ in pairs)
    return {
        "contains": sum(compare.contains(text, expected) for expected, text in pairs) / len(pairs),
        "edit_distance": edits / len(pairs),
        "character_error_rate": edits / max(characters, 1),
    }
