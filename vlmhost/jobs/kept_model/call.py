"""What is sent to the keeper for one answer."""

import io
import pickle
from dataclasses import dataclass

from vlmhost.base.settings import ModelSettings
from vlmhost.constraints.schema import Schema
from vlmhost.library.request import Request


@dataclass(frozen=True)
class Call:
    settings: ModelSettings
    request: Request | None  # None only loads the model
    device_wait: float
    quiet: bool
    verbose: bool

    def to_bytes(self) -> bytes:
        pickler = pickle.Pickler(buffer := io.BytesIO())
        # Its compiled grammar cannot be pickled.
        pickler.dispatch_table = {Schema: lambda schema: (Schema, (schema.document,))}
        pickler.dump(self)
        return buffer.getvalue()
