"""What can go wrong. A message gives the cause and the remedy; the class gives the exit status."""

CANNOT_TELL = 5  # the exit status of a check that can be neither confirmed nor refuted


class VlmhostError(Exception):
    """The base of every error that vlmhost raises on purpose."""

    exit_status = 4


class InputError(VlmhostError):
    """An option, a prompt, a picture or a model's name cannot be used."""

    exit_status = 2


class ContextError(InputError):
    """The prompt leaves no room for an answer in the model's context."""


class SchemaError(VlmhostError):
    """An answer does not fit its schema."""

    exit_status = 1


class CheckError(VlmhostError, AssertionError):
    """A check of a screen does not hold, or an action found no target."""

    exit_status = 1


class CannotTellError(CheckError):
    """It can be neither confirmed nor refuted."""

    exit_status = CANNOT_TELL


class DeviceError(VlmhostError):
    """There is no usable device, or it cannot take what we need to put on it."""

    exit_status = 3


class DeviceLostError(DeviceError):
    """The link to the device broke. The next question reconnects."""


class BuildError(VlmhostError):
    """The runner cannot be built."""


class ModelError(VlmhostError):
    """A model cannot be downloaded, converted or read."""


class OcrError(VlmhostError):
    """OCR cannot be had. An answer still comes, with a flag."""

    @classmethod
    def of_damaged(cls, path: object) -> "OcrError":
        return cls(f"{path} is damaged, or is not PP-OCRv6's. Delete it, and get it again.")


class RunnerError(VlmhostError):
    """The runner failed, crashed or hung. The next question starts another."""


def explain(error: Exception) -> str:
    """The cause and the remedy of any failure, ours or not."""
    if isinstance(error, VlmhostError):
        return str(error)
    if isinstance(error, OSError):
        subject = f"Cannot use {error.filename}" if error.filename else "Cannot write"
        return (
            f"{subject}: {error.strerror or error}. "
            "Check space and permissions; VLMHOST_CACHE moves the cache."
        )
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or use a smaller picture or model."
    return f"Internal error ({error!r}). Run again with -v, and please report what it prints."
