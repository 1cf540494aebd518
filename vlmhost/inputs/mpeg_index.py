"""An index of an MPEG transport or program stream, which has none of its own.

Such files are joined by appending one to another, so their time stamps can jump or begin again.
The index puts all recordings on the clock of the first. Times are in the track's own ticks.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from operator import itemgetter

from vlmhost.inputs.video_container import Packet

FORMATS = ("mpegts", "mpeg")
LONGEST_GAP = 10  # seconds between frames; FFmpeg too takes a longer one for a new recording


class MpegIndex:
    def __init__(self, packets: Iterable[Packet], step: int, longest_gap: int) -> None:
        """`packets` are all of the track's, and a frame usually lasts for `step`."""
        self.end = 0
        self._shifts = [(0, 0)]  # for each recording, its byte position and what its times gain
        self._key_frames: list[tuple[int, int]] = []  # the time of each, and where to read from
        previous, start, latest = None, 0, 0
        for position, packet in _with_positions(packets):
            if position > latest:
                start, latest = latest, position
            if packet.pts is None:
                continue
            if packet.dts is not None:
                if previous is not None and not 0 <= packet.dts - previous <= longest_gap:
                    self._shifts.append((position, self.end - packet.pts))
                previous = packet.dts
            time = packet.pts + self._shifts[-1][1]
            self.end = max(self.end, time + (packet.duration or step))
            if packet.is_keyframe:
                self._key_frames.append((time, start))

    def position_before(self, time: int) -> int:
        """A packet before the key frame's, since what is read first after a seek has no time."""
        earlier = bisect_right(self._key_frames, time, key=itemgetter(0))
        return self._key_frames[earlier - 1][1] if earlier > 1 else 0

    def retimed(self, packets: Iterable[Packet], start: int) -> Iterator[Packet]:
        """Packets that are read from the position `start`, from their first key frame on."""
        placed = dropwhile(lambda each: start and each[0] <= start, _with_positions(packets))
        if self._key_frames:
            placed = dropwhile(lambda each: not each[1].is_keyframe, placed)
        for position, packet in placed:
            _, shift = self._shifts[bisect_right(self._shifts, position, key=itemgetter(0)) - 1]
            if packet.pts is not None:
                packet.pts += shift
            if packet.dts is not None:
                packet.dts += shift
            yield packet


def _with_positions(packets: Iterable[Packet]) -> Iterator[tuple[int, Packet]]:
    """Small frames share a packet of the container, and only the first of them has its position."""
    position = 0
    for packet in packets:
        if packet.pos and packet.pos < position:
            continue  # a recording's last, held back because the next numbers its track differently
        position = packet.pos or position
        yield position, packet
