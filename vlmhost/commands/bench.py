import dataclasses
from pathlib import Path

import click
from click.core import ParameterSource

from vlmhost.base.errors import InputError
from vlmhost.base.settings import ModelSettings
from vlmhost.commands import options
from vlmhost.commands.argument_or_flag import Decorator
from vlmhost.commands.path_arguments import every_match
from vlmhost.jobs.terminal.console import Console


def _count(flags: str, default: int, least: int, text: str) -> Decorator:
    kind = click.IntRange(least)
    return click.option(
        *flags.split(), type=kind, default=default, show_default=True, metavar="N", help=text
    )


@click.command("bench")
@click.option(
    "--synthetic", metavar="ALIAS", help="Random weights in this alias's shape, instead of --model."
)
@options.one_file("-i", "--image", help="A picture.  [default: one of 1280x960]")
@options.split
@_count("--prompt-tokens", 128, 1, "Tokens to prefill. Decoding follows them.")
@_count("-n --max-tokens", 64, 1, "Tokens to decode.")
@_count("--warmup", 1, 0, "Runs that do not count.")
@_count("--runs", 5, 1, "Runs that count.")
@click.option(
    "--profile", is_flag=True, help="Also time each operation, beside the device's peaks."
)
@click.option(
    "--vary",
    multiple=True,
    metavar="OPTION=A,B",
    help="Measure each of these values, side by side: of model, weights, backend, threads, "
    "precision, image-tokens, gpu, serial or runner. Repeat it for every combination.",
)
@click.option(
    "--compare",
    multiple=True,
    type=options.path,
    callback=every_match,
    metavar="FILE",
    help="Show results that --out saved beside the new ones. Repeat it for several.",
)
@click.option(
    "--sustain",
    type=float,
    metavar="SECONDS",
    help="Answer for this long, and plot speed against temperature. On a phone that is not "
    "charging, also measure the energy of an answer.",
)
@click.option("--out", type=options.path, metavar="FILE", help="Also save the results as JSON.")
@options.several_model_settings
@options.as_json
@options.console
def command(
    synthetic: str | None,
    image: str | None,
    split: bool,
    prompt_tokens: int,
    max_tokens: int,
    warmup: int,
    runs: int,
    profile: bool,
    vary: tuple[str, ...],
    compare: tuple[str, ...],
    sustain: float | None,
    out: str | None,
    settings: list[ModelSettings],
    as_json: bool,
    console: Console,
) -> None:
    """Measure a model's speed and memory, on a device or on this computer.

    \b
      vlmhost bench -m smolvlm2-256m --profile
      vlmhost bench -m smolvlm2-256m -m smolvlm2-500m
      vlmhost bench --synthetic smolvlm2-2.2b --weights q4     nothing to download
      vlmhost bench --backend vulkan --out phone.json
      vlmhost bench --vary weights=q8,q4 --vary backend=cpu,vulkan
      vlmhost bench --compare phone.json
      vlmhost bench --sustain 600
    """
    from vlmhost.inputs.pictures import Picture
    from vlmhost.jobs.bench.measure import Workload
    from vlmhost.jobs.bench.run import Bench

    if synthetic is not None:
        if click.get_current_context().get_parameter_source("model") != ParameterSource.DEFAULT:
            raise InputError("--synthetic and --model exclude each other. Give one of them.")
        settings = [dataclasses.replace(each, model=f"synthetic:{synthetic}") for each in settings]
    picture = Picture.from_argument(image) if image else None
    bench = Bench(
        work=Workload(picture, split, prompt_tokens, max_tokens),
        warmup=warmup,
        runs=runs,
        profile=profile,
        vary=vary,
        compare=[Path(each) for each in compare],
        sustain=sustain,
        out=Path(out) if out else None,
        as_json=as_json,
    )
    bench.run(settings, console)
