"""What can be given either as an argument or after a flag."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from vlmhost.commands.path_arguments import PathType

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

PROMPT_FLAGS = ("--prompt", "--question")


def question(name: str, help: str, *, required: bool = False) -> Decorator:
    return _argument_or_flag(name, PROMPT_FLAGS, "TEXT", click.STRING, help, required)


def picture(name: str, *, required: bool = False) -> Decorator:
    help = f"Another way to give {name.upper()}."
    return _argument_or_flag(name, ("-i", "--image"), "PATH", PathType(), help, required)


def complete_file(_: click.Context, __: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    return [CompletionItem(typed, type="file")]


def _argument_or_flag(
    name: str, flags: Sequence[str], metavar: str, kind: Any, help: str, required: bool
) -> Decorator:
    """The command gets one value as `name`, or None."""
    shown, flagged = name.upper(), f"flagged_{name}"

    def decorate(command: Command) -> Command:
        @click.argument(
            name,
            required=False,
            type=kind,
            metavar=shown if required else f"[{shown}]",
            shell_complete=complete_file,  # a question's place takes a picture too
        )
        @click.option(*flags, flagged, multiple=True, type=kind, metavar=metavar, help=help)
        @functools.wraps(command)
        def merge(**values: Any) -> None:
            given = [each for each in (values.pop(name), *values.pop(flagged)) if each is not None]
            if len(given) > 1 or (required and not given):
                raise click.UsageError(f"Give one {shown}, by itself or after {flags[0]}.")
            command(**values, **{name: next(iter(given), None)})

        return merge

    return decorate
