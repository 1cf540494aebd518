"""Spares a keeper's commands the decoding and tiling of a picture that came before."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache

from vlmhost.base.progress import Progress, Reporter
from vlmhost.inputs.attachment import Attachment, Source
from vlmhost.inputs.excerpt import Excerpt
from vlmhost.inputs.pictures import as_picture
from vlmhost.inputs.tiles import Tiling
from vlmhost.inputs.videos import Clip, Video
from vlmhost.library.model import Model
from vlmhost.library.picture_loader import PictureLoader
from vlmhost.library.screen_picture import ScreenPicture
from vlmhost.preprocess import layer_of
from vlmhost.text_layer.layer import TextLayer

_KEPT = 16  # pictures; the tiles of a split one take 13 MB

Remark = tuple[str, str]  # `note` or `warn`, and the text


class Relay(Reporter):
    """The reporter of a held model. It speaks to whichever command has the model now."""

    def __init__(self) -> None:
        self._target = Reporter()
        self.remarks: list[Remark] = []  # made to that command so far

    @contextmanager
    def to(self, reporter: Reporter) -> Iterator[None]:
        self._target, self.verbose, self.remarks = reporter, reporter.verbose, []
        try:
            yield
        finally:
            self._target, self.remarks = Reporter(), []

    def note(self, text: str) -> None:
        self.remarks.append(("note", text))
        self._target.note(text)

    def warn(self, text: str) -> None:
        self.remarks.append(("warn", text))
        self._target.warn(text)

    def detail(self, text: str) -> None:
        self._target.detail(text)

    def confirm(self, question: str) -> bool | None:
        return self._target.confirm(question)

    def task(self, label: str, **style: bool) -> AbstractContextManager[Progress]:  # type: ignore[override]
        return self._target.task(label, **style)


@dataclass(frozen=True)
class _Tiled:
    tiling: Tiling
    remarks: list[Remark]


class RecentPictures(LRUCache[object, _Tiled]):
    """By their content, so a file that has changed is never taken for the old one."""

    def __init__(self) -> None:
        super().__init__(_KEPT)


class RememberingLoader(PictureLoader):
    """For one command, since a loader gives a remedy only once and knows videos by their paths."""

    def __init__(self, model: Model, relay: Relay, recent: RecentPictures) -> None:
        settings = model.settings
        super().__init__(
            model.info,
            model.planner.window,
            model.device,
            relay,
            text_layer=settings.text_layer,
            threads=settings.threads,
        )
        self._model = model
        self._relay = relay
        self._recent = recent

    def attach(
        self,
        source: Source | Clip,
        *,
        split: bool = False,
        pointing: bool = False,
        text_layer: TextLayer | bool | None = None,
        encode_ahead: Callable[[Tiling], None] | None = None,
    ) -> Attachment:
        wanted = self.text_layer if text_layer is None else text_layer
        # What loading the model has to say would be remembered with the picture.
        ahead = encode_ahead if self._model.is_started else None
        attach = partial(
            super().attach, split=split, pointing=pointing, text_layer=wanted, encode_ahead=ahead
        )
        if isinstance(source, Attachment | Video | Clip):
            return attach(source)
        picture = as_picture(self.fetched(source))
        if isinstance(picture, Excerpt | ScreenPicture):  # their pixels do not settle their layers
            return attach(picture)

        content = hashlib.sha256(picture.data).digest()
        key = (picture.name, content, picture.doubts, split, pointing, wanted)
        if known := self._recent.get(key):
            for kind, text in known.remarks:
                getattr(self._relay, kind)(text)
            return Attachment(picture, split, known.tiling)
        earlier = len(self._relay.remarks)
        attachment = attach(picture)
        layer = layer_of(attachment.tiling)
        if not (layer and layer.doubts):  # by the next command, OCR may be there
            self._recent[key] = _Tiled(attachment.tiling, self._relay.remarks[earlier:])
        return attachment
