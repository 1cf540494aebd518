"""What every command's help has: an example, and each option under one heading."""

import re
import shlex

import click
import pytest

from tests.support.running import ROOT
from vlmhost.cli import cli
from vlmhost.commands import help_layout

TOP = click.Context(cli, info_name="vlmhost", terminal_width=98, **cli.context_settings)


def below(context):
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            child = click.Context(group.get_command(context, name), context, name)
            yield child
            yield from below(child)


each_command = pytest.mark.parametrize(
    "context", list(below(TOP)), ids=lambda each: each.command_path
)


def flags_of(context):
    return {flag for each in context.command.get_params(context) for flag in each.opts}


def named_flags(text):
    return set(re.findall(r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-z]\b)", text))


def sections(context):
    """The first column's entries under each heading."""
    found = re.findall(r"^(\w[\w ,]*):\n((?:  .*\n)+)", context.get_help() + "\n", re.MULTILINE)
    return {
        heading: re.findall(r"^  (\S.*?)(?:  |$)", rows, re.MULTILINE) for heading, rows in found
    }


def test_every_command_is_in_one_group():
    groups = sections(TOP)
    del groups["Options"]
    assert help_layout.UNGROUPED not in groups, "Give it a group in commands/help_layout.py."
    assert sorted(name for names in groups.values() for name in names) == cli.list_commands(TOP)
    assert "..." not in TOP.get_help().partition("\n")[2]


@each_command
def test_every_option_is_in_one_group(context):
    groups = sections(context)
    assert not {help_layout.UNGROUPED, "Options"} & set(groups), groups
    shown = re.findall(r"--[a-z-]+", " ".join(row for rows in groups.values() for row in rows))
    options = context.command.get_params(context)
    flags = [flag for each in options for flag in each.opts + each.secondary_opts]
    assert sorted(shown) == sorted(flag for flag in flags if flag.startswith("--"))


@pytest.mark.parametrize(("name", "heading"), [("build", "Building"), ("ask", "Other")])
def test_an_option_that_no_group_names_is_still_shown(name, heading):
    command = click.Command(name, params=[click.Option(["--new"], is_flag=True, help="New.")])
    help_layout.group_options(command)
    assert sections(click.Context(command))[heading] == ["--new"]


@each_command
def test_help_opens_with_an_example(context):
    _usage, _summary, examples, *_ = context.get_help().split("\n\n")
    assert examples.startswith(f"    {context.command_path}")


@each_command
def test_help_names_no_flag_that_its_command_lacks(context):
    """An example, or what is quoted with `vlmhost`, may be of another command."""
    commands = sorted(below(TOP), key=lambda each: -len(each.command_path))
    text = context.get_help().partition("\n")[2]
    call = re.compile(r"`(vlmhost [^`]*)`|^    (?:.*\| )?(vlmhost .*)|^    .*\|", re.MULTILINE)
    for found in call.finditer(text):
        if words := " ".join((found[1] or found[2] or "").split()):
            called = next(each for each in commands if words.startswith(each.command_path))
            assert named_flags(shlex.join(shlex.split(words))) <= flags_of(called), words
    assert named_flags(call.sub("", text)) <= flags_of(context)


@each_command
def test_brief_help_has_about_a_dozen_options(context, capsys):
    def shown(flag):
        cli([*context.command_path.split()[1:], flag], "vlmhost", standalone_mode=False)
        options = capsys.readouterr().out.partition(":\n")[2]
        return re.findall(r"^  (?:-\w, )?(--[a-z-]+)", options, re.MULTILINE)

    brief, full = shown("-h"), shown("--help")
    assert len(brief) <= 14
    assert len(full) == sum(isinstance(each, click.Option) for each in context.command.params) + 1
    assert sorted(brief) == sorted(
        help_layout._MAIN_FLAGS.get(context.info_name, "").split() or full
    )


def test_the_table_of_statuses_has_every_command_and_knows_which_can_give_1():
    page = (ROOT / "docs/scripting.md").read_text()
    table = page.partition("| Command | 1 |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| (`.*?) \|(.*?)\|", table, re.MULTILINE)
    listed = [
        (name, bool(one.strip())) for names, one in rows for name in re.findall(r"\w+", names)
    ]
    sources = {name: ROOT / f"vlmhost/commands/{name}.py" for name in cli.list_commands(TOP)}
    assert sorted(listed) == [
        (name, "sys.exit(" in path.read_text()) for name, path in sources.items()
    ]
