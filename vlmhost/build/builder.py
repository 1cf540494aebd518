"""Builds the runner with one toolchain, and keeps the result in the cache."""

import shutil
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path

from vlmhost.base import cache
from vlmhost.base.progress import Reporter
from vlmhost.build import sources
from vlmhost.build.jobs import Jobs
from vlmhost.build.toolchains import Toolchain

RUNNER = "vknn_vlm"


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

    def _make(self, out: Path) -> None:
        import tempfile

        chain = self.toolchain
        objects = self.compile_commands()
        link = [*chain.compiler, *objects, *chain.link_flags, "-o", self.path.name]

        # Always a new folder: compilers that a killed build left running may write to an old one.
        for abandoned in out.parent.glob("work-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        log = out.with_name("build.log")
        log.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(
            prefix="work-", dir=out.parent, ignore_cleanup_errors=True
        ) as work:
            for name, text in chain.files.items():
                Path(work, name).write_text(text, encoding="utf-8", newline="\n")
            jobs = Jobs(Path(work), chain.environment(), log, self._reporter)
            with self._reporter.task(f"Building the runner for {chain.target}") as progress:
                jobs.run(list(objects.values()), progress)
            slow_link = "Linking (the first time, Zig compiles its C++ library)"
            with self._reporter.task(slow_link) if chain.is_zig else nullcontext():
                jobs.run([link], lambda done, total: None)
            shutil.copy(Path(work, self.path.name), out)
