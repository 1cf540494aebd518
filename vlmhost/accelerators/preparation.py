"""Gets a device ready to run a tower on its accelerator: the graph, the libraries, compiling."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Protocol, runtime_checkable

from vlmhost.accelerators.choice import Accelerator
from vlmhost.base import cache
from vlmhost.base.progress import Reporter
from vlmhost.build.wrapper import any_cpu_library
from vlmhost.modelfile.info import ModelInfo
from vlmhost.runner import exits
from vlmhost.runner.process import Process, result_of

_GRAPH_REVISION = 1  # raise it when the same model gets another graph


@runtime_checkable
class AcceleratorHost(Protocol):
    """A device that can be given a vendor's libraries."""

    name: str

    def soc(self) -> str | None:
        """Its chip, as it names that."""

    def put_beside_runner(self, file: Path) -> str:
        """Gives the file's path on the device. Only while the runner is `installed`."""

    def stored_stamp(self, name: str) -> str: ...

    def state_folder(self) -> str: ...

    def spawn(self, command: Sequence[str]) -> Process: ...


def prepare(
    accelerator: Accelerator,
    model: Path,
    info: ModelInfo,
    device: AcceleratorHost,
    command: Sequence[str],
    reporter: Reporter,
) -> list[str]:
    """The flags to add to `command`, which starts the installed runner."""
    libraries = accelerator.libraries()
    graph = graph_file(model, info, reporter, quantised=accelerator.quantised)
    paths = {file.name: device.put_beside_runner(file) for file in (*libraries.files, graph)}
    key = cache.fingerprint(cache.sha256(graph), libraries.version, dict(accelerator.keys))
    keys = {
        "name": accelerator.name,
        "label": accelerator.label,
        "runtime": paths[libraries.runtime.name],
        "plugin": paths[libraries.plugin.name],
        "graph": paths[graph.name],
        "compiled": f"{device.state_folder()}/tower-{key}.onnx",
        **accelerator.keys,
    }
    if seconds := os.environ.get("VLMHOST_ACCELERATOR_TIMEOUT"):
        keys["timeout"] = seconds
    if accelerator.name == "qnn":  # by name alone, it could be a phone's own, of another version
        keys["backend_path"] = paths["libQnnHtp.so"]
    else:
        keys["wrapper"] = device.put_beside_runner(any_cpu_library(reporter))
    flags = [f"--accelerator={name}={value}" for name, value in keys.items()]

    # The runner would compile and test by itself, but with no sign of progress. `clean` changes
    # the stamp.
    quiet = [word for word in command if word not in ("--verbose", "--profile")]
    done = graph.parent / cache.fingerprint(
        device.name, device.stored_stamp(graph.name), quiet, flags
    )
    if not done.exists():
        _compile([*quiet, *flags], accelerator.label, device, reporter)
        done.touch()
    return flags


def graph_file(
    model: Path, info: ModelInfo, reporter: Reporter, *, quantised: bool = False
) -> Path:
    folder = cache.directory() / "towers" / cache.fingerprint(str(model.resolve()), quantised)
    key = cache.fingerprint(cache.identity(model), quantised, _GRAPH_REVISION)

    def write(path: Path) -> None:
        from vlmhost.accelerators.graph import tower_graph

        for outdated in folder.glob("[!.]*"):
            outdated.unlink()
        with reporter.task("Writing the vision tower's graph") as progress:
            if quantised:
                from vlmhost.accelerators.quantised import write_quantised_graph

                write_quantised_graph(model, info, path, progress)
            else:
                path.write_bytes(tower_graph(model, info, progress).SerializeToString())

    return cache.produce(folder / f"tower-{key}.onnx", write, reporter)


def _compile(command: list[str], label: str, device: AcceleratorHost, reporter: Reporter) -> None:
    with (
        reporter.task(f"Compiling the vision tower for {label}"),
        closing(device.spawn([*command, "--prepare"])) as process,
    ):
        result = result_of(process)
    if result.status != 0:
        raise exits.error_of(result.status, result.stderr)
    for problem in result.stdout.splitlines():
        reporter.warn(f"Going on without a backend that failed its self-test: {problem}.")
