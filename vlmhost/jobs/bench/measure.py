"""Times each step of a question."""

import dataclasses
import io
import itertools
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.device import Device
from vlmhost.families import prompt_builder
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.tiles import Tile
from vlmhost.jobs.bench.results import Result, spread
from vlmhost.library.launcher import Launcher
from vlmhost.preprocess import make_tiles
from vlmhost.prompt.messages import Message
from vlmhost.protocol import Encoded, End
from vlmhost.runner.client import Runner


@dataclass(frozen=True)
class Workload:
    picture: Picture | None  # None for a picture of our own
    split: bool = False
    prompt_tokens: int = 128
    answer_tokens: int = 64


@dataclass(frozen=True)
class Run:
    figures: dict[str, float]
    backend: dict[str, str]
    report: dict[str, Any]
    tiles: int


class Benchmark:
    def __init__(
        self,
        settings: ModelSettings,
        work: Workload,
        reporter: Reporter,
        device: Device | None = None,
    ) -> None:
        self._settings = settings
        self._work = work
        self._reporter = reporter
        self.launcher = Launcher(settings, reporter, device)
        self._builder = prompt_builder(self.launcher.info)
        self._picture = work.picture or (_photo() if self.launcher.info.has_vision else None)
        self._check_fits(work.prompt_tokens + work.answer_tokens + 1)

    def install(self) -> None:
        """Ahead of the runs, so that its progress is not shown inside theirs."""
        with self.launcher.installed():
            pass

    def results(self, *, warmup: int, runs: int, profile: bool) -> Result:
        self.install()
        return take_turns([self], self._reporter, warmup=warmup, runs=runs, profile=profile)[0]

    def result(self, runs: Sequence[Run]) -> Result:
        launcher, last = self.launcher, runs[-1]
        names = dict.fromkeys(name for run in runs for name in run.figures)
        return {
            "model": launcher.info.name,
            "weights": launcher.info.weights,
            "precision": self.launcher.precision,
            "device": launcher.device.name,
            "backend": last.backend,
            "processors": {stage: last.report[stage]["device"] for stage in last.backend},
            "tiles": last.tiles,
            "prompt_tokens": self._work.prompt_tokens,
            "answer_tokens": self._work.answer_tokens,
            "figures": {
                name: spread([run.figures[name] for run in runs if name in run.figures])
                for name in names
            },
        }

    def run(self, launcher: Launcher | None = None) -> Run:
        """Starts a new runner, so that nothing is cached."""
        launcher = launcher or self.launcher
        runner, load_ms = launcher.start()
        with closing(runner):
            figures = {"load_ms": load_ms}
            tiles = self._first_token(runner, figures)
            self._prefill_and_decode(runner, figures)
            report = runner.report()
        figures["peak_memory_mib"] = report["peak_bytes"] / 2**20
        if (temperature := launcher.device.temperature()) is not None:
            figures["temperature_c"] = temperature
        return Run(figures, runner.backend, report, tiles)

    def answer(self, runner: Runner, number: int) -> tuple[dict[str, float], int]:
        """The figures of a whole answer, and its number of tiles. Each `number` is a new question.

        Preprocessing is left out: the device would cool meanwhile, so it is done only once.
        """
        if self._picture:
            ids, original = self._question_once
            tiles = [
                _uncached(tile, number * len(original) + at) for at, tile in enumerate(original)
            ]
        else:
            ids, tiles = self._random_prompt(runner, number), []
        self._check_fits(len(ids) + self._work.answer_tokens + 1)
        began = time.perf_counter()
        timed = [(reply, _ms_since(began)) for reply in self._decode(runner, ids, tiles)]
        end, answer_ms = timed[-1]
        assert isinstance(end, End)
        return {
            **_vision([reply for reply, _ in timed]),
            "first_token_ms": next(ms for reply, ms in timed if not isinstance(reply, Encoded)),
            "decode_tok_s": end.decode_steps / end.decode_ms * 1000,
            "answer_ms": answer_ms,
        }, len(tiles)

    def _first_token(self, runner: Runner, figures: dict[str, float]) -> int:
        """Asks as a user would, and returns the number of tiles."""
        began = time.perf_counter()
        ids, tiles = self._question()
        if self._picture:
            figures["preprocess_ms"] = _ms_since(began)
        self._check_fits(len(ids) + 1)
        figures |= _vision(list(runner.turn(ids, tiles, Generation(max_tokens=1), lambda: False)))
        figures["first_token_ms"] = _ms_since(began)
        return len(tiles)

    def _question(self) -> tuple[Sequence[int], Sequence[Tile]]:
        if not self._picture:
            return self._builder.encode_raw("Why is the sky blue?"), ()
        preprocessing = self.launcher.info.preprocessing
        tiling = make_tiles(self._picture.decode(), preprocessing, split=self._work.split)
        return self._builder.encode([Message.of("user", defaults.PROMPT, (tiling,))]), tiling.tiles

    _question_once = cached_property(_question)

    def _prefill_and_decode(self, runner: Runner, figures: dict[str, float]) -> None:
        ids = self._random_prompt(runner, 0)
        *_, end = self._decode(runner, ids, [])
        assert isinstance(end, End)
        figures["prefill_tok_s"] = (len(ids) - end.cached) / end.prefill_ms * 1000
        figures["decode_tok_s"] = end.decode_steps / end.decode_ms * 1000

    def _random_prompt(self, runner: Runner, seed: int) -> list[int]:
        hello = runner.hello
        ordinary = [id for id in range(min(hello.vocabulary, 1000)) if id != hello.image_token]
        return random.Random(seed).choices(ordinary, k=self._work.prompt_tokens)

    def _decode(
        self, runner: Runner, ids: Sequence[int], tiles: Sequence[Tile]
    ) -> Iterator[object]:
        generation = Generation(self._work.answer_tokens + 1)  # the first comes with the prefill
        return runner.turn(ids, tiles, generation, lambda: False, endless=True)

    def profile(self) -> dict[str, Any]:
        """From a run of its own, because timing each operation slows a GPU."""
        launcher = Launcher(self._settings, self._reporter, self.launcher.device, profile=True)
        report = self.run(launcher).report
        operations = [
            {
                "phase": "vision"
                if stage == "vision"
                else "decode"
                if entry["one_row"]
                else "prefill"
            }
            | {key: entry[key] for key in ("name", "calls", "ms", "products", "bytes")}
            for stage in ("vision", "decoder")
            for entry in report[stage]["operations"]
        ]
        return {
            "operations": operations,
            "peaks": {stage: report[stage]["peaks"] for stage in ("vision", "decoder")},
        }

    def _check_fits(self, tokens: int) -> None:
        if tokens > self.launcher.context:
            raise InputError(
                f"The benchmark needs {tokens} tokens, and the context is "
                f"{self.launcher.context}. "
                "Raise --context, or ask for fewer."
            )


