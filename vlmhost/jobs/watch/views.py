"""What there is to see from moment to moment. A view like the one before it is left out."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from itertools import chain

from PIL import Image, ImageChops, ImageStat

from vlmhost.base.formatting import format_time
from vlmhost.inputs.doubts import DAMAGED_VIDEO
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.videos import Video

# A video's frames are compared at about this size, within this many levels. In H.264 at CRF 20, a
# key frame moves them by up to 20, and so can a small digit that changes. A needless question is
# better than a missed change.
_COMPARED_EDGE, _CODING_NOISE = 480, 16


@dataclass(frozen=True)
class View:
    picture: Picture
    seconds: float  # since the first look, or from the video's start
    label: str
    clock: str | None = None  # of a screen, in ISO 8601


def of_screen(look: Callable[[], Picture], interval: float, timeout: float) -> Iterator[View]:
    """The last look is at the timeout, or if an answer outlasts that, right after it."""
    began = time.monotonic()
    last: Image.Image | None = None
    while True:
        seconds, now = time.monotonic() - began, datetime.now().astimezone()
        image = (picture := look()).decode()
        if last is None or _differ(image, last, 0):
            last, clock = image, now.isoformat(timespec="milliseconds")
            yield View(picture, seconds, now.time().isoformat("milliseconds"), clock)
        if seconds >= timeout:
            return
        time.sleep(max(began + min(seconds + interval, timeout) - time.monotonic(), 0))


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
                yield View(picture, float(moment), format_time(float(moment), decimals=2))


def _differ(first: Image.Image, second: Image.Image, tolerance: int) -> bool:
    if first.size != second.size:
        return True
    extremes = ImageStat.Stat(ImageChops.difference(first, second)).extrema
    return max(high for _, high in extremes) > tolerance
