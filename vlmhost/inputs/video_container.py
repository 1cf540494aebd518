"""Opens a video's container, and finds the track that is the video."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO

import av
from av.container import InputContainer

from vlmhost.inputs.picture_formats import UnusablePictureError

if TYPE_CHECKING:
    Packet = av.Packet[Any]
else:
    Packet = av.Packet

MAX_SIDE = 8192
TRUNCATED = "it is truncated or damaged. Copy it again"

# Only containers that hold their frames themselves. A playlist would name other files or URLs.
_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif,apng",
    "protocol_whitelist": "none",
    "max_pixels": str(MAX_SIDE**2),
    "merge_pmt_versions": "1",  # joined MPEG-TS recordings may number their tracks differently
}
_SUPPORTED = "MP4, MOV, 3GP, WebM, MKV, AVI, MPEG-TS, MPG, FLV, WMV, Ogg or GIF"

# PyAV 18 fails on a title that is not UTF-8, unless it is told not to. 19 has no such argument.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}

_SAMPLED_PACKETS = 200
_MAX_READ_ERRORS = 100  # in a row; after so many, nothing more of the file can be read


def open_container(file: BinaryIO) -> InputContainer:
    file.seek(0)
    start = file.read(12)
    file.seek(0)
    if not start:
        raise UnusablePictureError("it is empty. Copy it again")
    try:
        container: InputContainer = av.open(file, "r", options=_OPTIONS, **_LENIENT)
    except (av.FFmpegError, OSError):
        if start[4:8] == b"ftyp" or start.startswith(b"\x1aE\xdf\xa3"):
            raise UnusablePictureError(TRUNCATED) from None
        raise UnusablePictureError(
            f"it is not a video in a supported format. Save it as {_SUPPORTED}"
        ) from None
    for stream in container.streams.video:
        if stream.codec_context is not None:
            stream.codec_context.thread_type = "AUTO"
            stream.codec_context.options = {"max_pixels": _OPTIONS["max_pixels"]}
    return container


def main_track(container: InputContainer) -> av.VideoStream:
    """The largest that moves. To tell that of several, this reads their first packets."""
    cover = av.stream.Disposition.attached_pic
    streams = [each for each in container.streams.video if cover not in each.disposition]
    if not streams:
        raise UnusablePictureError("it has no video track. Check the file")
    streams = [each for each in streams if each.codec_context is not None]
    if not streams:
        raise UnusablePictureError("its codec is not supported. Convert it to H.264")
    sample = islice(read_packets(container, *streams), _SAMPLED_PACKETS if streams[1:] else 0)
    counts = Counter(packet.stream.index for packet in sample if packet)

    def rank(stream: av.VideoStream) -> tuple[bool, int, bool]:
        moves = counts[stream.index] > max(1, counts.total() / 10)  # thumbnails are few
        is_default = av.stream.Disposition.default in stream.disposition
        return moves, stream.codec_context.width * stream.codec_context.height, is_default

    stream = max(streams, key=rank)
    if max(stream.codec_context.width, stream.codec_context.height) > MAX_SIDE:
        raise UnusablePictureError(
            f"its frames are over the limit of {MAX_SIDE:,} pixels a side. Scale it down"
        )
    return stream


def read_packets(container: InputContainer, *streams: av.VideoStream) -> Iterator[Packet | None]:
    """From where the container stands, of `streams` or of all. None marks what cannot be read."""
    errors = 0
    while errors < _MAX_READ_ERRORS:
        try:
            for packet in container.demux(list(streams or container.streams)):
                if packet.size:
                    errors = 0
                    yield packet
        except av.FFmpegError:
            errors += 1
            yield None
        else:
            return
