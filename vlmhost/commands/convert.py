from pathlib import Path

import click

from vlmhost.base.errors import InputError
from vlmhost.base.formatting import format_size
from vlmhost.base.settings import ModelSettings
from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console


@click.command("convert")
@click.argument("model", type=options.path)
@options.weights
@options.adapter
@click.option(
    "--out", required=True, type=options.path, metavar="FILE", help="The model file to write."
)
@options.console
def command(
    model: str, weights: str | None, adapter: str | None, out: str, console: Console
) -> None:
    """Convert a checkpoint to a model file.

    \b
      vlmhost convert smolvlm2-256m --out small.gguf
      vlmhost convert ./my-finetune --weights f16 --out mine.gguf
      vlmhost convert smolvlm2-256m --adapter ./my-lora --out tuned.gguf

    MODEL is an alias, a hub id or a folder. The other commands convert by themselves.
    """
    from vlmhost.base.outputs import Kind, Output, model_inputs
    from vlmhost.models import store

    model_file = Kind.marked("a model file of vlmhost", rb"(?s)\AGGUF.*vknn\.format_version")
    output = Output(Path(out), model_file)
    output.check(model_inputs(ModelSettings(model, adapter=adapter)))
    source = store.find(model, weights, console, adapter)
    if isinstance(source, store.ModelFile):
        raise InputError(
            f"{model} is a file. Name the checkpoint's folder, its hub id or an alias."
        )
    with output.replacing() as partial:
        source.write(partial)
    console.note(f"Wrote {out} ({format_size(Path(out).stat().st_size)}).")
