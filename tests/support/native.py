"""Builds tests/native in each of the ways that we check the C++."""

import functools
import os
import subprocess
import sysconfig
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from tests.support.running import ROOT, WORK
from vlmhost.base.progress import Reporter
from vlmhost.build import toolchains
from vlmhost.build.builder import Build

_SANITIZE = "-O1 -g1 -DVKNN_UNROLL= -fsanitize=address,undefined -fno-sanitize-recover=all"
WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror")
_OWN_FLAGS = {"CMAKE_BUILD_TYPE": "None"}
_CPU_ONLY = {"VKNN_VULKAN": "OFF", "VKNN_EMULATE_AVX512": "OFF"}

VALIDATION = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
}


def tool(name):
    """The program from the Python package of that name, whose folder need not be on PATH."""
    return Path(sysconfig.get_path("scripts"), name)


def _zig_options(target):
    """With vlmhost's own flags in every call, CMake's probes too, Zig reuses its C++ library."""
    (chain,) = toolchains.for_target(target)
    os.environ.update(chain.environment())
    return {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": chain.machine,
        "CMAKE_CXX_COMPILER": ";".join(chain.compiler),
        "CMAKE_EXE_LINKER_FLAGS": " ".join(chain.link_flags),
        "CMAKE_LINK_DEPENDS_USE_LINKER": "OFF",  # Zig's linker lacks that option
        "VKNN_ARM_BASE": toolchains.ZIG_ARM_BASE,
    }


def _options(variant):
    if variant == "arm64":  # clang and libc++, as on Android
        return _zig_options("static-arm64") | _CPU_ONLY
    clang = {"CMAKE_CXX_COMPILER": "clang++"}
    return {
        "release": {"CMAKE_CXX_COMPILER": "g++"},
        "sanitized": clang | _OWN_FLAGS | {"CMAKE_CXX_FLAGS": _SANITIZE, "VKNN_VULKAN": "ON"},
        "fuzz": clang
        | _OWN_FLAGS
        | _CPU_ONLY
        | {"CMAKE_CXX_FLAGS": f"{_SANITIZE} -fsanitize=fuzzer-no-link", "VKNN_FUZZ": "ON"},
    }[variant]


def run(command, **environment):
    """Returns all that it printed."""
    done = subprocess.run(
        command,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def locked(folder):
    """Tests run in several processes, which share what they build."""
    return FileLock(f"{folder}.lock")


@functools.cache
def build(variant) -> Path:
    """Warnings are errors in all of them."""
    folder = WORK / f"native-{variant}"
    options = {"CMAKE_BUILD_TYPE": "Release", "CMAKE_MAKE_PROGRAM": tool("ninja")}
    definitions = [f"-D{name}={value}" for name, value in (options | _options(variant)).items()]
    with locked(folder):
        run([tool("cmake"), "-S", ROOT / "tests/native", "-B", folder, "-GNinja", *definitions])
        run([tool("cmake"), "--build", folder])
    return folder


def build_strictly(chain) -> Path:
    """The runner as vlmhost builds it with that toolchain, but with warnings as errors."""
    strict = replace(chain, compiler=(*chain.compiler, *WARNINGS))
    return Build(strict, Reporter()).runner()


def qemu_with_sme2():
    """Debian's is too old for that."""
    folder = WORK / "qemu"
    with locked(folder):
        run([ROOT / "scripts/conda-env", folder, "qemu-execve-aarch64=10.2.2"])
    return folder / "bin/qemu-execve-aarch64"


def assert_valid(output):
    assert "Validation" not in output, output[-6000:]


def lavapipe():
    """To preload, so that the driver stays loaded and a leak in it can be told from one of ours."""
    return str(next(Path("/usr/lib").glob("*/libvulkan_lvp.so")))


def tidy(folder, file, nodes=225_000):
    """The static analyser leaves a function after that many steps. The default is its own."""
    budget = ["-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={nodes}"]
    done = subprocess.run(
        [tool("clang-tidy"), "--quiet", "-p", folder, file, *(f"--extra-arg={w}" for w in budget)],
        capture_output=True,
        text=True,
        check=False,
    )
    return done.stdout + done.stderr if done.returncode else ""
