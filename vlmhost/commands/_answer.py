import click

from vlmhost.commands import options
from vlmhost.jobs.keep.arguments import ANSWER_COMMAND


@click.command(ANSWER_COMMAND)
@options.keep
@options.model
@options.serial
@options.local
def command(keep: float, **_: object) -> None:
    """One answer for a chat or a watch. The model's flags only choose the keeper."""
    from vlmhost.jobs.kept_model.keeper_side import answer_call

    answer_call(keep)
