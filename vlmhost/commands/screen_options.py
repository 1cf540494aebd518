"""The flags that `check`, `screen` and `locate` share."""

import functools
from typing import Any

import click

from vlmhost.commands import options
from vlmhost.commands.argument_or_flag import Command

saved_picture = options.one_file(
    "-i", "--image", help="Use this screenshot, and not the device's screen."
)
tree = options.one_file(
    "--tree", help="With -i, its view tree: XML from uiautomator, Appium or uiautomator2."
)

_MATCHING = {
    "contains": click.option("--contains", is_flag=True, help="Match a part of a label too."),
    "regex": click.option(
        "--regex", is_flag=True, help="Search the labels with a regular expression."
    ),
    "id": click.option("--id", metavar="ID", help="Only a view with this resource id."),
    "near": click.option(
        "--near", metavar="TEXT", help="Only the match beside, above or below this label."
    ),
    "nth": click.option(
        "--nth", type=int, metavar="N", help="Only this match, from 1, in reading order."
    ),
}


def matching(command: Command) -> Command:
    """The command gets them as `matching`, in the keywords of a Query."""

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        gathered = {name: values.pop(name) for name in _MATCHING}
        command(**values, matching=gathered)

    decorated: Command = gather
    for option in reversed(_MATCHING.values()):
        decorated = option(decorated)
    return decorated
