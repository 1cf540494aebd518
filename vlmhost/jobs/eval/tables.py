"""An evaluation's figures as tables, for the terminal and for the web page."""

from collections import Counter
from dataclasses import dataclass, field

from vlmhost.jobs.batch import doubts
from vlmhost.jobs.eval.scores import FEWEST_KEPT, Figures
from vlmhost.jobs.terminal.console import printable, table

_WIDEST_GRID = 10  # choices; with more, the commonest mistakes are listed instead
_MISTAKES_LISTED = 15


@dataclass(frozen=True)
class Section:
    heading: str
    rows: list[list[str]]  # the first is the header
    notes: list[str] = field(default_factory=list)


def as_text(summary: Figures) -> str:
    return "\n".join(
        f"{printable(section.heading)}\n{table(section.rows)}"
        + "".join(f"{printable(note)}\n" for note in section.notes)
        for section in sections(summary)
    )


def sections(summary: Figures) -> list[Section]:
    found = [_overview(summary)]
    if summary["kind"] == "choices":
        found += [_confusion(model, summary) for model in summary["models"]]
    if summary["kind"] == "schema":
        found += map(_fields, summary["models"])
    return found


def _overview(summary: Figures) -> Section:
    models, is_text = summary["models"], summary["kind"] == "text"
    columns = {
        "MODEL": [model["label"] for model in models],
        "RIGHT": ["{right}/{total}".format(**model) for model in models],
        "ACCURACY": [f"{model['accuracy']:.1%}" for model in models],
        "95% INTERVAL": [_interval(model) for model in models],
    }
    if is_text:
        columns["CONTAINS"] = [f"{model['contains']:.1%}" for model in models]
        columns["EDIT DISTANCE"] = [f"{model['edit_distance']:.1f}" for model in models]
        columns["CER"] = [f"{model['character_error_rate']:.1%}" for model in models]
    speeds = [model["speed"] for model in models]
    columns["S/QUESTION"] = [_figure(each["question_ms"], 1000, 2) for each in speeds]
    if summary["kind"] != "choices":
        columns["TOK/S"] = [_figure(each["decode_tok_s"], 1, 1) for each in speeds]

    notes = []
    if baseline := summary.get("baseline"):
        notes.append('Always answering "{answer}" would score {accuracy:.1%}.'.format(**baseline))
    for model in models:
        if model["failed"]:
            notes.append("{label}: {failed} failed, which count as wrong.".format(**model))
        if model["flags"]:
            counted = doubts.describe(Counter(model["flags"]))
            notes.append(f"{model['label']}: flagged answers: {counted}.")
    headings = {"choices": "The right choice", "schema": "All fields right", "text": "Exact match"}
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    return Section(headings[summary["kind"]], rows, notes)


def _confusion(model: Figures, summary: Figures) -> Section:
    names, confusion = summary["choices"], model["confusion"]
    if len(names) <= _WIDEST_GRID:
        heading, rows = "Confusion", [["EXPECTED \\ ANSWERED", *names, "RIGHT"]]
        for name in filter(confusion.get, names):
            given = confusion[name]
            share = f"{given[name] / given.total():.0%}"
            rows.append([name, *(str(given[each]) for each in names), share])
    else:
        heading, rows = "Commonest mistakes", [["EXPECTED", "ANSWERED", "TIMES"]]
        mistakes = Counter(
            {(a, b): n for a, given in confusion.items() for b, n in given.items() if a != b}
        )
        rows += [[*pair, str(n)] for pair, n in mistakes.most_common(_MISTAKES_LISTED)]
    return Section(f"{heading}: {model['label']}", rows, [_advice(model, summary["target"])])


def _advice(model: Figures, target: float) -> str:
    wanted, kept = f"{100 * target:g}%", model["threshold"]
    if kept is None:
        return f"No threshold keeps {FEWEST_KEPT} or more answers of which {wanted} are right."
    if not kept["min_probability"]:
        return f"No threshold is needed for {wanted} of the answers to be right."
    return (
        f"Suggested for {wanted}: --min-probability {kept['min_probability']:g} keeps "
        f"{kept['total']} of {model['total']} answers, {kept['accuracy']:.1%} of them right "
        f"({_interval(kept)})."
    )


def _fields(model: Figures) -> Section:
    counts = {
        "WRONG, FLAGGED": "wrong_flagged",
        "WRONG, NO FLAG": "wrong_unflagged",
        "RIGHT, FLAGGED": "right_flagged",
    }
    rows = [["FIELD", "RIGHT", "ACCURACY", *counts]]
    for name, each in model["fields"].items():
        right, share = (
            "{right}/{total}".format(**each),
            f"{each['accuracy']:.1%} ({_interval(each)})",
        )
        rows.append([name, right, share, *(str(each[key]) for key in counts.values())])
    return Section(f"Each field: {model['label']}", rows)


def _interval(share: Figures) -> str:
    return "{:.0%} to {:.0%}".format(*share["interval"])


def _figure(value: float | None, unit: float, digits: int) -> str:
    return "-" if value is None else f"{value / unit:.{digits}f}"
