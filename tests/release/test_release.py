"""A program written against a release keeps working. Names may be added, and nothing else."""

import json

import pytest

from tests.release import surface
from tests.support.running import ROOT

RELEASES = {
    path.stem: json.loads(path.read_text()) for path in (ROOT / "tests/release").glob("*.json")
}


def breaks(released, now, path=""):
    """Each way in which `now` would let down a program that was written for `released`."""
    if not (isinstance(released, dict) and isinstance(now, dict)):
        if released != now:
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


def test_a_break_is_noticed_and_an_addition_is_not():
    optional, required = {"required": False}, {"required": True}
    released = {"parameters": {"a": optional}, "status": 2}
    assert not list(breaks(released, {"parameters": {"a": optional, "b": optional}, "status": 2}))
    assert list(breaks(released, {"parameters": {"b": required}, "status": 3})) == [
        "/parameters/a is gone",
        "/parameters/b is new and required",
        "/status was 2, and is 3",
    ]
