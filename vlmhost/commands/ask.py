import sys

import click

from vlmhost.base.settings import FrameChoice, Generation, ModelSettings
from vlmhost.commands import argument_or_flag, options
from vlmhost.commands.bare_files import QuestionCommand
from vlmhost.jobs.terminal.console import Console


@click.command("ask", cls=QuestionCommand)
@click.argument("prompt", required=False, shell_complete=argument_or_flag.complete_file)
@options.image
@options.video
@options.screen
@click.option(
    *argument_or_flag.PROMPT_FLAGS,
    "prompts",
    multiple=True,
    metavar="TEXT",
    help="A question. Repeat it for follow-up questions.",
)
@options.choices
@click.option(
    "--expect",
    metavar="CHOICE",
    help="Exit with status 1 if another choice wins, or 5 if that cannot be told.",
)
@click.option(
    "--min-probability",
    type=float,
    metavar="P",
    help="Exit with status 1 if the winning choice has less than this.",
)
@options.schema
@options.fields
@options.system
@options.split
@options.pages
@click.option("--raw", is_flag=True, help="Continue the prompt as it is, with no chat template.")
@click.option("--echo", is_flag=True, help="Print the prompt before its answer.")
@options.frame_choice
@options.model_settings
@options.keep
@options.generation
@options.as_json
@options.console
def command(
    prompt: str | None,
    images: tuple[str, ...],
    videos: tuple[str, ...],
    screen: bool,
    prompts: tuple[str, ...],
    choices: str | None,
    expect: str | None,
    min_probability: float | None,
    schema: str | None,
    fields: str | None,
    system: str | None,
    split: bool,
    pages: str | None,
    raw: bool,
    echo: bool,
    frame_choice: FrameChoice,
    settings: ModelSettings,
    keep: float | None,
    generation: Generation,
    as_json: bool,
    console: Console,
) -> None:
    """Ask about a picture, and print the answer as it comes.

    \b
      vlmhost ask --image cat.jpg "What is in this picture?"
      vlmhost ask -i report.pdf "What is the title?"
      vlmhost ask -i cat.jpg --prompt "What is it?" --prompt "What colour?" --json
      vlmhost ask -i receipt.jpg --fields shop,date:date,total:money
      vlmhost ask --video clip.mp4 --from 1:00 --to 1:30 "What happens?"
      vlmhost ask --screen --choices yes,no --expect yes "Is a login form visible?"
      curl -s "$URL" | vlmhost ask -i - "Is anyone there?"

    PROMPT is the question; without one, the picture is described. `-` as the prompt or as a picture
    reads standard input. A picture's or a video's name needs no flag before it.
    """
    from vlmhost.constraints.parse import parse_constraint
    from vlmhost.inputs.page_ranges import PageRanges
    from vlmhost.jobs.ask import Ask

    ask = Ask(
        prompts=prompts if prompt is None else (prompt, *prompts),
        images=images,
        videos=videos,
        frame_choice=frame_choice,
        screen=screen,
        system=system,
        split=split,
        pages=PageRanges.parse(pages),
        raw=raw,
        generation=generation,
        constraint=parse_constraint(choices, schema, generation.stop, fields),
        expect=expect,
        min_probability=min_probability,
        echo=echo,
        as_json=as_json,
    )
    if status := ask.run(settings, console, keep):
        sys.exit(status)
