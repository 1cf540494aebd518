"""The runner compiles and links for macOS and Windows, with warnings as errors."""

import re
from dataclasses import replace

import pytest

from tests.support import native
from vlmhost.base.progress import Reporter
from vlmhost.build import toolchains
from vlmhost.build.builder import Build

# A mangled name that is not in our namespace, or one of the C++ runtime's.
_OF_THE_CXX_LIBRARY = re.compile(r"__Z(?!.*vknn)|___(cxa_|gxx_|dynamic_cast)")


@pytest.mark.slow
def test_for_macos_all_but_the_cxx_library():
    """Optimising, and compiling Zig's C++ library, would take several times as long."""
    chain = toolchains.zig_for("macos", "aarch64")
    quick = replace(
        chain,
        compiler=(*chain.compiler, "-Xclang", "-O0"),
        link_flags=("-nostdlib++", "-Wl,-undefined,dynamic_lookup"),
    )
    listing = native.run(["llvm-nm", "-m", "-u", native.build_strictly(quick)])
    assert "_sysctlbyname (from libSystem)" in listing
    left_open = re.findall(r"external (\S+)$", listing, re.MULTILINE)
    assert "___cxa_throw" in left_open
    assert [name for name in left_open if not _OF_THE_CXX_LIBRARY.match(name)] == []


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("system", "machine", "kind"),
    [
        ("macos", "aarch64", "Mach-O arm64"),
        ("windows", "x86_64", "COFF-x86-64"),
        ("windows", "aarch64", "COFF-ARM64"),
    ],
)
def test_as_a_user_builds_it(system, machine, kind):
    runner = native.build_strictly(toolchains.zig_for(system, machine))
    assert f"Format: {kind}" in native.run(["llvm-readobj", runner])


@pytest.mark.parametrize(("named", "machine"), [("AMD64", "x86_64"), ("ARM64", "aarch64")])
def test_only_zig_builds_on_windows(monkeypatch, named, machine):
    with monkeypatch.context() as patch:
        patch.setenv("CXX", "cl.exe")
        patch.setenv("CXXFLAGS", "/MD")
        patch.setattr("sys.platform", "win32")
        patch.setattr("platform.machine", lambda: named)
        (chain,) = toolchains.for_target("host")
    assert chain.compiler[0].endswith("zig.exe")
    assert chain.compiler[1:] == ("c++", "-target", f"{machine}-windows-gnu", "-O3", "-s")


def test_only_the_windows_runner_is_named_exe():
    chains = [toolchains.zig_for("windows", "x86_64"), *toolchains.for_target("static-arm64")]
    assert [Build(chain, Reporter()).path.name for chain in chains] == ["vknn_vlm.exe", "vknn_vlm"]
