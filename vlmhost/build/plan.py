"""Which build a device gets: the best that can be made and that starts there."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from vlmhost.base.errors import BuildError
from vlmhost.base.progress import Reporter
from vlmhost.build import ndk, toolchains
from vlmhost.build.builder import Build
from vlmhost.build.download import DownloadError
from vlmhost.build.failure_cache import FailureCache
from vlmhost.build.jobs import CompileError

_RETRY_DOWNLOAD_AFTER = 3600  # seconds


class Plan:
    """Making one is quick, and asks the user what has to be asked. `runner` does the slow work.

    An Android target gives way to the static one, and the system's compiler to Zig.
    """

    def __init__(
        self, target: str, reporter: Reporter, *, device: str = "", backend: str = "auto"
    ) -> None:
        self.target = target
        self._reporter = reporter
        self._device = device
        self._backend = backend
        self._failures = FailureCache(target)
        self._builds: list[Build] = []  # best first; none while the sysroot is still to come

        if target.startswith("static-") and backend == "vulkan":
            raise BuildError(
                f"{device} gets the {target} runner, which has no Vulkan. That needs Android 9 or "
                "later, or a Linux like this computer's. Use --backend cpu."
            )
        if not self.is_android or ndk.find_sysroot():
            self._choose_builds()
        if self.is_android and (obstacle := self._known_obstacle()):
            self._give_up_gpu(*obstacle)

    @property
    def build(self) -> Build | None:
        """As far as is known yet. After `runner`, it is the one that was made."""
        return self._builds[0] if self._builds else None

    def runner(self) -> Path:
        if not self._builds:
            self._download()
        while True:
            build = self._builds[0]
            try:
                return build.runner()
            except CompileError as error:
                if self.is_android:
                    reason = f"the Android build failed: {error.summary}"
                    self._failures.remember(build.id, reason)
                    self._give_up_gpu(reason, self._retry)
                elif len(self._builds) > 1:
                    self._failures.remember(build.id, error.summary)
                    self._reporter.note(
                        f"{build.toolchain.name} cannot build the runner, so Zig does: "
                        f"{error.summary}"
                    )
                    del self._builds[0]
                else:
                    raise

    @contextmanager
    def installed(
        self,
        install: Callable[[Path], AbstractContextManager[list[str]]],
        refusal: Callable[[str], str | None],
    ) -> Iterator[list[str]]:
        """Yields the command that `install` gives for a runner that starts on the device.

        `refusal` takes the installed runner's path, and says why it does not start, if it does not.
        """
        with install(self.runner()) as command:
            if not self.is_android or not (cause := refusal(command[0])):
                yield command
                return
        rejected = (self._builds[0].id, self._device)
        reason = f"the Android build does not start on {self._device}: {cause}"
        self._give_up_gpu(reason, self._retry)
        with install(self.runner()) as command:
            if not refusal(command[0]):  # or else the fault is not the build's
                self._failures.remember(rejected, reason)
            yield command

    @property
    def is_android(self) -> bool:
        return self.target.startswith("android-")

    @property
    def _retry(self) -> str:
        return f"To try again, run `vlmhost build --target {self.target}`"

    def _choose_builds(self) -> None:
        *better, last = (Build(c, self._reporter) for c in toolchains.for_target(self.target))
        self._builds = [*(b for b in better if not self._failures.recall(b.id)), last]

    def _known_obstacle(self) -> tuple[str, str] | None:
        """Why the Android build is not worth trying, and the remedy."""
        recall = self._failures.recall
        if build := self.build:
            reason = recall(build.id) or recall((build.id, self._device))
        elif ndk.CONSENT.given() if self._backend == "cpu" else ndk.CONSENT.obtain(self._reporter):
            reason = recall("download", within=_RETRY_DOWNLOAD_AFTER) or recall(ndk.OFFICIAL_ZIP)
        else:
            return "it needs files of Google's NDK", f"To get them, {ndk.remedy(self.target)}"
        return (reason, self._retry) if reason else None

    def _download(self) -> None:
        try:
            ndk.download_sysroot(self._reporter)
        except DownloadError as error:
            reason = f"the Android NDK could not be downloaded: {error.cause}"
            self._failures.remember(ndk.OFFICIAL_ZIP if error.lasting else "download", reason)
            self._give_up_gpu(reason, self._retry)
        else:
            self._choose_builds()

    def _give_up_gpu(self, reason: str, remedy: str) -> None:
        if part := {"vulkan": "GPU", "qnn": "NPU"}.get(self._backend):
            raise BuildError(
                f"The phone's {part} cannot be used, as {reason}. {remedy}, or use --backend cpu."
            )
        if self._backend != "cpu":
            self._reporter.note(f"The phone's GPU is not used, as {reason}. {remedy}.")
        self.target = self.target.replace("android", "static")
        self._choose_builds()


def build_exactly(
    target: str, reporter: Reporter, *, accepted: bool | None = None, for_library: bool = False
) -> Build:
    """Builds the runner for that target and no other. What failed for it before is tried again.

    `accepted` is an answer to Google's terms that was given just now, and beats any other.
    """
    FailureCache(target).forget()
    if not target.startswith("android-"):
        (plan := Plan(target, reporter)).runner()
        assert plan.build
        return plan.build
    if not ndk.suffices(for_library=for_library):
        if ndk.CONSENT.obtain(reporter) if accepted is None else accepted:
            ndk.download_sysroot(reporter)
        elif ndk.find_sysroot():
            raise BuildError(
                "A library needs more files of the NDK than vlmhost has kept. "
                f"To get them, {ndk.remedy(f'{target} --library')}."
            )
    (toolchain,) = toolchains.for_target(target)
    (build := Build(toolchain, reporter)).runner()
    return build
