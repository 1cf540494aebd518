"""Runs the fixture `phone` through flows of real apps, which the stand-in for Android replays.

    python -m bench.flows APP_FOLDER... [--flows 3] [--steps 4] [--faults] [--out FOLDER]

Each folder is DroidBot's output for an app, with `states/` and `events/`. A flow is a seeded walk
along its recorded taps, typing and Back presses, written as a test. After each, the test expects a
label that only the new tree has, and the absence of one that only the old tree had.

A recorded tree can list what its screenshot does not show, so look at the evidence of a flow that
stops. A flow that goes astray has tapped the wrong view.
"""

import argparse
import os
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tests.support.android.recorded import RecordedApp, box_of, centre
from tests.support.android.system import Android
from tests.support.rig import Rig

View = dict[str, Any]

_FAULTS = ["ok"] * 5 + ["slow", "stale", "busy", "null", "held"]
_TRIES = 50  # walks for each flow that is wanted


@dataclass
class Flow:
    lines: list[str]
    states: list[str] = field(default_factory=list)


def views_of(app: RecordedApp) -> list[View]:
    def has_area(view: View) -> bool:
        left, top, right, bottom = box_of(view)
        return right > max(left, 0) and bottom > max(top, 0)

    return [view for view in app.states[app.state]["views"] if view["visible"] and has_area(view)]


def label_of(view: View) -> str:
    return " ".join((view["text"] or view["content_description"] or "").split())


def labels_of(app: RecordedApp) -> Counter[str]:
    return Counter(label_of(view).casefold() for view in views_of(app) if label_of(view))


def name_of(app: RecordedApp, target: View) -> str | None:
    """A label that only this view, or one inside it, has."""
    counts = labels_of(app)
    own = (view for view in views_of(app) if app.receiver(*centre(view)) is target)
    return next((label_of(view) for view in own if counts[label_of(view).casefold()] == 1), None)


def act(app: RecordedApp, event: dict[str, Any]) -> str | None:
    """Does it, and returns the line of a test that would. None if no label names its view."""
    if event.get("name") == "BACK":
        app.press("BACK")
        return "phone.press('back')"
    if event["event_type"] not in ("touch", "set_text"):
        return None
    target = app.receiver(*centre(event["view"]))
    if not (target and target["enabled"] and (name := name_of(app, target))):
        return None
    app.tap(*centre(event["view"]))
    if event["event_type"] == "touch":
        return f"phone.tap({name!r})"
    app.type(event["text"])
    return f"phone.type({event['text']!r}, into={name!r})"


def step(app: RecordedApp, event: dict[str, Any], chance: random.Random) -> list[str]:
    """An action and its checks. Empty if it brings no new label, or leads to the launcher."""
    old = labels_of(app)
    action, new = act(app, event), labels_of(app)
    come, gone = sorted(new.keys() - old.keys()), sorted(old.keys() - new.keys())
    if not (action and come and app.activity != app.states[app.home]["foreground_activity"]):
        return []
    lines = [action, f"phone.expect({chance.choice(come)!r})"]
    is_dialog = box_of(app.states[app.state]["views"][0])[:2] != (0, 0)
    if gone and not is_dialog:  # what is behind a dialog can still be read
        lines.append(f"phone.expect_absent({chance.choice(gone)!r})")
    return lines


def walk(app: RecordedApp, steps: int, chance: random.Random) -> Flow:
    flow = Flow([f"phone.launch({app.package!r}, clear=True)"])
    app.stop()
    app.launch()
    for _ in range(steps):
        start = app.state
        for event in chance.sample(app.events[start], len(app.events[start])):
            if (lines := step(app, event, chance)) and app.state not in flow.states:
                flow.lines += lines
                flow.states.append(app.state)
                break
            app.state = start
    return flow


def flows_of(app: RecordedApp, count: int, steps: int) -> list[Flow]:
    """The longest of some different walks."""
    chance = random.Random(0)
    walks = (walk(app, steps, chance) for _ in range(_TRIES * count))
    different = {tuple(each.states): each for each in walks if each.states}
    return sorted(different.values(), key=lambda each: -len(each.states))[:count]


def outcomes(rig: Rig, folder: Path, options: argparse.Namespace) -> Iterator[tuple[str, int]]:
    """Each flow's, with the number of its steps that were taken."""
    app = RecordedApp(folder)
    with Android(rig.add(), app) as android:
        for number, flow in enumerate(flows_of(app, options.flows, options.steps), 1):
            test = options.out / f"test_{app.package.replace('.', '_')}_{number}.py"
            test.write_text("\n    ".join(["def test_flow(phone):", *flow.lines]) + "\n", "utf-8")
            if options.faults:
                android.dumps = random.Random(number).choices(_FAULTS, k=1000)
            pytest = [sys.executable, "-m", "pytest", "-p", "vlmhost.pytest_plugin", "-q"]
            env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}  # it may be installed, or not
            done = rig.vlmhost(test, "--tb=short", program=pytest, cwd=options.out, env=env)
            is_on_track = app.visited == flow.states[: len(app.visited)]
            if not done.status:
                outcome = "passed" if app.visited == flow.states else "passed falsely"
            else:
                outcome = "stopped" if is_on_track else "went astray"
                print(*(line for line in done.stdout.splitlines() if line[:2] == "E "), sep="\n")
            print(f"{test.name}: {outcome}, {len(app.visited)} of {len(flow.states)} steps")
            yield outcome, len(app.visited)
    rig.reset()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("apps", nargs="+", type=Path)
    parser.add_argument("--flows", type=int, default=3, help="for each app")
    parser.add_argument("--steps", type=int, default=4, help="in each flow, at most")
    parser.add_argument("--faults", action="store_true", help="half of the dumps go wrong")
    parser.add_argument("--out", type=Path, help="a folder for the tests and their evidence")
    options = parser.parse_args()
    options.out = Path(options.out or tempfile.mkdtemp(prefix="flows-")).absolute()
    options.out.mkdir(parents=True, exist_ok=True)
    os.environ.pop("ANDROID_SERIAL", None)
    rig = Rig()
    try:
        results = [each for folder in options.apps for each in outcomes(rig, folder, options)]
    finally:
        rig.close()
    counts = Counter(outcome for outcome, _ in results)
    summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
    print(f"{len(results)} flows, {sum(steps for _, steps in results)} steps: {summary}.")
    print(f"The tests and their evidence are in {options.out}.")


if __name__ == "__main__":
    main()
