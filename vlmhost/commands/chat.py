import sys

import click

from vlmhost.base.settings import FrameChoice, Generation, ModelSettings
from vlmhost.commands import argument_or_flag, options
from vlmhost.commands.bare_files import QuestionCommand
from vlmhost.jobs.terminal.console import Console


@click.command("chat", cls=QuestionCommand)
@options.image
@options.video
@options.screen
@argument_or_flag.question("prompt", "The first question.")
@click.option("--once", is_flag=True, help="Leave after the first answer.")
@options.system
@options.split
@options.pages
@options.frame_choice
@options.model_settings
@options.keep
@options.generation
@options.as_json
@options.console
def command(
    images: tuple[str, ...],
    videos: tuple[str, ...],
    screen: bool,
    prompt: str | None,
    once: bool,
    system: str | None,
    split: bool,
    pages: str | None,
    frame_choice: FrameChoice,
    settings: ModelSettings,
    keep: float | None,
    generation: Generation,
    as_json: bool,
    console: Console,
) -> None:
    """Hold a conversation about pictures and videos.

    \b
      vlmhost chat
      vlmhost chat -i cat.jpg "What is this?"
      printf '/img cat.jpg\\nWhat is this?\\nWhat colour?\\n' | vlmhost chat --json

    Each line is a question. `/img PATH` attaches a picture to the next one; `/help` lists the rest.
    """
    from vlmhost.inputs.page_ranges import PageRanges
    from vlmhost.jobs.chat.run import run_chat

    passed = run_chat(
        settings,
        generation,
        console,
        images=images,
        videos=videos,
        frame_choice=frame_choice,
        screen=screen,
        question=prompt,
        once=once,
        system=system,
        split=split,
        pages=PageRanges.parse(pages),
        as_json=as_json,
        keep=keep,
    )
    if not passed:
        sys.exit(1)
