"""Whether a model fits in a device's memory.

MemAvailable says little on Android, which fills the memory with cached apps (a 16 GB Pixel shows
0.5 to 1.5 GB) and closes them for a process that adbd started. So we judge by MemTotal.
"""

import os
from dataclasses import dataclass

from vlmhost.adb.facts import Facts
from vlmhost.base.formatting import format_size
from vlmhost.models.sizes import Footprint, alias_footprint, smaller_model

OVERRIDE = "VLMHOST_NO_MEMORY_CHECK"

# Estimates of what Android leaves: cached apps give way to the first share unnoticed, and beyond
# the second, the system's own services are short of memory.
_BUDGET_SHARE = 0.5
_LARGEST_SHARE = 0.75

_CONTEXT_STEP = 512


@dataclass(frozen=True)
class Shortage:
    fatal: bool  # otherwise it deserves only a warning
    cause: str
    remedy: str


def is_checked() -> bool:
    return os.environ.get(OVERRIDE, "") in ("", "0")


def budget(device: Facts) -> int:
    """The bytes that a runner can take unnoticed. 0 if the device does not say."""
    share = int(_BUDGET_SHARE * (device.memory_total or 0)) if device.android else 0
    return max(device.memory_available or 0, share)


def shortage(device: Facts, need: Footprint) -> Shortage | None:
    """None if the model fits with ease, or if the device does not say how much memory it has."""
    if (total := device.memory_total) is None:
        return None
    available = device.memory_available or 0
    if need.total <= budget(device):
        return None

    needs = (
        f"the model needs {format_size(need.total)}, with {format_size(need.kv_cache)} "
        f"of KV cache for a context of {need.context}"
    )
    if need.total > (limit := int(_LARGEST_SHARE * total)):
        cause = f"{needs}, and can count on {format_size(limit)} of {format_size(total)}"
        return Shortage(True, cause, _remedy(need, limit) or "Use a device with more memory")
    cause = f"{needs}, and {format_size(available)} of {format_size(total)} is available"
    return Shortage(False, cause, _remedy(need, budget(device)) or "Close other apps")


def _remedy(need: Footprint, room: int) -> str | None:
    context = need.largest_context(room) // _CONTEXT_STEP * _CONTEXT_STEP
    choices = [
        f"--context {context}" if context else None,
        smaller_model(room, need.total, lambda *model: alias_footprint(*model).total),
    ]
    return f"Use {', or '.join(filter(None, choices))}" if any(choices) else None
