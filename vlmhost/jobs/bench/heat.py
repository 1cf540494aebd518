"""How hot a device is, and waiting for it to cool."""

import time
from contextlib import suppress
from pathlib import Path

from vlmhost.adb import sensors
from vlmhost.adb.device import AdbDevice
from vlmhost.adb.sensors import Sensors
from vlmhost.base.progress import Reporter
from vlmhost.device import Device

# The first that a device has stands for its temperature. Android throttles by the skin's.
THERMOMETERS = {"skin_c": "skin", "battery_c": "battery", "cpu_c": "processor"}

_THERMAL_ZONES = Path("/sys/class/thermal")
_COOL_ENOUGH = 1.0  # °C above where it began
_POLL = 5  # seconds


def read(device: Device) -> Sensors:
    if isinstance(device, AdbDevice):
        return sensors.read(device.link)
    return Sensors(cpu_c=hottest_zone(_THERMAL_ZONES))


def hottest_zone(folder: Path) -> float | None:
    """Of Linux's thermal zones, which count in thousandths of a degree."""
    values = []
    for file in folder.glob("thermal_zone*/temp"):
        with suppress(OSError, ValueError):  # a sensor whose device is asleep
            values.append(int(file.read_text()) / 1000)
    return max((value for value in values if 0 < value < 150), default=None)


def cool_down(device: Device, start: Sensors, longest: float, reporter: Reporter) -> None:
    """Wait until it is nearly as cool as at the `start`, for at most `longest` seconds."""
    name = next((name for name in THERMOMETERS if getattr(start, name) is not None), None)
    if name is None:
        return
    wanted, deadline = getattr(start, name) + _COOL_ENOUGH, time.monotonic() + longest
    with reporter.task(f"Cooling to {wanted:.1f} °C"):
        while (now := getattr(read(device), name) or 0) > wanted:
            if (left := deadline - time.monotonic()) <= 0:
                reporter.warn(f"{device.name} is still at {now:.1f} °C, which may slow this run.")
                return
            if isinstance(device, AdbDevice):  # or else it would suspend, and drop a wireless link
                device.link.run(f"sleep {min(_POLL, left):.2f}", keep_awake=True)
            else:
                time.sleep(min(_POLL, left))
