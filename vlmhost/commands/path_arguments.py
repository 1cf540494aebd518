"""Arguments that name files.

cmd and PowerShell pass `~` and `*.png` on as they are. We expand them in paths, and never in text.
"""

import os
import sys
from typing import Any

import click

SHELL_EXPANDS = sys.platform != "win32"


class PathType(click.Path):
    def __init__(self) -> None:
        super().__init__(readable=False)  # our own messages say more about a bad path

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if SHELL_EXPANDS or param is None:
            return value
        if param.multiple or param.nargs != 1:  # `every_match` or the job expands their patterns
            return _with_home(value)
        return _only(_matches(value), param)


def every_match(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """The callback of an option that takes several files."""
    if SHELL_EXPANDS:
        return values
    return tuple(match for value in values for match in _matches(value))


def at_most_one(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> str | None:
    """The callback of a `multiple` option whose second file is refused, not taken for the first."""
    return _only(every_match(ctx, param, values), param) if values else None


def _only(paths: tuple[str, ...], param: click.Parameter) -> str:
    if len(paths) > 1:
        raise click.BadParameter(f"it takes one file, not {paths[0]} and {paths[1]}.", param=param)
    return paths[0]


def _matches(value: str) -> tuple[str, ...]:
    """A name on Windows cannot have * or ?, but it can have brackets."""
    import glob

    path = _with_home(value)
    if "*" not in path and "?" not in path:
        return (path,)
    return tuple(sorted(glob.glob(path.replace("[", "[[]"), recursive=True))) or (path,)  # noqa: PTH207


def _with_home(value: str) -> str:
    """Windows would take the rest of `~draft.png` for a user's name."""
    return os.path.expanduser(value) if value[:2] in ("~", "~/", "~\\") else value  # noqa: PTH111
