"""Videos that were joined, cut off, damaged or turned give every frame that they have."""

from fractions import Fraction
from itertools import islice

import av
import numpy as np
import pytest
from PIL import Image

from tests.support.videos import (
    number_on,
    numbered,
    panning,
    spoil_frame,
    write_turned,
    write_video,
)
from vlmhost import InputError, Video
from vlmhost.inputs.videos import has_video_name
from vlmhost.jobs.watch.views import of_video


def numbers(file, wanted=None):
    return [number_on(file.frame_at(each / file.rate)) for each in wanted or range(file.count)]


@pytest.mark.parametrize(
    ("suffix", "codec", "muxers"),
    [
        ("mts", "libx264", [{}, {}, {}]),
        ("ts", "libx264", [{"output_ts_offset": each} for each in ("500", "9000", "0")]),
        ("mpg", "mpeg2video", [{"packetsize": "64"}] * 3),  # a time for each frame, small as it is
    ],
    ids=["times begin again", "times jump", "program stream"],
)
def test_joined_recordings_are_read_in_order(tmp_path, suffix, codec, muxers):
    frames, path = numbered(300), tmp_path / f"a.{suffix}"
    parts = [
        write_video(path, islice(frames, count), rate=25, codec=codec, muxer=muxer, g="20", bf="2")
        .read_bytes()
        for count, muxer in zip((100, 30, 170), muxers, strict=True)
    ]  # fmt: skip
    with Video(b"".join(parts)).opened() as file:
        assert numbers(file) == list(range(300))
        wanted = [250, 5, 130, 99, 299, 100, 129, 0]
        assert numbers(file, wanted) == wanted
        assert (file.errors, file.is_cut_off) == (0, False)


def test_joined_recordings_whose_tracks_are_numbered_differently(tmp_path):
    frames = numbered(90)
    parts = [
        write_video(tmp_path / "a.ts", islice(frames, 30), muxer={"mpegts_start_pid": pid}, bf="0")
        .read_bytes()
        for pid in ("256", "300", "256")
    ]  # fmt: skip
    with Video(b"".join(parts)).opened() as file:
        assert [each for each in numbers(file) if each % 30 < 29] == [
            each for each in range(90) if each % 30 < 29
        ]


def test_the_names_that_older_cameras_give():
    assert all(map(has_video_name, ["MOV001.MPG", "a.mpeg", "VTS_01_1.VOB", "a.m2ts", "a.flv"]))


@pytest.mark.parametrize("name", ["a.mkv", "a.mov"])
@pytest.mark.parametrize(
    ("count", "size"), [(1, (640, 480)), (3, (640, 480)), (40, (32, 16))], ids=str
)
def test_a_thumbnail_or_a_preview_is_not_taken_for_the_video(tmp_path, name, count, size):
    real = write_video(tmp_path / "real.mp4", numbered(40))
    other = write_video(tmp_path / "other.mp4", panning(count, size))
    with av.open(str(other)) as a, av.open(str(real)) as b, av.open(str(tmp_path / name), "w") as c:
        tracks = [c.add_stream_from_template(each.streams.video[0]) for each in (a, b)]
        for source, track in zip((a, b), tracks, strict=True):
            for packet in source.demux():
                if packet.size:
                    packet.stream = track
                    c.mux(packet)
    with Video(tmp_path / name).opened() as file:
        assert numbers(file) == list(range(40))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {"muxer": {"movflags": "faststart"}}),
        ("fragments.mp4", {"muxer": {"movflags": "frag_keyframe+empty_moov"}}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}),
    ],
)
def test_a_video_that_is_cut_off_gives_what_is_there(tmp_path, name, settings):
    path = write_video(tmp_path / name, numbered(200), g="10", bf="0", **settings)
    with av.open(str(path)) as container:
        lost = next(islice(container.demux(), 155, None))
        data = path.read_bytes()[: lost.pos + lost.size // 2]
    with Video(data).opened() as file:
        assert (numbers(file), file.is_cut_off) == (list(range(155)), True)
    with Video(path).opened() as file:
        assert not file.is_cut_off
    assert next(of_video(Video(data), 1)).picture.doubts == ("damaged_video",)


def test_an_mp4_that_has_lost_its_index_is_refused(tmp_path):
    data = write_video(tmp_path / "a.mp4", numbered(200)).read_bytes()
    with pytest.raises(InputError, match="truncated"):
        Video(data[: len(data) // 2]).checked()


@pytest.mark.parametrize("bad", [0, 29, 59])
def test_one_bad_frame_costs_only_the_frames_that_depend_on_it(tmp_path, bad):
    path = spoil_frame(write_video(tmp_path / "a.mp4", numbered(60), g="10", bf="0"), bad)
    with Video(path).opened() as file:
        assert set(numbers(file)) >= set(range(0 if bad else 10, 60)) - {bad}
        assert file.errors


def test_watching_flags_the_view_that_meets_the_damage(tmp_path):
    path = spoil_frame(write_video(tmp_path / "a.mp4", numbered(120), g="10", bf="0"), 55)
    flagged = [view.seconds for view in of_video(Video(path), 1) if view.picture.doubts]
    assert flagged in ([5], [6])  # the decoder's threads read ahead


def test_each_frame_of_a_turned_screen_keeps_its_shape(tmp_path):
    frames = [*panning(30, (64, 144)), *panning(90, (144, 64))]
    with Video(write_turned(tmp_path / "a.mp4", frames[:30], frames[30:])).opened() as file:
        for number in (105, 5, 30, 29, 119):
            image = file.frame_at(Fraction(number, 10))
            assert image.size == Image.fromarray(frames[number]).size
            assert np.abs(np.asarray(image, float) - frames[number]).mean() < 4
        assert not file.errors


def test_a_title_in_an_old_encoding(tmp_path):
    path = write_video(
        tmp_path / "a.mkv", numbered(5), prepare=lambda stream: stream.metadata.update(title="cafe")
    )
    with Video(path.read_bytes().replace(b"cafe", b"caf\xe9")).opened() as file:
        assert file.count == 5


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.mpg"])
def test_a_variable_rate_is_told_from_a_constant_one(tmp_path, name):
    codec, times = "mpeg2video" if name == "a.mpg" else "libx264", [0, 0.1, 0.2, 5, 5.1, 9, 9.1]
    with Video(write_video(tmp_path / name, numbered(200), rate=30, codec=codec)).opened() as file:
        assert not file.has_variable_rate
    if name != "a.mpg":
        with Video(write_video(tmp_path / name, numbered(7), times=times)).opened() as file:
            assert file.has_variable_rate
            assert number_on(file.frame_at(Fraction(file.count - 1) / file.rate)) == 6