def take_turns(
    benchmarks: Sequence[Benchmark], reporter: Reporter, *, warmup: int, runs: int, profile: bool
) -> list[Result]:
    """Every other round is in reverse, so that a device that warms up favours none."""
    done: dict[Benchmark, list[Run]] = {each: [] for each in benchmarks}
    rounds = (benchmarks[:: -1 if at % 2 else 1] for at in range(warmup + runs))
    with reporter.task("Measuring") as progress:
        for count, benchmark in enumerate(itertools.chain.from_iterable(rounds), 1):
            done[benchmark].append(benchmark.run())
            progress(count, (warmup + runs) * len(benchmarks))
    return [
        each.result(done[each][warmup:]) | ({"profile": each.profile()} if profile else {})
        for each in benchmarks
    ]


def _vision(replies: Sequence[object]) -> dict[str, float]:
    encodes = [reply.vision_ms for reply in replies if isinstance(reply, Encoded)]
    return {"vision_ms": statistics.mean(encodes)} if encodes else {}


def _uncached(tile: Tile, number: int) -> Tile:
    """With the number in one pixel, so that the runner has it in no cache."""
    image = tile.image.copy()
    image.putpixel((0, 0), tuple((number % 2**24).to_bytes(3)))
    return dataclasses.replace(tile, image=image)


def _ms_since(began: float) -> float:
    return (time.perf_counter() - began) * 1000


def _photo() -> Picture:
    """A JPEG of 1280 by 960, whose tiles all differ."""
    noise = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(noise).resize((1280, 960), Image.Resampling.BICUBIC).save(file, "JPEG")
    return Picture("the benchmark's picture", file.getvalue())
