"""Videos as phones, browsers and screen recorders write them give the frames a player shows."""

import io
import os
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from tests.inputs.test_pictures import PHOTO, T, saved
from tests.support.colours import HLG, PQ, encoded, linear
from tests.support.videos import number_on, numbered, write_video
from vlmhost import InputError, Video


def shown(source, *times):
    with Video(source).opened() as file:
        return [file.frame_at(Fraction(str(time))) for time in times]


def distance(image, expected):
    assert image.size == expected.size
    return np.abs(np.asarray(image, float) - np.asarray(expected)).mean()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {"g": "25"}),
        ("one-key-frame.mp4", {"g": "9999", "sc_threshold": "0"}),
        ("fragments.mp4", {"g": "25", "muxer": {"movflags": "frag_keyframe+empty_moov"}}),
        ("hevc.mov", {"codec": "libx265", "g": "25"}),
        ("a.mkv", {"g": "25"}),
        ("a.ts", {"g": "25"}),
        ("a.mpg", {"codec": "mpeg2video", "g": "25", "muxer": {"packetsize": "64"}}),
        ("dvd.vob", {"codec": "mpeg2video", "g": "15", "bf": "2"}),
        ("a.flv", {"g": "25"}),
        ("a.webm", {"codec": "libvpx-vp9", "g": "25"}),
        ("browser.webm", {"codec": "libvpx-vp9", "g": "25", "muxer": {"live": "1"}}),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}),
    ],
)
def test_any_frame_is_found_in_any_order(tmp_path, name, settings):
    rate = Fraction(30000, 1001)
    path = write_video(tmp_path / name, numbered(300), rate=rate, **settings)
    wanted = [0, 1, 24, 25, 26, 99, 100, 212, 298, 299, 149, 3, 274, 0]
    with Video(path).opened() as file:
        assert (file.count, file.size) == (300, (128, 32))
        assert [number_on(file.frame_at(number / file.rate)) for number in wanted] == wanted


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_frame_rate(tmp_path, name):
    times = [*np.arange(0, 2, 1 / 30), 2, 9, *np.arange(12, 13, 1 / 5)]
    path = write_video(tmp_path / name, numbered(len(times)), rate=30, times=times, g="10")
    frames = shown(path, 1, 1.98, 2.5, 8.9, 9, 11.9, 12.45)
    assert list(map(number_on, frames)) == [30, 59, 60, 60, 61, 61, 64]


def test_the_last_frame_of_a_screen_recording_is_not_missed(tmp_path):
    times = [*np.arange(0, 10, 1 / 5), *np.arange(10, 10.1, 1 / 60)]
    path = write_video(tmp_path / "a.mp4", numbered(len(times)), rate=60, times=times, bf="0")
    with Video(path).opened() as file:
        assert number_on(file.frame_at((file.count - 1) / file.rate)) == len(times) - 1


@pytest.mark.parametrize(("name", "trimmed"), [("b.mp4", 0), ("b.mp4", 13), ("b.mkv", 0)])
def test_a_longer_sound_track_and_a_trimmed_start(tmp_path, name, trimmed):
    """A phone trims without encoding again: an edit list hides the frames after a key frame."""
    whole = write_video(tmp_path / "a.mp4", numbered(50), g="25")
    with av.open(str(whole)) as source, av.open(str(tmp_path / name), "w") as copy:
        track = copy.add_stream_from_template(source.streams.video[0])
        add_silence(copy, seconds=12)
        for packet in source.demux():
            if packet.size:
                shift = round(trimmed / (10 * packet.time_base))
                packet.pts, packet.dts, packet.stream = (
                    packet.pts - shift,
                    packet.dts - shift,
                    track,
                )
                copy.mux(packet)
    with Video(tmp_path / name).opened() as file:
        assert file.count == 50 - trimmed
        numbers = [number_on(file.frame_at(each / file.rate)) for each in (0, 30, 1)]
    assert numbers == [trimmed, trimmed + 30, trimmed + 1]


def add_silence(container, seconds):
    track = container.add_stream("aac", 8000, layout="mono")
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), "f4"), "fltp", "mono")
    silence.sample_rate, silence.pts = 8000, 0
    container.mux([*track.encode(silence), *track.encode()])


