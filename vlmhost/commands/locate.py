import sys
from pathlib import Path
from typing import Any

import click

from vlmhost.base.settings import ModelSettings
from vlmhost.commands import argument_or_flag, options, screen_options
from vlmhost.commands.bare_files import SearchCommand
from vlmhost.commands.path_arguments import every_match
from vlmhost.jobs.terminal.console import Console


@click.command("locate", cls=SearchCommand)
@argument_or_flag.question("thing", "Another way to give THING.")
@click.option(
    "-i",
    "--image",
    "images",
    multiple=True,  # so that a second one is refused, and does not replace the first
    type=options.path,
    callback=every_match,
    metavar="PATH",
    help="Look in this picture, or device:PATH.",
)
@screen_options.tree
@click.option("--screen", is_flag=True, help="Look at the device's screen.")
@click.option(
    "--draw", type=options.path, metavar="FILE", help="Save the picture with the box drawn in."
)
@click.option("--tap", is_flag=True, help="With --screen, tap the box's centre.")
@screen_options.matching
@options.split
@options.model_settings
@options.keep
@options.as_json
@options.console
def command(
    thing: str | None,
    images: tuple[str, ...],
    tree: str | None,
    matching: dict[str, Any],
    screen: bool,
    draw: str | None,
    tap: bool,
    split: bool,
    settings: ModelSettings,
    keep: float | None,
    as_json: bool,
    console: Console,
) -> None:
    """Print where a thing is in a picture, and tap it.

    \b
      vlmhost locate --screen "Sign in" --tap
      vlmhost locate -m qwen3-vl-2b -i photo.jpg "the red car" --draw found.png

    It prints a box (left, top, right, bottom) and its centre in the picture's own pixels, or exits
    with status 1 if the thing is not found. A label needs no model. Any other description needs
    one that can point, as `vlmhost models` shows.
    """
    if thing is None and not matching["id"]:
        raise click.UsageError("Give one THING, by itself or after --prompt, or give --id.")
    from vlmhost.jobs.locate import Locate

    locate = Locate(
        thing=thing or "",
        matching=matching,
        tree=tree,
        images=images,
        screen=screen,
        split=split,
        draw=None if draw is None else Path(draw),
        tap=tap,
        as_json=as_json,
    )
    if not locate.run(settings, console, keep):
        sys.exit(1)
