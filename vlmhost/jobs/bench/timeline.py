"""A sustained run as text: its course in a table, and its speed plotted against temperature."""

import statistics
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

from vlmhost.adb.sensors import THROTTLING
from vlmhost.base.formatting import format_time
from vlmhost.jobs.bench.heat import THERMOMETERS
from vlmhost.jobs.bench.results import Result
from vlmhost.jobs.terminal.console import table

_Sample = dict[str, Any]

_PERIODS = 12
_WIDTH, _HEIGHT = 60, 11  # of the plot, in characters


def describe(result: Result) -> str:
    """Empty unless the result is of a sustained run."""
    if not (sustained := result.get("sustained")):
        return ""
    samples = sustained["samples"]
    count = min(_PERIODS, len(samples))
    periods = [
        _summary(samples[at * len(samples) // count : (at + 1) * len(samples) // count])
        for at in range(count)
    ]
    sensors = [name for name in THERMOMETERS if all(name in each for each in periods)]
    text = "\n" + _periods_table(periods, sensors) + "\n"
    if sensors:
        points = [(each[sensors[0]], each["rate"]) for each in periods]
        text += plot(points, f"{THERMOMETERS[sensors[0]]}, °C", "answers a minute") + "\n"
    else:
        text += "No plot: the device reports no temperature.\n"
    if sustained["stopped"]:
        text += f"Stopped early: {sustained['stopped']}.\n"
    if used := sustained["energy"]:
        return text + (
            f"Energy is the whole phone's: {used['joules']:.1f} J for {used['answers']} answers, "
            f"over {used['steps']} steps of its charge counter.\n"
        )
    return text + f"Energy was not measured: {sustained['energy_problem']}.\n"


def _summary(samples: Sequence[_Sample]) -> _Sample:
    medians = {
        name: statistics.median(values)
        for name in ("answer_ms", "first_token_ms", "decode_tok_s", *THERMOMETERS)
        if (values := [each[name] for each in samples if name in each])
    }
    levels = [each["throttling"] for each in samples if "throttling" in each]
    return medians | {
        "until": samples[-1]["seconds"],
        "rate": 60_000 / medians["answer_ms"],
        "throttling": THROTTLING[max(levels)] if levels else "",
    }


def _periods_table(periods: Sequence[_Sample], sensors: Sequence[str]) -> str:
    headings = {
        "rate": "ANSWERS/MIN",
        "first_token_ms": "FIRST TOKEN, MS",
        "decode_tok_s": "DECODE, TOK/S",
    } | {name: f"{THERMOMETERS[name].upper()}, °C" for name in sensors}
    throttling = "THROTTLING" if any(each["throttling"] for each in periods) else ""
    rows = [["", "UNTIL", *headings.values(), throttling]]
    for letter, period in zip(ascii_lowercase, periods, strict=False):
        figures = (f"{period[name]:.1f}" for name in headings)
        rows.append([letter, format_time(period["until"]), *figures, period["throttling"]])
    return table(rows)


def plot(points: Sequence[tuple[float, float]], x_label: str, y_label: str) -> str:
    """Each point is a letter, in order, and `*` is several. The y axis starts at 0."""
    xs, ys = zip(*points, strict=True)
    left, top = min(xs), max(ys)
    right = max(*xs, left + 1)
    grid = [[" "] * _WIDTH for _ in range(_HEIGHT)]
    for letter, (x, y) in zip(ascii_lowercase, points, strict=False):
        row = grid[round((1 - y / top) * (_HEIGHT - 1))]
        column = round((x - left) / (right - left) * (_WIDTH - 1))
        row[column] = letter if row[column] == " " else "*"
    ticks = {0: f"{top:.1f}", _HEIGHT // 2: f"{top / 2:.1f}", _HEIGHT - 1: "0"}
    margin = len(ticks[0])
    low, high = f"{left:.1f}", f"{right:.1f}"
    lines = [
        y_label,
        *(f"{ticks.get(at, ''):>{margin}} |{''.join(row)}" for at, row in enumerate(grid)),
        f"{'':{margin}} +{'-' * _WIDTH}",
        f"{'':{margin}}  {low}{x_label:^{_WIDTH - len(low) - len(high)}}{high}",
    ]
    return "".join(f"{line.rstrip()}\n" for line in lines)
