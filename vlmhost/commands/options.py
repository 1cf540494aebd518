"""The flags that several commands share. Most are made from the fields in base/settings.py."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.options import Option, options_of
from vlmhost.base.settings import FrameChoice, Generation, ModelSettings
from vlmhost.commands.argument_or_flag import PROMPT_FLAGS, Command, Decorator, complete_file
from vlmhost.commands.bare_files import is_media_file
from vlmhost.commands.path_arguments import PathType, at_most_one, every_match
from vlmhost.jobs.keep.arguments import VARIABLE as KEEP_VARIABLE
from vlmhost.jobs.terminal.console import Console

_MODEL_OPTIONS = {each.name: each for each in options_of(ModelSettings)}


def _flag(option: Option) -> Decorator:
    kind: Any = path if option.is_path else option.value_type
    shown = f"  [default: {option.default_text}]" if option.default_text else ""
    if option.default is True:  # its flag turns it off
        return click.option(
            f"--{option.label}", option.name, flag_value=False, default=None, help=option.help
        )
    has_value = option.value_type is not bool and not option.is_repeatable
    return click.option(
        *filter(None, [option.short_flag, f"--{option.label}"]),
        option.name,
        type=click.Choice(option.choices) if option.choices else kind,
        is_flag=option.value_type is bool,
        multiple=option.is_repeatable,
        default=option.default,
        show_default=has_value,
        metavar=option.metavar,
        help=option.help + shown,
        shell_complete=_complete_model if option.name == "model" else None,
    )


def _model_option(name: str) -> Decorator:
    """For a command that takes only some of a model's settings."""
    return _flag(_MODEL_OPTIONS[name])


def _settings(parameter: str, settings: type) -> Decorator:
    """A flag for each field of `settings`. The command gets one instance, as `parameter`."""
    options = options_of(settings)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**values: Any) -> None:
            source = click.get_current_context().get_parameter_source
            flags = {each.name: values.pop(each.name) for each in options}
            given = (name for name in flags if source(name) != ParameterSource.DEFAULT)
            gathered = settings(**{name: flags[name] for name in given})
            command(**values, **{parameter: gathered})

        decorated: Command = gather
        for each in reversed(options):
            decorated = _flag(each)(decorated)
        return decorated

    return decorate


def several_model_settings(command: Command) -> Command:
    """-m and --weights can be repeated. The command gets the settings of each combination."""
    options = _MODEL_OPTIONS.values()
    repeated = [each for each in options if each.name in ("model", "weights")]

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        given = [dict.fromkeys(values.pop(each.name) or [each.default]) for each in repeated]
        shared = {each.name: values.pop(each.name) for each in options if each not in repeated}
        shared = {name: value for name, value in shared.items() if value is not None}
        settings = [ModelSettings(*pair, **shared) for pair in itertools.product(*given)]
        command(**values, settings=settings)

    decorated: Command = gather
    for each in reversed(options):
        flag = each
        if each in repeated:
            flag = dataclasses.replace(
                each,
                annotation=Sequence[str],
                default=(),
                default_text=each.default_text or each.default,
                help=f"{each.help} Repeat it to compare several.",
            )
        decorated = _flag(flag)(decorated)
    return decorated


def _complete_model(ctx: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    from vlmhost.models.catalogue import ALIASES

    aliases = [CompletionItem(alias) for alias in ALIASES if alias.startswith(typed)]
    return aliases or complete_file(ctx, param, typed)


def one_file(*flags: str, help: str) -> Decorator:
    return click.option(
        *flags, multiple=True, type=path, callback=at_most_one, metavar="PATH", help=help
    )


def _checked_prompts(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> Sequence[str]:
    """After `--prompt *.png`, the first picture would be the question about the others."""
    if file := next(filter(is_media_file, texts), None):
        raise InputError(f"--prompt is followed by the file {file}. Put a question between them.")
    return texts


path = PathType()

image = click.option(
    "-i",
    "--image",
    "images",
    multiple=True,
    type=path,
    callback=every_match,
    metavar="PATH",
    help="A picture for the first question, or device:PATH. Repeat it for several.",
)
video = click.option(
    "--video",
    "videos",
    multiple=True,
    type=path,
    callback=every_match,
    metavar="PATH",
    help="A video for the first question, or device:PATH. Repeat it for several.",
)
screen = click.option(
    "--screen", is_flag=True, help="Add the device's screen to the first question."
)
choices = click.option(
    "--choices", metavar="A,B,...", help="Answer with exactly one of these: the likeliest."
)
schema = click.option(
    "--schema",
    type=path,
    metavar="FILE",
    help="Answer in JSON that fits this JSON Schema: a file, or the JSON itself.",
)
fields = click.option(
    "--fields",
    metavar="NAME[:TYPE],...",
    help="Answer with these fields, as in shop,date:date,total:money. It needs no question. "
    "A TYPE is text, date, money, number, integer, boolean, or choices such as 'cash|card'.",
)
split = click.option(
    "--split",
    is_flag=True,
    help="See each picture in more detail: slower, for fine detail and handwriting.",
)
pages = click.option(
    "--pages", metavar="LIST", help="Only these pages of a PDF or a TIFF, as in 1-3,7."
)
system = click.option("--system", metavar="TEXT", help="A system prompt.")
prompts = click.option(
    *PROMPT_FLAGS,
    "prompts",
    multiple=True,
    callback=_checked_prompts,
    metavar="TEXT",
    help="What to ask about each picture. Repeat it for several questions.",
)
all_devices = click.option(
    "--all-devices", is_flag=True, help="Share the work among all attached devices."
)
adb_servers = click.option(
    "--adb-server",
    "adb_servers",
    multiple=True,
    metavar="HOST:PORT",
    help="With --all-devices, also use this adb server's devices. Repeat it for several.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _checked_keep(_: click.Context, __: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and not 0 <= seconds <= defaults.MAX_KEEP_SECONDS:
        raise InputError(
            f"--keep and {KEEP_VARIABLE} must be from 0 to {defaults.MAX_KEEP_SECONDS} seconds, "
            f"not {seconds:g}."
        )
    return seconds


keep = click.option(
    "--keep",
    type=float,
    metavar="SECONDS",
    envvar=KEEP_VARIABLE,
    show_envvar=True,
    callback=_checked_keep,
    help="Leave the model loaded for later commands, until it has been idle this long.",
)

model_settings = _settings("settings", ModelSettings)
generation = _settings("generation", Generation)
frame_choice = _settings("frame_choice", FrameChoice)
start, end = (_flag(each) for each in options_of(FrameChoice) if each.name != "frames")

model = _model_option("model")
weights = _model_option("weights")
adapter = _model_option("adapter")
serial = _model_option("serial")
local = _model_option("local")
ddir = _model_option("ddir")
runner = _model_option("runner")
gpu = _model_option("gpu")
image_tokens = _model_option("image_tokens")
text_layer = _model_option("text_layer")


def console(command: Command) -> Command:
    """Adds -q and -v, and passes the Console that they make."""

    @click.option("-q", "--quiet", is_flag=True, help="Show no progress or statistics.")
    @click.option("-v", "--verbose", is_flag=True, help="Show diagnostics and tracebacks.")
    @functools.wraps(command)
    def with_console(quiet: bool, verbose: bool, **values: Any) -> None:
        click.get_current_context().meta["verbose"] = verbose
        command(**values, console=Console(quiet=quiet, verbose=verbose))

    return with_console
