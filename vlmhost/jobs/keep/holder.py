"""The model that a keeper holds, and whether it is the one that a command asks for."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from vlmhost.base import cache
from vlmhost.base.errors import VlmhostError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import ModelSettings
from vlmhost.device import Device, LocalDevice, choose
from vlmhost.jobs.keep.pictures import RecentPictures, Relay, RememberingLoader
from vlmhost.library.model import Model
from vlmhost.models import store

_holder: "Holder | None" = None  # only in a keeper


def open_model(
    settings: ModelSettings, reporter: Reporter, keep: float | None
) -> AbstractContextManager[Model]:
    """A model for one command. In a keeper it stays loaded for `keep` seconds afterwards."""
    if _holder is None:
        return Model(settings, reporter)
    return _holder.lend(settings, reporter, keep)


@contextmanager
def holding(holder: "Holder") -> Iterator[None]:
    global _holder
    _holder = holder
    try:
        yield
    finally:
        _holder = None


class Holder:
    def __init__(self) -> None:
        self.seconds = 0.0  # to stay after a command; 0 while no model is held
        self.is_in_use = False
        self.description: dict[str, object] = {}  # for `ps`
        self._model: Model | None = None
        self._identity: object = None
        self._relay = Relay()
        self._recent = RecentPictures()

    @contextmanager
    def lend(
        self, settings: ModelSettings, reporter: Reporter, keep: float | None
    ) -> Iterator[Model]:
        """Other settings replace the held model, unless the command is not to keep its own."""
        self.is_in_use = True
        try:
            device = choose(settings.serial, settings.local, settings.ddir, reporter)
            identity = _identity(settings, device)
            if keep or (self._model and identity == self._identity):
                with self._lend_held(settings, reporter, device, identity) as model:
                    self.seconds = keep or self.seconds
                    yield model
            else:
                with Model(settings, reporter, device) as model:
                    yield model
        finally:
            self.is_in_use = False

    def drop(self) -> None:
        model, self._model = self._model, None
        self.seconds, self.description, self._recent = 0.0, {}, RecentPictures()
        if model:
            model.close()

    @contextmanager
    def _lend_held(
        self, settings: ModelSettings, reporter: Reporter, device: Device, identity: object
    ) -> Iterator[Model]:
        with self._relay.to(reporter):
            if self._model and identity == self._identity:
                model = self._model
            else:
                model = Model(settings, self._relay, device)  # a mistake leaves the old one held
                self._hold(model, identity)
            model.settings = settings  # which may differ in what the runner does not depend on
            model.pictures = RememberingLoader(model, self._relay, self._recent)
            try:
                yield model
            finally:
                self._settle(model)

    def _hold(self, model: Model, identity: object) -> None:
        self.drop()
        self._model, self._identity = model, identity
        self.description = {
            "model": model.info.name,
            "weights": model.info.weights,
            "device": model.device.name,
            "ddir": None if isinstance(model.device, LocalDevice) else model.settings.ddir,
        }

    def _settle(self, model: Model) -> None:
        """Leave the runner ready for the next command. A model without one is not worth holding."""
        is_ready = False
        try:
            with suppress(VlmhostError):
                model.settle()
                is_ready = model.is_started
        finally:
            if not is_ready:
                self.drop()


def _identity(settings: ModelSettings, device: Device) -> object:
    """Equal only for the same settings, on the same device, with files that have not changed."""
    name = os.fspath(settings.model)
    try:
        found = store.find(name, settings.weights, Reporter(), settings.adapter)
        # A conversion's path changes with its checkpoint.
        model = _files(found.path) if isinstance(found, store.ModelFile) else found.path
    except store.UnknownModelError:
        model = (name, device.stored_stamp(name))
    named = (settings.runner, settings.tokenizer, settings.chat_template)
    others = dataclasses.replace(settings, model="", weights=None, text_layer=True)
    weights = settings.weights if not isinstance(model, Path) else None  # or else it is in the path
    return others, weights, device.name, model, [path and _files(Path(path)) for path in named]


def _files(path: Path) -> object:
    """Of a file, or of those in a folder. One that cannot be looked at equals no other."""
    path = path.expanduser()
    with suppress(OSError):
        if path.is_dir():
            return [cache.identity(file) for file in sorted(path.iterdir()) if file.is_file()]
        if path.is_file():
            return cache.identity(path)
    return object()
