"""The `Device` that is reached through adb."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from vlmhost.adb import deploy, facts, memory, sensors, server
from vlmhost.adb.shell import Link, StdoutReader
from vlmhost.base import cache
from vlmhost.base.errors import DeviceError
from vlmhost.base.progress import Reporter
from vlmhost.build.builder import RUNNER
from vlmhost.modelfile.header import read_info
from vlmhost.modelfile.info import ModelInfo
from vlmhost.models.sizes import Footprint
from vlmhost.runner.process import Process

_FACTS_LIFE = 5.0  # seconds


class AdbDevice:
    def __init__(self, link: Link, ddir: str, reporter: Reporter) -> None:
        self.name = link.serial
        self.link = link
        self.folder = deploy.Folder(link, ddir, reporter)
        self._ddir = ddir
        self._reporter = reporter
        self._facts: tuple[float, facts.Facts] | None = None  # with when they were read

    @property
    def identity(self) -> str:
        """Of the phone, under whatever name. A reboot changes it, which `is_ready` notices."""
        return self.link.identity

    def target(self) -> str:
        return self._recent_facts().target()

    def _recent_facts(self) -> facts.Facts:
        """One reading serves a whole start, unless a download or a build comes in between."""
        if self._facts is None or time.monotonic() - self._facts[0] > _FACTS_LIFE:
            self._facts = time.monotonic(), facts.read(self.link)
        return self._facts[1]

    def stored_model(self, name: str) -> ModelInfo | None:
        path = self.folder.path_of(name)
        if (size := self.folder.size_of(name)) is None:
            return None
        with closing(self.link.start(f"exec cat {shlex.quote(path)}")) as process:
            return read_info(StdoutReader(process), size, f"{path} on {self.name}")

    def stored_stamp(self, name: str) -> str:
        return self.folder.stat_of(name)

    @contextmanager
    def installed(
        self, runner: Path, model: Path | str, *, verify: bool = False
    ) -> Iterator[list[str]]:
        name = model if isinstance(model, str) else model.name
        sources = {RUNNER: runner, **({name: model} if isinstance(model, Path) else {})}
        with self.folder.locked(list(sources)) as deployed:
            for each, source in sources.items():
                if verify or deployed.get(each) != cache.sha256(source):
                    self.folder.put(source, each, program=each == RUNNER, verify=verify)
            yield [self.folder.path_of(RUNNER), self.folder.path_of(name)]

    @contextmanager
    def runner_installed(self, runner: Path) -> Iterator[list[str]]:
        """Like `installed`, for a self-test, which needs no model."""
        with self.folder.locked():
            self.folder.put(runner, RUNNER, program=True)
            yield [self.folder.path_of(RUNNER)]

    def soc(self) -> str | None:
        return self._recent_facts().soc

    def put_beside_runner(self, file: Path) -> str:
        self.folder.put(file, file.name)
        return self.folder.path_of(file.name)

    def state_folder(self) -> str:
        return self.folder.state_folder

    def temperature(self) -> float | None:
        """The battery's, which is the one sensor that every Android lets a shell read."""
        return sensors.read(self.link).battery_c

    def spawn(self, command: Sequence[str]) -> Process:
        # adbd sends SIGHUP when the connection closes. A frozen runner would never act on it, so
        # the shell turns it into SIGKILL. A background job's stdin is /dev/null unless it is
        # redirected from another descriptor.
        job = f"{{ {shlex.join(command)} <&3 3<&- & }} 3<&0"
        return self.link.start(f"trap 'kill -9 $!' HUP; {job}; wait $!", keep_awake=True)

    def is_ready(self) -> bool:
        try:
            self.link = server.reconnect(self.link)
        except DeviceError:
            return False
        self.folder = deploy.Folder(self.link, self._ddir, self._reporter)
        return True

    def stored_size(self, name: str) -> int:
        return self.folder.size_of(name) or 0

    def memory_budget(self) -> int:
        """By the facts that were read last, however old, so that it need not wait for the link."""
        return memory.budget(self._facts[1] if self._facts else self._recent_facts())

    def check_memory(self, need: Footprint, *, refuse: bool) -> None:
        """Otherwise Android would close the owner's apps, and then kill the runner, unexplained."""
        if not (memory.is_checked() and (short := memory.shortage(self._recent_facts(), need))):
            return
        if short.fatal and refuse:
            raise DeviceError(
                f"{self.name} has too little memory: {short.cause}. {short.remedy}. "
                f"To try anyway, set {memory.OVERRIDE}=1."
            )
        self._reporter.warn(f"{self.name} may run short of memory: {short.cause}. {short.remedy}.")
