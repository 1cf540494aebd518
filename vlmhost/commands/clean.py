import click

from vlmhost.base.formatting import format_size, plural
from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console, table, write


@click.command("clean")
@options.serial
@options.ddir
@click.option("--dry-run", is_flag=True, help="Only list the files.")
@options.console
def command(serial: str | None, ddir: str, dry_run: bool, console: Console) -> None:
    """List and remove what vlmhost put on a device, and nothing else.

    \b
      vlmhost clean --dry-run
      vlmhost clean
    """
    from vlmhost import device
    from vlmhost.jobs.keep import control

    phone = device.attached(serial, ddir, console)
    if not dry_run:  # a runner would hold on to the storage of the files that it has open
        for kept in control.stop_on(phone.name, ddir):
            console.note(f"Stopped the kept {kept.model}.")
    entries = phone.folder.our_files() if dry_run else phone.folder.clean()
    write(table([[entry.path, format_size(entry.size)] for entry in entries]))
    total = f"{plural(len(entries), 'file')} ({format_size(sum(entry.size for entry in entries))})"
    console.note(f"{'Would remove' if dry_run else 'Removed'} {total} from {phone.name}.")
