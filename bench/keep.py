"""What a shell loop of `vlmhost ask` costs against a batch, and one `ask`'s overhead. Linux only.

    python -m bench.keep loop [--rounds N] [-m MODEL] [-n TOKENS] [--calls N]
    python -m bench.keep cold [--rounds N] [-m MODEL]

Each is run on this computer with photos, and with --screen over the tests' adbd, whose screen is
one picture of a phone's size. An old commit takes its turn in each round, so run
`bench/peers/install release` first. Further options go to vlmhost. With no option but --rounds and
-m, the results go into docs/performance.md, without the old commit's.
"""

import argparse
import json
import operator
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PIL import Image, ImageDraw

from bench.batch import PHOTO, make_pictures, runner_seconds
from bench.peers.contestants import PEERS
from bench.peers.results import cpu_name, markdown, publish_rows
from tests.support.rig import Rig
from vlmhost.base import defaults

ROOT = Path(__file__).parents[1]
TOKENS = "32"
THINGS = ("top", "bottom", "middle", "text", "photo", "colours", "list", "cup", "table", "layout")

# Runs vlmhost, and prints how many modules it imported and how many connections it made.
COUNTING = """
import runpy, sys
before, connections = len(sys.modules), []
sys.addaudithook(lambda event, details: event == "socket.connect" and connections.append(event))
try:
    runpy.run_module("vlmhost", run_name="__main__")
finally:
    print(len(sys.modules) - before, len(connections))
"""


@dataclass(frozen=True)
class Job:
    name: str
    prefix: Sequence[str]  # of each command, to reach the rig
    options: Sequence[str]
    calls: Sequence[Sequence[str]]  # the arguments of each `ask`
    batch: Sequence[str]  # those of the batch that asks the same


@dataclass(frozen=True)
class Version:
    name: str
    folder: Path
    work: Path
    cache: Path | None = None

    def start(self, job: Job, *arguments: str) -> "subprocess.Popen[str]":
        # An installed package has its bytecode, so a checkout must be allowed to write its own.
        environment = {name: value for name, value in os.environ.items() if name != "VLMHOST_KEEP"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        if self.cache:
            environment["VLMHOST_CACHE"] = str(self.cache)
        environment.update(PYTHONPATH=str(self.folder), XDG_RUNTIME_DIR=str(self.work))
        command = [*job.prefix, sys.executable, "-P", *arguments]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=environment, stdout=pipe, stderr=pipe, text=True)

    def run(self, job: Job, *arguments: str) -> str:
        return output_of(self.start(job, "-m", "vlmhost", *arguments))

    def options(self, job: Job) -> list[str]:
        return [*job.options, "--ddir", f"/data/local/tmp/{self.name}", "-q"]

    def loop(self, job: Job, *keep: str) -> list[str]:
        asked = (self.run(job, "ask", *self.options(job), "--json", *keep, *c) for c in job.calls)
        return [json.loads(line)["text"] for line in asked]

    def batch(self, job: Job) -> list[str]:
        out = self.work / "out.jsonl"
        for old in self.work.glob("out.jsonl*"):
            old.unlink()
        self.run(job, "batch", *job.batch, *self.options(job), "--out", str(out))
        return [json.loads(line)["text"] for line in out.read_text().splitlines()]


def output_of(process: "subprocess.Popen[str]") -> str:
    output, errors = process.communicate()
    if process.returncode:
        sys.exit(errors)
    return output


def draw_screen(path: Path) -> None:
    screen = Image.new("RGB", (1080, 2400), "white")
    screen.paste(Image.open(PHOTO).convert("RGB").resize((1080, 720)), (0, 200))
    for row, thing in enumerate(THINGS):
        ImageDraw.Draw(screen).text((60, 1000 + 130 * row), thing.title(), "black", font_size=64)
    screen.save(path)


@contextmanager
def jobs(work: Path, options: Sequence[str], count: int) -> Iterator[list[Job]]:
    make_pictures(work / "photos", count, (1600, 1200))
    photos = [["-i", str(each), "Describe it."] for each in sorted((work / "photos").iterdir())]
    here = Job(
        "local", [], [*options, "--local"], photos, [str(work / "photos"), "--prompt=Describe it."]
    )
    draw_screen(work / "screen.png")
    questions = [f"--prompt=Describe the {thing}." for thing in THINGS[:count]]
    with closing(Rig()) as rig:
        phone = rig.add("4g")
        shutil.copy(work / "screen.png", phone.tmp)
        phone.install("screencap", "cat /data/local/tmp/screen.png")
        calls = [["--screen", question] for question in questions]
        batch = [str(work / "screen.png"), *questions]  # the release reads no files of a device
        yield [here, Job("adb", rig.prefix, options, calls, batch)]


