import sys

import click

from vlmhost.base.settings import FrameChoice, Generation, ModelSettings
from vlmhost.commands import argument_or_flag, options
from vlmhost.commands.bare_files import QuestionCommand
from vlmhost.jobs.terminal.console import Console


@click.command("watch", cls=QuestionCommand)
@argument_or_flag.question("prompt", "Another way to give PROMPT.")
@click.option("--screen", is_flag=True, help="Watch the device's screen.")
@options.one_file("--video", help="Go through a video, or device:PATH.")
@options.start
@options.end
@click.option(
    "--interval", default=1.0, show_default=True, metavar="SECONDS", help="How often to look."
)
@options.choices
@click.option("--until", metavar="CHOICE", help="End as soon as this choice wins.")
@click.option(
    "--min-probability", type=float, metavar="P", help="For --until, it must have at least this."
)
@click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    help="Stop watching the screen after this long. Loading the model does not count.",
)
@options.schema
@options.system
@options.split
@options.model_settings
@options.keep
@options.generation
@options.as_json
@options.console
def command(
    prompt: str | None,
    screen: bool,
    video: str | None,
    start: str | None,
    end: str | None,
    interval: float,
    choices: str | None,
    until: str | None,
    min_probability: float | None,
    timeout: float | None,
    schema: str | None,
    system: str | None,
    split: bool,
    settings: ModelSettings,
    keep: float | None,
    generation: Generation,
    as_json: bool,
    console: Console,
) -> None:
    """Ask the same question whenever a screen or a video changes.

    \b
      vlmhost watch --screen --choices yes,no --until yes --timeout 60 "Has the upload finished?"
      vlmhost watch --video drive.mp4 --interval 5 --choices city,motorway,country "Where is this?"

    PROMPT is the question. Each answer is a line with its time. If the choice of --until never
    wins, the exit status is 1.
    """
    from vlmhost.constraints.parse import parse_constraint
    from vlmhost.inputs.videos import videos_from_arguments
    from vlmhost.jobs.watch.run import Watch

    videos = videos_from_arguments([video] if video else [], FrameChoice(None, start, end))
    watch = Watch(
        question=prompt or "",
        screen=screen,
        video=next(iter(videos), None),
        interval=interval,
        timeout=timeout,
        until=until,
        min_probability=min_probability,
        system=system,
        split=split,
        generation=generation,
        constraint=parse_constraint(choices, schema, generation.stop),
        as_json=as_json,
    )
    if not watch.run(settings, console, keep):
        sys.exit(1)
