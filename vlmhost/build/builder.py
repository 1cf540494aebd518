"""Builds the runner and the library with one toolchain, and keeps them in the cache."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from vlmhost.base import cache
from vlmhost.base.progress import Reporter
from vlmhost.build import sources
from vlmhost.build.jobs import Jobs
from vlmhost.build.toolchains import Toolchain

RUNNER = "vknn_vlm"
_PROGRAM_ONLY = ("main.cpp.o", "ask.cpp.o")


class Build:
    def __init__(self, toolchain: Toolchain, reporter: Reporter) -> None:
        self.toolchain = toolchain
        self._reporter = reporter

    @cached_property
    def id(self) -> str:
        """A hash of all that goes into the runner, which reports it in the handshake."""
        chain = self.toolchain
        tools = [cache.identity(path) for path in (Path(chain.compiler[0]), *chain.inputs)]
        flags = (chain.compiler, chain.link_flags, chain.files)
        return cache.fingerprint(sources.digest(), tools, flags)

    @property
    def path(self) -> Path:
        folder = cache.directory() / "builds" / f"{self.toolchain.target}-{self.id}"
        return folder / (RUNNER + self.toolchain.program_suffix)

    def runner(self) -> Path:
        return cache.produce(self.path, self._make, self._reporter)

    def library(self) -> Path:
        """It is linked from the runner's objects. Its header lies beside it."""
        path = self.runner().with_name(self.toolchain.library_name(RUNNER))
        return cache.produce(path, self._make_library, self._reporter)

    def compile_commands(self) -> dict[str, list[str]]:
        """Each object file's name, and the command that makes it."""
        chain = self.toolchain
        files = sources.select(chain.conditions)
        files["build_id.cpp"].append(f'-DVKNN_BUILD_ID="{self.id}"')
        start = [*chain.compiler, "-std=c++17", "-DNDEBUG"]
        commands = {}
        for name, flags in files.items():
            output = f"{name.replace('/', '-')}.o"
            paths = [f"-I{sources.FOLDER}", "-c", str(sources.FOLDER / name), "-o", output]
            commands[output] = [*start, *map(chain.spell, flags), *paths]
        return commands

    @property
    def _objects(self) -> Path:
        return self.path.with_name("objects")

    def _make(self, out: Path) -> None:
        objects = self.compile_commands()
        with self._work_folder() as (work, jobs):
            with self._reporter.task(
                f"Building the runner for {self.toolchain.target}"
            ) as progress:
                jobs.run(list(objects.values()), progress)
            self._link(jobs, list(objects), self.path.name)
            self._objects.mkdir(exist_ok=True)
            for name in objects:
                (work / name).replace(self._objects / name)
            shutil.copy(work / self.path.name, out)

    def _make_library(self, out: Path) -> None:
        chain, api = self.toolchain, sources.FOLDER / "api"
        name = chain.library_name(RUNNER)
        objects = [each for each in self.compile_commands() if each not in _PROGRAM_ONLY]
        with self._work_folder() as (work, jobs):
            for each in objects:  # their whole paths would be too long a command for Windows
                shutil.copyfile(self._objects / each, work / each)
            shutil.copyfile(api / "exports.map", work / "exports.map")
            self._link(jobs, [*objects, *chain.library_flags(name, "exports.map")], name)
            shutil.copyfile(api / f"{RUNNER}.h", out.with_name(f"{RUNNER}.h"))
            shutil.copy(work / name, out)

    def _link(self, jobs: Jobs, inputs: list[str], name: str) -> None:
        chain = self.toolchain
        slow_link = "Linking (the first time, Zig compiles its C++ library)"
        with self._reporter.task(slow_link) if chain.is_zig else nullcontext():
            jobs.run([[*chain.compiler, *inputs, *chain.link_flags, "-o", name]], lambda *_: None)

    @contextmanager
    def _work_folder(self) -> Iterator[tuple[Path, Jobs]]:
        """Always a new one: compilers that a killed build left running may write to an old one."""
        import tempfile

        folder, chain = self.path.parent, self.toolchain
        for abandoned in folder.glob("work-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        log = folder / "build.log"
        log.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(
            prefix="work-", dir=folder, ignore_cleanup_errors=True
        ) as work:
            for name, text in chain.files.items():
                Path(work, name).write_text(text, encoding="utf-8", newline="\n")
            yield Path(work), Jobs(Path(work), chain.environment(), log, self._reporter)
