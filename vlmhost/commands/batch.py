import sys
from pathlib import Path

import click
from click.core import ParameterSource

from vlmhost.base.settings import FrameChoice, Generation, ModelSettings
from vlmhost.commands import options
from vlmhost.commands.bare_files import PathsCommand
from vlmhost.jobs.terminal.console import Console

# These are `eval`'s too.
paths_argument = click.argument("paths", metavar="PATH... [PROMPT]", nargs=-1, type=options.path)
images_option = click.option(
    "-i",
    "--image",
    "images",
    multiple=True,
    type=options.path,
    metavar="PATH",
    help="Another way to give a PATH. Repeat it for several.",
)
videos_option = click.option(
    "--videos", is_flag=True, help="Ask about videos too, each as a whole."
)


@click.command("batch", cls=PathsCommand)
@paths_argument
@images_option
@options.prompts
@click.option(
    "--out",
    type=options.path,
    metavar="FILE",
    help="Write the answers here, as JSON Lines, so that the batch can be resumed. "
    "Without it, they go to standard output, or with --fields are kept beside the export.",
)
@click.option(
    "--export",
    "exports",
    multiple=True,
    type=options.path,
    metavar="TARGET",
    help="Also write NAME.csv, FOLDER/metadata.jsonl, or captions (a .txt file beside each "
    "picture). Repeat it for several.",
)
@click.option(
    "--report", type=options.path, metavar="FILE", help="Also write a web page of the answers."
)
@click.option(
    "--redo",
    multiple=True,
    type=options.path,
    metavar="WHICH",
    help="Ask again, with the settings now given: doubtful (the flagged answers), all, or a FILE. "
    "Repeat it for several.",
)
@click.option(
    "--json", "as_json", is_flag=True, help="Without --out, always write JSON to standard output."
)
@options.all_devices
@options.adb_servers
@options.choices
@options.schema
@options.fields
@options.system
@options.split
@options.pages
@videos_option
@options.frame_choice
@options.model_settings
@options.generation
@options.console
def command(
    paths: tuple[str, ...],
    images: tuple[str, ...],
    prompts: tuple[str, ...],
    out: str | None,
    exports: tuple[str, ...],
    report: str | None,
    redo: tuple[str, ...],
    as_json: bool,
    all_devices: bool,
    adb_servers: tuple[str, ...],
    choices: str | None,
    schema: str | None,
    fields: str | None,
    system: str | None,
    split: bool,
    pages: str | None,
    videos: bool,
    frame_choice: FrameChoice,
    settings: ModelSettings,
    generation: Generation,
    console: Console,
) -> None:
    """Ask about a folder or a list of pictures.

    \b
      vlmhost batch photos/ "What is this?" --out results.jsonl
      vlmhost batch receipts/ --fields shop,date:date,total:money --export a.csv --report a.html
      vlmhost batch questions.csv --out results.jsonl --report report.html
      vlmhost batch device:/sdcard/DCIM/Camera --out camera.jsonl --export camera.csv
      vlmhost batch 'scans/**/*.png' --prompt "Signed?" --choices yes,no --out s.jsonl --all-devices

    A PATH is a picture, a folder, a pattern, device:PATH, or a CSV or JSONL list with an image and
    a prompt in each row. With --out, the same command goes on after an interruption.

    PROMPT is a sentence that ends in `?`, `.` or `!`. Any other question needs --prompt.

    Each page of a PDF or a TIFF is asked about alone. A folder's PDFs count only with --pages,
    which can be `all`. With --fields they always count, and each document is one question.
    """
    from vlmhost.jobs.batch.destination import Outputs
    from vlmhost.jobs.batch.run import run_batch
    from vlmhost.jobs.batch.spec import BatchSpec
    from vlmhost.library.device_choice import Devices

    devices = Devices(settings, all_devices, adb_servers)
    spec = BatchSpec.parse(prompts, system, split, generation, choices, schema, fields)
    spec = spec.with_videos(videos, frame_choice).with_pages(pages)
    outputs = Outputs(out, Path(report) if report else None, exports, as_json)
    context = click.get_current_context()
    given = [
        name
        for name in context.params
        if context.get_parameter_source(name) != ParameterSource.DEFAULT
    ]
    if not run_batch([*paths, *images], spec, devices, outputs, console, given, redo):
        sys.exit(1)
