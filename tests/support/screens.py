"""Saved screens for the tests of checks: drawn pages, read by the real OCR."""

import functools

from tests.support.android.drawn import DrawnApp
from tests.support.android.views import Page
from vlmhost.base.progress import Reporter
from vlmhost.library.screen.saved import saved_screen
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.verdict import judge


@functools.cache
def finder():
    return LayerFinder(Reporter(), threads=1)


def app_of(*views, **options):
    return DrawnApp(lambda: {"page": Page(*views, **options)})


def screen_of(app, tree=True, **options):
    """`tree` is whether it has the app's own, or else the XML that it is to have."""
    xml = app.tree() if tree is True else tree or None
    return saved_screen(app.screenshot(), xml, finder(), **options)


def outcome(screen, text="", **options):
    return judge(screen, Query(text, **options)).outcome


def saved(app, folder):
    """The options that give a command its screenshot and tree."""
    (folder / "shot.png").write_bytes(app.screenshot())
    (folder / "dump.xml").write_text(app.tree(), "utf-8")
    return ["-i", folder / "shot.png", "--tree", folder / "dump.xml"]
