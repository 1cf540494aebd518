"""`vlmhost bench`, from its options to its output."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vlmhost import device
from vlmhost.adb.sensors import Sensors
from vlmhost.base.errors import InputError
from vlmhost.base.outputs import Output, model_inputs
from vlmhost.base.settings import ModelSettings
from vlmhost.jobs.bench import heat, results, tables, timeline
from vlmhost.jobs.bench.measure import Benchmark, Workload, take_turns
from vlmhost.jobs.bench.results import Result
from vlmhost.jobs.bench.sustained import sustain
from vlmhost.jobs.bench.variants import Variant, variants
from vlmhost.jobs.terminal.console import Console, write, write_json


@dataclass(frozen=True, kw_only=True)
class Bench:
    work: Workload
    warmup: int
    runs: int
    profile: bool
    vary: Sequence[str]
    compare: Sequence[Path]
    sustain: float | None  # seconds
    out: Path | None
    as_json: bool

    def __post_init__(self) -> None:
        if self.sustain is not None and not 0 < self.sustain <= 24 * 3600:
            raise InputError(f"--sustain must be over 0 and at most 86400, not {self.sustain:g}.")
        if self.sustain and self.profile:
            raise InputError("--sustain and --profile exclude each other. Give one of them.")

    def run(self, settings: Sequence[ModelSettings], console: Console) -> None:
        wanted = variants(settings, self.vary)
        output = None if self.out is None else Output(self.out, results.KIND)
        if output:
            models = (file for each in wanted for file in model_inputs(each.settings))
            picture = self.work.picture.name if self.work.picture else None
            output.check([picture, *self.compare, *models])
        saved = [each for path in self.compare for each in self._load(path)]
        measured = self._measure(wanted, console)
        columns = results.compared(measured, saved)
        document = results.document(columns[len(saved) :])
        try:
            if output:
                output.write(json.dumps(document, indent=2) + "\n")
        finally:  # a full disk is not to cost the measurement
            if self.as_json:
                write_json(document)
            else:
                write(_as_text(columns, len(saved)))

    def _load(self, path: Path) -> list[Result]:
        """Refuses results of other work, before any time is spent."""
        saved = results.load(path)
        for result in saved:
            if "sustained" not in result and self.sustain:
                raise InputError(f"{path} is not of a sustained run. Leave out --sustain.")
            if "sustained" in result and not self.sustain:
                seconds = result["sustained"]["seconds"]
                raise InputError(f"{path} is of a sustained run. Add --sustain {seconds:g}.")
            prompt, answer = result["prompt_tokens"], result["answer_tokens"]
            if (prompt, answer) != (self.work.prompt_tokens, self.work.answer_tokens):
                raise InputError(
                    f"{path} timed other work. Give --prompt-tokens {prompt} --max-tokens {answer}."
                )
        return [result | {"file": str(path)} for result in saved]

    def _measure(self, wanted: Sequence[Variant], console: Console) -> list[Result]:
        places = dict.fromkeys(
            (each.settings.serial, each.settings.local, each.settings.ddir) for each in wanted
        )
        devices = {place[0]: device.choose(*place, console) for place in places}
        benchmarks = [
            Benchmark(each.settings, self.work, console, devices[each.settings.serial])
            for each in wanted
        ]
        for benchmark in benchmarks:
            benchmark.install()
        if self.sustain:
            measured = self._sustain(benchmarks, self.sustain, console)
        else:
            measured = take_turns(
                benchmarks, console, warmup=self.warmup, runs=self.runs, profile=self.profile
            )
        return [
            result | ({"varied": variant.varied} if variant.varied else {})
            for result, variant in zip(measured, wanted, strict=True)
        ]

    def _sustain(
        self, benchmarks: Sequence[Benchmark], seconds: float, console: Console
    ) -> list[Result]:
        """One after the other, since each is to warm the device by itself."""
        measured = []
        before: dict[str, Sensors] = {}
        for benchmark in benchmarks[1:]:  # one that cannot start is to fail now, not in an hour
            benchmark.launcher.start()[0].close()
        for benchmark in benchmarks:
            measured_on = benchmark.launcher.device
            if measured_on.name in before:
                heat.cool_down(measured_on, before[measured_on.name], seconds, console)
            else:
                before[measured_on.name] = heat.read(measured_on)
            measured.append(
                sustain(benchmark, seconds, warmup=self.warmup, runs=self.runs, reporter=console)
            )
        return measured


def _as_text(columns: Sequence[Result], saved: int) -> str:
    if len(columns) == 1:
        return tables.describe(columns[0]) + timeline.describe(columns[0])
    text = tables.side_by_side(columns)
    for number, result in enumerate(columns[saved:], saved + 1):
        if details := tables.profile(result) + timeline.describe(result):
            text += f"\n#{number}{details}"
    return text
