"""Chooses a video's frames in the way of a model's family, and as many as fit its context."""

import dataclasses
import math
import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial

from PIL import Image, ImageOps

from vlmhost.base.errors import ContextError, InputError
from vlmhost.base.formatting import format_time, plural
from vlmhost.base.progress import Reporter
from vlmhost.families import family_with_tiling
from vlmhost.families.video_format import VideoFormat
from vlmhost.inputs.attachment import Attachment
from vlmhost.inputs.tiles import Tile, Tiling
from vlmhost.inputs.videos import Clip, Video
from vlmhost.modelfile.info import ModelInfo
from vlmhost.prompt.context import ContextWindow

Size = tuple[int, int]

_KEPT = 2  # videos given as bytes, since a server's client sends them again with each follow-up


class VideoLoader:
    def __init__(self, info: ModelInfo, window: ContextWindow, reporter: Reporter) -> None:
        self._info = info
        self._window = window
        self._reporter = reporter
        self._sample_once = lru_cache(_KEPT)(self._sample)

    def attach(self, source: Video | Clip | Attachment, room: int) -> Attachment:
        """In at most `room` tokens. Frames that were taken before are kept if they fit."""
        if isinstance(source, Attachment):
            if self._window.tokens_of(source.tiling) <= room:
                return source
            assert isinstance(source.picture, Clip)
            source = source.picture
        began = time.perf_counter()
        if isinstance(source, Clip):
            clip = self._refit(source, room)
        else:
            sample = self._sample_once if isinstance(source.source, bytes) else self._sample
            clip = sample(source, room)
        tiling = self._tiling(clip.frames, clip.times, clip.duration).with_doubts(*clip.doubts())
        return Attachment(clip, False, tiling, (time.perf_counter() - began) * 1000)

    @cached_property
    def _format(self) -> VideoFormat:
        if (known := family_with_tiling(self._info.preprocessing.scheme).video) is None:
            raise InputError(
                f"{self._info.name} takes no videos. Choose a SmolVLM2 or Qwen model, or ask "
                "about each frame with `vlmhost watch`."
            )
        return known

    def _sample(self, video: Video, room: int) -> Clip:
        form, settings = self._format, self._info.preprocessing
        with video.opened() as file:
            chosen, rate = video.chosen(file), float(file.rate)
            wanted = min(video.frames or form.usual_count(len(chosen), rate), len(chosen))

            def numbers(count: int) -> list[int]:
                *earlier, last = (chosen[each] for each in form.pick(len(chosen), rate, count))
                # A screen recording has a variable rate, and often ends with its last change.
                if last < chosen[-1] and file.has_variable_rate:
                    last = chosen[-1]
                return [*earlier, last]

            def times(count: int) -> list[float]:
                return [number / rate for number in numbers(count)]

            count, size_for = self._most_that_fit(wanted, times, file.size, file.duration, room)
            frames, shapes = [], []

            def resize(image: Image.Image) -> Image.Image:
                shapes.append(image.size)
                if size := size_for(image.size):
                    return form.resized(image, size, settings)
                return self._padded(image, size_for(file.size) or file.size)

            with self._reporter.task(f"Reading {video.name}", brief=True) as progress:
                for number in numbers(count):
                    frames.append(file.frame_at(number / file.rate, resize))
                    progress(len(frames), count)
        clip = Clip(
            video.name,
            shapes[0],
            file.duration,
            settings.scheme,
            tuple(times(count)),
            tuple(frames),
            is_thinned=count < wanted,
            is_damaged=file.is_cut_off or file.errors > 0,
        )
        self._describe(clip, wanted)
        return clip

    def _refit(self, clip: Clip, room: int) -> Clip:
        """For another model, or for less room. The video itself may be gone."""
        settings, had = self._info.preprocessing, len(clip.frames)

        def kept(count: int) -> list[int]:
            return [round(each * (had - 1) / max(count - 1, 1)) for each in range(count)]

        def times(count: int) -> list[float]:
            return [clip.times[each] for each in kept(count)]

        count, size_for = self._most_that_fit(had, times, clip.size, clip.duration, room)

        def resize(frame: Image.Image) -> Image.Image:
            if not (size := size_for(clip.shape_of(frame))):
                return self._padded(frame, size_for(clip.size) or clip.size)
            if settings.area_limits and clip.scheme == settings.scheme:
                size = min(frame.size, size, key=math.prod)  # enlarging would add nothing
            return frame.resize(size, settings.resample)

        refitted = dataclasses.replace(
            clip,
            scheme=settings.scheme,
            times=tuple(times(count)),
            frames=tuple(resize(clip.frames[each]) for each in kept(count)),
            is_thinned=clip.is_thinned or count < had,
        )
        if count < had:
            self._describe(refitted, had)
        return refitted

    def _most_that_fit(
        self,
        wanted: int,
        times: Callable[[int], list[float]],
        size: Size,
        duration: float,
        room: int,
    ) -> tuple[int, Callable[[Size], Size | None]]:
        """How many frames of `size`, and what a frame of any size is resized to, if it fits."""
        settings, per_tile = self._info.preprocessing, self._format.FRAMES_PER_TILE
        edge = settings.token_edge
        one_token = Image.new("RGB", (edge, edge))

        @cache
        def fitted(count: int, size: Size = size) -> Size | None:
            sketch = self._tiling([one_token] * len(stamps := times(count)), stamps, duration)
            for_tiles = room - self._window.tokens_of(sketch) + len(sketch.tiles)
            width, height = self._format.frame_size(size, count, settings, for_tiles)
            fits = len(sketch.tiles) * (width // edge) * (height // edge) <= for_tiles
            return (width, height) if fits else None

        if fitted(wanted):
            return wanted, partial(fitted, wanted)
        fewer = range(per_tile, wanted, per_tile)
        count = per_tile * bisect_right(fewer, False, key=lambda count: fitted(count) is None)
        if not (count and fitted(count)):
            raise ContextError(
                "The context has no room for a video. Raise --context, or give less with it."
            )
        return count, partial(fitted, count)

    def _tiling(
        self, frames: Sequence[Image.Image], times: Sequence[float], duration: float
    ) -> Tiling:
        """The last frame is repeated to fill its tile."""
        per_tile = self._format.FRAMES_PER_TILE
        missing = -len(frames) % per_tile
        frames, times = [*frames, *[frames[-1]] * missing], [*times, *[times[-1]] * missing]
        groups = (frames[at : at + per_tile] for at in range(0, len(frames), per_tile))
        settings = self._info.preprocessing
        alike = ([self._padded(frame, group[-1].size) for frame in group] for group in groups)
        tiles = tuple(Tile(first, settings, later_frames=tuple(later)) for first, *later in alike)
        return Tiling(tiles, captions=tuple(self._format.captions(times, duration)))

    def _padded(self, frame: Image.Image, size: Size) -> Image.Image:
        """With black bars, for where a video's shape changes and a frame must take another's."""
        resample = Image.Resampling(self._info.preprocessing.resample)
        return frame if frame.size == size else ImageOps.pad(frame, size, resample)

    def _describe(self, clip: Clip, wanted: int) -> None:
        count, first, last = len(clip.times), clip.times[0], clip.times[-1]
        taken = f"{count} of {wanted} frames" if clip.is_thinned else plural(count, "frame")
        step = (last - first) / max(count - 1, 1)
        when = f"from {format_time(first)} to {format_time(last)}, one every {step:.1f} s"
        self._reporter.note(
            f"{clip.name}: {taken}, {when if step else f'at {format_time(first)}'}."
        )
