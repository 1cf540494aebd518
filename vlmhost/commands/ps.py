import dataclasses

import click

from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console, table, write, write_json


@click.command("ps")
@options.as_json
@options.console
def command(as_json: bool, console: Console) -> None:
    """List the models that are kept loaded.

    \b
      vlmhost ps

    A command such as `vlmhost ask --keep 300` leaves its model loaded.
    """
    from vlmhost.jobs.keep import control

    found = control.running()
    if as_json:
        for kept in found:
            write_json(dataclasses.asdict(kept))
    elif found:
        write(table([control.HEADINGS, *(kept.row() for kept in found)]))
    else:
        console.note("No model is kept.")