def loop(job: Job, versions: Sequence[Version], rounds: int) -> Iterator[list[str]]:
    """The kept loop includes the start of its keeper. The batch is of the same questions."""
    ours = versions[0]
    contestants: dict[str, Callable[[], list[str]]] = {
        "ours, loop with --keep": partial(ours.loop, job, "--keep", "60")
    }
    for version in versions:
        contestants[f"{version.name}, batch"] = partial(version.batch, job)
        contestants[f"{version.name}, loop"] = partial(version.loop, job)
    seconds, answers = defaultdict(list), {}
    for _ in range(rounds):
        for name, contestant in contestants.items():
            began = time.perf_counter()
            answers[name] = sorted(contestant())
            seconds[name].append(time.perf_counter() - began)
            ours.run(job, "stop")
    assert answers["ours, loop with --keep"] == answers["ours, loop"] == answers["ours, batch"]
    for version in versions:
        batch = seconds[f"{version.name}, batch"]
        loops = (seconds[f"{version.name}, {way}"] for way in ("loop with --keep", "loop"))
        cells = (against(times, batch) if times else "" for times in loops)
        yield [job.name, version.name, f"{statistics.median(batch):.2f}", *cells]


def against(times: Sequence[float], batch: Sequence[float]) -> str:
    """The median time, and the median of each round's ratio to the batch."""
    ratio = statistics.median(map(operator.truediv, times, batch))
    return f"{statistics.median(times):.2f} ({ratio:.2f}x)"


def cold(job: Job, versions: Sequence[Version], rounds: int) -> Iterator[list[str]]:
    """Overhead is all the time that the runner's own clock does not count as computing."""
    overheads, cpu = defaultdict(list), defaultdict(list)
    asks = {each: ["ask", *each.options(job), "--json", *job.calls[0], "-n1"] for each in versions}
    for _ in range(rounds):
        for version, ask in asks.items():
            began = time.perf_counter()
            process = version.start(job, "-m", "vlmhost", *ask)
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            elapsed = time.perf_counter() - began
            ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            cpu[version].append(sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))
            overheads[version].append(elapsed - runner_seconds(json.loads(output_of(process))))
    for version, ask in asks.items():
        *_, modules, connections = output_of(version.start(job, "-c", COUNTING, *ask)).split()
        times = (f"{statistics.median(each[version]):.2f}" for each in (overheads, cpu))
        yield [job.name, version.name, *times, modules, connections]


HEADINGS = {
    loop: ["Batch, s", "Loop with `--keep`, s", "Loop, s"],
    cold: ["Overhead, s", "The host's CPU time, s", "Imports", "Connections to adb"],
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=["loop", "cold"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("-m", "--model", default=defaults.MODEL)
    parser.add_argument("-n", "--max-tokens", default=TOKENS)
    parser.add_argument("--calls", type=int, choices=range(1, len(THINGS) + 1), default=len(THINGS))
    given, passed_on = parser.parse_known_args()
    options = ["-m", given.model, "-n", given.max_tokens, *passed_on]
    with tempfile.TemporaryDirectory() as folder, jobs(Path(folder), options, given.calls) as both:
        work, release = Path(folder), (PEERS / "release").resolve()
        versions = [
            Version("ours", ROOT, work),
            Version("release", release, work, release / "cache"),
        ]
        measure = {"loop": loop, "cold": cold}[given.what]
        rows: list[list[str]] = []
        for job in both:
            for version in versions:  # converts, builds and deploys
                version.run(job, "ask", *version.options(job), *job.calls[0], "-n1")
            rows += measure(job, versions, given.rounds)
    print(markdown([["", "", *HEADINGS[measure]], *rows]))
    if not passed_on and (given.calls, given.max_tokens) == (len(THINGS), TOKENS):
        method = [str(given.rounds), cpu_name()]
        ours = [[given.model, job, *cells, *method] for job, who, *cells in rows if who == "ours"]
        publish_rows(given.what, ours, key_cells=2)


if __name__ == "__main__":
    main()
