"""Spares a keeper's commands the decoding and tiling of a picture that came before."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from vlmhost.base.progress import Progress, Reporter
from vlmhost.inputs.attachment import Attachment, Source
from vlmhost.inputs.pictures import Picture, as_picture
from vlmhost.inputs.tiles import Tiling
from vlmhost.inputs.videos import Clip, Video
from vlmhost.library.model import Model
from vlmhost.library.picture_loader import PictureLoader
from vlmhost.prompt.context import ContextWindow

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


# By their content, so a file that has changed is never taken for the old one.
RecentPictures = OrderedDict[object, _Tiled]


class RememberingLoader(PictureLoader):
    """For one command, since a loader gives a hint only once and knows videos by their paths."""

    def __init__(self, model: Model, relay: Relay, recent: RecentPictures) -> None:
        window = ContextWindow(model.info, model.prompts, model.context)
        super().__init__(model.info, window, model.device, relay)
        self._relay = relay
        self._recent = recent

    def attach(
        self, source: Source | Clip, *, split: bool = False, whole: bool = False
    ) -> Attachment:
        if isinstance(source, Attachment | Video | Clip):
            return super().attach(source, split=split, whole=whole)
        picture = as_picture(self.fetched(source))
        if type(picture) is not Picture:  # a page, which has no bytes until it is drawn
            return super().attach(picture, split=split, whole=whole)

        tiled = self._recent
        key = (picture.name, hashlib.sha256(picture.data).digest(), split, whole)
        if known := tiled.pop(key, None):
            for kind, text in known.remarks:
                getattr(self._relay, kind)(text)
            attachment = Attachment(picture, split, known.tiling)
        else:
            earlier = len(self._relay.remarks)
            attachment = super().attach(picture, split=split, whole=whole)
            known = _Tiled(attachment.tiling, self._relay.remarks[earlier:])
        tiled[key] = known
        if len(tiled) > _KEPT:
            tiled.popitem(last=False)
        return attachment
