"""A video in a saved chat: only the frames that the model saw, without loss."""

import base64
import io
from typing import Any

from PIL import Image

from vlmhost.base.defaults import MAX_FRAMES, MAX_VIDEO_SECONDS
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.videos import Clip


def dump(clip: Clip) -> dict[str, Any]:
    return {
        "width": clip.size[0],
        "height": clip.size[1],
        "duration": clip.duration,
        "scheme": clip.scheme,
        "thinned": clip.is_thinned,
        "frames": [
            {"time": time, "data": _png(frame)}
            for time, frame in zip(clip.times, clip.frames, strict=True)
        ],
    }


def load(name: str, stored: Any) -> Clip:
    """Raises KeyError, TypeError or ValueError if it is not what `dump` writes."""
    size, duration = (stored["width"], stored["height"]), float(stored["duration"])
    times = tuple(float(frame["time"]) for frame in stored["frames"])
    if not all(isinstance(side, int) and 0 < side < 1 << 16 for side in size):
        raise ValueError(f"{name} has no valid size")
    in_range = all(0 <= time <= duration <= MAX_VIDEO_SECONDS for time in times)
    if not (0 < len(times) <= MAX_FRAMES and in_range):
        raise ValueError(f"{name} has no valid frames")
    files = (base64.b64decode(frame["data"], validate=True) for frame in stored["frames"])
    frames = tuple(Picture(f"a frame of {name}", data).decode() for data in files)
    return Clip(name, size, duration, str(stored["scheme"]), times, frames, bool(stored["thinned"]))


def _png(frame: Image.Image) -> str:
    data = io.BytesIO()
    frame.save(data, "PNG", compress_level=3)
    return base64.b64encode(data.getvalue()).decode()
