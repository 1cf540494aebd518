import sys
from typing import Any

import click

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.settings import FrameChoice, Generation, ModelSettings
from vlmhost.commands import argument_or_flag, options, screen_options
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
@click.option(
    "--until",
    metavar="CHOICE|LABEL",
    help="End as soon as this choice wins, or with no question, as soon as this label is shown.",
)
@click.option("--absent", is_flag=True, help="Wait for the label to go instead.")
@click.option(
    "--is",
    "state",
    type=click.Choice(defaults.STATES),
    help="Wait for the label to be in this state.",
)
@screen_options.matching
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
    absent: bool,
    state: str | None,
    matching: dict[str, Any],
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
    """Ask the same question whenever a screen or a video changes, or wait for a label.

    \b
      vlmhost watch --screen --until "Upload complete" --timeout 600
      vlmhost watch --screen --choices yes,no --until yes --timeout 60 "Has the upload finished?"
      vlmhost watch --video drive.mp4 --interval 5 --choices city,motorway,country "Where is this?"

    PROMPT is the question. Each answer is a line with its time. With no question, --until is a
    label as for `check`, and no model is loaded. If what --until names never comes, the exit status
    is 1, or 5 if the last look could not tell.
    """
    from vlmhost.constraints.parse import parse_constraint
    from vlmhost.inputs.videos import videos_from_arguments
    from vlmhost.jobs.watch.views import Watched

    videos = videos_from_arguments([video] if video else [], FrameChoice(None, start, end))
    watched = Watched(
        screen=screen, video=next(iter(videos), None), interval=interval, timeout=timeout
    )
    has_matching = (
        absent or state or any(each is not None and each is not False for each in matching.values())
    )
    has_question = prompt or choices or schema or min_probability is not None
    if has_matching and has_question:
        raise InputError(
            "--absent, --is, --contains, --regex, --id, --near and --nth are for a label. "
            "Leave out the question and its options, and give the label as --until."
        )
    if has_matching or (until is not None and not has_question):
        from vlmhost.jobs.watch.label import LabelWatch
        from vlmhost.text_layer.screen.query import Query

        query = Query(until or "", state=state, absent=absent, **matching)
        sys.exit(LabelWatch(watched, query, as_json).run(settings.serial, console))

    from vlmhost.jobs.watch.run import Watch

    watch = Watch(
        question=prompt or "",
        watched=watched,
        until=until,
        min_probability=min_probability,
        system=system,
        split=split,
        generation=generation,
        constraint=parse_constraint(choices, schema, generation.stop),
        as_json=as_json,
    )
    if status := watch.run(settings, console, keep):
        sys.exit(status)
