"""How fast granite-docling reads a page, in vlmhost and in its peers, on two threads.

    python -m bench.documents.speed PAGE.png [READER...]

Nothing else should run. It needs `bench/peers/install llama`, or LLAMA_CPP set to the folder that
it made.
"""

import re
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from bench.documents import readers

READERS = {
    "transformers": readers.transformers,
    "q8": partial(readers.vlmhost, "q8"),
    "f16": partial(readers.vlmhost, "f16"),
    "llama.cpp": partial(readers.llama, "off"),
    "llama.cpp-flash": partial(readers.llama, "on"),
}
TIMED = ("q8", "llama.cpp", "transformers", "llama.cpp-flash")
ROUNDS, THREADS = 3, 2


def text_of(doctags):
    """Tags, bullets and line breaks count as one space."""
    return " ".join(re.sub(r"<[^<>]*>|[\u2022\u00b7]", " ", doctags).split())


def main(page, *names):
    """Take a full page: vlmhost encodes blank tiles only once. The last column shows equal work."""
    (readers.BUILD / "documents").mkdir(parents=True, exist_ok=True)
    loaded = {name: READERS[name](THREADS) for name in names or TIMED}
    seconds, texts = {name: [] for name in loaded}, {}
    for _ in range(ROUNDS):
        for name, read in loaded.items():
            began = time.perf_counter()
            doctags = read(Path(page))
            seconds[name].append(time.perf_counter() - began)
            texts[name] = text_of(doctags)
            print(f"{name}: {seconds[name][-1]:.1f} s", file=sys.stderr)

    medians = {name: statistics.median(times) for name, times in seconds.items()}
    first = next(iter(medians))
    print(f"| Reader | Seconds | Against {first} | Characters that differ |\n|---|--:|--:|--:|")
    for name, median in medians.items():
        differing = f"{Levenshtein.distance(texts[first], texts[name])} of {len(texts[first]):,}"
        print(f"| {name} | {median:.1f} | {median / medians[first]:.1f}x | {differing} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
