"""From settings to a running runner: the device, the model file, the build, and the deployment."""

import dataclasses
import os
import shlex
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from vlmhost.base import defaults
from vlmhost.base.errors import InputError, RunnerError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import ModelSettings
from vlmhost.build.plan import Plan
from vlmhost.device import Device, MemoryLimited, choose, local_memory
from vlmhost.families.presets import precision_of
from vlmhost.modelfile.info import ModelInfo
from vlmhost.models import sizes, store
from vlmhost.models.overrides import overridden
from vlmhost.runner import startup
from vlmhost.runner.client import MismatchError, Runner

if TYPE_CHECKING:
    from vlmhost.accelerators.plan import AcceleratorPlan


class Launcher:
    """Making one finds every fault that can be found quickly. The slow work waits for `start`."""

    def __init__(
        self,
        settings: ModelSettings,
        reporter: Reporter,
        device: Device | None = None,
        *,
        profile: bool = False,
    ) -> None:
        self._settings = settings
        self._reporter = reporter
        self._profile = profile
        self._memory_checked = False
        self.device = device or choose(settings.serial, settings.local, settings.ddir, reporter)
        self._model = self._find_model()
        self._runner = self._plan_runner()
        self.info = self._describe_model()
        self.precision = settings.precision or precision_of(self.info)
        self._accelerator = self._plan_accelerator()
        self.context = (
            min(defaults.CONTEXT, self.info.max_context)
            if settings.context is None
            else settings.context
        )
        if not 2 <= self.context <= self.info.max_context:
            raise InputError(
                f"--context must be from 2 to {self.info.max_context} for this model, "
                f"not {self.context}."
            )

    def installed(
        self, *, verify: bool = False, try_out: bool = True
    ) -> AbstractContextManager[list[str]]:
        """Convert, build and deploy as far as needed. Yields the command that starts the runner.

        With `try_out`, an Android build that does not start there gives way to the static one.
        """
        self.check_memory()
        model = (
            os.fspath(self._settings.model)
            if isinstance(self._model, ModelInfo)
            else self._model.file()
        )
        install = partial(self.device.installed, model=model, verify=verify)
        if isinstance(self._runner, Path):
            return install(self._runner)
        if not try_out:
            return install(self._runner.runner())
        return self._runner.installed(install, partial(startup.failure, self.device.spawn))

    def deployed_info(self) -> ModelInfo:
        """Unlike `info`, which may be from before the conversion, this has all the file's keys."""
        model = self._model
        return model if isinstance(model, ModelInfo) else store.ModelFile(model.file()).info

    def check_memory(self, *, refuse: bool = True) -> None:
        """Only once, so that a warning is not repeated at each restart of the runner."""
        if self._memory_checked or not isinstance(self.device, MemoryLimited):
            return
        self.device.check_memory(self._footprint, refuse=refuse)
        self._memory_checked = True

    def has_room(self, lengths: Sequence[int]) -> bool:
        """Whether the device can hold sequences of these lengths beside one of a full context."""
        need = self._footprint
        return need.total + sum(map(need.further_sequence, lengths)) <= self._memory_budget

    @cached_property
    def _memory_budget(self) -> int:
        device = self.device
        return device.memory_budget() if isinstance(device, MemoryLimited) else local_memory()

    @cached_property
    def _footprint(self) -> sizes.Footprint:
        if isinstance(self._model, ModelInfo):
            assert isinstance(self.device, MemoryLimited)
            size = self.device.stored_size(os.fspath(self._settings.model))
        else:  # an estimate lets us refuse before the download
            estimate = None if self._model.path.exists() else sizes.expected_file_size(self.info)
            size = estimate or self._model.file().stat().st_size
        return sizes.footprint(self.info, size, self.context, self.precision)

    def start(self) -> tuple[Runner, float]:
        """A runner that is ready, and the milliseconds that it took to load.

        The deployment is checked only after a failure, since that costs round trips. If the build
        turns out not to run on the device, it is for the plan to choose another.
        """
        try:
            return self._start(verify=False, try_out=False)
        except RunnerError as error:
            is_stale = isinstance(error, MismatchError)
            if not (is_stale or (isinstance(self._runner, Plan) and self._runner.is_android)):
                raise
            return self._start(verify=is_stale, try_out=True)

    def _start(self, *, verify: bool, try_out: bool) -> tuple[Runner, float]:
        settings = self._settings
        values = {
            "backend": "accelerator"
            if settings.backend in defaults.ACCELERATORS
            else settings.backend,
            "precision": self.precision,
            "context": self.context,
            "threads": settings.threads,
            "gpu": None if settings.backend == "openvino" else settings.gpu,
            "state": self.device.state_folder(),
        }
        switches = {"profile": self._profile, "verbose": self._reporter.verbose}
        flags = [f"--{name}={value}" for name, value in values.items() if value]
        flags += [f"--{name}" for name, on in switches.items() if on]
        with self.installed(verify=verify, try_out=try_out) as command:
            is_static = isinstance(self._runner, Plan) and self._runner.target.startswith("static-")
            if self._accelerator and not is_static:  # as it is after a build that failed
                flags += self._accelerator.flags([*command, *flags])
            self._reporter.detail(f"Starting {shlex.join([*command, *flags])}")
            began = time.perf_counter()
            runner = Runner(self.device.spawn([*command, *flags]), self._reporter, self.has_room)
        build = self._runner.build if isinstance(self._runner, Plan) else None
        if build and runner.hello.build != build.id:
            runner.close()
            raise MismatchError(
                f"The runner on {self.device.name} is not our build. Run `vlmhost clean`."
            )
        return runner, (time.perf_counter() - began) * 1000

    def _plan_accelerator(self) -> "AcceleratorPlan | None":
        """Most users have neither extra, and are spared the imports."""
        settings = dataclasses.replace(self._settings, precision=self.precision)
        may_be_tested = settings.backend == "auto" and find_spec("onnx")
        if not (may_be_tested or settings.backend in defaults.ACCELERATORS):
            return None
        from vlmhost.accelerators.plan import AcceleratorPlan

        target = self._runner.target if isinstance(self._runner, Plan) else self.device.target()
        return AcceleratorPlan(settings, self._model, self.device, target, self._reporter)

    def _find_model(self) -> store.ModelFile | store.Conversion | ModelInfo:
        """A bare ModelInfo stands for a file that only the device has."""
        name, adapter = os.fspath(self._settings.model), self._settings.adapter
        try:
            return store.find(name, self._settings.weights, self._reporter, adapter)
        except store.UnknownModelError:
            if adapter is None and (stored := self.device.stored_model(name)):
                return stored
            raise

    def _plan_runner(self) -> Plan | Path:
        if self._settings.runner is not None:
            return Path(self._settings.runner).absolute()
        target, name = self.device.target(), self.device.name
        return Plan(target, self._reporter, device=name, backend=self._settings.backend)

    def _describe_model(self) -> ModelInfo:
        settings = self._settings
        info = self._model if isinstance(self._model, ModelInfo) else self._model.info
        if settings.weights not in (None, info.weights):
            raise InputError(
                f"{settings.model} holds {info.weights} weights, not {settings.weights}. "
                "Leave out --weights, or name the model's checkpoint instead of the file."
            )
        info = info.with_image_tokens(settings.image_tokens)
        return overridden(info, settings.tokenizer, settings.chat_template)
