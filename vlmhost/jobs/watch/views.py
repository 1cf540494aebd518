"""What there is to see from moment to moment. A view like the one before it is left out."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from itertools import chain
from typing import Any

from PIL import Image, ImageChops, ImageStat

from vlmhost.base.errors import InputError
from vlmhost.base.formatting import format_time
from vlmhost.inputs.doubts import DAMAGED_VIDEO
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.videos import Video
from vlmhost.library.screen_picture import ScreenPicture

# A video's frames are compared at about this size, within this many levels. In H.264 at CRF 20, a
# key frame moves them by up to 20, and so can a small digit that changes. A needless question is
# better than a missed change.
_COMPARED_EDGE, _CODING_NOISE = 480, 16
_MAX_SECONDS = 10**7


@dataclass(frozen=True, kw_only=True)
class Watched:
    """A screen or a video, and when it is looked at."""

    screen: bool
    video: Video | None
    interval: float
    timeout: float | None

    def __post_init__(self) -> None:
        if self.screen == (self.video is not None):
            raise InputError("Give either --screen or --video FILE.")
        if self.video and self.timeout is not None:
            raise InputError("--timeout is for a screen. For a part of a video, use --to.")
        for flag, seconds in [("--interval", self.interval), ("--timeout", self.timeout or 0)]:
            if not 0 <= seconds <= _MAX_SECONDS:
                raise InputError(f"{flag} must be from 0 to {_MAX_SECONDS}, not {seconds}.")

    @property
    def span(self) -> str:
        """For a message, once it has ended."""
        return "in the video" if self.video else f"within {self.timeout:g} s"


@dataclass(frozen=True)
class Moment:
    seconds: float  # since the first look, or from the video's start
    label: str
    clock: str | None = None  # of a screen, in ISO 8601

    def to_dict(self) -> dict[str, Any]:
        return {"seconds": round(self.seconds, 3), **({"time": self.clock} if self.clock else {})}


@dataclass(frozen=True, kw_only=True)
class View(Moment):
    picture: Picture


def moments(interval: float, timeout: float | None) -> Iterator[Moment]:
    """The last is at the timeout, or if the work on one outlasts that, right after it."""
    began, end = time.monotonic(), math.inf if timeout is None else timeout
    while True:
        seconds, now = time.monotonic() - began, datetime.now().astimezone()
        clock = now.isoformat(timespec="milliseconds")
        yield Moment(seconds, now.time().isoformat("milliseconds"), clock)
        if seconds >= end:
            return
        time.sleep(max(began + min(seconds + interval, end) - time.monotonic(), 0))


def of_screen(
    look: Callable[[], Picture], interval: float, timeout: float | None
) -> Iterator[View]:
    """A tree that comes after a failed or a stale dump counts as a change."""
    last: Image.Image | None = None
    had_tree = False
    for moment in moments(interval, timeout):
        image = (picture := look()).decode()
        has_tree = isinstance(picture, ScreenPicture) and picture.screen.has_current_tree
        if last is None or _differ(image, last, 0) or (has_tree and not had_tree):
            last, had_tree = image, has_tree
            yield View(**vars(moment), picture=picture)


def of_video(video: Video, interval: float) -> Iterator[View]:
    """The last frame is always looked at, since a recording often ends on what it is about."""
    last: Image.Image | None = None
    with video.opened() as file:
        chosen = video.chosen(file)
        first, final = chosen[0] / file.rate, chosen[-1] / file.rate
        step = max(Fraction(str(interval)), 1 / file.rate)
        regular = (first + each * step for each in range(math.ceil((final - first) / step)))
        errors = 0
        for moment in chain(regular, [final]):
            image = file.frame_at(moment)
            small = image.reduce(max(max(image.size) // _COMPARED_EDGE, 2))
            if last is None or _differ(small, last, _CODING_NOISE):
                picture = Picture.from_image(image)
                if file.is_cut_off or file.errors > errors:
                    picture = replace(picture, doubts=(DAMAGED_VIDEO,))
                last, errors = small, file.errors
                yield View(float(moment), format_time(float(moment), decimals=2), picture=picture)


def _differ(first: Image.Image, second: Image.Image, tolerance: int) -> bool:
    if first.size != second.size:
        return True
    extremes = ImageStat.Stat(ImageChops.difference(first, second)).extrema
    return max(high for _, high in extremes) > tolerance
