import click

from vlmhost.base.formatting import format_size, plural
from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console, table, write


@click.command("clean")
@options.serial
@options.ddir
@click.option("--dry-run", is_flag=True, help="Only list the files.")
@click.option(
    "--text-layers",
    is_flag=True,
    help="Instead, remove the text that OCR has read from this computer's cache.",
)
@options.console
def command(
    serial: str | None, ddir: str, dry_run: bool, text_layers: bool, console: Console
) -> None:
    """List and remove what vlmhost put on a device, and nothing else.

    \b
      vlmhost clean --dry-run
      vlmhost clean
      vlmhost clean --text-layers
    """
    if text_layers:
        _clean_text_layers(dry_run, console)
    else:
        _clean_device(serial, ddir, dry_run, console)


def _clean_text_layers(dry_run: bool, console: Console) -> None:
    from vlmhost.text_layer import store

    sizes = store.sizes()
    if not dry_run:
        store.clear()
    _sum_up(sizes, str(store.folder()), dry_run, console)


def _clean_device(serial: str | None, ddir: str, dry_run: bool, console: Console) -> None:
    from vlmhost import device
    from vlmhost.jobs.keep import control

    phone = device.attached(serial, ddir, console)
    if not dry_run:  # a runner would hold on to the storage of the files that it has open
        for kept in control.stop_on(phone.name, ddir):
            console.note(f"Stopped the kept {kept.model}.")
    entries = phone.folder.our_files() if dry_run else phone.folder.clean()
    write(table([[entry.path, format_size(entry.size)] for entry in entries]))
    _sum_up([entry.size for entry in entries], phone.name, dry_run, console)


def _sum_up(sizes: list[int], place: str, dry_run: bool, console: Console) -> None:
    total = f"{plural(len(sizes), 'file')} ({format_size(sum(sizes))})"
    console.note(f"{'Would remove' if dry_run else 'Removed'} {total} from {place}.")
