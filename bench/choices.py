"""How often `--choices` is right about photos, beside the scoring of version 1.

    python -m bench.choices [MODEL] [THREADS]

The questions in choices.csv are about scikit-image's sample photos. They are model-labelled, and
half of them have the answer yes. Screens are measured by screen_questions.py.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

import skimage

from vlmhost import Session
from vlmhost.constraints.choices import SCORING, Choices


def main(model: str = "smolvlm2-500m", threads: str | None = None) -> None:
    with Path(__file__).with_suffix(".csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    right: Counter[int] = Counter()
    with Session(model, local=True, threads=int(threads) if threads else None) as session:
        for row in rows:
            attached = session.model.pictures.attach(Path(skimage.data_dir, row["image"]))
            for scoring in (1, SCORING):
                session.clear()
                choices = Choices(("yes", "no"), scoring)
                answer = session.ask(row["prompt"], [attached], choices=choices)
                right[scoring] += answer.text == row["truth"]
                print(*row.values(), scoring, answer.text, *answer.flags, sep="\t", file=sys.stderr)
    now = right[SCORING]
    print(f"{now} of {len(rows)} ({now / len(rows):.1%}); with scoring 1, {right[1]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
