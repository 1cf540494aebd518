"""How often `--expect` passes rightly and falsely, for yes-or-no questions about real screens.

    python -m bench.screen_questions FOLDER [--half tune|held-out] [--model MODEL]

FOLDER has checkouts of Kqramazov/fdroid_utg, SageSELab/MotorEase and SageSELab/AidUI. The questions
in screen_questions.json are model-labelled, and were written before any answer was seen. The rules
were tuned on the answers to "tune", and never on those to "held-out". Each answer goes to stderr.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tests.support.android import recorded
from vlmhost import Answer, Session
from vlmhost.inputs.attachment import Attachment
from vlmhost.library.doubts import CANNOT_TELL
from vlmhost.library.screen.saved import saved_screen
from vlmhost.library.screen_picture import ScreenPicture

TRUTHS = ("yes", "no")
Counts = Counter[tuple[str, str]]  # of each truth and outcome


def tree_of(picture: Path) -> Path | str | None:
    """DroidBot keeps its trees as JSON."""
    state = picture.with_name(picture.name.replace("screen_", "state_")).with_suffix(".json")
    if picture.name.startswith("screen_") and state.exists():
        return recorded.tree_of(json.loads(state.read_text()))
    return dump if (dump := picture.with_suffix(".xml")).exists() else None


def ways(session: Session, picture: Path) -> Iterator[tuple[str, Attachment]]:
    loader = session.model.pictures
    yield "--no-text-layer", loader.attach(picture, text_layer=False)
    yield "screenshot alone", loader.attach(picture)
    if tree := tree_of(picture):
        screen = saved_screen(picture, tree, loader.layers)
        yield "with the tree", loader.attach(ScreenPicture.of(screen))


def outcome_of(answer: Answer) -> str:
    return "cannot tell" if CANNOT_TELL in answer.flags else answer.text


def share(counts: Counts, truth: str, outcome: str) -> str:
    total = sum(count for (each, _), count in counts.items() if each == truth)
    return f"{counts[truth, outcome]} of {total} ({counts[truth, outcome] / max(total, 1):.0%})"


def print_table(results: dict[tuple[str, str], Counts]) -> None:
    print(
        "| Input | Questions | yes: true passes | false passes | no: true passes | false passes |"
    )
    print("|---|---|--:|--:|--:|--:|")
    cells = [("yes", "yes"), ("no", "yes"), ("no", "no"), ("yes", "no")]
    for row, counts in sorted(results.items()):
        print("|", " | ".join([*row, *(share(counts, *cell) for cell in cells)]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", default="held-out")
    parser.add_argument("--model", default="smolvlm2-500m")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    screens = json.loads(Path(__file__).with_suffix(".json").read_text())
    results: dict[tuple[str, str], Counts] = {}
    with Session(options.model, local=True, threads=options.threads) as session:
        for screen in (each for each in screens if each["half"] == options.half):
            questions = [(truth, question) for truth in TRUTHS for question in screen[truth]]
            for way, attachment in ways(session, options.folder / screen["picture"]):
                for truth, question in questions:
                    session.clear()
                    answer = session.ask(question, [attachment], choices=TRUTHS)
                    kind = "free" if "model" in answer.sources else "decided by the layer"
                    results.setdefault((way, kind), Counter())[truth, outcome_of(answer)] += 1
                    fields = (way, truth, outcome_of(answer), question, answer.reason)
                    print(*fields, sep="\t", file=sys.stderr)
    print_table(results)


if __name__ == "__main__":
    main()
