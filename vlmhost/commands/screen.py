import click

from vlmhost.commands import options, screen_options
from vlmhost.jobs.terminal.console import Console


@click.command("screen")
@screen_options.saved_picture
@screen_options.tree
@options.serial
@options.as_json
@options.console
def command(
    image: str | None, tree: str | None, serial: str | None, as_json: bool, console: Console
) -> None:
    """List a screen's labels, ids, states and boxes.

    \b
      vlmhost screen
      vlmhost screen -i shot.png --tree dump.xml --json

    These are what `check` and `locate` can find.
    """
    from vlmhost.jobs.check import ScreenSource, list_screen

    list_screen(ScreenSource(image, tree, serial), console, as_json=as_json)
