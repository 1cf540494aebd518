"""The text layer's OCR on real inputs, and what it costs a photo that has no print.

    python -m bench.ocr print FILE...     which of these pictures are taken to have print
    python -m bench.ocr words SROIE       words of receipts, and whether turned ones are set upright
    python -m bench.ocr photo [FILE...]   `vlmhost ask` with the text layer and without, in turns

SROIE is a checkout of github.com/zzzDavid/ICDAR-2019-SROIE, whose transcripts are those of the
ICDAR 2019 competition's organisers. Receipts 000 to 199 were used for tuning, so every tenth from
200 to 399 is read. A word is right if the transcript has it, without regard to case or to marks
outside numbers.
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from bench.peers.results import cpu_name
from vlmhost.base.progress import Reporter
from vlmhost.inputs.pictures import Picture
from vlmhost.text_layer.layer import turned
from vlmhost.text_layer.lettering import has_print
from vlmhost.text_layer.ocr import files
from vlmhost.text_layer.ocr.engine import Engine

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.png"))
ROUNDS = 9


def with_print(paths):
    found, seconds = [], []
    for path in paths:
        image, start = Picture.from_path(path).decode(), time.process_time()
        found.append(has_print(image))
        seconds.append(time.process_time() - start)
        print("yes" if found[-1] else "no", f"{seconds[-1]:.3f} s", path, sep="\t")
    typical = statistics.median(seconds)
    print(f"{sum(found)} of {len(found)}; CPU s: median {typical:.3f}, most {max(seconds):.3f}")


def words_in(lines):
    return Counter(re.findall(r"[A-Z0-9]+(?:[.,/-][0-9]+)*", " ".join(lines).upper()))


def words(folders):
    """Each receipt is given in another of the four orientations."""
    (folder,) = folders
    engine, total = Engine(files.obtain(Reporter()), threads=1), Counter()
    for index, number in enumerate(range(200, 400, 10)):
        turn = index % 4 * 90
        image = turned(Picture.from_path(folder / f"data/img/{number}.jpg").decode(), -turn)
        start = time.process_time()
        layer = engine.read(image)
        total["seconds"] += time.process_time() - start
        rows = (folder / f"data/box/{number}.csv").read_text(errors="replace").splitlines()
        true = words_in(row.split(",", 8)[-1] for row in rows)
        read = words_in(line.text for line in layer.lines)
        total.update(true=true.total(), read=read.total(), right=(true & read).total())
        total.update(receipts=1, upright=int(layer.turn == turn), flagged=len(layer.doubts))
    print(
        f"{total['right'] / total['true']:.1%} of {total['true']} words are found, and "
        f"{total['right'] / total['read']:.1%} of those read are right. Of {total['receipts']} "
        f"receipts, {total['upright']} are set upright and {total['flagged']} flagged. "
        f"{total['seconds'] / total['receipts']:.1f} CPU s each, on {cpu_name()}"
    )


def seconds_to_ask(path, *options):
    command = [sys.executable, "-m", "vlmhost", "ask", "--local", *options, "-i", path]
    start = time.perf_counter()
    subprocess.run([*command, "What is in this picture?"], check=True, capture_output=True)
    return time.perf_counter() - start


def photo(paths):
    for path in paths or EXAMPLES:
        seconds_to_ask(path)  # which may convert the model
        ratios = [
            seconds_to_ask(path) / seconds_to_ask(path, "--no-text-layer") for _ in range(ROUNDS)
        ]
        print(f"{path.name}: {statistics.median(ratios):.3f} times as long, on {cpu_name()}")


def main():
    jobs = {"print": with_print, "words": words, "photo": photo}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("paths", nargs="*", type=Path)
    arguments = parser.parse_args()
    jobs[arguments.job](arguments.paths)


if __name__ == "__main__":
    main()
