"""The checks of `vlmhost doctor`. Only a new self-test of the GPU changes anything on a device."""

import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from vlmhost.adb import facts, memory, server
from vlmhost.adb.device import AdbDevice
from vlmhost.adb.shell import Link
from vlmhost.base import cache, defaults
from vlmhost.base.formatting import format_size
from vlmhost.base.progress import Reporter
from vlmhost.build import builder
from vlmhost.build.plan import Plan
from vlmhost.device import Device, LocalDevice
from vlmhost.jobs.doctor import npu, ocr, toolchains
from vlmhost.jobs.doctor.check import Check, guarded
from vlmhost.models.sizes import alias_footprint, file_size, smaller_model
from vlmhost.runner import selftest, startup

_MODEL_SIZE = file_size(defaults.MODEL, defaults.WEIGHTS)


def examine(serial: str | None, ddir: str, check_gpu: "GpuCheck") -> Iterator[Check]:
    yield from of_computer(check_gpu)
    found = find_devices(serial)
    yield from found.checks
    for link in found.links:
        yield from of_device(link, ddir, check_gpu)


def of_computer(check_gpu: "GpuCheck | None") -> Iterator[Check]:
    yield Check(
        "host",
        "ok",
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
    )
    yield from guarded("cache", _cache)
    yield from guarded("ocr", ocr.readiness, "warn")
    yield from toolchains.for_this_computer()
    if check_gpu:
        yield from guarded("gpu", check_gpu.here, "warn")
    yield from toolchains.for_android()


def of_device(link: Link, ddir: str, check_gpu: "GpuCheck") -> Iterator[Check]:
    return guarded(link.serial, partial(_device, link, ddir, check_gpu))


@dataclass
class FoundDevices:
    checks: list[Check] = field(default_factory=list)  # of adb, and of the unusable devices
    links: list[Link] = field(default_factory=list)  # to the usable ones
    serials: list[str] = field(default_factory=list)  # every one that the checks may mention


def find_devices(serial: str | None) -> FoundDevices:
    """The named device, or else all that are attached."""
    serial = serial or os.environ.get("ANDROID_SERIAL")
    found = FoundDevices(serials=[serial] if serial else [])
    found.checks += guarded("adb", partial(_adb, serial, found))
    return found


@dataclass(frozen=True)
class GpuCheck:
    """Shows the stored verdict. A new test first builds and deploys the runner, if need be."""

    retest: bool
    gpu_name: str | None
    reporter: Reporter
    verdicts: dict[str, selftest.Verdict] = field(default_factory=dict)  # so far, by device name

    def here(self) -> Iterator[Check]:
        plan = Plan("host", self.reporter)
        if self.retest or (plan.build and plan.build.path.exists()):
            yield self._check("gpu", LocalDevice(), str(plan.runner()))

    def on(self, phone: AdbDevice, plan: Plan) -> Iterator[Check]:
        if self.retest:
            planned = plan.target
            with plan.installed(phone.runner_installed, partial(startup.failure, phone.spawn)):
                pass
            if plan.target != planned:
                detail = f"the {planned} build cannot be used, so it gets {plan.target}"
                remedy = f"To try again, run `vlmhost build --target {planned}`"
                yield Check(f"{phone.name} build", "warn", detail, remedy)
        if phone.folder.size_of(builder.RUNNER):
            yield self._check(f"{phone.name} gpu", phone, phone.folder.path_of(builder.RUNNER))

    def _check(self, name: str, device: Device, runner: str) -> Check:
        chosen = [f"--gpu={self.gpu_name}"] if self.gpu_name else []
        verdict = selftest.verdict(
            device.spawn, [runner, *chosen], device.state_folder(), again=self.retest
        )
        self.verdicts[device.name] = verdict
        fields = verdict.fields
        if not fields:
            return Check(
                name,
                "warn" if chosen else "ok",
                f"the CPU is used: {verdict.absence}",
                "Check --gpu" if chosen else None,
            )
        if problem := fields.get("problem"):
            remedy = "The CPU is used instead. After a driver update, run `vlmhost doctor --retest`"
            return Check(name, "warn", f"{fields['gpu']}: {problem}", remedy)
        detail = verdict.summary() if "kernels" in fields else "the first question will test it"
        return Check(name, "ok", f"{fields['gpu']}: {detail}")


def _cache() -> Iterator[Check]:
    folder, remedy = cache.directory(), "Make room there, or set VLMHOST_CACHE to another folder"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # On Windows, tempfile would try name after name in a folder that refuses them all.
        (probe := folder / f"doctor-{os.getpid()}").touch()
        probe.unlink()
    except OSError as error:
        yield Check("cache", "fail", f"{folder}: {error.strerror}", remedy)
        return
    free = shutil.disk_usage(folder).free
    yield _enough("cache", f"{format_size(free)} free in {folder}", free >= _MODEL_SIZE, remedy)


def _adb(serial: str | None, found: FoundDevices) -> Iterator[Check]:
    try:
        adb = server.Server()
    except server.NoDeviceError as absence:
        yield Check("adb", "fail" if serial else "warn", absence.cause, absence.remedy)
        return
    devices = [named] if serial and (named := adb.find(serial)) else adb.devices()
    yield Check("adb", "ok", f"the server at {adb.host}:{adb.port} answers")
    if serial and not named:
        yield Check(
            serial, "fail", "there is no such device", "`vlmhost devices` lists the serials"
        )
        return
    if not devices:
        yield Check("device", "warn", "none is attached, so this computer is used", server.ATTACH)
    phones = adb.phones(devices)
    found.serials += [listing.serial for listing in (*phones, *devices)]
    for listing in phones:
        if listing.ready:
            found.links.append(adb.link(listing.serial))
        else:
            yield Check(listing.serial, "fail", f"it is {listing.state}", listing.remedy)


def _device(link: Link, ddir: str, check_gpu: GpuCheck) -> Iterator[Check]:
    # Planning a build can ask for consent to a download, which only a new self-test would need.
    reporter = check_gpu.reporter if check_gpu.retest else Reporter()
    phone, name, known = AdbDevice(link, ddir, reporter), link.serial, facts.read(link)
    plan = Plan(known.target(), reporter, device=name)
    yield Check(name, "ok", f"{known.model or 'Linux'} ({known.abi}) gets the {plan.target} build")

    yield _storage(f"{name} storage", phone.folder.free_space(), ddir)
    yield from _memory(f"{name} memory", known)
    yield from check_gpu.on(phone, plan)
    if known.android:
        of_npu = partial(npu.of_phone, f"{name} npu", known.soc, android_build=plan.is_android)
        yield from guarded(f"{name} npu", of_npu)


def _storage(name: str, free: int, ddir: str) -> Check:
    remedy = f"Make room for {defaults.MODEL}, unless it is there already"
    if smaller := smaller_model(free, _MODEL_SIZE):
        remedy += f", or use {smaller}"
    return _enough(name, f"{format_size(free)} free for {ddir}", free >= _MODEL_SIZE, remedy)


def _memory(name: str, known: facts.Facts) -> Iterator[Check]:
    if short := memory.shortage(known, alias_footprint(defaults.MODEL, defaults.WEIGHTS)):
        yield Check(name, "warn", f"with {defaults.MODEL}, {short.cause}", short.remedy)
    elif known.memory_total:
        yield Check(name, "ok", f"{format_size(known.memory_total)}, enough for {defaults.MODEL}")


def _enough(name: str, detail: str, enough: bool, remedy: str) -> Check:
    return Check(name, "ok", detail) if enough else Check(name, "warn", detail, remedy)
