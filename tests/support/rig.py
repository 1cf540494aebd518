"""Drives tests/rigs/adb-devices."""

import itertools
import platform
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support import running
from tests.support.running import ROOT, WORK, Finished, eventually

# Android's `cmd`, which knows only the reference-counted wake lock, and logs its use.
_CMD = """
case "$*" in
"power set-wakelock acquire PARTIAL_WAKE_LOCK") echo 1 >>/etc/wakelock;;
"power set-wakelock release PARTIAL_WAKE_LOCK") echo -1 >>/etc/wakelock;;
*) echo "Unknown command: $2"; exit 255;;
esac"""


class Rig:
    def __init__(self):
        self._work = WORK / "adb-rig"
        self._shell = subprocess.Popen(
            [ROOT / "tests/rigs/adb-devices", self._work],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._ports = itertools.count(6001)  # adb takes 5555 to 5585 for emulators
        self.prefix = [
            "nsenter",
            f"--target={self._shell.pid}",
            "--user",
            "--net",
            "--preserve-credentials",
        ]
        self.phones = []
        self.is_arm64 = platform.machine() == "aarch64"
        self.control("server 5037")
        self.control("server 5038")

    def close(self):
        self._shell.communicate()

    def control(self, line):
        print(line, file=self._shell.stdin, flush=True)
        assert self._shell.stdout.readline() == "0\n", f"the rig could not `{line}`"

    def start(self, *arguments, **options):
        return running.start(*arguments, prefix=self.prefix, **options)

    def vlmhost(self, *arguments, stdin=b"", **options):
        return Finished(self.start(*arguments, **options), stdin)

    def adb(self, *arguments, stdin=b""):
        return self.vlmhost(*arguments, stdin=stdin, program=["adb"])

    def states(self):
        lines = self.adb("devices").stdout.splitlines()
        return dict(line.split("\t") for line in lines if "\t" in line)

    def second_server(self, *arguments):
        return self.adb("-P", 5038, *arguments)

    def add(self, size="64m", *, connect=True, android=None, cpu=None, serial_number=None):
        """`android` is the ABI to report; such a device also gets a getprop and a dumpsys.

        One with a `serial_number` reports only that, and so runs this computer's runner.
        """
        port = next(self._ports)
        self.control(f"create {port} {size}")
        root = Path(f"/proc/{self._shell.pid}/root{self._work.resolve()}/run/{port}")
        phone = Phone(self, port, root, f"QEMU_CPU={cpu}" if cpu else "")
        if serial_number:
            phone.impersonate({"ro.serialno": serial_number}, "")
        elif android:
            properties = {
                "ro.product.cpu.abi": android,
                "ro.product.model": "Test Phone 1",
                "ro.build.version.sdk": 34,
            }
            phone.impersonate(properties, "GLES: Test Vendor, Test GPU (TM) 1, OpenGL ES 3.2")
        self.phones.append(phone)
        phone.plug(connect=connect)
        return phone

    def reset(self):
        self.adb("disconnect")
        self.second_server("disconnect")
        while self.phones:
            self.control(f"destroy {self.phones.pop().port}")
        eventually(lambda: "\t" not in self.adb("devices").stdout)


class Phone:
    def __init__(self, rig, port, root, environment):
        self.rig, self.port, self.root, self._environment = rig, port, root, environment
        self.serial = f"127.0.0.1:{port}"
        self.tmp = root / "data/local/tmp"
        self.ddir = self.tmp / "vknn"

    def control(self, action, argument=""):
        self.rig.control(f"{action} {self.port} {argument}")

    def plug(self, *, connect=True):
        self.control("plug", self._environment)
        if connect:
            self.rig.adb("connect", self.serial)
            eventually(lambda: self.state == "device")

    def connect_again(self):
        """Returns a second wireless name for it."""
        name = f"127.0.0.2:{self.port}"
        self.rig.adb("connect", name)
        eventually(lambda: self.rig.states().get(name) == "device")
        return name

    @contextmanager
    def cable(self):
        """Yields a name for it that is not wireless: an emulator's, through a relay."""
        with self.slow_link(1_000_000_000) as relay:
            name = f"emulator-{self.port}"
            self.rig.adb("connect", f"emu:{self.port},{relay.partition(':')[2]}")
            eventually(lambda: self.rig.states().get(name) == "device")
            yield name
        eventually(lambda: name not in self.rig.states())

    @property
    def state(self):
        return self.rig.states().get(self.serial)

    def shell(self, script):
        return self.rig.adb("-s", self.serial, "shell", script)

    def install(self, name, script):
        path = self.root / "system/bin" / name
        path.unlink(missing_ok=True)
        path.write_text(f"#!/system/bin/sh\n{script}\n")
        path.chmod(0o755)

    def support_wake_locks(self):
        (self.root / "etc/wakelock").touch()
        self.install("cmd", _CMD)

    def support_wake_key(self, *, refusal=None):
        """As Android 9 to 15, with a screen that is on. /etc/calls logs each look and key."""
        self.set_screen(on=True, locked=False)
        (self.root / "etc/calls").touch()
        self.install("cmd", 'echo "Unknown command: $2"; exit 255')
        self.install("dumpsys", 'test "$1" = deviceidle && tee -a /etc/calls </etc/screen')
        wake = "sed -i s/On=false/On=true/ /etc/screen"
        effect = f"echo '{refusal}' >&2; exit 255" if refusal else wake
        self.install("input", f'echo "$*" >>/etc/calls; {effect}')

    def set_screen(self, *, on, locked):
        new = self.root / "etc/screen.new"
        new.write_text(f"  mScreenOn={str(on).lower()}\n  mScreenLocked={str(locked).lower()}\n")
        new.replace(self.root / "etc/screen")

    def wake_locks(self):
        """How many references to the wake lock are held."""
        return sum(map(int, (self.root / "etc/wakelock").read_text().split()))

    @contextmanager
    def slow_link(self, bytes_per_second):
        """Yields another serial for this device, whose link is that slow."""
        relay = [sys.executable, ROOT / "tests/support/slow_link.py"]
        with self.rig.start(self.port, bytes_per_second, program=relay) as process:
            try:
                yield process.stdout.readline().decode().strip()
            finally:
                process.kill()

    def impersonate(self, properties, surface_flinger):
        """Answer getprop and `dumpsys SurfaceFlinger` as a particular phone does."""
        cases = "".join(f"{name}) echo '{value}';; " for name, value in properties.items())
        self.install("getprop", f"case $1 in {cases}*) echo;; esac")
        self.install("dumpsys", f"echo '{surface_flinger}'")

    def files(self):
        return sorted(
            str(path.relative_to(self.tmp)) for path in self.tmp.rglob("*") if path.is_file()
        )

    def runners(self):
        """Their ids inside the rig."""
        return self.shell("pgrep -f '^[^ ]*(qemu.*)?/vknn_vlm .*--precision'").stdout.split()
