"""Times `check` against `ask --split` on saved screenshots, from process start, in turns.

    python -m bench.checks.timing FOLDER [SCREENS]

FOLDER is as for measure.py. Each `ask` is about a picture that no cache has seen.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from PIL import Image

from bench.checks.measure import cases


def seconds(*arguments):
    began = time.perf_counter()
    command = [sys.executable, "-m", "vlmhost", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1, 5):
        sys.exit(done.stderr)
    return time.perf_counter() - began


def commands(case, picture, tree):
    shown, missing = case["shown"][0], case["not shown"][0]
    return {
        "check, shown, with the tree": ["check", "-i", picture, "--tree", tree, shown],
        "check, not shown, with the tree": ["check", "-i", picture, "--tree", tree, missing],
        "check, from pixels": ["check", "-i", picture, shown],
        "ask --split": [
            *("ask", "--local", "--keep", "0", "-i", picture, "--split", "--choices", "yes,no"),
            "Is a list visible?",
        ],
    }


def main(folder, count="5"):
    screens, times = list(cases(Path(folder))), defaultdict(list)
    chosen = screens[2 :: len(screens) // int(count)][: int(count)]
    with tempfile.TemporaryDirectory() as scratch:
        picture, tree = Path(scratch, "screen.png"), Path(scratch, "tree.xml")
        for turn, (case, original, xml) in enumerate([screens[3], *chosen]):
            image = Image.open(original).convert("RGB")
            image.putpixel((0, 0), tuple(os.urandom(3)))
            image.save(picture)
            tree.write_text(xml, "utf-8")
            for name, arguments in commands(case, picture, tree).items():
                taken = seconds(*arguments)
                times[name] += [taken] if turn else []  # the first turn builds and warms up
    for name, taken in times.items():
        share = median(taken) / median(times["ask --split"])
        print(f"{name}: median {median(taken):.2f} s, most {max(taken):.2f} s, {share:.0%} of ask")


if __name__ == "__main__":
    main(*sys.argv[1:])
