"""A video file's frames, by their time: upright, in sRGB, and found by seeking."""

import struct
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property

import av
from PIL import Image

from vlmhost.base.defaults import MAX_VIDEO_SECONDS
from vlmhost.inputs import cicp
from vlmhost.inputs.picture_formats import UnusablePictureError
from vlmhost.inputs.video_container import MAX_SIDE, TRUNCATED
from vlmhost.inputs.video_track import USUAL_RATE, VideoTrack

_TURNS = {  # by the first two rows of the display matrix
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}
_SPARSE_RATE = 4  # frames a second
_FIRST_REACH = 1.5  # seconds; phones write a key frame every second or two


class VideoFile:
    """Times are in seconds from its first frame, and `size` is that frame's.

    It is presented as `count` frames at a constant `rate`. Where the real rate varies, each of
    those is the frame that a player shows at that time, and the last is the video's own last.
    """

    _shown: av.VideoFrame
    _next: av.VideoFrame | None

    def __init__(self, track: VideoTrack) -> None:
        if track.seconds > MAX_VIDEO_SECONDS:
            raise UnusablePictureError("it is over the limit of 24 hours. Cut it into parts")
        self._track, stream = track, track.stream
        self._reach = _FIRST_REACH  # a frame up to this far ahead is reached sooner by decoding
        self._turn = _turn_of(track.first)
        self._pixel_aspect = stream.sample_aspect_ratio
        self.size = self._shown_size(track.first)
        self.rate = Fraction(stream.average_rate or stream.guessed_rate or USUAL_RATE)
        if self.rate < _SPARSE_RATE:  # a screen recording has frames only where something moves
            self.rate = max(self.rate, Fraction(min(stream.guessed_rate or 0, USUAL_RATE)))
        self.count = max(round(track.seconds * self.rate), 1)
        self._seek(Fraction(0))

    @property
    def duration(self) -> float:
        return float(self.count / self.rate)

    @property
    def is_cut_off(self) -> bool:
        return self._track.is_cut_off

    @property
    def errors(self) -> int:
        """How often damage was met on the way to the frames that were asked for."""
        return self._track.errors

    @cached_property
    def has_variable_rate(self) -> bool:
        varies = self._track.has_variable_rate()
        self._seek(Fraction(0))
        return varies

    def frame_at(
        self, time: Fraction, resize: Callable[[Image.Image], Image.Image] = lambda image: image
    ) -> Image.Image:
        """It is fastest for rising times. Colours are converted last, on the fewest pixels."""
        track, errors = self._track, self.errors
        time = track.seconds if time * self.rate >= self.count - 1 else time
        self._go_to(time)
        if track.errors > errors and track.may_have_missed_a_resize:
            if track.find_resizes():
                track.errors = errors  # any real damage is met again
            self._seek(time)
            self._go_to(time)
        frame = self._shown
        image = Image.fromarray(frame.to_ndarray(format="rgb24"))
        if self._turn is not None:
            image = image.transpose(self._turn)
        if image.size != (size := self._shown_size(frame)):
            image = image.resize(size)
        image = resize(image)
        space = cicp.ColourSpace(frame.color_primaries, frame.color_trc)
        return image if space.is_like_srgb else cicp.to_srgb(image, space)

    def _shown_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        """Upright, and in square pixels."""
        first, aspect = self._track.first, self._pixel_aspect
        if (frame.width, frame.height) != (first.width, first.height):
            aspect = self._track.stream.codec_context.sample_aspect_ratio
        width = round(frame.width * (aspect or 1))
        size = (width if 0 < width <= 2 * MAX_SIDE else frame.width), frame.height
        return size if self._turn is None else Image.new("1", size).transpose(self._turn).size

    def _go_to(self, time: Fraction) -> None:
        time_of = self._track.time_of
        position = time_of(self._shown)
        if not self._has_begun(self._shown, time):
            self._seek(time)
        elif self._next is not None and time - time_of(self._next) > self._reach:
            self._seek(time)
            if (landed := time_of(self._shown)) <= position:  # key frames are far apart
                self._reach = max(self._reach, 2 * float(time - landed))
        while self._next is not None and self._has_begun(self._next, time):
            self._shown, self._next = self._next, next(self._frames, None)

    def _seek(self, time: Fraction) -> None:
        """To a key frame at or before `time`. Without an index, a seek can land after it."""
        margin = 0
        while True:
            self._frames = self._track.frames_from(time - margin)
            first, is_at_start = next(self._frames, None), margin > time
            if first is not None and (is_at_start or self._has_begun(first, time)):
                self._shown, self._next = first, next(self._frames, None)
                return
            if is_at_start:
                raise UnusablePictureError(TRUNCATED)
            margin = max(2 * margin, 1)

    def _has_begun(self, frame: av.VideoFrame, time: Fraction) -> bool:
        """Time stamps are rounded, in Matroska to milliseconds, and a phone's jitter."""
        return self._track.time_of(frame) <= time + min(1 / (4 * self.rate), Fraction(1, 100))


def _turn_of(frame: av.VideoFrame) -> Image.Transpose | None:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return None
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    largest = max(map(abs, (a, b, c, d))) or 1
    return _TURNS.get(
        (round(a / largest), round(b / largest), round(c / largest), round(d / largest))
    )
