import sys
from pathlib import Path

import click

from vlmhost.base import defaults
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.commands import argument_or_flag, options
from vlmhost.jobs.terminal.console import Console


@click.command("read", context_settings={"default_map": {"model": defaults.READING_MODEL}})
@argument_or_flag.picture("file")
@click.option("--screen", is_flag=True, help="Read the device's screen.")
@options.pages
@click.option(
    "--format",
    type=click.Choice(["markdown", "html", "json", "doctags"]),
    help="What to write.  [default: markdown, or by the name of --out]",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option(
    "--out", type=options.path, metavar="FILE", help="Write this file, and not standard output."
)
@click.option(
    "-n",
    "--max-tokens",
    default=defaults.READING_TOKENS,
    show_default=True,
    metavar="N",
    help="The most tokens for one page.",
)
@options.model_settings
@options.all_devices
@options.adb_servers
@options.keep
@options.console
def command(
    file: str | None,
    screen: bool,
    pages: str | None,
    format: str | None,
    as_json: bool,
    out: str | None,
    max_tokens: int,
    settings: ModelSettings,
    all_devices: bool,
    adb_servers: tuple[str, ...],
    keep: float | None,
    console: Console,
) -> None:
    """Turn a PDF, a scan or a screenshot into Markdown.

    \b
      vlmhost read report.pdf
      vlmhost read report.pdf --pages 1-3,7 --out report.html
      vlmhost read --screen

    FILE is a PDF, a TIFF, any picture, device:PATH, or - for standard input. The same command goes
    on with a document that was interrupted. The exit status is 1 if a page was not read whole.
    """
    if screen == (file is not None):
        raise click.UsageError("Give either a FILE or --screen.")
    if as_json and format not in (None, "json"):
        raise click.UsageError(f"Give either --json or --format {format}.")
    from vlmhost.inputs.page_ranges import PageRanges
    from vlmhost.jobs.read.run import Read
    from vlmhost.library.device_choice import Devices

    read = Read(
        file=file,
        pages=PageRanges.parse(pages),
        format="json" if as_json else format,
        out=Path(out) if out else None,
        generation=Generation(max_tokens),
    )
    if not read.run(Devices(settings, all_devices, adb_servers), console, keep):
        sys.exit(1)
