"""Gets pictures and videos ready for one model: from a file, memory or a device, to tiles."""

import dataclasses
import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from vlmhost.base.progress import Reporter
from vlmhost.device import Device, LocalDevice
from vlmhost.families import pointing_format
from vlmhost.inputs.attachment import Attachment, Source
from vlmhost.inputs.excerpt import Excerpt
from vlmhost.inputs.page_ranges import ALL_PAGES, PageRanges
from vlmhost.inputs.pages import pages_of
from vlmhost.inputs.pictures import ON_DEVICE, Picture, PictureSource, as_picture, measure
from vlmhost.inputs.tiles import Tiling
from vlmhost.inputs.videos import Clip, Video
from vlmhost.library.screen_picture import ScreenPicture
from vlmhost.library.video_loader import VideoLoader
from vlmhost.modelfile.info import ModelInfo
from vlmhost.preprocess import Tiler
from vlmhost.prompt.context import ContextWindow
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.layer import TextLayer

if TYPE_CHECKING:
    from vlmhost.adb.shell import Link
    from vlmhost.library.screen.live import LiveScreen

_MOST_ZOOM = 2


class PictureLoader:
    def __init__(
        self,
        info: ModelInfo,
        window: ContextWindow,
        device: Device,
        reporter: Reporter,
        *,
        text_layer: bool = True,
        threads: int | None = None,  # for OCR
    ) -> None:
        self.text_layer = text_layer  # whether print is read, unless `attach` is told otherwise
        self._info = info
        self._window = window
        self._device = device
        self._reporter = reporter
        self._tiler = Tiler(_sparing(info) if text_layer else info, window.size, reporter)
        self.layers = LayerFinder(reporter, threads)
        self._videos = VideoLoader(info, window, reporter)

    def attach(
        self,
        source: Source | Clip,
        *,
        split: bool = False,
        pointing: bool = False,
        text_layer: TextLayer | bool | None = None,
        encode_ahead: Callable[[Tiling], None] | None = None,
    ) -> Attachment:
        """Decode and tile a picture ahead of its question. Any thread may call this.

        `text_layer` is the picture's layer if that is known, or else whether to find it.
        `encode_ahead` gets the likely tiles if OCR has to run, so that the two overlap.
        """
        if isinstance(source, Attachment):
            return source
        self._info.for_pictures()
        if isinstance(source, Video | Clip):
            return self._attach_video(source, self._window.room_beside(""))
        began = time.perf_counter()

        def send(tiling: Tiling) -> None:
            nonlocal began
            paused = time.perf_counter()  # it may have to load the model
            if encode_ahead:
                encode_ahead(tiling)
            began += time.perf_counter() - paused

        def find(picture: Picture, image: Image.Image, likely: Callable[[], Tiling]) -> TextLayer:
            return self.layers.find(picture, image, lambda: send(likely()))

        picture = as_picture(self.fetched(source))
        wanted = self.text_layer if text_layer is None else text_layer
        if wanted is True and isinstance(picture, ScreenPicture) and not pointing:
            wanted = picture.screen.layer()
        if pointing:  # a box must be in the picture as it is: not turned, and not cut into parts
            tiling = self._pointing_tiler(split).tile(picture, split, whole=True)
        elif isinstance(wanted, TextLayer):
            tiling = self._tiler.tile(picture, split, find_layer=lambda *_: wanted)
        elif wanted:
            tiling = self._tiler.tile(picture, split, find_layer=find)
        else:
            tiling = self._tiler.tile(picture, split)
        return Attachment(picture, split, tiling, (time.perf_counter() - began) * 1000)

    def pages(self, source: Source, chosen: PageRanges = ALL_PAGES) -> Sequence[Source]:
        """What to attach for a document: its pages, none drawn yet. A picture is its only page."""
        if isinstance(source, Attachment | Video):
            return [source]
        return pages_of(measure(self.fetched(source))[0], chosen)

    def admit(self, pictures: Iterable[tuple[Source, bool]], text: str = "") -> list[Source]:
        """Refuse pictures that fill the context, from their headers, before any is decoded.

        Each comes with whether it is split. The result is what to attach in their place.
        Videos share the room that the pictures and the `text` leave, and come back attached.
        """
        admitted: list[Source] = []
        videos: dict[int, Video | Attachment] = {}
        tokens = 0
        for source, split in pictures:
            if isinstance(source, Video) or (isinstance(source, Attachment) and source.is_video):
                videos[len(admitted)] = source
            elif isinstance(source, Attachment):
                tokens += source.tiling.tokens
            else:
                source, size = measure(self.fetched(source))
                tokens += self._tiler.tokens(size, split)
            self._window.check_pictures(tokens, split=split, paged=isinstance(source, Excerpt))
            admitted.append(source)
        room = self._window.room_beside(text) - tokens if videos else 0
        for done, (index, video) in enumerate(videos.items()):
            admitted[index] = attached = self._attach_video(video, room // (len(videos) - done))
            room -= self._window.tokens_of(attached.tiling)
        return admitted

    def screen(self, *, tree: bool = False) -> Picture:
        """What the device shows now. Its `tree` takes a second or two, and knows the switches."""
        from vlmhost.adb import pictures

        picture = self.screenshot(tree=tree)
        if pictures.is_black(picture):
            self._reporter.warn("The screen is all black: it is off, or an app hides its content.")
        return picture

    def screenshot(self, *, tree: bool = False) -> Picture:
        """`screen`, without a warning."""
        from vlmhost.adb import pictures

        if tree and self.text_layer:
            return ScreenPicture.of(self._live_screen.look())
        return pictures.screen(self.link)

    def reachable(self, video: Video) -> Video:
        return reachable(video, lambda: self.link)

    def fetched(self, source: PictureSource) -> PictureSource:
        if not (isinstance(source, str) and source.startswith(ON_DEVICE)):
            return source
        from vlmhost.adb import pictures

        return pictures.file(self.link, source.removeprefix(ON_DEVICE))

    def _pointing_tiler(self, split: bool) -> Tiler:
        """Boxes need more tokens than questions do. --image-tokens overrides that."""
        settings = self._info.preprocessing
        if settings.image_tokens or not settings.area_limits:
            return self._tiler
        fewest, most = pointing_format(self._info).IMAGE_TOKENS
        most = min(most * (2 if split else 1), self._window.room_beside(""))
        area = min(most * settings.token_edge**2, settings.area_limits[1])
        limits = (min(fewest * settings.token_edge**2, area // 2), area)
        settings = dataclasses.replace(settings, area_limits=limits, image_tokens=most)
        return Tiler(self._info.with_preprocessing(settings), self._window.size, self._reporter)

    def _attach_video(self, source: Video | Clip | Attachment, room: int) -> Attachment:
        reached = self.reachable(source) if isinstance(source, Video) else source
        return self._videos.attach(reached, room)

    @cached_property
    def _live_screen(self) -> "LiveScreen":
        from vlmhost.library.screen.live import LiveScreen

        return LiveScreen(self.link, self._reporter, self.layers)

    @cached_property
    def link(self) -> "Link":
        """Pictures come from a device even when this computer answers."""
        from vlmhost.adb import server
        from vlmhost.adb.device import AdbDevice

        if isinstance(self._device, AdbDevice):
            return self._device.link
        named = self._device.phone if isinstance(self._device, LocalDevice) else None
        return server.select(named or os.environ.get("ANDROID_SERIAL"))


def _sparing(info: ModelInfo) -> ModelInfo:
    """With its print read for it, a model gains nothing from a small picture in 17 tiles."""
    if not info.has_vision:
        return info
    return info.with_preprocessing(dataclasses.replace(info.preprocessing, most_zoom=_MOST_ZOOM))


def reachable(video: Video, link: "Callable[[], Link]") -> Video:
    """One on the device is opened there."""
    if not video.is_on_device:
        return video
    from vlmhost.adb import pictures

    file = pictures.open_file(link(), video.name.removeprefix(ON_DEVICE))
    return dataclasses.replace(video, source=file)
