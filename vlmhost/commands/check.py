import sys
from typing import Any

import click

from vlmhost.base import defaults
from vlmhost.commands import options, screen_options
from vlmhost.jobs.terminal.console import Console

_BEFORE_ABSENT = "labels before --absent"


class _CheckCommand(click.Command):
    """In `check Inbox --absent Error`, only the second label is to be absent."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--absent" in args:
            lenient = click.Context(self, resilient_parsing=True)
            before = self.make_parser(lenient).parse_args(args[: args.index("--absent")])[0]
            labels = before.get("labels")
            ctx.meta[_BEFORE_ABSENT] = len(labels) if isinstance(labels, tuple) else 0
        return super().parse_args(ctx, args)


@click.command("check", cls=_CheckCommand)
@click.argument("labels", nargs=-1, metavar="LABEL...")
@click.option("--absent", is_flag=True, help="The labels that follow must not be shown.")
@click.option("--is", "state", type=click.Choice(defaults.STATES), help="It must be in this state.")
@screen_options.matching
@click.option("--scroll", is_flag=True, help="Look down a list, to its end.")
@click.option(
    "--timeout",
    type=float,
    default=defaults.CHECK_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Wait this long for the check to hold. 0 looks once.",
)
@screen_options.saved_picture
@screen_options.tree
@options.serial
@click.option(
    "--evidence",
    type=options.path,
    metavar="DIR",
    help="Save the marked screenshot and the tree there, for -i and --tree.",
)
@options.as_json
@options.console
def command(
    labels: tuple[str, ...],
    absent: bool,
    state: str | None,
    matching: dict[str, Any],
    scroll: bool,
    timeout: float,
    image: str | None,
    tree: str | None,
    serial: str | None,
    evidence: str | None,
    as_json: bool,
    console: Console,
) -> None:
    """Check that a screen shows a label, with no model.

    \b
      vlmhost check "Signed in" "Inbox"
      vlmhost check --absent "Error"
      vlmhost check "Wi-Fi" --is on
      vlmhost check -i shot.png --tree dump.xml "OK"

    It matches whole labels, without regard to case or spacing. `vlmhost screen` lists them. The
    exit status is 0 if the check holds, 1 if it does not, and 5 if that cannot be told.
    """
    from vlmhost.jobs.check import Check, ScreenSource
    from vlmhost.text_layer.screen.query import Query

    labels = labels or ("",)
    present = click.get_current_context().meta.get(_BEFORE_ABSENT, 0) % len(labels)
    queries = [
        Query(label, state=state, absent=absent and index >= present, **matching)
        for index, label in enumerate(labels)
    ]
    check = Check(
        source=ScreenSource(image, tree, serial),
        queries=queries,
        timeout=timeout,
        scroll=scroll,
        evidence=evidence,
        as_json=as_json,
    )
    sys.exit(check.run(console))
