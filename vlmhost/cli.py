"""The command group, and the exit status of each way to fail."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import click

from vlmhost import commands
from vlmhost.base import signals
from vlmhost.base.errors import VlmhostError, explain
from vlmhost.commands import help_layout
from vlmhost.inputs import pdf_passwords
from vlmhost.jobs.keep.arguments import ANSWER_COMMAND, KEEPER_COMMAND
from vlmhost.jobs.terminal import streams
from vlmhost.jobs.terminal.console import ask_password, say

STDOUT_CLOSED = 141


@cache
def _command_names() -> list[str]:
    names = (file.removesuffix(".py") for file in os.listdir(commands.__path__[0]))  # noqa: PTH208
    return sorted(name for name in names if name.isalpha() and name != "options")


class _Group(click.Group):
    """Each module under commands/ is a command, and is imported only when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _command_names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in (*self.list_commands(ctx), ANSWER_COMMAND):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        help_layout.group_options(command)
        return command

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        help_layout.write_commands(self, ctx, formatter)
        click.Command.format_options(self, ctx, formatter)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[help_layout.BRIEF] = "-h" in args and "--help" not in args
        with _exiting_on_failure(ctx):  # --help and --version write from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exiting_on_failure(ctx):
            return super().invoke(ctx)


@contextmanager
def _exiting_on_failure(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        ctx.exit(signals.interrupted_status())
    except BrokenPipeError as error:
        if isinstance(error, streams.ClosedStdoutError):
            say(f"vlmhost: {error}")
        ctx.exit(STDOUT_CLOSED)
    except (click.ClickException, click.exceptions.Exit):
        raise
    except Exception as error:
        if ctx.meta.get("verbose"):
            import traceback

            say(traceback.format_exc().rstrip())
        say(f"vlmhost: {explain(error)}")
        ctx.exit(error.exit_status if isinstance(error, VlmhostError) else VlmhostError.exit_status)
    finally:
        streams.drop_unwritable_output()


@click.group(
    cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="vlmhost")
def cli() -> None:
    """Ask a vision-language model about a picture, on an Android phone or on this computer.

    \b
      vlmhost ask --image cat.jpg "What is in this picture?"
      vlmhost chat
      vlmhost doctor

    A device is a phone, or anything else that adb lists. With none attached, or with --local, the
    model runs on this computer. `vlmhost COMMAND -h` has examples and the main options, and
    `--help` has all.
    """


def run_here() -> None:
    atexit.register(gc.freeze)  # or Python ends with a search for garbage, a tenth of our overhead
    gc.set_threshold(20_000)  # imports and a tokenizer make many objects, and little garbage
    streams.prepare()
    warnings.filterwarnings("ignore", module="PIL")  # about metadata that we do without
    if len(sys.argv) == 3 and sys.argv[1] == KEEPER_COMMAND:
        from vlmhost.jobs.keep.keeper import Keeper

        Keeper(sys.argv[2], _status_of).serve()
    else:
        signals.unwind_on_termination()
        with pdf_passwords.asking(ask_password):
            cli(prog_name="vlmhost", windows_expand_args=False)  # click would expand prompts too


def _status_of(arguments: list[str]) -> int:
    try:
        cli(arguments, prog_name="vlmhost")
    except SystemExit as end:
        return int(end.code or 0)
    return 0
