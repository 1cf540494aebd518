"""The compiler for each target, and how to call it."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from vlmhost.base import cache
from vlmhost.base.errors import BuildError
from vlmhost.build import ndk

_MACHINES = {"arm64": "aarch64", "amd64": "x86_64"}

# Zig's host runner asks for no newer glibc than this, which is that of Debian 10 and RHEL 8.
_GLIBC = (2, 28)

# Newer phones have 16 KB pages, and refuse a program that is aligned for less.
_PAGE_SIZE = "-Wl,-z,max-page-size=16384"

# Each would put this computer's headers or libraries into a build for another system.
_HOST_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "ZIG_LIBC")

ZIG_ARM_BASE = "-mcpu=generic+v8_2a"  # its spelling of -march=armv8.2-a


@dataclass(frozen=True)
class Toolchain:
    target: str
    machine: str  # x86_64 or aarch64, for the vector kernels
    system: str  # linux (Android too), macos or windows, for the system calls
    compiler: tuple[str, ...]  # how every command begins
    is_zig: bool
    link_flags: tuple[str, ...] = ()
    files: dict[str, str] = field(default_factory=dict)  # written where the commands run
    variables: dict[str, str] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()  # a change in one, as in the compiler, calls for a new build

    @property
    def name(self) -> str:
        return "Zig" if self.is_zig else self.compiler[0]

    @property
    def conditions(self) -> set[str]:
        """Those of sources.txt that hold. A static program cannot load a Vulkan driver."""
        kind = self.target.partition("-")[0]
        vulkan = "no-vulkan" if kind == "static" else "vulkan"
        family = "windows" if self.system == "windows" else "posix"
        return {kind, self.machine, self.system, family, vulkan}

    @property
    def program_suffix(self) -> str:
        return ".exe" if self.system == "windows" else ""

    def library_name(self, stem: str) -> str:
        names = {"windows": f"{stem}.dll", "macos": f"lib{stem}.dylib", "linux": f"lib{stem}.so"}
        return names[self.system]

    def library_flags(self, name: str, exports: str) -> list[str]:
        """To link a shared library, with a version script where the system has those."""
        own = {
            "windows": [],
            "macos": [f"-Wl,-install_name,@rpath/{name}"],
            "linux": [f"-Wl,-soname,{name}", f"-Wl,--version-script={exports}", "-s"],
        }
        return ["-shared", *own[self.system]]

    def spell(self, flag: str) -> str:
        """A flag of sources.txt, as this compiler takes it."""
        return flag.replace("-march=armv8.2-a", ZIG_ARM_BASE) if self.is_zig else flag

    def environment(self) -> dict[str, str]:
        if not self.is_zig:
            return dict(os.environ)
        # Zig compiles its C and C++ libraries on first use, and keeps them and our objects here.
        folder = os.environ.get("ZIG_GLOBAL_CACHE_DIR") or str(cache.directory() / "zig")
        inherited = {name: value for name, value in os.environ.items() if name not in _HOST_PATHS}
        caches = {"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}
        return inherited | caches | self.variables


def for_target(target: str) -> list[Toolchain]:
    """The toolchains to try, best first."""
    kind, _, architecture = target.partition("-")
    if kind == "host" and sys.platform == "win32":
        # Only Zig: MSVC lacks the kernels' vector extensions, and GCC misaligns AVX's stack slots.
        return [zig_for("windows", _host_machine())]
    if kind == "host":
        return [_with_users_flags(toolchain) for toolchain in _host()]
    machine = _MACHINES.get(architecture, architecture)
    if kind == "android":
        return [_android(target, machine)]
    return [_zig(target, machine, "linux-musl", "-static", _PAGE_SIZE)]


def zig_for(system: str, machine: str) -> Toolchain:
    """What builds the `host` runner on macos or windows. It works on any other system too."""
    return _zig("host", machine, "windows-gnu" if system == "windows" else system)


def host_glibc() -> tuple[int, ...]:
    """This computer's version of it. Empty on musl and outside Linux."""
    name, version = platform.libc_ver()
    return tuple(map(int, version.split(".")[:2])) if name == "glibc" else ()


