"""Whether a runner starts on a device at all."""

from collections.abc import Callable, Sequence
from contextlib import closing

from vlmhost import protocol
from vlmhost.runner.process import Process, result_of


def failure(spawn: Callable[[Sequence[str]], Process], runner: str) -> str | None:
    """Why the runner does not start, if it does not.

    Given no model, it throws and catches a usage error, which tries its C++ library too.
    """
    with closing(spawn([runner])) as process:
        result = result_of(process)
    fatal = protocol.parse_fatal(result.stderr)
    if result.status == 2 and fatal and fatal.code == "usage":
        return None
    return " ".join(result.stderr.split())[:300] or f"it ends with status {result.status}"
