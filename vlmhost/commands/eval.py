import sys
from pathlib import Path

import click

from vlmhost.base.settings import FrameChoice, Generation, ModelSettings
from vlmhost.commands import options
from vlmhost.commands.bare_files import PathsCommand
from vlmhost.commands.batch import images_option, paths_argument, videos_option
from vlmhost.jobs.terminal.console import Console


@click.command("eval", cls=PathsCommand)
@paths_argument
@images_option
@options.prompts
@click.option(
    "--min-accuracy",
    type=click.FloatRange(0, 1),
    metavar="A",
    help="Exit with status 1 if a model is right less often than this.",
)
@click.option(
    "--report",
    type=options.path,
    metavar="FILE",
    help="Also write a web page of the wrong answers.",
)
@click.option(
    "--out",
    type=options.path,
    metavar="DIR",
    help="Keep the answers in this folder, instead of in the cache.",
)
@options.as_json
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
@options.several_model_settings
@options.generation
@options.console
def command(
    paths: tuple[str, ...],
    images: tuple[str, ...],
    prompts: tuple[str, ...],
    min_accuracy: float | None,
    report: str | None,
    out: str | None,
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
    settings: list[ModelSettings],
    generation: Generation,
    console: Console,
) -> None:
    """Measure how often a model is right about your own pictures.

    \b
      vlmhost eval labelled/ "Which animal is this?" --report wrong.html
      vlmhost eval screens.csv --choices yes,no --min-accuracy 0.9
      vlmhost eval expenses.csv --fields shop,date:date,total:money
      vlmhost eval signs.csv --prompt "What does it say?" --weights q8 --weights q4

    A PATH is a list as for `batch` with an `expected` column, or a folder in which each picture's
    own folder is named after its label. With --fields, it is a corrected sheet of `batch`.
    PROMPT is as for `batch`. The same command goes on after an interruption.
    """
    from vlmhost.jobs.batch.spec import BatchSpec
    from vlmhost.jobs.eval.run import Outputs, run_eval
    from vlmhost.library.device_choice import Devices

    contestants = [Devices(each, all_devices, adb_servers) for each in settings]
    spec = BatchSpec.parse(prompts, system, split, generation, choices, schema, fields)
    spec = spec.with_videos(videos, frame_choice).with_pages(pages)
    outputs = Outputs(Path(out) if out else None, Path(report) if report else None, as_json)
    if not run_eval([*paths, *images], spec, contestants, outputs, min_accuracy, console):
        sys.exit(1)
