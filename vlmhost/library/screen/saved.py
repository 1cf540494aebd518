"""A screen from a screenshot and a tree that were taken earlier, by us or by another tool."""

import os
from collections.abc import Collection
from pathlib import Path

from vlmhost.base.errors import InputError
from vlmhost.base.files import PathLike
from vlmhost.base.progress import Reporter
from vlmhost.inputs import near_names
from vlmhost.inputs.pictures import PictureSource, as_picture
from vlmhost.library.screen import marks
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.screen import tree as trees
from vlmhost.text_layer.screen.screen import Screen

TreeSource = PathLike | bytes  # a path, or the XML itself


def saved_screen(
    picture: PictureSource,
    tree: TreeSource | None,
    reporter: Reporter | LayerFinder,
    secrets: Collection[str] = (),
) -> Screen:
    """Give a LayerFinder for `reporter`, and OCR is loaded once for many screens."""
    finder = reporter if isinstance(reporter, LayerFinder) else LayerFinder(reporter)
    views = None if tree is None else load_tree(tree)
    picture = as_picture(picture)
    image, facts = marks.restore(picture)
    if views:
        views.fit(image.size, 1 if facts else None)
    facts = facts or marks.Facts()
    return Screen(
        picture,
        views,
        finder,
        image=image,
        app=facts.app,
        why_no_tree="none was given" if tree is None else "the one that was given is empty",
        keyboard=facts.keyboard,
        is_off=facts.is_off,
        secrets=secrets,
    )


def load_tree(source: TreeSource) -> trees.Tree | None:
    if isinstance(source, bytes) or (isinstance(source, str) and "<" in source):
        return trees.parse(source, "the XML")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A view tree is a path, or XML as text, not {type(source).__name__}.")
    name = os.fspath(source)
    try:
        with Path(name).open("rb") as file:
            return trees.parse(file.read(trees.MAX_BYTES + 1), name)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot use {name}: {cause}. {near_names.remedy(name)}.") from None