def _host_machine() -> str:
    machine = platform.machine().lower()
    return _MACHINES.get(machine, machine)


def _host() -> list[Toolchain]:
    """The system's compiler comes first: Zig has to compile its C++ library before it can link."""
    machine = _host_machine()
    named = _words_of("CXX")
    if named == ["zig"]:
        return [_zig_for_host(machine)]
    if named:
        if (compiler := shutil.which(named[0])) is None:
            raise BuildError(
                f"CXX names {named[0]}, which was not found. "
                "Correct it, or unset it: vlmhost brings a C++ compiler of its own."
            )
        return [_system(machine, compiler, *named[1:])]
    compiler = _find_system_compiler()
    return [*([_system(machine, compiler)] if compiler else []), _zig_for_host(machine)]


def _find_system_compiler() -> str | None:
    # Without the developer tools, macOS has a c++ that only opens a dialog to install them.
    if sys.platform == "darwin":
        tools = subprocess.run(["/usr/bin/xcode-select", "-p"], capture_output=True, check=False)
        if tools.returncode != 0:
            return None
    return next(filter(None, map(shutil.which, ("c++", "g++", "clang++"))), None)


def _system(machine: str, compiler: str, *arguments: str) -> Toolchain:
    return Toolchain(
        "host",
        machine,
        "macos" if sys.platform == "darwin" else "linux",
        (str(Path(compiler).absolute()), *arguments, "-O3", "-pthread"),
        is_zig=False,
        link_flags=("-ldl", _PAGE_SIZE) if sys.platform == "linux" else (),
    )


def _zig_for_host(machine: str) -> Toolchain:
    """The target is spelt out, or Zig would ask for a system compiler and tune for this CPU."""
    if sys.platform == "darwin":
        return zig_for("macos", machine)
    if glibc := host_glibc():
        major, minor = min(glibc, _GLIBC)
        return _zig("host", machine, f"linux-gnu.{major}.{minor}", _PAGE_SIZE)
    return _zig("host", machine, "linux-musl", "-dynamic", _PAGE_SIZE)


def _android(target: str, machine: str) -> Toolchain:
    sysroot = ndk.find_sysroot()
    if sysroot is None:
        raise BuildError(f"No Android NDK was found. To get one, {ndk.remedy(target)}.")
    libraries = ndk.library_folder(sysroot, machine)
    libc = {
        "include_dir": sysroot / "usr/include",
        "sys_include_dir": sysroot / f"usr/include/{machine}-linux-android",
        "crt_dir": libraries,
        "msvc_lib_dir": "",
        "kernel32_lib_dir": "",
        "gcc_dir": "",
    }
    return replace(
        _zig(target, machine, f"linux-android.{ndk.API}", f"-L{libraries}", _PAGE_SIZE),
        files={"libc.txt": "".join(f"{key}={value}\n" for key, value in libc.items())},
        variables={"ZIG_LIBC": "libc.txt"},
        inputs=(libraries / "libc.so",),
    )


def _zig(target: str, machine: str, system_and_abi: str, *link_flags: str) -> Toolchain:
    package = find_spec("ziglang")
    if package is None or package.origin is None:
        raise BuildError("The Python package ziglang is missing. Install vlmhost again.")
    zig = Path(package.origin).with_name("zig.exe" if sys.platform == "win32" else "zig")
    # Zig compiles its C++ library again for each combination of the target, -O and -s.
    compiler = (str(zig), "c++", "-target", f"{machine}-{system_and_abi}", "-O3", "-s")
    system = system_and_abi.partition("-")[0]
    return Toolchain(target, machine, system, compiler, is_zig=True, link_flags=link_flags)


def _with_users_flags(toolchain: Toolchain) -> Toolchain:
    return replace(
        toolchain,
        compiler=(*toolchain.compiler, *_words_of("CXXFLAGS")),
        link_flags=(*toolchain.link_flags, *_words_of("LDFLAGS")),
    )


def _words_of(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"{variable} cannot be read: {error}. Correct or unset it.") from error
