import sys

import click

from vlmhost.base.extras import require_extra
from vlmhost.base.settings import ModelSettings
from vlmhost.commands import argument_or_flag, options
from vlmhost.commands.bare_files import QuestionCommand
from vlmhost.jobs.terminal.console import Console, write, write_json


@click.command("verify", cls=QuestionCommand)
@argument_or_flag.question("prompt", "The question that both are asked.")
@options.one_file("-i", "--image", help="A picture.  [default: a test card]")
@options.system
@options.split
@click.option(
    "--against",
    type=options.path,
    metavar="MODEL",
    help="The checkpoint that transformers runs.  [default: the model's own]",
)
@click.option(
    "-n",
    "--max-tokens",
    type=click.IntRange(1),
    default=96,
    show_default=True,
    metavar="N",
    help="Tokens to compare in each of two answers.",
)
@options.model_settings
@options.as_json
@options.console
def command(
    prompt: str | None,
    image: str | None,
    system: str | None,
    split: bool,
    against: str | None,
    max_tokens: int,
    settings: ModelSettings,
    as_json: bool,
    console: Console,
) -> None:
    """Check that a model computes what transformers does in fp32.

    \b
      vlmhost verify -m smolvlm2-256m --backend vulkan
      vlmhost verify -m mine.gguf --against ./my-finetune -i cat.jpg "What is this?"

    The stages are tiles, prompt ids, image rows and logits. The first that is off is named, and the
    exit status is then 1.
    """
    require_extra("verify", "torch")
    from vlmhost.inputs import text
    from vlmhost.inputs.pictures import Picture
    from vlmhost.jobs.verify.findings import Finding, Question
    from vlmhost.jobs.verify.run import verify

    def show(finding: Finding) -> None:
        if not as_json:
            write(f"{finding}\n")

    picture = None if image is None else Picture.from_argument(image).decode()
    question = Question(prompt or "", picture, text.system_prompt(system), split, max_tokens)
    verdict = verify(settings, question, against, console, show)
    if as_json:
        write_json(verdict.to_dict())
    if not verdict.passed:
        console.warn(str(verdict))
        sys.exit(1)
    console.note(str(verdict))
