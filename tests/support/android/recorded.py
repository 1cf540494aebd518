"""An app that DroidBot recorded: `states/` has its screens, and `events/` what led where."""

import io
import json
from collections import defaultdict
from functools import lru_cache
from itertools import pairwise

from PIL import Image

from tests.support.android import hierarchy

_FLAGS = "checkable checked clickable enabled focusable focused scrollable long_clickable selected"


class RecordedApp:
    """An input that was not recorded changes nothing. Of several outcomes, the first counts.

    states      DroidBot's records, by their ids
    events      for each state, the inputs that were tried in it, each with its `stop_state`
    visited     the states that inputs have led to since the launch
    """

    keyboard = None  # DroidBot's own has no keys

    def __init__(self, folder):
        self.states, self.events = {}, defaultdict(list)
        for path in sorted(folder.glob("states/state_*.json")):
            state = json.loads(path.read_text())
            pictures = list(path.parent.glob(f"screen_{state['tag']}.*"))
            if pictures and state["views"]:
                self.states.setdefault(state["state_str"], state | {"picture": pictures[0]})
        paths = sorted(folder.glob("events/*.json"))
        for record, following in pairwise(json.loads(path.read_text() or "{}") for path in paths):
            # As in utg.js. An event's own `stop_state` was taken before the screen had settled.
            start, stop = record.get("start_state"), following.get("start_state")
            if {start, stop} <= self.states.keys():
                self.events[start].append(record["event"] | {"stop_state": stop})
        self.home, start = next(
            (state, event)
            for state, events in self.events.items()
            for event in events
            if event.get("intent", "").startswith("am start ") and event["stop_state"] != state
        )
        self.launcher = start["intent"].split()[-1]
        self.package = self.launcher.partition("/")[0]
        self.first = self.state = start["stop_state"]
        self.visited, self._focus = [], None
        with Image.open(self.states[self.first]["picture"]) as picture:
            self.size = picture.size

    @property
    def activity(self):
        return self.states[self.state]["foreground_activity"]

    def launch(self):
        if self.state == self.home:
            self.state, self.visited = self.first, []

    def stop(self, *, clear=False):
        self.state, self._focus = self.home, None

    def tap(self, x, y):
        """DroidBot also touches the labels inside a button, and they lead where the button does."""
        target = self.receiver(x, y)
        if target and target["editable"]:
            self._focus = target
        elif target:
            self._follow("touch", lambda event: self.receiver(*centre(event["view"])) is target)

    def swipe(self, x, y, _, end_y):
        direction = "DOWN" if end_y < y else "UP"
        self._follow(
            "scroll",
            lambda event: (
                event["direction"] == direction and hierarchy.holds(box_of(event["view"]), x, y)
            ),
        )

    def press(self, key):
        self._follow("key", lambda event: event["name"] == key)

    def type(self, text):
        box = self._focus and box_of(self._focus)
        self._follow(
            "set_text", lambda event: (event["text"], box_of(event["view"])) == (text, box)
        )

    def tree(self):
        return tree_of(self.states[self.state], self._focus)

    def screenshot(self):
        return _png(self.states[self.state]["picture"])

    def receiver(self, x, y):
        """The view that gets a tap: the last clickable one there, or its row if it is a list."""
        views = self.states[self.state]["views"]
        there = [view for view in views if view["visible"] and hierarchy.holds(box_of(view), x, y)]
        target = next((view for view in reversed(there) if view["clickable"]), None)
        if target and (target["class"] or "").endswith(("ListView", "GridView")):
            return next((view for view in there if view["parent"] == target["temp_id"]), None)
        return target

    def _follow(self, kind, is_it):
        for event in self.events[self.state]:
            if event["event_type"] == kind and is_it(event):
                self.state, self._focus = event["stop_state"], None
                self.visited.append(self.state)
                return


def box_of(view):
    return (*view["bounds"][0], *view["bounds"][1])


def centre(view):
    left, top, right, bottom = box_of(view)
    return (left + right) / 2, (top + bottom) / 2


def tree_of(state, focus=None):
    """As `uiautomator dump` would have it, which leaves out the views that are not visible."""
    views = state["views"]

    def node(view):
        children = [node(views[index]) for index in view["children"] if views[index]["visible"]]
        return hierarchy.node(
            view["class"] or "",
            box_of(view),
            view["package"] or "",
            children,
            text=view["text"] or "",
            description=view["content_description"] or "",
            id=view["resource_id"] or "",
            password=view["is_password"],
            **{name: view[name] for name in _FLAGS.split()}
            | ({"focused": view is focus} if focus else {}),
        )

    return hierarchy.document(node(views[0]))


@lru_cache(maxsize=8)
def _png(path):
    with Image.open(path) as picture:
        picture.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
