"""Keeping a phone awake, behind a real adbd. Scripts stand in for Android's services."""

import sys
from contextlib import contextmanager

from tests.support.running import Finished, eventually

KEY = "keyevent KEYCODE_WAKEUP"
REFUSAL = "java.lang.SecurityException: Injecting input events requires INJECT_EVENTS permission"

WORK = """
import sys
from vlmhost.adb import server, wakelock
wakelock._RENEWAL_INTERVAL = 0.2
server.select(sys.argv[1]).run(sys.argv[2], keep_awake=True)
"""


@contextmanager
def working(rig, serial, script="sleep 600"):
    """Long work on the phone, which ends with `kill -9`."""
    with rig.start("-c", WORK, serial, script, program=[sys.executable]) as process:
        try:
            yield process
        finally:
            process.kill()


def calls(phone):
    return (phone.root / "etc/calls").read_text()


def holders(phone):
    return phone.shell("pgrep -f '[s]et-wakelock'").stdout.split()


def test_a_dark_screen_is_woken_once_the_phone_has_had_time_to_lock(rig, phone):
    phone.support_wake_key()
    with working(rig, phone.serial):
        eventually(lambda: calls(phone).count("On=true") > 4)
        assert KEY not in calls(phone)
        phone.set_screen(on=False, locked=False)
        eventually(lambda: "On=true" in calls(phone).partition(KEY)[2])
        assert calls(phone).count("On=false") == 4
        phone.set_screen(on=False, locked=True)
        eventually(lambda: calls(phone).count(KEY) == 2)
        assert calls(phone).count("On=false") == 5
        assert holders(phone)
    eventually(lambda: not holders(phone))


def test_a_phone_that_is_set_to_lock_later_is_not_woken_before_that(rig, phone):
    phone.support_wake_key()
    phone.install("settings", 'test "$3" = lock_screen_lock_after_timeout && echo 9000')
    phone.set_screen(on=False, locked=False)
    with working(rig, phone.serial):
        eventually(lambda: KEY in calls(phone))
    assert calls(phone).partition(KEY)[0].count("On=false") == 6  # 10 s, at 2 s between looks


def test_the_screen_is_left_alone_with_a_cable_or_a_wake_lock(rig, phone):
    phone.support_wake_key()
    phone.set_screen(on=False, locked=True)
    with phone.cable() as cable, working(rig, cable, "sleep 1") as process:
        Finished(process).ok()
    phone.support_wake_locks()
    with working(rig, phone.serial):
        eventually(lambda: phone.wake_locks() == 1)
    eventually(lambda: not holders(phone))
    assert (calls(phone), phone.wake_locks(), phone.files()) == ("", 0, [])


def test_a_phone_that_cannot_be_kept_awake_is_not_blamed_on_the_cable(rig, phone):
    phone.support_wake_key(refusal=REFUSAL)
    phone.set_screen(on=False, locked=True)
    with working(rig, phone.serial) as process:
        eventually(lambda: calls(phone).count(KEY) > 2)
        phone.control("unplug")
        error = Finished(process).stderr.splitlines()[-1]
    assert f"was lost. Its screen was off and it refused to be woken ({REFUSAL})" in error


def test_a_lock_that_a_killed_holder_left_is_released_by_the_next_command(rig, phone):
    def abandon_a_lock():
        others = set(holders(phone))
        with working(rig, phone.serial):
            eventually(lambda: len(phone.files()) == len(others) + 1)
            (holder,) = set(holders(phone)) - others
            phone.shell(f"kill -9 {holder}; while test -d /proc/{holder}; do sleep 0.1; done")

    phone.support_wake_locks()
    abandon_a_lock()
    assert phone.wake_locks() == 1
    (phone.tmp / ".vlmhost-wakelock.an-earlier-boot.1").touch()  # whose lock went with that boot
    with working(rig, phone.serial):
        eventually(lambda: (phone.root / "etc/wakelock").read_text().split() == ["1", "-1", "1"])
        abandon_a_lock()
        assert phone.wake_locks() == 2
        rig.vlmhost("clean").ok()
        assert phone.wake_locks() == 1  # that of the work which still runs
    eventually(lambda: not holders(phone))
    assert (phone.wake_locks(), phone.files()) == (0, [])


def test_a_wake_lock_that_was_refused_is_not_released(rig, phone, tiny):
    """It would take away somebody else's reference."""
    phone.install("cmd", 'echo "$3" >>/etc/calls; echo "Unknown command: $2"; exit 255')
    assert "Unknown command" not in rig.vlmhost("ask", *tiny, "-v", "Hi").ok().stderr
    eventually(lambda: not phone.runners())
    assert set(calls(phone).split()) == {"acquire"}
