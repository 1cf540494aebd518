import dataclasses

import click

from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console, table, write, write_json


@click.command("devices")
@options.as_json
@options.console
def command(as_json: bool, console: Console) -> None:
    """List the attached devices, with their state, memory and GPU.

    \b
      vlmhost devices
      vlmhost devices --json
    """
    from vlmhost.adb import overview, server

    devices = overview.of_all_devices()
    if as_json:
        write_json([dataclasses.asdict(device) for device in devices])
    elif devices:
        write(table([overview.HEADINGS, *(device.row() for device in devices)]))
    else:
        console.note(f"No device is attached. {server.ATTACH}.")
