import sys

import click

from vlmhost.base import defaults
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.commands import options
from vlmhost.commands.path_arguments import every_match
from vlmhost.jobs.terminal.console import Console


@click.command("read", context_settings={"default_map": {"model": defaults.READING_MODEL}})
@click.argument("files", metavar="[FILE]...", nargs=-1, type=options.path, callback=every_match)
@click.option(
    "-i",
    "--image",
    "flagged_files",
    multiple=True,
    type=options.path,
    callback=every_match,
    metavar="PATH",
    help="Another way to give FILE.",
)
@click.option("--screen", is_flag=True, help="Read the device's screen.")
@options.pages
@click.option(
    "--format",
    type=click.Choice(["markdown", "html", "json", "doctags"]),
    help="What to write.  [default: markdown, or by the name of --out]",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option(
    "--out",
    type=options.path,
    metavar="PATH",
    help="Write this file, with its figures beside it. For several files, a folder.",
)
@click.option(
    "--keep-headers", is_flag=True, help="Keep running headers, footers and page numbers."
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
    files: tuple[str, ...],
    flagged_files: tuple[str, ...],
    screen: bool,
    pages: str | None,
    format: str | None,
    as_json: bool,
    out: str | None,
    keep_headers: bool,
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
      vlmhost read scans/ --out texts/
      vlmhost read --screen

    FILE is a PDF, a TIFF, any picture, a folder of them, device:PATH, or - for standard input. The
    same command goes on with a document that was interrupted. The exit status is 1 if a page was
    not read whole, or needs checking.
    """
    files += flagged_files
    if screen == bool(files):
        raise click.UsageError("Give either a FILE or --screen.")
    if as_json and format not in (None, "json"):
        raise click.UsageError(f"Give either --json or --format {format}.")
    from vlmhost.inputs.page_ranges import PageRanges
    from vlmhost.jobs.read.run import Read
    from vlmhost.library.device_choice import Devices

    read = Read(
        files=files,
        pages=PageRanges.parse(pages),
        format="json" if as_json else format,
        out=out or None,
        generation=Generation(max_tokens),
        keep_headers=keep_headers,
    )
    if not read.run(Devices(settings, all_devices, adb_servers), console, keep):
        sys.exit(1)
