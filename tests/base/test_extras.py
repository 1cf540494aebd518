"""The remedy for a missing extra suits the way in which vlmhost was installed."""

import re
import shlex
import sys
from importlib import metadata

import pytest
from packaging import markers

from vlmhost.base import extras
from vlmhost.base.errors import InputError

IN_A_CLONE = "In vlmhost's clone, run: pip install '.[video]'"


@pytest.fixture
def installed(monkeypatch, tmp_path):
    monkeypatch.setattr(extras, "_PROJECT_FILE", tmp_path / "pyproject.toml")


def packages_for(extra):
    with pytest.raises(InputError) as refusal:
        extras.require_extra(extra, "a_missing_module")
    command = shlex.split(str(refusal.value).partition("Run: ")[2])
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    return command[4:]


def test_a_clone_installs_itself():
    assert extras.how_to_install("video") == IN_A_CLONE


def test_an_installed_copy_names_the_packages_and_never_itself(installed):
    names = [package.partition(">")[0].partition("<")[0] for package in packages_for("mcp")]
    assert sorted(names) == ["mcp", "pydantic"]


def test_what_has_no_wheel_here_is_named_with_the_reason(installed, monkeypatch):
    lines = [
        "base>=1",
        "one>=2; extra == 'x'",
        f"two; (sys_platform == '{sys.platform}') and extra == 'x'",
        "three; sys_platform == 'another' and extra == 'x'",
        "four; python_version < '3.15' and extra == 'xy'",
    ]
    monkeypatch.setattr(metadata, "requires", lambda _: lines)
    assert packages_for("x") == ["one>=2", "two"]
    assert extras.how_to_install("x").startswith("There is no three for this system. Run: ")
    newest = markers.default_environment() | {"python_version": "3.15"}
    monkeypatch.setattr(markers, "default_environment", lambda: dict(newest))
    said = extras.how_to_install("xy")
    assert re.fullmatch(r"There is no four for Python 3\.\d+ yet: use an older Python\.", said)


def test_a_copy_without_metadata_points_to_the_clone(installed, monkeypatch):
    monkeypatch.setattr(metadata, "requires", lambda _: metadata.distribution("not-installed"))
    assert extras.how_to_install("video") == IN_A_CLONE
