"""Alternates vlmhost with an old commit and the peers, and rewrites a table in the docs.

    python bench/peers/compare.py cpu    [--model 256m|500m] [--rounds N]
    python bench/peers/compare.py vulkan [--model 256m|500m] [--rounds N]    minutes a round

The defaults are the 500M and 3 rounds. Run bench/peers/install first, and nothing else meanwhile.
The old commit's figures are only printed.
"""

import argparse
import compileall
import statistics
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import contestants
from results import DOCS, cpu_name, markdown, publish

from vlmhost.base import defaults

US, RELEASE, LLAMA, OPENVINO = "vlmhost", "f78cc7c", "llama.cpp", "OpenVINO"
FONT = 'font-family="sans-serif" font-size="12"'
COLOURS = {US: "#1b7f79", LLAMA: "#b8860b", OPENVINO: "#7a7aa8"}


@dataclass(frozen=True)
class Row:
    key: str
    label: str
    unit: str
    rival: str

    def advantage(self, ours, theirs):
        return ours / theirs if self.unit == "tok/s" else theirs / ours


ROWS = {
    "cpu": [
        Row("vision", "Vision encode", "ms", OPENVINO),
        Row("prefill", "Prefill, 128 tokens", "tok/s", OPENVINO),
        Row("decode q8", "Decode, q8", "tok/s", LLAMA),
        Row("decode q4", "Decode, q4", "tok/s", LLAMA),
        Row("decode deep", "Decode after 4,096 tokens", "tok/s", LLAMA),
        Row("first token", "Process start to first token", "ms", LLAMA),
        Row("memory", "Peak memory", "MiB", LLAMA),
    ],
    "vulkan": [
        Row("vulkan vision", "Vision encode", "ms", LLAMA),
        Row("vulkan prefill", "Prefill, 128 tokens", "tok/s", LLAMA),
        Row("vulkan decode q8", "Decode, q8", "tok/s", LLAMA),
        Row("vulkan decode q4", "Decode, q4", "tok/s", LLAMA),
    ],
}
PROGRAMS = {
    "cpu": {
        US: contestants.vlmhost,
        RELEASE: partial(contestants.vlmhost, program=contestants.RELEASE),
        LLAMA: contestants.llama,
        OPENVINO: contestants.openvino,
    },
    "vulkan": {
        US: contestants.vlmhost_on_vulkan,
        RELEASE: partial(contestants.vlmhost_on_vulkan, program=contestants.RELEASE),
        LLAMA: contestants.llama_on_vulkan,
    },
}


def measure(programs, rounds, warmup=0):
    """Each program's median of each figure."""
    runs = {name: defaultdict(list) for name in programs}
    for round in range(-warmup, rounds):
        for name, run in programs.items():
            figures = run()
            print(
                round + 1, name, {key: f"{value:.1f}" for key, value in figures.items()}, flush=True
            )
            for key, value in figures.items() if round >= 0 else ():
                runs[name][key].append(value)
    return {
        name: {key: statistics.median(values) for key, values in figures.items()}
        for name, figures in runs.items()
    }


def number(value):
    return "" if value is None else f"{value:,.{1 if value < 100 else 0}f}"


def table(rows, medians, title=""):
    """With our ratio to the release, if that took part, and to each row's rival."""
    release = [RELEASE] if RELEASE in medians else []
    ratios = [*(f"Against {name}" for name in release), "Against the peer"]
    lines = [[title, *medians, *ratios], ["---", *["--:"] * len([*medians, *release]), "---"]]
    for row in rows:
        cells = [number(figures.get(row.key)) for figures in medians.values()]
        for name in (*release, row.rival):
            cells.append(f"{row.advantage(medians[US][row.key], medians[name][row.key]):.2f}x")
        cells[-1] += f" {row.rival}"
        lines.append([f"{row.label}, {row.unit}", *cells])
    return markdown(lines)


def method(rounds):
    """The sentence under a table."""
    return f"\nMedians of {rounds} rounds, on {contestants.THREADS} threads of {cpu_name()}.\n"


def further_figures(rounds):
    ratios = measure({US: contestants.ratios_within_vlmhost}, rounds)[US]
    split, start = ratios["split"], ratios["help"]
    share = contestants.host_share_of_a_follow_up()
    return (
        f"\n- Among the 13 tiles of `--split`, one takes {split:.2f}x as long as alone.\n"
        f"- `vlmhost --help` takes {start:.1f}x as long as `python -c 'import click'`.\n"
        f"- The host takes {share:.1f}% of a 64-token follow-up in a nearly full context.\n"
    )


def chart(rows, medians):
    """Bars of how each program does against us."""
    shapes, y = [], 6
    for row in rows:
        values = {name: figures[row.key] for name, figures in medians.items() if row.key in figures}
        better = "more" if row.unit == "tok/s" else "less"
        title = f"{row.label} ({row.unit}, {better} is better)"
        shapes.append(f'<text x="8" y="{y + 14}" font-weight="bold">{title}</text>')
        y += 20
        for name, value in values.items():
            width = 420 * value / max(values.values())
            shapes.append(f'<text x="8" y="{y + 11}">{name}</text>')
            shapes.append(
                f'<rect x="90" y="{y}" width="{width:.0f}" height="13" fill="{COLOURS[name]}"/>'
            )
            shapes.append(f'<text x="{96 + width:.0f}" y="{y + 11}">{number(value)}</text>')
            y += 16
        y += 6
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" width="570" height="{y}" {FONT}>'
    return "\n".join(
        [frame, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"]
    )


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("kind", choices=PROGRAMS)
    parser.add_argument("--model", type=str.lower, choices=["256m", "500m"], default="500m")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    model, rows = f"smolvlm2-{given.model}", ROWS[given.kind]
    compileall.compile_dir(contestants.ROOT / "vlmhost", quiet=1)  # as installing does
    programs = {name: partial(run, model) for name, run in PROGRAMS[given.kind].items()}
    medians = measure(programs, given.rounds)
    print(table(rows, medians, title=model))
    del medians[RELEASE]
    text = table(rows, medians, title=model) + method(given.rounds)
    if (given.kind, model) == ("cpu", contestants.MODEL):
        text += further_figures(given.rounds)
    if (given.kind, model) == ("cpu", defaults.MODEL):
        (DOCS / "performance.svg").write_text(chart(rows, medians))
    publish(f"{given.kind} {given.model}", text)


if __name__ == "__main__":
    main()
