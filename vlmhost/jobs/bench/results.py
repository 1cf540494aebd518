"""The JSON of results: writing it, reading it back, and the ratios between results."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vlmhost.base.errors import InputError
from vlmhost.base.outputs import Kind

Result = dict[str, Any]
"""What was measured with one set of settings."""

FORMAT = "vlmhost-bench"
VERSION = 2  # a list of results. Version 1 is a single one.
KIND = Kind.marked("a saved benchmark", rb'\A\s*\{\s*"format":\s*"vlmhost-bench"')

_MAX_BYTES = 256 << 20
_MIN_RUNS = 3  # with fewer, the noise is unknown
_OUTLIERS = 20  # one run in so many is left out at each end of a range


def spread(values: Sequence[float]) -> dict[str, Any]:
    values = [round(value, 2) for value in values]
    return {
        "median": statistics.median(values),
        "min": min(values),
        "max": max(values),
        "runs": values,
    }


def document(results: Sequence[Result]) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, "results": list(results)}


def load(path: Path) -> list[Result]:
    """The results in a file of either version."""
    try:
        with path.open("rb") as file:
            document = json.loads(file.read(_MAX_BYTES))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} holds no benchmark. Save one with `vlmhost bench --out FILE`.")
    if (version := document.get("version")) not in (1, VERSION):
        raise InputError(f"{path} is a benchmark of version {version}. Upgrade vlmhost.")
    results = [document] if version == 1 else document.get("results")
    _validate(results, path)
    assert isinstance(results, list)
    return [{key: value for key, value in each.items() if key != "against"} for each in results]


def _validate(results: object, path: Path) -> None:
    from jsonschema import Draft202012Validator

    def record(**fields: Any) -> dict[str, Any]:
        return {"type": "object", "required": list(fields), "properties": fields}

    def each(values: Any) -> dict[str, Any]:
        return {"type": "object", "additionalProperties": values}

    def some(items: Any) -> dict[str, Any]:
        return {"type": "array", "minItems": 1, "items": items}

    text, number = {"type": "string"}, {"type": "number", "minimum": -1e15, "maximum": 1e15}
    result = record(
        **dict.fromkeys(("model", "weights", "precision", "device"), text),
        **dict.fromkeys(("backend", "processors"), record(vision=text, decoder=text)),
        **{key: {"type": "integer"} for key in ("tiles", "prompt_tokens", "answer_tokens")},
        figures=each(record(median=number, runs=some(number))),
    )
    result["properties"] |= {"varied": {"type": "object"}, "sustained": record(seconds=number)}
    if error := next(Draft202012Validator(some(result)).iter_errors(results), None):
        raise InputError(f"{path} is damaged ({error.message[:200]}). Save it again with --out.")


def compared(measured: Sequence[Result], saved: Sequence[Result]) -> list[Result]:
    """The saved results and then the measured ones, each but the first `against` an earlier one.

    That is the saved one whose varied settings were the same, or else the first.
    """
    columns = [*saved, *measured]
    for at, result in enumerate(columns[1:], 1):
        twins = (
            index
            for index, other in enumerate(saved)
            if at >= len(saved) and other.get("varied", {}) == result.get("varied", {})
        )
        base = next(twins, 0)
        ratios = _ratios(result["figures"], columns[base]["figures"])
        columns[at] = result | {"against": {"column": base + 1, "figures": ratios}}
    return columns


def _ratios(figures: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    return {
        name: {
            "ratio": round(ours["median"] / base[name]["median"], 3),
            "clear": _are_apart(ours["runs"], base[name]["runs"]),
        }
        for name, ours in figures.items()
        if name in base and base[name]["median"] and not name.endswith("_c")  # 0 °C is no zero
    }


def _are_apart(one: Sequence[float], other: Sequence[float]) -> bool:
    if min(len(one), len(other)) < _MIN_RUNS:
        return False
    (low, high), (other_low, other_high) = _range(one), _range(other)
    return high < other_low or other_high < low


def _range(values: Sequence[float]) -> tuple[float, float]:
    ordered, outliers = sorted(values), len(values) // _OUTLIERS
    return ordered[outliers], ordered[-1 - outliers]
