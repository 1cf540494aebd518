import dataclasses

import click

from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console, table, write, write_json


@click.command("ps")
@options.as_json
@options.console
def command(as_json: bool, console: Console) -> None:
    """List the models that --keep has left loaded.

    \b
      vlmhost ask --keep 300 -i cat.jpg "What is this?"
      vlmhost ps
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
