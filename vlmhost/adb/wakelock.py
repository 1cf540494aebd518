"""Keeps a phone awake while we wait for it.

With no cable and its screen off, a phone suspends even while an adb shell is busy. A shell on the
phone prevents that, for a lease that ends when its connection closes or when we stop renewing it:
because we are idle, killed or cut off.

It takes a wake lock with `cmd power set-wakelock`. Android 9 to 15 lack that, and there it presses
the wake-up key whenever the screen has gone off. No app sees that key, and it leaves nothing to
undo. (`svc power stayon` works only on a charger, and a lock screen ignores `screen_off_timeout`.)
"""

import time
from collections.abc import Callable
from contextlib import suppress

from vlmhost.base.errors import DeviceLostError
from vlmhost.runner.process import Process

_LEASE = 20  # seconds
_RENEWAL_INTERVAL = 2.0
_LOCK_DELAY_MS = 5000  # Android's default, from the screen's timeout to its lock

# The lock is reference-counted and belongs to the system, so it outlives a holder that is killed,
# as when debugging is switched off. Each holder therefore leaves a record, RECORD.BOOT_ID.PID.
# Whoever succeeds in removing a dead holder's record releases its reference.
RELEASE_ABANDONED = """
wakelock() { cmd power set-wakelock $1 PARTIAL_WAKE_LOCK </dev/null >/dev/null 2>&1; }
record=/data/local/tmp/.vlmhost-wakelock
read boot </proc/sys/kernel/random/boot_id
for file in $record.*; do
    test -e "$file" || continue
    case $file in
    $record.$boot.*) test -d "/proc/${file##*.}" || { rm "$file" && wakelock release; };;
    *) rm "$file";;
    esac
done </dev/null 2>/dev/null
"""

# adbd sends SIGHUP when the connection closes, which must not skip the release.
_HOLD_LOCK = f"""
trap '' HUP
{RELEASE_ABANDONED}
if wakelock acquire; then
    touch $record.$boot.$$
    while read -t {_LEASE} renewal; do :; done
    rm -f $record.$boot.$$
    wakelock release
    exit
fi
trap - HUP
"""

# After each look at the screen it prints "on" or "off", and after a key that failed, the reason.
# The looks follow our renewals, since a packet rouses a suspended phone and a timer does not.
# Woken within its delay, a phone would never lock, so an unlocked one is given that time.
_WAKE_SCREEN = f"""
command -v input >/dev/null || exit
delay=$(settings get secure lock_screen_lock_after_timeout </dev/null 2>/dev/null)
case $delay in ''|*[!0-9]*) delay={_LOCK_DELAY_MS};; esac
patience=$((delay / {int(1000 * _RENEWAL_INTERVAL)} + 1))
dark=0
while read -t {_LEASE} renewal; do
    state=$(dumpsys deviceidle </dev/null)
    case $state in *mScreenOn=false*) echo off;; *) echo on; dark=0; continue;; esac
    case $state in *mScreenLocked=true*) ;; *) ((++dark > patience)) || continue;; esac
    input keyevent KEYCODE_WAKEUP </dev/null 2>&1 | grep -m 1 Exception:
done
"""


class WakeLock:
    def __init__(self, start_shell: Callable[[str], Process], *, is_wireless: bool) -> None:
        """A cable keeps a phone from suspending, so its screen is left alone."""
        self._start_shell = start_shell
        self._script = _HOLD_LOCK + (_WAKE_SCREEN if is_wireless else "")
        self._holder: Process | None = None
        self._renewed = 0.0
        self._is_screen_off = False
        self._refusal = ""

    def renew(self) -> None:
        """Take the lock, or keep it for another lease. Cheap enough to call at every poll."""
        now = time.monotonic()
        if self._holder is None or now - self._renewed > _LEASE / 2:
            self.release()  # its lease has run out, or could before a renewal arrives
            self._holder = self._start_shell(self._script)
        elif now - self._renewed < _RENEWAL_INTERVAL:
            return
        self._holder.write(b"\n")
        self._renewed = now
        self._exchange()

    def release(self) -> None:
        if self._holder is not None:
            self._holder.close()
            self._holder = None

    def why_asleep(self) -> str | None:
        """A cause and a remedy, if the phone was last seen about to suspend."""
        self._exchange()
        if not self._is_screen_off:
            return None
        if self._refusal:
            return (
                f"Its screen was off and it refused to be woken ({self._refusal[:200]}), so it has "
                "probably gone to sleep. Use a cable, keep its screen on, or switch on "
                '"USB debugging (Security settings)" if its developer options have that'
            )
        return (
            "Its screen was off, so it has probably gone to sleep. "
            "Use a cable, or keep its screen on"
        )

    def _exchange(self) -> None:
        """Send what is queued for the holder, and take in what it has printed."""
        with suppress(DeviceLostError):  # the work's own connection will tell
            printed = self._holder.read(0).stdout if self._holder else b""
            for line in printed.decode(errors="replace").splitlines():
                if line in ("on", "off"):
                    self._is_screen_off = line == "off"
                else:
                    self._refusal = line
