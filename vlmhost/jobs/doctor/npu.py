"""Whether a phone's NPU could take the vision tower, and what it still needs for that."""

from collections.abc import Iterator
from importlib.util import find_spec

from vlmhost.accelerators import android
from vlmhost.accelerators.chips import Chip, recognise
from vlmhost.accelerators.choice import android_modules
from vlmhost.base.extras import how_to_install
from vlmhost.base.progress import Reporter
from vlmhost.jobs.doctor.check import Check

_INSTEAD = "so the vision tower uses the GPU or CPU"


def of_phone(name: str, soc: str | None, *, android_build: bool) -> Iterator[Check]:
    """Asks nothing, and downloads nothing."""
    chip = recognise(soc)
    if chip is None:
        chip_name = soc or "this phone's chip"
        yield Check(name, "ok", f"vlmhost can use no NPU of {chip_name}, {_INSTEAD}")
        return
    npu = f"the NPU of {soc} (Hexagon v{chip.hexagon})"
    if not chip.is_usable:
        yield Check(name, "ok", f"{npu} is too old, {_INSTEAD}")
    elif obstacles := dict(_obstacles(chip, android_build)):
        detail = f"{npu} is not used: {'; '.join(obstacles)}"
        yield Check(name, "warn", detail, ". ".join(obstacles.values()))
    elif android.is_present(chip):
        yield Check(name, "ok", f"{npu} has its libraries")
    else:
        yield Check(name, "ok", f"{npu} gets its libraries when a question first needs them")


def _obstacles(chip: Chip, android_build: bool) -> Iterator[tuple[str, str]]:
    """Each with its remedy."""
    if not all(map(find_spec, android_modules(chip))):
        yield "the qnn extra is not installed", how_to_install("qnn")
    if not android_build:
        yield (
            "the static runner cannot load libraries",
            "For the Android runner, run `vlmhost build --target android-arm64`",
        )
    try:
        android.check(chip, Reporter())
    except android.Unavailable as absence:
        yield absence.cause, absence.remedy
