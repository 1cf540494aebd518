"""--help puts every command and every option under a heading, once."""

import re

import click
import pytest

from vlmhost.cli import cli
from vlmhost.commands import help_layout

TOP = click.Context(cli, info_name="vlmhost", terminal_width=98, **cli.context_settings)


def below(context):
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            child = click.Context(group.get_command(context, name), context, name)
            yield child
            yield from below(child)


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


@pytest.mark.parametrize("context", list(below(TOP)), ids=lambda context: context.command_path)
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
