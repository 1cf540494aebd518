"""A video's track: how long it really is, and its frames from a given time, past any damage."""

import io
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, pairwise
from typing import BinaryIO

import av

from vlmhost.inputs import mpeg_index
from vlmhost.inputs.picture_formats import UnusablePictureError
from vlmhost.inputs.video_container import (
    TRUNCATED,
    Packet,
    main_track,
    open_container,
    read_packets,
)

USUAL_RATE = 30  # frames a second

_ENDING = 3  # seconds


class VideoTrack:
    """Times are in seconds from its first frame. It does not close `file`."""

    def __init__(self, file: BinaryIO) -> None:
        self.errors = 0  # how often damage was met so far
        self.is_cut_off = False
        self._file = file
        self._file_size = file.seek(0, io.SEEK_END)
        self._index: mpeg_index.MpegIndex | None = None
        self._resizes: list[Packet] | None = None
        self._container = open_container(file)
        try:
            self._read_header()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._container.close()

    def time_of(self, item: av.VideoFrame | Packet) -> Fraction:
        return ((item.pts or 0) - self._origin) * self._tick

    def frames_from(self, time: Fraction) -> Iterator[av.VideoFrame]:
        """From a key frame, which is at or before `time` if the file has an index."""
        if self._resizes:
            self._reopen()
        packets = self._packets_from(time)
        if (first := next(packets, None)) is None:
            return iter(())
        landed = self.time_of(first)
        if earlier := [each for each in self._resizes or () if self.time_of(each) <= landed]:
            self._decode_alone(earlier[-1])
        return self._decoded(chain([first], packets))

    def has_variable_rate(self) -> bool:
        """By the number of its frames where that is stated, and by the times of the last ones."""
        frames, rate = self.stream.frames, self.stream.guessed_rate
        if frames and rate and abs(frames - self.seconds * rate) > 2:
            return True
        ending = self._packets_from(max(self.seconds - _ENDING, Fraction(0)))
        times = [packet.dts for packet in ending if packet.dts is not None]
        gaps = [later - earlier for earlier, later in pairwise(times)]
        return bool(gaps) and max(gaps) > 1.5 * min(gaps)

    @property
    def may_have_missed_a_resize(self) -> bool:
        return self._resizes is None and self.stream.codec_context.name in ("h264", "hevc")

    def find_resizes(self) -> bool:
        """Note the key frames at which the size changes, if any. This decodes all key frames.

        When a phone is turned, a screen recorder states the new size in the next key frame alone.
        A seek past that one gives what looks like damage, unless the decoder is shown it first.
        """
        self._reopen()
        self._resizes, size = [], (self.first.width, self.first.height)
        for packet in self._packets_from(Fraction(0)):
            for frame in self._decode_alone(packet) if packet.is_keyframe else ():
                if size != (size := (frame.width, frame.height)):
                    self._resizes.append(packet)
        return bool(self._resizes)

    def _read_header(self) -> None:
        self.stream = main_track(self._container)
        if len(self._container.streams.video) > 1:  # whose first packets have now been read
            self._reopen()
        self._tick = Fraction(self.stream.time_base or 1)
        if (first := next(self._decoded(self._packets()), None)) is None:
            raise UnusablePictureError("it has no frame that can be decoded. Copy it again")
        self.first, self._origin = first, first.pts or 0
        is_mpeg = self._container.format.name in mpeg_index.FORMATS
        self.seconds = (self._indexed_end() if is_mpeg else self._end()) - self._origin * self._tick

    def _reopen(self) -> None:
        """At the start, with a new decoder."""
        number = self.stream.index
        self.close()
        self._container = open_container(self._file)
        self.stream = next(each for each in self._container.streams.video if each.index == number)

    def _indexed_end(self) -> Fraction:
        """This reads the whole file, since recordings can be joined anywhere in it."""
        self._reopen()
        step = round(1 / (self._tick * (self.stream.average_rate or USUAL_RATE)))
        longest_gap = max(int(mpeg_index.LONGEST_GAP / self._tick), 2 * step)
        self._index = mpeg_index.MpegIndex(self._packets(), step, longest_gap)
        return self._index.end * self._tick

    def _end(self) -> Fraction:
        """Matroska states only the length of all tracks together, and a browser's WebM none."""
        stream, entries = self.stream, self.stream.index_entries
        if len(entries) and entries[-1].pos + entries[-1].size > self._file_size:
            self.is_cut_off = True
            present = (
                each.timestamp for each in entries if each.pos + each.size <= self._file_size
            )
            return self._ends_after(max(present, default=self._origin))[self.stream.index]
        if self._container.format.name == "avi" and stream.frames > (stream.duration or 0):
            self.is_cut_off = True  # FFmpeg has scaled its duration to the size of the file
            return self._ends_after(self._origin)[self.stream.index]
        if stream.duration:
            start = self._origin if stream.start_time is None else stream.start_time
            stop = start + stream.duration
            if stream.codec_context.has_b_frames:  # at a variable rate, the last can show later
                return max(stop * self._tick, self._ends_after(stop)[self.stream.index])
            return stop * self._tick
        stated = Fraction(self._container.duration or 0, av.time_base)
        ends = self._ends_after(self._origin + int(stated / self._tick))
        self.is_cut_off = max(ends.values()) < stated - 1
        return ends[self.stream.index]

    def _ends_after(self, stamp: int) -> dict[int, Fraction]:
        """Where each track ends, by its packets after the last key frame before `stamp`."""
        for start in (stamp, self._origin):  # an index can point past the end of the file
            ends: dict[int, Fraction] = {}
            self._seek(start)
            for packet in read_packets(self._container):
                if packet is None or packet.is_corrupt or packet.is_discard:
                    continue
                if packet.pts is not None and packet.time_base:
                    end = (packet.pts + (packet.duration or 0)) * Fraction(packet.time_base)
                    ends[packet.stream.index] = max(end, ends.get(packet.stream.index, end))
            if self.stream.index in ends:
                return ends
        raise UnusablePictureError(TRUNCATED)

    def _seek(self, stamp: int) -> None:
        try:
            self._container.seek(stamp, stream=self.stream)
        except av.FFmpegError:  # the time is outside of the index, or there is none
            self._reopen()

    def _packets_from(self, time: Fraction) -> Iterator[Packet]:
        stamp = self._origin + int(time / self._tick)
        if self._index is None:
            self._seek(stamp)
            return self._packets()
        position = self._index.position_before(stamp)
        self._container.seek(position, unsupported_byte_offset=True)
        return self._index.retimed(self._packets(), position)

    def _packets(self) -> Iterator[Packet]:
        for packet in read_packets(self._container, self.stream):
            if packet is None:
                self.errors += 1
            else:
                yield packet

    def _decoded(self, packets: Iterator[Packet]) -> Iterator[av.VideoFrame]:
        awaited, last = None, None
        for packet in chain(packets, [None]):  # which drains the decoder
            if packet is not None and packet.pts is not None and not packet.is_discard:
                awaited = packet.pts if awaited is None else max(awaited, packet.pts)
            try:
                frames = self.stream.codec_context.decode(packet)
            except av.FFmpegError:
                self.errors += 1
                continue
            for frame in frames:
                self.errors += frame.is_corrupt
                if frame.pts is not None:
                    yield (last := frame)
        # PyAV hides an error that is met while draining. An interlaced frame can be two packets.
        if last is not None and not last.interlaced_frame:
            self.errors += (last.pts or 0) < (awaited or 0)

    def _decode_alone(self, key_frame: Packet) -> list[av.VideoFrame]:
        errors, frames = self.errors, list(self._decoded(iter([key_frame])))
        self.stream.codec_context.flush_buffers()
        self.errors = errors  # it is not among the frames that are shown
        return frames
