"""How often `check` and `locate` are right about real screens.

    python -m bench.checks.measure FOLDER [--failures]

FOLDER holds, at any depth, `output/` of github.com/Kqramazov/fdroid_utg and `Data/` of
github.com/SageSELab/MotorEase. checks.jsonl is about those of their apps that nothing was tuned on.
A model wrote it from the screenshots, before any output was seen:

    shown, not shown    whole labels. A few that are not shown were suggested by the trees.
    states              a label's state. Its opposite, where it has one, is checked too.
    places              a point on a label that stands once
    covered             labels that can be read behind a dialog or a menu
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from tests.support.android.recorded import tree_of
from vlmhost.base.progress import Reporter
from vlmhost.library.pointing import by_label
from vlmhost.library.screen.saved import saved_screen
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.verdict import judge, judge_target

OPPOSITES = {"on": "off", "off": "on", "enabled": "disabled", "disabled": "enabled"}
OUTCOMES = ["right", "false pass", "false failure", "cannot tell"]
NEAR = 0.05  # of the screen's width, where the tree has no view for a label


def cases(folder):
    """Each with its picture's path, and its tree as XML."""
    for line in Path(__file__).with_name("checks.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        picture = next(folder.rglob(case["picture"]))
        state = picture.with_name(picture.stem.replace("screen_", "state_") + ".json")
        if state.exists():  # DroidBot's
            yield case, picture, tree_of(json.loads(state.read_bytes()))
        else:
            yield case, picture, picture.with_suffix(".xml").read_text("utf-8")


def outcome(verdict, truth):
    if verdict.outcome == "cannot tell":
        return "cannot tell"
    return "right" if bool(verdict) == truth else "false pass" if verdict else "false failure"


def landing(screen, tree, label, point):
    """Right if the centre is in the smallest labelled view at the point, or else close by."""
    location = by_label.locate(screen, Query(label))
    if not location:
        return "false failure" if location.source else "cannot tell"
    labelled = (
        node for node in tree.nodes if (node.text or node.description) and not node.children
    )
    views = [node.box for node in labelled if node.box.contains(*point)]
    if view := min(views, key=lambda box: box.area, default=None):
        is_right = view.contains(*location.centre)
    else:
        reach, (x, y) = NEAR * screen.image.width, location.centre
        is_right = abs(x - point[0]) < 3 * reach and abs(y - point[1]) < reach
    return "right" if is_right else "false pass"


def results(case, screen, tree):
    """Each is a row of the table, a label, and how it came out."""
    for key, truth in (("shown", True), ("not shown", False)):
        for label in case[key]:
            yield "Is a text shown?", label, outcome(judge(screen, Query(label)), truth)
    for label, state in case["states"].items() if screen.tree else ():
        for asked in filter(None, (state, OPPOSITES.get(state))):
            verdict = judge(screen, Query(label, state=asked))
            yield "States", f"{label} is {asked}", outcome(verdict, asked == state)
    for label, point in case["places"].items():
        yield "locate", label, landing(screen, tree, label, point)
    for label in case["covered"]:
        yield "No tap on what is covered", label, outcome(judge_target(screen, Query(label)), False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--failures", action="store_true", help="list them")
    arguments = parser.parse_args()
    finder, counts = LayerFinder(Reporter(), threads=1), defaultdict(Counter)
    screens = list(cases(arguments.folder))
    for index, (case, picture, xml) in enumerate(screens):
        trees = {"pixels": None, "tree": xml, "another screen's tree": screens[index - 1][2]}
        looks = {name: saved_screen(picture, tree, finder) for name, tree in trees.items()}
        for name, screen in looks.items():
            for row, label, result in results(case, screen, looks["tree"].tree):
                counts[row, name][result] += 1
                if arguments.failures and result != "right":
                    print(f"{picture.name}, {name}, {row} {label!r}: {result}")
    print(f"| | With | Checks | {' | '.join(OUTCOMES)} |\n|---|---|{'--:|' * 5}")
    for (row, name), count in sorted(counts.items()):
        cells = " | ".join(str(count[each]) for each in OUTCOMES)
        print(f"| {row} | {name} | {count.total()} | {cells} |")


if __name__ == "__main__":
    main()
