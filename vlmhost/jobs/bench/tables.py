"""A benchmark's results as text."""

from collections.abc import Sequence

from vlmhost.jobs.bench.results import Result
from vlmhost.jobs.terminal.console import table

_LABELS = {
    "load_ms": "load, ms",
    "preprocess_ms": "preprocess, ms",
    "vision_ms": "vision, ms a tile",
    "first_token_ms": "first token, ms",
    "prefill_tok_s": "prefill of {prompt_tokens}, tok/s",
    "decode_tok_s": "decode of {answer_tokens}, tok/s",
    "answer_ms": "whole answer, ms",
    "speed_kept_percent": "speed kept at the end, %",
    "peak_memory_mib": "peak memory, MiB",
    "temperature_c": "battery, °C",
    "energy_j": "energy, J an answer",
    "power_w": "power, W",
}
_COLUMNS = 4  # more results go on in another table


def describe(result: Result) -> str:
    lines = ["{model}, {weights}, {precision} precision, on {device}".format(**result)]
    lines += [f"{stage}: {text}" for stage, text in _processors(result).items()]
    rows = [["", "MEDIAN", "MIN", "MAX"]]
    for name, spread in result["figures"].items():
        figures = (f"{spread[key]:.1f}" for key in ("median", "min", "max"))
        rows.append([_LABELS[name].format(**result), *figures])
    return "\n".join(lines) + "\n\n" + table(rows) + profile(result)


def side_by_side(results: Sequence[Result]) -> str:
    """What all have in common comes first, and then a column for each."""
    facts = [_facts(each) for each in results]
    rows, common = [["", *(f"#{at}" for at in range(1, len(results) + 1))]], []
    for name in dict.fromkeys(name for each in facts for name in each):
        values = [each.get(name, "-") for each in facts]
        if len(set(values)) == 1:
            common.append(f"{name}: {values[0]}\n")
        else:
            rows.append([name, *values])
    rows.append(["against", "-", *(f"#{each['against']['column']}" for each in results[1:])])
    for name, label in _LABELS.items():
        if any(name in each["figures"] for each in results):
            rows.append([label.format(**results[0]), *(_cell(each, name) for each in results)])
    parts = (
        table([[row[0], *row[at : at + _COLUMNS]] for row in rows])
        for at in range(1, len(results) + 1, _COLUMNS)
    )
    key = "Medians, and their ratios. ~ may be noise: the runs overlap, or are fewer than 3.\n"
    return "\n".join(filter(None, ["".join(common), *parts, key]))


def _facts(result: Result) -> dict[str, str]:
    facts = {name: result[name] for name in ("model", "weights", "precision", "device", "tiles")}
    facts |= _processors(result)
    facts |= {name.replace("_", "-"): value for name, value in result.get("varied", {}).items()}
    if "sustained" in result:
        facts["sustained"] = f"{result['sustained']['seconds']:g} s"
    if "file" in result:
        facts["saved in"] = result["file"]
    return {name: str(value) for name, value in facts.items()}


def _processors(result: Result) -> dict[str, str]:
    return {
        stage: f"{result['backend'][stage]} ({result['processors'][stage]})"
        for stage in ("vision", "decoder")
        if result["backend"][stage] != "none"
    }


def _cell(result: Result, name: str) -> str:
    if name not in result["figures"]:
        return "-"
    median = f"{result['figures'][name]['median']:.1f}"
    if not (change := result.get("against", {}).get("figures", {}).get(name)):
        return median
    return f"{median:8} {' ' if change['clear'] else '~'}{change['ratio']:.2f}x"


def profile(result: Result) -> str:
    """Empty if the result has none."""
    if not (profile := result.get("profile")):
        return ""
    text = ""
    for phase in ("vision", "prefill", "decode"):
        operations = [entry for entry in profile["operations"] if entry["phase"] == phase]
        if not operations:
            continue
        total = sum(entry["ms"] for entry in operations)
        rows = [[phase.upper(), "CALLS", "MS", "SHARE", "GOP/S", "GB/S"]]
        for entry in sorted(operations, key=lambda entry: -entry["ms"]):
            ms, seconds = entry["ms"], entry["ms"] / 1000
            rates = _giga(2 * entry["products"] / seconds), _giga(entry["bytes"] / seconds)
            rows.append(
                [entry["name"], str(entry["calls"]), f"{ms:.1f}", f"{ms / total:.0%}", *rates]
            )
        peaks = profile["peaks"]["vision" if phase == "vision" else "decoder"]
        rows.append(
            ["peak, fp32", "", "", "", _giga(2 * peaks["float_products"]), _giga(peaks["bytes"])]
        )
        if peaks["int_products"]:
            rows.append(["peak, int8", "", "", "", _giga(2 * peaks["int_products"]), ""])
        text += "\n" + table(rows)
    return text


def _giga(rate: float) -> str:
    return f"{rate / 1e9:.1f}" if rate else "-"
