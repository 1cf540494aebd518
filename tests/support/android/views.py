"""The views of a drawn app: how each looks, and what the tree says of it."""

from dataclasses import dataclass, field
from functools import cache

from PIL import ImageFont

from tests.support.android import hierarchy

WIDTH, HEIGHT, ROW = 540, 1080, 90
_INK, _FAINT, _ACCENT = "#1c1b1f", "#77777c", "#1a5fd0"


@cache
def font(size=26):
    return ImageFont.load_default(size)


@dataclass(eq=False)
class View:
    """A text. One with no `box` gets the next row of its page."""

    text: str = ""
    to: object = None  # the page that a tap opens, or a function of the app that returns it or None
    id: str = ""
    description: str = ""
    box: tuple | None = None
    enabled: bool = True
    selected: bool = False
    is_drawn: bool = True  # if not, only the tree has it
    is_listed: bool = True  # if not, only the pixels have it, as with a toast or a canvas

    kind = "TextView"

    def draw(self, pen):
        self._write(pen, self.text, _INK if self.enabled else _FAINT)

    def node(self, app, children=(), **own):
        facts = {
            "text": self.text,
            "description": self.description,
            "id": self.id and f"{app.package}:id/{self.id}",
            "clickable": self.is_clickable,
            "enabled": self.enabled,
            "selected": self.selected,
        }
        kind = f"android.widget.{self.kind}"
        return hierarchy.node(kind, self.box, app.package, children, **facts | own)

    @property
    def is_clickable(self):
        return self.to is not None or self.kind != "TextView"

    def _write(self, pen, text, colour):
        left, top, _, bottom = self.box
        pen.text((left + 16, (top + bottom) // 2), text, colour, font(), anchor="lm")


class Button(View):
    kind = "Button"

    def draw(self, pen):
        left, top, right, bottom = self.box
        pen.rounded_rectangle(self.box, 12, _ACCENT if self.enabled else _FAINT)
        pen.text(((left + right) // 2, (top + bottom) // 2), self.text, "white", font(), "mm")


class Icon(View):
    """It has only a description."""

    kind = "ImageButton"

    def draw(self, pen):
        left, top, right, bottom = self.box
        pen.regular_polygon(((left + right) // 2, (top + bottom) // 2, 18), 5, fill=_INK)


@dataclass(eq=False)
class Field(View):
    """Its `text` is its hint, which the tree gives as its text while it is empty."""

    value: str = ""
    is_password: bool = False
    max_length: int = 10_000

    kind = "EditText"

    def draw(self, pen):
        left, top, right, bottom = self.box
        pen.line((left, bottom - 2, right, bottom - 2), _FAINT, 2)
        if self.is_password and self.value:
            for index in range(len(self.value)):
                pen.circle((left + 22 + 16 * index, (top + bottom) // 2), 4, _INK)
        else:
            self._write(pen, self.value or self.text, _INK if self.value else _FAINT)

    def node(self, app):
        shown = "•" * len(self.value) if self.is_password else self.value
        own = {"password": self.is_password, "focusable": True, "focused": app.focus is self}
        return super().node(app, text=shown or self.text, **own)


@dataclass(eq=False)
class Switch(View):
    """A row with a label, and the switch as its sibling."""

    checked: bool = False

    kind = "LinearLayout"

    def draw(self, pen):
        super().draw(pen)
        left, top, right, bottom = self._knob
        pen.rounded_rectangle(self._knob, 16, _ACCENT if self.checked else _FAINT)
        pen.circle((right - 16 if self.checked else left + 16, (top + bottom) // 2), 12, "white")

    def node(self, app):
        left, top, right, bottom = self.box
        label = View(self.text, box=(left, top, right - 100, bottom), enabled=self.enabled)
        state = {"checkable": True, "checked": self.checked, "enabled": self.enabled}
        knob = hierarchy.node("android.widget.Switch", self._knob, app.package, **state)
        return super().node(app, [label.node(app), knob], text="")

    @property
    def _knob(self):
        _, top, right, bottom = self.box
        return right - 80, (top + bottom) // 2 - 16, right - 16, (top + bottom) // 2 + 16


@dataclass(eq=False)
class List(View):
    """It fills the rest of its page, and scrolls by whole rows."""

    rows: list = field(default_factory=list)
    first: int = 0

    kind = "ListView"
    is_clickable = False

    def shown(self):
        left, top, right, _ = self.box
        rows = self.rows[self.first : self.first + self._room]
        for index, row in enumerate(rows):
            row.box = (left, top + index * ROW, right, top + (index + 1) * ROW)
        return rows

    def scroll(self, pixels):
        self.first = max(min(self.first + round(pixels / ROW), len(self.rows) - self._room), 0)

    def draw(self, pen):
        for row in self.shown():
            row.draw(pen)

    def node(self, app):
        return super().node(app, [row.node(app) for row in self.shown()], scrollable=True)

    @property
    def _room(self):
        return (self.box[3] - self.box[1]) // ROW


class Page:
    def __init__(self, *views, is_dialog=False, is_secure=False, then=None, on_enter=None):
        """`then` is seconds and a page, which replaces this one after that time."""
        self.views, self.is_dialog, self.is_secure = views, is_dialog, is_secure
        self.then, self.on_enter = then, on_enter
        left, top, right = (70, 400, WIDTH - 70) if is_dialog else (20, 60, WIDTH - 20)
        for view in views:
            if view.box is None:
                view.box = (left, top, right, HEIGHT - 48 if isinstance(view, List) else top + 70)
                top += ROW
        self.box = (50, 380, WIDTH - 50, top) if is_dialog else (0, 0, WIDTH, HEIGHT)

    def leaves(self):
        for view in self.views:
            yield from view.shown() if isinstance(view, List) else [view]
