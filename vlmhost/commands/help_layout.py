"""How --help groups the commands, and each command's options, by job."""

import click

from vlmhost.base.options import options_of
from vlmhost.base.settings import FrameChoice, Generation, ModelSettings

# The key in a context's `meta` of whether -h was typed, and not --help.
BRIEF = "brief help"

# Where a command or an option goes that is in no group. A test keeps it empty.
UNGROUPED = "Other"

_COMMANDS = {
    "Ask": "ask chat",
    "Screens, documents and video": "check screen locate read watch",
    "Folders": "batch eval",
    "For other programs": "serve mcp",
    "Models": "models convert ps stop",
    "Devices": "devices doctor deploy clean build",
    "Measure and check": "bench verify preprocess",
    "Your shell": "completion",
}

# The groups that commands share, in their order. A field in base/settings.py names its own.
_FLAGS = {
    "Input": "--image --tree --screen --prompt --system --split --pages --raw",
    "Video": "--video --videos",
    "Answer": "--choices --schema --fields",
    "Exit status": "--expect --until --min-probability --timeout --min-accuracy",
    "Sampling": "",
    "Model": "--reading-model --synthetic --against --keep",
    "Device": "--all-devices --adb-server",
    "Computing": "",
    "Output": "--out --export --report --redo --format --keep-headers --draw --evidence --echo "
    "--json --quiet --verbose --help",
}

# A group that comes first, and takes all of the command's options that no shared group does.
_OWN_GROUPS = {
    "bench": "Measuring",
    "build": "Building",
    "chat": "Chatting",
    "check": "Matching",
    "clean": "Removing",
    "doctor": "Checking",
    "locate": "Matching and tapping",
    "mcp": "Tapping",
    "remove": "Removing",
    "serve": "Serving",
    "watch": "Watching",
}

# What -h shows of the commands that have many options.
_MAIN_FLAGS = {
    "ask": "--image --screen --prompt --video --choices --schema --fields --max-tokens --expect "
    "--model --keep --serial --local --json",
    "batch": "--prompt --pages --choices --schema --fields --max-tokens --model "
    "--serial --local --all-devices --out --export --report --redo",
    "bench": "--profile --vary --compare --sustain --model --weights --synthetic --serial --local "
    "--backend --out --json",
    "check": "--absent --is --contains --id --near --scroll --timeout --image --tree --serial "
    "--evidence --json",
    "chat": "--image --screen --system --split --video --max-tokens --temp --model --keep --serial "
    "--local --json",
    "eval": "--prompt --split --choices --schema --fields --min-accuracy --model --weights "
    "--serial --local --all-devices --report --json",
    "locate": "--tap --near --nth --image --screen --model --keep --serial --local --draw --json",
    "mcp": "--allow-taps --model --weights --reading-model --serial --local",
    "read": "--screen --pages --model --keep --serial --local --all-devices --out --format --json",
    "serve": "--host --port --api-key --allow-origin --system --split --max-tokens --model "
    "--serial --local --all-devices",
    "verify": "--image --split --model --weights --against --serial --local --backend --json",
    "watch": "--interval --screen --split --video --choices --until --timeout --model --keep "
    "--serial --local --json",
}

Row = tuple[str, str]  # an option's flags, and its help


def group_options(command: click.Command) -> None:
    """Makes its --help, and that of its subcommands, list the options in groups."""
    command.format_options = _write_options  # type: ignore[method-assign]
    if isinstance(command, click.Group):
        for each in command.commands.values():
            group_options(each)


def write_commands(group: click.Group, ctx: click.Context, formatter: click.HelpFormatter) -> None:
    commands = {name: group.get_command(ctx, name) for name in group.list_commands(ctx)}
    summaries = {name: each.get_short_help_str(200) for name, each in commands.items() if each}
    sections = {
        heading: [(name, summaries.pop(name)) for name in names.split()]
        for heading, names in _COMMANDS.items()
    }
    _write({**sections, UNGROUPED: list(summaries.items())}, formatter)


def option_groups(ctx: click.Context) -> dict[str, list[tuple[click.Option, Row]]]:
    """A command's options under their headings, in the order of its help."""
    command, shared = ctx.command, _shared_groups()
    own = _OWN_GROUPS.get(command.name or "", UNGROUPED)
    groups: dict[str, list[tuple[click.Option, Row]]] = {each: [] for each in (own, *_FLAGS)}
    for option in command.get_params(ctx):
        if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
            heading = next((shared[flag] for flag in option.opts if flag in shared), own)
            groups[heading].append((option, row))
    return groups


def _write_options(ctx: click.Context, formatter: click.HelpFormatter) -> None:
    groups = option_groups(ctx)
    main = set(_MAIN_FLAGS.get(ctx.command.name or "", "").split() if ctx.meta.get(BRIEF) else ())
    if isinstance(ctx.command, click.Group):
        ctx.command.format_commands(ctx, formatter)
    if not main:
        _write({heading: [row for _, row in rows] for heading, rows in groups.items()}, formatter)
        return
    options = [each for rows in groups.values() for each in rows]
    _write({"Main options": [row for each, row in options if main & {*each.opts}]}, formatter)
    formatter.write_paragraph()
    formatter.write_text(f"`{ctx.command_path} --help` lists all {len(options)} options.")


def _shared_groups() -> dict[str, str]:
    groups = {flag: heading for heading, flags in _FLAGS.items() for flag in flags.split()}
    for settings in (FrameChoice, Generation, ModelSettings):
        groups |= {f"--{each.label}": each.group for each in options_of(settings) if each.group}
    return groups


def _write(sections: dict[str, list[Row]], formatter: click.HelpFormatter) -> None:
    """The second column begins at the same place in all sections."""
    widest = 24  # a longer name gets a line to itself
    lengths = (len(name) for rows in sections.values() for name, _ in rows)
    width = max((length for length in lengths if length <= widest), default=0)
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text) for name, text in rows], width)