def test_an_animated_gif_is_a_video_too():
    first, *later = map(Image.fromarray, numbered(4))
    gif = saved(first, "GIF", save_all=True, append_images=later, duration=[100, 900, 500, 500])
    assert list(map(number_on, shown(gif, 0, 0.9, 1, 1.9))) == [0, 1, 2, 3]


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_it_is_turned_upright(tmp_path, degrees, mirrored):
    stored = PHOTO.transpose(T.FLIP_LEFT_RIGHT) if mirrored else PHOTO
    path = write_video(
        tmp_path / "a.mp4",
        [np.asarray(stored.rotate(-degrees, expand=True))] * 2,
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    assert distance(*shown(path, 0), PHOTO) < 3


def test_pixels_that_are_not_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write_video(tmp_path / "a.mp4", [np.asarray(PHOTO.resize((120, 160)))], prepare=widen)
    assert distance(*shown(path, 0), PHOTO) < 5


@pytest.mark.parametrize("space", [PQ, HLG, (1, 1)], ids=["PQ", "HLG", "BT.709"])
@pytest.mark.parametrize("colour_range", [1, 2], ids=["limited", "full"])
def test_ten_bit_hevc_has_the_colours_of_a_viewer(tmp_path, space, colour_range):
    vivid = PHOTO.point([*range(256), *(v // 2 for v in range(256)), *(v // 3 for v in range(256))])
    signal = np.rint(encoded(linear(vivid), space) * 65535).astype(np.uint16)
    colours = {"color_primaries": space[0], "color_trc": space[1], "colorspace": space[0]}
    path = write_video(
        tmp_path / "a.mov",
        [signal] * 4,
        codec="libx265",
        pixels="yuv420p10le",
        colours=colours | {"color_range": colour_range},
    )
    assert distance(*shown(path, 0), vivid) < 4


class Counted(io.FileIO):
    total = 0

    def read(self, size=-1):
        self.total += len(data := super().read(size))
        return data


def test_a_long_video_is_not_read_through(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (1800, 64, 64, 3), np.uint8)
    path = write_video(tmp_path / "a.mp4", noise, rate=1, g="2", preset="ultrafast")
    with Counted(path) as file:
        shown(file, *range(0, 1800, 225))
    assert file.total < path.stat().st_size / 8


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.ts", numbered(20))
    playlists = {
        "a.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.ts\n#EXT-X-ENDLIST\n",
        "a.mp4": "ffconcat version 1.0\nfile other.ts\n",
    }
    for name, text in playlists.items():
        (tmp_path / name).write_text(text)
        with av.open(name) as followed:
            assert next(followed.decode(video=0))
        with pytest.raises(InputError, match="not a video in a supported format"):
            Video(name).checked()
    with pytest.raises(InputError, match="No such file"):
        Video("concat:other.ts").checked()
    (tmp_path / "other.ts").rename("concat:x%03d.ts")
    assert number_on(*shown("concat:x%03d.ts", 1)) == 10


def test_damage_is_refused_or_read_but_never_a_crash(tmp_path):
    random = np.random.default_rng(1)
    refused = 0
    for name in ("a.mp4", "a.mkv", "a.ts"):
        whole = np.frombuffer(write_video(tmp_path / name, numbered(30), g="5").read_bytes(), "u1")
        for _ in range(25):
            data = whole.copy()
            data[random.integers(0, len(data), 6)] = random.integers(0, 256, 6)
            try:
                assert len(shown(data.tobytes(), 0, 1, 2.9)) == 3
            except InputError:
                refused += 1
    assert refused < 25


def test_what_is_no_video(tmp_path):
    with av.open(str(tmp_path / "song.m4a"), "w") as song:
        add_silence(song, seconds=1)
    os.mkfifo(tmp_path / "pipe")
    wide = [np.zeros((16, 8200, 3), np.uint8)]
    for source, cause in [
        (b"", "empty"),
        (b"<html>404</html>", "not a video"),
        (saved(PHOTO, "HEIF"), "a picture"),
        (saved(PHOTO, "GIF"), "a picture"),
        (tmp_path / "song.m4a", "no video track"),
        (tmp_path / "pipe", "ordinary file"),
        (tmp_path, "ordinary file"),
        ("-", "ordinary file"),
        (tmp_path / "SONG.m4a", "Did you mean"),
        (io.StringIO(), "binary file"),
        (write_video(tmp_path / "wide.mp4", wide), "8,192 pixels"),
        (write_video(tmp_path / "day.mp4", numbered(25), rate=Fraction(1, 3600)), "24 hours"),
    ]:
        with pytest.raises(InputError, match=cause):
            Video(source).checked()


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"pip install '\.\[video\]'"):
        Video(b"?").checked()


@pytest.mark.parametrize(
    ("start", "end", "chosen"),
    [
        (None, None, range(700)),
        (0.3, "1.1", range(3, 11)),
        ("1:02.5", "1:00:00", range(625, 700)),
        ("0:69.99", None, None),
        (69.99, None, range(699, 700)),
        (70, None, None),
        (5, 5, None),
        (-1, None, None),
        ("nan", None, None),
        (None, "1m", None),
    ],
)
def test_from_and_to(start, end, chosen):
    file = type("File", (), {"rate": Fraction(10), "count": 700, "duration": 70.0})
    if chosen:
        assert Video(b"", None, start, end).chosen(file) == chosen
    else:
        with pytest.raises(InputError, match=r"--from|--to"):
            Video(b"", None, start, end).chosen(file)
