import click

from vlmhost.base.formatting import plural
from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console


@click.command("stop")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.console
def command(names: tuple[str, ...], console: Console) -> None:
    """Unload the models that are kept loaded.

    \b
      vlmhost stop
      vlmhost stop smolvlm2-256m

    A NAME is a process id, a model or a device, as `vlmhost ps` shows them. Without one, all are
    stopped. A command that is using one of them fails.
    """
    from vlmhost.jobs.keep import control

    console.note(f"Stopped {plural(len(control.stop_named(names)), 'kept model')}.")
