"""A program written against a release keeps working. CHANGELOG.md has the exceptions."""

import json
import shlex

import click
import pytest

from tests.release import surface
from tests.support.running import ROOT
from vlmhost.cli import cli

RELEASES = {
    path.stem: json.loads(path.read_text()) for path in (ROOT / "tests/release").glob("*.json")
}

# Changes that ask nothing new of a program, as (the last of the path, before, after).
WIDENED = [("multiple", False, True), ("required", True, False)]
# These defaults now depend on the model, and on whether it thinks.
NEW_DEFAULTS = ("precision/default", "temp/default")
# It is the same, but click does not hold the default of a flag that can be repeated.
NEW_DEFAULTS += ("bench/parameters/-m/default", "bench/parameters/--model/default")


def breaks(released, now, path=""):
    """Each way in which `now` would let down a program that was written for `released`."""
    if not (isinstance(released, dict) and isinstance(now, dict)):
        is_widened = (path.rpartition("/")[2], released, now) in WIDENED
        if released != now and not (is_widened or path.endswith(NEW_DEFAULTS)):
            yield f"{path} was {released!r}, and is {now!r}"
        return
    for key, value in released.items():
        if key in now:
            yield from breaks(value, now[key], f"{path}/{key}")
        else:
            yield f"{path}/{key} is gone"
    if path.endswith("/parameters"):
        added = now.keys() - released.keys()
        yield from (f"{path}/{key} is new and required" for key in added if now[key]["required"])


def assert_kept(part, *arguments):
    now = json.loads(json.dumps(part(*arguments)))
    assert RELEASES
    for name, release in RELEASES.items():
        assert not list(breaks(release[part.__name__], now, name))


@pytest.mark.parametrize("part", surface.PARTS, ids=lambda part: part.__name__)
def test_the_release_is_kept(part, runner):
    assert_kept(part)


def test_the_json_about_devices_is_kept(rig):
    assert_kept(surface.device_json_fields, rig)


def test_the_json_of_verify_is_kept(checkpoint):
    assert_kept(surface.verify_json_fields, checkpoint)


def parse(command, words, parent=None):
    """As far as click goes without looking at the values, which name files that are not here."""
    context = click.Context(command, parent, **command.context_settings)
    _, rest, _ = command.make_parser(context).parse_args(words)
    if isinstance(command, click.Group) and rest:
        named = command.get_command(context, rest[0])
        assert named, rest
        parse(named, rest[1:], context)
    else:
        assert not rest


@pytest.mark.parametrize("name", RELEASES)
def test_the_examples_of_its_docs_are_still_understood(name):
    assert len(RELEASES[name]["examples"]) > 50
    for example in RELEASES[name]["examples"]:
        parse(cli, shlex.split(example))
    with pytest.raises(click.NoSuchOption):
        parse(cli, ["ask", "--frob"])


def test_a_break_is_noticed_and_an_addition_is_not():
    optional, required = {"required": False}, {"required": True}
    released = {"parameters": {"a": optional}, "status": 2}
    assert not list(breaks(released, {"parameters": {"a": optional, "b": optional}, "status": 2}))
    assert list(breaks(released, {"parameters": {"b": required}, "status": 3})) == [
        "/parameters/a is gone",
        "/parameters/b is new and required",
        "/status was 2, and is 3",
    ]
