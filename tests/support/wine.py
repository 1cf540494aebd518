"""Drives tests/rigs/windows."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support import running
from tests.support.running import ROOT, WORK, Finished
from vlmhost.base.progress import Reporter
from vlmhost.build import toolchains
from vlmhost.build.builder import Build

FOLDER = WORK / "windows"
DRIVE_C = FOLDER / "prefix/drive_c"
_RIG = [ROOT / "tests/rigs/windows", FOLDER]

# What the Python for Windows would build for a target, and where it would put that.
_PLANNED_BUILD = """
import json, sys
from vlmhost.base.progress import Reporter
from vlmhost.build import builder, toolchains
(chain,) = toolchains.for_target(sys.argv[1])
build = builder.Build(chain, Reporter())
print(json.dumps([build.id, build.path.name, chain.compiler[1:], chain.link_flags]))
"""


def windows_path(path):
    return "Z:" + str(Path(path).resolve()).replace("/", "\\")


@contextmanager
def booted(prefix=()):
    """Only one can run at a time. `prefix` enters the namespaces that it is to have."""
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    subprocess.run([*_RIG, "--stop"], check=True, **quiet)  # and install, with the network
    subprocess.run([*prefix, *_RIG, "--start"], check=True, **quiet)
    try:
        yield Wine(prefix)
    finally:
        subprocess.run([*prefix, *_RIG, "--stop"], check=True, **quiet)


class Wine:
    def __init__(self, prefix):
        self._prefix = [*prefix, *_RIG]

    def run(self, program, *arguments, stdin=b"", env=None, cwd=DRIVE_C, timeout=900):
        """A Path among the arguments is given as Windows names it."""
        words = [windows_path(each) if isinstance(each, Path) else each for each in arguments]
        env = {"PYTHONPATH": "", "VLMHOST_CACHE": windows_path(WORK / "cache"), **(env or {})}
        process = running.start(*words, prefix=self._prefix, program=[program], env=env, cwd=cwd)
        return Finished(process, stdin, timeout)

    def python(self, *arguments, **options):
        return self.run(r"C:\venv\Scripts\python.exe", *arguments, **options)

    def vlmhost(self, *arguments, **options):
        return self.run(r"C:\venv\Scripts\vlmhost.exe", *arguments, **options)

    def install(self, folder):
        """Make our wheel in that folder, and install it. The venv is kept between runs."""
        build = [sys.executable, "-m", "build"]
        running.vlmhost("--wheel", "--outdir", folder, ROOT, program=build).ok()
        (wheel,) = folder.glob("*.whl")
        if not (DRIVE_C / "venv/Scripts/pip.exe").exists():
            self.run(r"C:\Python\python.exe", "-m", "venv", r"C:\venv").ok()
        self.python("-m", "pip", "uninstall", "--yes", "vlmhost").ok()
        wanted = [f"{windows_path(wheel)}[serve]", "pytest"]
        self.python("-m", "pip", "install", "--no-compile", *wanted, timeout=3600).ok()

    def cross_build(self, target):
        """Zig for Windows needs a kind of file lock that wine lacks. So Zig for Linux builds the
        runner with the same flags, and it is put where the installed vlmhost looks for it."""
        planned = self.python("-c", _PLANNED_BUILD, target).ok().stdout
        build_id, name, flags, link_flags = json.loads(planned)
        if target == "host":
            chain = toolchains.zig_for("windows", "x86_64")
        else:
            (chain,) = toolchains.for_target(target)
        assert (list(chain.compiler[1:]), list(chain.link_flags)) == (flags, link_flags)
        build = Build(chain, Reporter())
        build.id = build_id
        assert build.runner().name == name
