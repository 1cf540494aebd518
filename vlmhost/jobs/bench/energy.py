"""The energy of an answer, from the fall of a battery's charge counter.

A counter moves in steps: of a mAh, of a percent, or once a minute. Its value is current only when
it has just changed, so all is counted from its first change to its last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from vlmhost.adb.sensors import Sensors

_MIN_STEPS = 3
_MIN_ANSWERS = 10  # a change is seen up to one answer late
_MILLIVOLTS = (2500, 10_000)  # one cell, or two in series
_WATTS = (0.1, 50)  # a counter in mAh gives a thousandth of the truth, which is below this
_JOULES_PER_UAH_MV = 3600e-9


class UntrustedError(Exception):
    """Says why the counters give no figure."""


@dataclass(frozen=True)
class Energy:
    joules: float
    seconds: float
    answers: int
    steps: int


def why_unusable(sensors: Sensors) -> str | None:
    """Why this reading cannot be a part of a measurement."""
    if sensors.plugged is None:
        return "the device reports no battery"
    if sensors.frozen:
        return "the battery's state is faked. Run `adb shell dumpsys battery reset`"
    if sensors.plugged:
        return "the phone is on a charger. Unplug it, and connect over Wi-Fi"
    if (sensors.charge_uah or 0) <= 0:
        return "the phone reports no charge counter"
    if not _MILLIVOLTS[0] <= (sensors.voltage_mv or 0) <= _MILLIVOLTS[1]:
        return f"the phone reports an impossible voltage ({sensors.voltage_mv} mV)"
    return None


def measure(times: Sequence[float], readings: Sequence[Sensors]) -> Energy:
    """From a reading after each answer, and its time in seconds."""
    if problem := next(filter(None, map(why_unusable, readings)), None):
        raise UntrustedError(problem)
    charges = [each.charge_uah or 0 for each in readings]
    if any(later > earlier for earlier, later in pairwise(charges)):
        raise UntrustedError("the charge counter rose: the phone charged, or its gauge was reset")
    changes = [at for at in range(1, len(charges)) if charges[at] != charges[at - 1]]
    if len(changes) <= _MIN_STEPS or changes[-1] - changes[0] < _MIN_ANSWERS:
        raise UntrustedError(
            f"the charge counter must change {_MIN_STEPS + 1} times over {_MIN_ANSWERS} "
            f"answers or more, and had {len(changes)} changes in {len(readings)}. Sustain it longer"
        )
    joules = 0.0
    for start, end in pairwise(changes):
        voltages = [each.voltage_mv or 0 for each in readings[start : end + 1]]
        mean_voltage = sum(voltages) / len(voltages)
        joules += (charges[start] - charges[end]) * mean_voltage * _JOULES_PER_UAH_MV
    seconds = times[changes[-1]] - times[changes[0]]
    if not _WATTS[0] <= joules / seconds <= _WATTS[1]:
        raise UntrustedError(
            f"the charge counter gives {joules / seconds:.2g} W, so it does not count in µAh"
        )
    return Energy(joules, seconds, changes[-1] - changes[0], len(changes) - 1)
