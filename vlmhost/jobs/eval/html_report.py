"""The figures, and the pictures that a model got wrong, as one web page."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch.html_report import shown, write_page
from vlmhost.jobs.batch.sources import Sources
from vlmhost.jobs.eval.scores import Figures, Outcome, is_flagged
from vlmhost.jobs.eval.tables import sections


def write(
    path: Path,
    title: str,
    summary: Figures,
    outcomes: Mapping[str, Sequence[Outcome]],
    sources: Sources,
    reporter: Reporter,
) -> None:
    """`outcomes` has each model's by its label, all in the same order."""
    by_image: dict[str, list[object]] = {}
    for of_case in zip(*outcomes.values(), strict=True):
        if all(each.right for each in of_case):
            continue
        case = of_case[0].case
        is_text = isinstance(case.expected, str)
        entry = {
            "prompt": case.prompt,
            "expected": case.expected if is_text else json.dumps(case.expected, ensure_ascii=False),
            "answers": dict(zip(outcomes, map(_answer, of_case), strict=True)),
        }
        by_image.setdefault(case.image, []).append(entry)
    values = {"title": title, "sections": sections(summary), "pictures": len(by_image)}
    write_page(path, "eval/html_report.html", values, by_image, sources, reporter)


def _answer(outcome: Outcome) -> dict[str, object]:
    wrong_fields = [
        name if is_flagged(outcome.record, name) else f"{name} (no flag)"
        for name, right in outcome.fields.items()
        if not right
    ]
    return shown(outcome.record) | {"right": outcome.right, "wrong_fields": wrong_fields}
