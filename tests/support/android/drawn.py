"""An app whose pages the tests draw, with a back stack, dialogs, fields and a keyboard."""

import io
import time
from functools import lru_cache

from PIL import Image, ImageDraw

from tests.support.android import hierarchy
from tests.support.android.views import HEIGHT, WIDTH, Field, List, Page, Switch, View, font

_KEYBOARD = (0, 680, WIDTH, HEIGHT)
_HOME = "home"


class DrawnApp:
    """`make_pages` returns them by name. The app opens with the first, and is running at once.

    tapped      the views that taps have reached, by their text or description
    """

    size = (WIDTH, HEIGHT)

    def __init__(self, make_pages, package="org.example.app"):
        self.package, self.launcher = package, f"{package}/.MainActivity"
        self._make_pages = make_pages
        self.tapped = []
        self.stop(clear=True)
        self.launch()

    @property
    def name(self):
        """Of the page in front."""
        then = self.pages[self._stack[-1]].then
        if then and time.monotonic() - self._opened >= then[0]:
            self._stack.pop()
            self.open(then[1])
        return self._stack[-1]

    @property
    def page(self):
        return self.pages[self.name]

    @property
    def activity(self):
        return "com.android.launcher3/.Launcher" if self.name == _HOME else self.launcher

    def view(self, id):
        return next(view for page in self.pages.values() for view in page.views if view.id == id)

    def launch(self):
        if self.name == _HOME:
            self.open(next(iter(self.pages)))

    def stop(self, *, clear=False):
        if clear:
            self.pages = self._make_pages() | {_HOME: Page(View("Home screen"))}
        self._stack = []
        self.open(_HOME)

    def open(self, name):
        """A page that is open already comes back to the front."""
        if name in self._stack:
            del self._stack[self._stack.index(name) :]
        self._stack.append(name)
        self._opened = time.monotonic()
        self.focus, self.keyboard, self._cursor = None, None, 0

    def tap(self, x, y):
        if self.keyboard and hierarchy.holds(self.keyboard, x, y):
            self.type("g")
        elif not hierarchy.holds(self.page.box, x, y):
            self.press("BACK")
        else:
            under = [view for view in self.page.leaves() if hierarchy.holds(view.box, x, y)]
            if under and under[-1].enabled:
                self._click(under[-1])

    def swipe(self, x, y, _, end_y):
        if self.keyboard and hierarchy.holds(self.keyboard, x, y):
            self.type("glide ")
            return
        for view in self.page.views:
            if isinstance(view, List) and hierarchy.holds(view.box, x, y):
                view.scroll(y - end_y)

    def press(self, key):
        if key == "BACK" and self.keyboard:
            self.keyboard = None
        elif key == "BACK":
            self.open(self._stack[max(len(self._stack) - 2, 0)])
        elif key == "HOME":
            self.open(_HOME)
        elif key == "ENTER":
            self._follow(self.page.on_enter)
        elif self.focus and key == "MOVE_END":
            self._cursor = len(self.focus.value)
        elif self.focus and key == "DEL" and self._cursor:
            self._cursor -= 1
            self.press("FORWARD_DEL")
        elif self.focus and key == "FORWARD_DEL":
            value = self.focus.value
            self.focus.value = value[: self._cursor] + value[self._cursor + 1 :]

    def type(self, text):
        if field := self.focus:
            text = text[: field.max_length - len(field.value)]
            field.value = field.value[: self._cursor] + text + field.value[self._cursor :]
            self._cursor += len(text)

    def tree(self):
        """Of the top window alone. It lists what the keyboard covers."""
        page = self.page
        nodes = [view.node(self) for view in page.views if view.is_listed]
        package = self.activity.partition("/")[0]
        root = hierarchy.node("android.widget.FrameLayout", page.box, package, nodes, enabled=True)
        return hierarchy.document(root)

    def screenshot(self):
        image = Image.new("RGB", self.size, "black" if self.page.is_secure else "white")
        if self.page.is_dialog:
            _draw(self.pages[self._stack[-2]], image)
            image = image.point(lambda level: level * 0.6)
            ImageDraw.Draw(image).rounded_rectangle(self.page.box, 16, "white")
        if not self.page.is_secure:
            _draw(self.page, image)
        if self.keyboard:
            _draw_keyboard(ImageDraw.Draw(image))
        return _png(image.tobytes())

    def _click(self, view):
        self.tapped.append(view.text or view.description)
        if isinstance(view, Field):  # the cursor lands inside a text that is there
            self.focus, self.keyboard, self._cursor = view, _KEYBOARD, len(view.value) // 2
        elif isinstance(view, Switch):
            view.checked = not view.checked
        self._follow(view.to)

    def _follow(self, to):
        if name := to(self) if callable(to) else to:
            self.open(name)


def _draw(page, image):
    for view in page.views:
        if view.is_drawn:
            view.draw(ImageDraw.Draw(image))


def _draw_keyboard(pen):
    pen.rectangle(_KEYBOARD, "#d5d7dd")
    for row, letters in enumerate(["qwertyuiop", "asdfghjkl", "zxcvbnm"]):
        for column, letter in enumerate(letters):
            x, y = 27 + 54 * column + 27 * row, _KEYBOARD[1] + 60 + 90 * row
            pen.rounded_rectangle((x - 23, y - 35, x + 23, y + 35), 6, "white")
            pen.text((x, y), letter, "black", font(), "mm")


@lru_cache(maxsize=8)
def _png(pixels):
    Image.frombytes("RGB", DrawnApp.size, pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
