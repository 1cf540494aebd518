"""Ask a vision-language model about a picture, on an Android phone or on this computer.

    with vlmhost.Session(model="smolvlm2-256m") as session:
        print(session.ask("What is this?", images=["cat.png"]).text)

The names exported here are the public API. Every module below is internal.
"""

from importlib import import_module

from vlmhost.base.errors import (
    BuildError,
    CannotTellError,
    CheckError,
    ContextError,
    DeviceError,
    DeviceLostError,
    InputError,
    ModelError,
    RunnerError,
    SchemaError,
    VlmhostError,
)

TYPE_CHECKING = False  # as in typing, whose import would slow every call to a kept model
if TYPE_CHECKING:
    from vlmhost.fields.field import Field
    from vlmhost.inputs.videos import Video
    from vlmhost.jobs.read.api import read_document
    from vlmhost.library.answer import Answer
    from vlmhost.library.logprobs import TokenLogprob
    from vlmhost.library.phone.phone import Phone
    from vlmhost.library.phone.snapshot import Snapshot
    from vlmhost.library.pointing.location import Location
    from vlmhost.library.session import Session

__all__ = [
    "Answer",
    "BuildError",
    "CannotTellError",
    "CheckError",
    "ContextError",
    "DeviceError",
    "DeviceLostError",
    "Field",
    "InputError",
    "Location",
    "ModelError",
    "Phone",
    "RunnerError",
    "SchemaError",
    "Session",
    "Snapshot",
    "TokenLogprob",
    "Video",
    "VlmhostError",
    "read_document",
]


def __getattr__(name: str) -> object:
    # Importing the session brings numpy and Pillow, which `vlmhost --help` should not wait for.
    modules = {
        "Answer": "library.answer",
        "Field": "fields.field",
        "Location": "library.pointing.location",
        "Phone": "library.phone.phone",
        "Session": "library.session",
        "Snapshot": "library.phone.snapshot",
        "TokenLogprob": "library.logprobs",
        "Video": "inputs.videos",
        "read_document": "jobs.read.api",
    }
    if name in modules:
        return getattr(import_module(f"vlmhost.{modules[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
