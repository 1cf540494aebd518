"""Reads the verdict of a runner's GPU self-test."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

from vlmhost import protocol
from vlmhost.runner.process import Process, result_of


@dataclass(frozen=True)
class Verdict:
    fields: dict[str, str]  # as docs/gpu.md lists them; empty if there is no GPU to test
    absence: str  # why there is no GPU, if `fields` is empty

    def summary(self) -> str:
        """Each stage's backend, with the times that decided it."""
        fields, stages = self.fields, []
        for stage in ("vision", "decoder"):
            gpu, cpu = (fields.get(f"{stage}_ms.{key}") for key in (fields.get("kernels"), "cpu"))
            stages.append(f"{stage} on {fields.get(stage)} (GPU {gpu} ms, CPU {cpu} ms)")
        return f"{', '.join(stages)}, with the {fields.get('kernels')} kernels"


def verdict(
    spawn: Callable[[Sequence[str]], Process],
    runner: Sequence[str],
    state_folder: str,
    *,
    again: bool,
) -> Verdict:
    """`runner` is the command that starts it on the device, with any flags that choose the GPU."""
    flags = [f"--self-test={'again' if again else 'stored'}", f"--state={state_folder}"]
    with closing(spawn([*runner, *flags])) as process:
        result = result_of(process)
    lines = (line.partition(" ") for line in result.stdout.splitlines())
    fields = {key: value for key, _, value in lines}
    fatal = protocol.parse_fatal(result.stderr)
    return Verdict(fields, fatal.cause if fatal else " ".join(result.stderr.split()))
