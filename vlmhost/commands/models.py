from typing import Any

import click

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.formatting import format_size
from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console, table, write, write_json

_COLUMNS = ["NAME", "GOOD FOR", "DOWNLOAD", "MEMORY", "LICENCE", "TESTED ON", "CACHED"]

_model = click.argument("model", type=options.path)


@click.group("models", invoke_without_command=True)
@options.weights
@options.as_json
@options.console
def command(weights: str | None, as_json: bool, console: Console) -> None:
    """List the models, or fetch, inspect or remove one.

    \b
      vlmhost models
      vlmhost models fetch smolvlm2-2.2b --weights q4
      vlmhost models inspect ./my-finetune
      vlmhost models remove smolvlm2-2.2b --download
    """
    from vlmhost.models import inventory

    if action := click.get_current_context().invoked_subcommand:
        if weights or as_json or console.quiet or console.verbose:
            raise InputError(f"Put the options after `{action}`, not before it.")
        return
    weights = weights or defaults.WEIGHTS
    records = list(inventory.listing(weights))
    if as_json:
        write_json(records)
        return
    write(table([_COLUMNS, *map(_row, records)]))
    console.note(f"MEMORY is an estimate for {weights} weights and a full default context.")
    console.note("TESTED ON random: its published weights were never run. Try `vlmhost verify`.")


def _row(record: dict[str, Any]) -> list[str]:
    cached = [*(["download"] if record.get("downloaded") else []), *record["converted"]]
    facts = ["-"] * 5
    if "hub_id" in record:
        facts = [
            ",".join(record["good_for"]),
            format_size(record["download_bytes"]),
            format_size(record["memory_bytes"]),
            record["licence"] + (", gated" if record["gated"] else ""),
            "real" if record["real_weights_run"] else "random",
        ]
    return [record["name"], *facts, ", ".join(cached) or "no"]


@command.command()
@_model
@options.weights
@options.adapter
@options.console
def fetch(model: str, weights: str | None, adapter: str | None, console: Console) -> None:
    """Download and convert a model now, and print its file's path.

    \b
      vlmhost models fetch smolvlm2-2.2b --weights q4
    """
    from vlmhost.models import store

    found = store.find(model, weights, console, adapter)
    if weights not in (None, found.info.weights):
        raise InputError(f"{model} holds {found.info.weights} weights. Leave out --weights.")
    write(f"{found.file()}\n")


@command.command()
@_model
@options.weights
@options.adapter
@options.as_json
@options.console
def inspect(
    model: str, weights: str | None, adapter: str | None, as_json: bool, console: Console
) -> None:
    """Show a model's shape and needs, without fetching its weights.

    \b
      vlmhost models inspect ./my-finetune
    """
    from vlmhost.models import inventory, store

    found = (
        store.find(model, weights, console, adapter)
        if weights
        else store.find_any(model, console, adapter)
    )
    facts = inventory.inspection(found)
    if as_json:
        write_json(facts)
    else:
        write(table([[key.removesuffix("_bytes"), _show(key, facts[key])] for key in facts]))


def _show(key: str, value: Any) -> str:
    if value is None:
        return "-"
    if key.endswith("_bytes"):
        return format_size(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


@command.command()
@_model
@click.option(
    "--weights",
    type=click.Choice(defaults.WEIGHT_TYPES),
    help="Only the conversion with these weights.",
)
@click.option(
    "--download",
    is_flag=True,
    help="Also the checkpoint in the Hugging Face cache, which other programs may use.",
)
@options.console
def remove(model: str, weights: str | None, download: bool, console: Console) -> None:
    """Remove a model's conversions from this computer's cache.

    \b
      vlmhost models remove smolvlm2-2.2b --download
    """
    from vlmhost.models import inventory

    removed = dict(inventory.remove(model, weights, download=download))
    write(table([[str(path), format_size(size)] for path, size in removed.items()]))
    freed = format_size(sum(removed.values()))
    console.note(f"Freed {freed}." if removed else f"There is nothing of {model} to remove.")
