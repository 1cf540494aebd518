"""Whether the runner can be built, for this computer and for a phone."""

import subprocess
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from vlmhost.build import ndk, toolchains
from vlmhost.jobs.doctor.check import Check, guarded


def for_this_computer() -> Iterator[Check]:
    yield from guarded("build tools", _build_tools)
    yield from guarded("compiler", _compiler)


def for_android() -> Iterator[Check]:
    yield from guarded("ndk", _ndk)


def _build_tools() -> Iterator[Check]:
    toolchains.for_target("static-arm64")
    yield Check("build tools", "ok", f"Zig {version('ziglang')}")


def _compiler() -> Iterator[Check]:
    first, *others = toolchains.for_target("host")
    if first.is_zig or _builds_cxx17(first):
        yield Check("compiler", "ok", first.name)
    elif others:
        yield Check("compiler", "ok", f"Zig, since {first.name} cannot build a C++17 program")
    else:
        remedy = "Correct CXX, or unset it: vlmhost brings a compiler of its own"
        yield Check("compiler", "fail", f"{first.name} cannot build a C++17 program", remedy)
    yield Check("vulkan", "ok", "the runner is built with its Vulkan backend")


def _builds_cxx17(toolchain: toolchains.Toolchain) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.cpp").write_text(
            "#include <variant>\nint main() { return std::variant<int>().index(); }\n"
        )
        command = [*toolchain.compiler, "-std=c++17", "probe.cpp", *toolchain.link_flags]
        try:
            subprocess.run(command, cwd=folder, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            return False
    return True


def _ndk() -> Iterator[Check]:
    if sysroot := ndk.find_sysroot():
        yield Check("ndk", "ok", str(sysroot))
    elif ndk.CONSENT.given():
        yield Check("ndk", "ok", "it will be downloaded when a phone needs it")
    else:
        remedy = f"For the GPU, {ndk.remedy('android-arm64')}"
        yield Check("ndk", "warn", "a phone's runner will be CPU-only", remedy)
