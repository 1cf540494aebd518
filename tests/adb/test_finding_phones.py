"""Phones that adb lists twice, or late, behind a real adb server."""

import json
import sys

import pytest

from tests.support.running import OFFLINE, Finished, eventually, vlmhost
from vlmhost.adb import program, server
from vlmhost.adb.shell import Link

# Evaluates each line inside the rig, and answers with the value and the shell scripts that it took.
SESSION = """
import json, sys
from vlmhost.adb import server
from vlmhost.adb.device import AdbDevice
from vlmhost.adb.shell import Link
from vlmhost.base.progress import Reporter
reporter, warnings, scripts, real = Reporter(), [], [], Link._open
reporter.warn = warnings.append
Link._open = lambda link, script: scripts.append(script) or real(link, script)
def scan(*others):
    return {link.serial: link.identity for link in server.all_links(others, reporter)}
for line in sys.stdin:
    scripts.clear()
    print(json.dumps([eval(line), len(set(scripts) - {"true"})], default=repr), flush=True)
"""


@pytest.fixture
def evaluate(rig):
    with rig.start("-c", SESSION, program=[sys.executable], bufsize=0) as session:

        def evaluate(expression):
            session.stdin.write(f"{expression}\n".encode())
            reply = session.stdout.readline()
            assert reply, session.stderr.read().decode()
            value, evaluate.scripts = json.loads(reply)
            return value

        yield evaluate


def test_a_phone_with_three_names_is_one_phone(rig, tiny):
    def device_used(*options):
        return rig.vlmhost("ask", *tiny, "--json", *options, "Hi").ok().records[0]["device"]

    phone = rig.add(serial_number="R58M")
    second = phone.connect_again()
    with phone.cable() as cable:
        assert device_used() == cable
        assert device_used("-s", second) == second
        (report,) = rig.vlmhost("doctor", "--json").records
        assert {check["name"] for check in report["checks"]} & set(rig.states()) == {cable}
        (listed,) = rig.vlmhost("devices", "--json").records
    assert {entry["serial"]: entry["same_as"] for entry in listed} == {
        cable: None,
        phone.serial: cable,
        second: cable,
    }


def test_boards_that_share_a_serial_number_are_not_merged(rig, tiny):
    one, two = (rig.add(serial_number="0123456789ABCDEF") for _ in range(2))
    rig.vlmhost("ask", *tiny, "Hi").refused(3, "Several devices", one.serial, two.serial)


def test_polling_finds_each_phone_once_and_repeats_nothing(rig, evaluate):
    first, broken = rig.add(serial_number="A"), rig.add()
    broken.control("unplug")
    eventually(lambda: broken.state == "offline")
    scan = "scan('127.0.0.1:5038')"
    found = evaluate(scan)
    assert list(found) == [first.serial]
    assert (evaluate(scan), evaluate.scripts) == (found, 0)

    later = rig.add(serial_number="B")
    rig.second_server("connect", first.serial)
    with first.cable() as cable:
        now = evaluate(scan)
    assert now.keys() == {cable, later.serial}
    assert now[cable] == found[first.serial] != now[later.serial]
    (warning,) = evaluate("warnings")
    assert f"{broken.serial}, which is offline" in warning


def test_a_phone_whose_cable_is_pulled_is_reached_by_its_other_name(rig, evaluate):
    phone, _another = rig.add(serial_number="A"), rig.add(serial_number="B")
    with phone.cable() as cable:
        link = f"next(each for each in server.all_links([], reporter) if each.serial == '{cable}')"
        evaluate(f"(device := AdbDevice({link}, '/data/local/tmp', reporter))")
    assert evaluate("device.is_ready(), device.link.serial") == [True, phone.serial]
    phone.control("unplug")
    assert not evaluate("device.is_ready()")


def test_an_offline_mdns_name_of_a_usable_phone_is_no_second_phone(monkeypatch):
    """The rig has no mDNS."""
    monkeypatch.setattr(server.Server, "_listens", lambda _: True)
    monkeypatch.setattr(server, "identified", lambda link: Link(("", 0), "R58M", "R58M", "R58M/1"))
    usable, its, another = server.parse_listing(
        "R58M\tdevice\n"
        "adb-R58M-x1Yz (2)._adb-tls-connect._tcp\toffline\n"
        "adb-R58M2-x1Yz._adb-tls-connect._tcp.\toffline\n"
    )
    adb = server.Server()
    assert adb.phones([usable, its, another]) == [usable, another]
    wireless = [adb.link(each.serial).is_wireless for each in (usable, its, another)]
    assert wireless == [False, True, True]


# The phone is connected when we first wait, as mDNS would connect it a moment after the start.
LATE_PHONE = """
import subprocess, sys, time, types
from vlmhost.adb import server
def connect(seconds):
    print("waited")
    subprocess.run(["adb", "connect", sys.argv[1]], capture_output=True)
server.time = types.SimpleNamespace(monotonic=lambda: 1.0, sleep=connect)
try:
    print(server.select(None).serial)
    subprocess.run(["adb", "disconnect"], capture_output=True)
    while server.Server().devices():
        time.sleep(0.05)
    server.select(None)
except server.NoDeviceError as absence:
    print(absence.cause)
finally:
    subprocess.run(["adb", "kill-server"])
"""


def test_only_a_server_that_we_started_is_waited_for(rig, tmp_path):
    phone = rig.add(connect=False)
    env = {"ANDROID_ADB_SERVER_PORT": 5039, "ADB_MDNS": 1, "HOME": tmp_path, "TMPDIR": tmp_path}
    process = rig.start("-c", LATE_PHONE, phone.serial, program=[sys.executable], env=env)
    first, *_, found, afterwards = Finished(process).ok().stdout.splitlines()
    assert (first, found, afterwards) == ("waited", phone.serial, "no phone is attached")


@pytest.mark.parametrize(
    ("system", "manager", "command"),
    [
        ("darwin", "apt", "`brew install --cask android-platform-tools`"),
        ("win32", None, "`winget install Google.PlatformTools`"),
        ("linux", "dnf", "`sudo dnf install android-tools`"),
        ("linux", None, "your package manager"),
    ],
)
def test_each_system_is_told_its_own_way_to_install_adb(monkeypatch, system, manager, command):
    with monkeypatch.context() as patch:
        patch.setattr(program.shutil, "which", lambda name: name == manager)
        patch.setattr(sys, "platform", system)
        assert command in server.NoAdbError().remedy


def test_a_missing_adb_is_said_with_its_remedy(tiny):
    without = {"prefix": OFFLINE, "env": {"ADBUTILS_ADB_PATH": "/nowhere/adb"}}
    for command in (["devices"], ["ask", *tiny, "-s", "R58M", "Hi"], ["deploy"]):
        vlmhost(*command, **without).refused(3, "adb program is not installed", "apt install adb")
    assert "apt install adb" in vlmhost("ask", *tiny, "Hi", **without).ok().stderr
