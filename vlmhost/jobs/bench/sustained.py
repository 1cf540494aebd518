"""Answers without a pause, to see what heat does to the speed and what an answer costs."""

import dataclasses
import statistics
import time
from contextlib import closing
from typing import Any

from vlmhost.adb.sensors import THROTTLING, Sensors
from vlmhost.base.progress import Reporter
from vlmhost.jobs.bench import energy, heat
from vlmhost.jobs.bench.measure import Benchmark, Run
from vlmhost.jobs.bench.results import Result, spread

_LOWEST_LEVEL = 5  # percent
_ENDS = 5  # the speed in the last fifth of the answers is compared with that in the first


def sustain(
    benchmark: Benchmark, seconds: float, *, warmup: int, runs: int, reporter: Reporter
) -> Result:
    """Goes on for `seconds`, and for at least `runs` answers."""
    device = benchmark.launcher.device
    first = heat.read(device)
    if first.plugged is not None and (problem := energy.why_unusable(first)):
        reporter.note(f"Energy will not be measured: {problem}.")
    answers: list[dict[str, float]] = []
    times: list[float] = []
    readings: list[Sensors] = []
    stopped = None
    runner, _ = benchmark.launcher.start()
    with closing(runner), reporter.task(f"Answering for {seconds:g} s") as progress:
        for number in range(warmup):
            benchmark.answer(runner, number)
        began = time.monotonic()
        while not stopped and (len(answers) < runs or times[-1] < seconds):
            figures, tiles = benchmark.answer(runner, warmup + len(answers))
            answers.append(figures)
            readings.append(heat.read(device))  # between answers, so that it slows none
            times.append(time.monotonic() - began)
            stopped = _reason_to_stop(readings[-1])
            progress(int(min(times[-1], seconds) * 1000), int(seconds * 1000) or 1)
        report = runner.report()

    result = benchmark.result([Run(each, runner.backend, report, tiles) for each in answers])
    totals = {"peak_memory_mib": report["peak_bytes"] / 2**20, **_speed_kept(answers)}
    sustained: dict[str, Any] = {"seconds": seconds, "stopped": stopped}
    try:
        used = energy.measure(times, readings)
        totals |= {"energy_j": used.joules / used.answers, "power_w": used.joules / used.seconds}
        sustained |= {"energy": dataclasses.asdict(used), "energy_problem": None}
    except energy.UntrustedError as problem:
        sustained |= {"energy": None, "energy_problem": str(problem)}
    result["figures"] |= {name: spread([value]) for name, value in totals.items()}
    sustained["samples"] = list(map(_sample, times, answers, readings))
    return result | {"sustained": sustained}


def _reason_to_stop(sensors: Sensors) -> str | None:
    if (sensors.throttling or 0) >= THROTTLING.index("critical"):
        return "the phone is critically hot"
    if sensors.plugged is False and sensors.level is not None and sensors.level <= _LOWEST_LEVEL:
        return "the battery is nearly empty"
    return None


def _speed_kept(answers: list[dict[str, float]]) -> dict[str, float]:
    if not (count := len(answers) // _ENDS):
        return {}
    times = [each["answer_ms"] for each in answers]
    first, last = statistics.median(times[:count]), statistics.median(times[-count:])
    return {"speed_kept_percent": 100 * first / last}


def _sample(seconds: float, figures: dict[str, float], sensors: Sensors) -> dict[str, Any]:
    timed = {name: round(value, 2) for name, value in ({"seconds": seconds} | figures).items()}
    sensed = dataclasses.asdict(sensors)
    return timed | {name: value for name, value in sensed.items() if value is not None}
