"""Why a runner ended, from its exit status and the code of its fatal error."""

from vlmhost import protocol
from vlmhost.base.errors import InputError, RunnerError

_SIGNALS = {4: "SIGILL", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 11: "SIGSEGV"}
_FATAL_STATUSES = (2, 4)
_KILLED = 128 + 9
_REMEDIES = {"backend": "; try --backend cpu", "memory": "; try a smaller model or --context"}


class KilledError(RunnerError):
    """From outside, as Android does to an idle program when it needs the memory."""


def error_of(status: int, stderr: str) -> InputError | RunnerError:
    if status in _FATAL_STATUSES and (fatal := protocol.parse_fatal(stderr)):
        message = f"The runner stopped: {fatal.cause}{_REMEDIES.get(fatal.code, '')}."
        return InputError(message) if fatal.code == "usage" else RunnerError(message)
    kind = KilledError if status == _KILLED else RunnerError
    return kind(with_stderr(f"The runner {_cause(status)}.", stderr))


def with_stderr(message: str, stderr: str) -> str:
    return "\n".join([message, *(f"  {line}" for line in stderr.strip().splitlines()[-5:])])


def _cause(status: int) -> str:
    if status in _FATAL_STATUSES:  # with no code, so it is not of this version
        return f"ended with status {status}. {protocol.REBUILD}"
    if status == _KILLED:
        return (
            "was killed, most likely for lack of memory. Close other apps, or use a smaller model"
        )
    if status > 128:
        name = _SIGNALS.get(status - 128, f"signal {status - 128}")
        return f"crashed ({name}). If it was using the GPU, try --backend cpu"
    if status in (126, 127):
        return (
            "cannot run on this device. Check that it was built for it, "
            "and that --ddir allows programs"
        )
    return f"ended with status {status}"
