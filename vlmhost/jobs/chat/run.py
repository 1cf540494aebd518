"""A chat from the command line's first question to the end of its input."""

import sys
from collections.abc import Sequence

from vlmhost.base.errors import InputError
from vlmhost.base.settings import FrameChoice, Generation, ModelSettings
from vlmhost.inputs import text
from vlmhost.inputs.attachment import Source
from vlmhost.inputs.page_ranges import PageRanges
from vlmhost.inputs.pictures import from_arguments
from vlmhost.inputs.videos import Video
from vlmhost.jobs.chat.chat import Chat
from vlmhost.jobs.kept_model import lasting_model
from vlmhost.jobs.terminal.console import Console
from vlmhost.library.session import Session

_GREETING = "Ask away. /img PATH attaches a picture, /help lists the commands, Ctrl-D leaves."


def run_chat(
    settings: ModelSettings,
    generation: Generation,
    console: Console,
    *,
    images: Sequence[str],
    videos: Sequence[str],
    frame_choice: FrameChoice,
    screen: bool,
    question: str | None,
    once: bool,
    system: str | None,
    split: bool,
    pages: PageRanges,
    as_json: bool,
    keep: float | None,
) -> bool:
    """False if a line of a piped script failed."""
    has_pictures = bool(images or videos) or screen
    if question is not None or (once and has_pictures):
        question = text.question(question or "", has_pictures=has_pictures, default="")
    if "-" in images and not once:
        raise InputError(
            "Standard input holds the chat's questions. Give --image a file, or add --once."
        )
    pictures: list[Source] = [*from_arguments(images)]
    pictures += (Video.of(path, frame_choice).checked() for path in videos)
    interactive = sys.stdin.isatty() and not (once and question is not None)

    with Session(lasting_model(settings, console, keep), system=system) as session:
        if question == "":
            question = session.model.preset.prompt
        chat = Chat(
            session,
            generation,
            console,
            split=split,
            pages=pages,
            frame_choice=frame_choice,
            as_json=as_json,
            interactive=interactive,
            keep=keep,
        )
        chat.begin([*pictures, session.screen()] if screen else pictures, question)
        if once and question:
            return True
        if interactive:
            from vlmhost.jobs.chat import terminal

            console.note(_GREETING)
            chat.run(terminal.entries(), once=once)
        else:
            chat.run(text.read_lines(text.stdin()), once=once)
    return interactive or not chat.failed
