"""`vlmhost doctor --report`: examines and benchmarks each device, going on after any failure."""

import dataclasses
import os
import platform
import sys
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from vlmhost.adb import hardware
from vlmhost.adb.deploy import Folder
from vlmhost.adb.shell import Link
from vlmhost.base.errors import VlmhostError
from vlmhost.base.outputs import Output
from vlmhost.base.progress import Progress, Reporter
from vlmhost.base.settings import ModelSettings
from vlmhost.device import LocalDevice
from vlmhost.jobs.bench import tables
from vlmhost.jobs.bench.measure import Benchmark, Workload
from vlmhost.jobs.doctor import checks
from vlmhost.jobs.doctor.check import Check
from vlmhost.jobs.doctor.page import REPORT, Section, render
from vlmhost.jobs.doctor.privacy import Redactor
from vlmhost.models import store
from vlmhost.runner.process import LocalProcess, result_of

BENCHMARK_MODEL = "synthetic:smolvlm2-256m"


def write_report(
    path: Path, serial: str | None, ddir: str, gpu_name: str | None, console: Reporter
) -> list[Check]:
    """Returns the checks, among them one for each step that failed."""
    output = Output(path, REPORT, "--report")
    output.check()
    survey = _Survey(ModelSettings(BENCHMARK_MODEL, ddir=ddir, gpu=gpu_name), console)
    interrupted = False
    try:
        survey.run(serial)
    except KeyboardInterrupt:  # a step that hangs is just what a report should show
        interrupted = True
    output.write(render(survey.sections, survey.redactor.redact))
    console.note(f"Wrote {path}. Read it, and attach it to your bug report.")
    if interrupted:
        raise KeyboardInterrupt
    return [check for section in survey.sections for check in section.checks]


class _Survey(Reporter):
    """It is also the steps' reporter, so that their notes and warnings reach the page."""

    def __init__(self, settings: ModelSettings, console: Reporter) -> None:
        self.sections = [Section("This computer")]
        self.redactor = Redactor()
        self.verbose = console.verbose
        self._settings = settings
        self._console = console
        self._check_gpu = checks.GpuCheck(retest=True, gpu_name=settings.gpu, reporter=self)

    def run(self, serial: str | None) -> None:
        found = checks.FoundDevices()
        with self._step("adb"):
            found = checks.find_devices(serial)
        titles = {each: f"device {n}" for n, each in enumerate(dict.fromkeys(found.serials), 1)}
        for each, title in titles.items():
            self.redactor.hide_serial(each, title)

        # This computer is measured only when it is what would answer a question.
        answers_here = not found.serials
        with self._step("host"):
            self._section.checks += checks.of_computer(self._check_gpu if answers_here else None)
        self._section.checks += found.checks
        if answers_here:
            self._measure_computer()
        for link in found.links:
            self.sections.append(Section(titles[link.serial].capitalize()))
            self._console.note(f"Examining {link.serial}, which is {titles[link.serial]}.")
            self._examine_device(link)

    def note(self, text: str) -> None:
        self._record(text)
        self._console.note(text)

    def warn(self, text: str) -> None:
        self._record(text)
        self._console.warn(text)

    def detail(self, text: str) -> None:
        self._console.detail(text)

    def confirm(self, question: str) -> bool | None:
        return self._console.confirm(question)

    @contextmanager
    def task(
        self, label: str, *, in_bytes: bool = False, counted: bool = False, brief: bool = False
    ) -> Iterator[Progress]:
        with self._console.task(label, in_bytes=in_bytes, counted=counted, brief=brief) as progress:
            yield progress

    @property
    def _section(self) -> Section:
        return self.sections[-1]

    def _measure_computer(self) -> None:
        with self._step("hardware"):
            self._section.hardware = _hardware_of_computer()
        self._benchmark(LocalDevice.name, dataclasses.replace(self._settings, local=True))

    def _examine_device(self, link: Link) -> None:
        name, ddir = link.serial, self._settings.ddir
        with self._step(f"{name} hardware"):
            output = link.run(hardware.SCRIPT).stdout
            for number in hardware.serial_numbers(output):
                self.redactor.hide(number, "<serial>")
            self._section.hardware = hardware.describe(output)
        with self._step(name):
            self._section.checks += checks.of_device(link, ddir, self._check_gpu)
        with self._step(f"{name} benchmark"), self._model_removed(Folder(link, ddir, self)):
            self._benchmark(name, dataclasses.replace(self._settings, serial=name))

    @contextmanager
    def _model_removed(self, folder: Folder) -> Iterator[None]:
        """Afterwards, unless the device had it before."""
        name = store.find(BENCHMARK_MODEL, None, self).path.name
        was_there = folder.size_of(name) is not None
        yield
        if not was_there and folder.size_of(name) is not None:
            folder.remove(name)

    def _benchmark(self, device: str, settings: ModelSettings) -> None:
        verdict = self._check_gpu.verdicts.get(device)
        self._section.self_test = fields = verdict.fields if verdict else {}
        gpu_works = bool(fields) and "problem" not in fields
        for backend in ("cpu", "vulkan") if gpu_works else ("cpu",):
            with self._step(f"{device} {backend} benchmark"):
                on_backend = dataclasses.replace(settings, backend=backend)
                benchmark = Benchmark(on_backend, Workload(picture=None), self)
                results = benchmark.results(warmup=1, runs=3, profile=False)
                self._section.benchmarks[backend] = tables.describe(results)

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        """Turns any failure into a failed check."""
        try:
            yield
        except VlmhostError as error:
            summary, _, diagnostics = str(error).partition("\n")
            self._section.checks.append(Check.of_error(name, summary))
            self._record(diagnostics)
        except Exception as error:
            remedy = "Please report this; the page has the details"
            self._section.checks.append(Check(name, "fail", f"internal error: {error!r}", remedy))
            self._record(_stack_of(error))
        except KeyboardInterrupt:
            self._record(f"Ctrl-C stopped the step: {name}.")
            raise

    def _record(self, message: str) -> None:
        if message and message not in self._section.messages:
            self._section.messages.append(message)


def _stack_of(error: Exception) -> str:
    """A traceback without its folders."""
    frames = traceback.extract_tb(error.__traceback__)
    calls = (f"  {Path(frame.filename).name}:{frame.lineno} in {frame.name}" for frame in frames)
    return "\n".join([f"{type(error).__name__} was raised at", *calls])


def _hardware_of_computer() -> dict[str, str]:
    """The phones' script needs a shell, /proc and /sys."""
    if sys.platform != "linux":
        cores = str(os.cpu_count())
        return {"SoC": platform.processor(), "ABI": platform.machine(), "cores": cores}
    with closing(LocalProcess(["sh", "-c", hardware.SCRIPT])) as shell:
        return hardware.describe(result_of(shell).stdout)
