"""Videos made by FFmpeg's encoders, and what transformers' processors make of them."""

from fractions import Fraction
from functools import partial
from types import SimpleNamespace

import av
import numpy as np
from PIL import Image
from transformers.models.smolvlm import processing_smolvlm
from transformers.models.smolvlm.video_processing_smolvlm import SmolVLMVideoProcessor
from transformers.video_utils import read_video_pyav

from tests.support.running import CAT

_FAST = {
    "libx264": {"preset": "veryfast", "crf": "12"},
    "libx265": {"preset": "ultrafast", "crf": "12", "x265-params": "log-level=none:pools=1"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "8"},
}
_BITS = 16


def write_video(
    path,
    frames,
    *,
    rate=10,
    times=None,
    codec="libx264",
    pixels="yuv420p",
    prepare=lambda stream: None,
    colours=None,
    muxer=None,
    **options,
):
    """`frames` are RGB arrays. `times` gives each its own, in seconds."""
    with av.open(str(path), "w", options=muxer) as container:
        stream = container.add_stream(codec, rate, options=_FAST.get(codec, {}) | options)
        stream.pix_fmt, stream.thread_count = pixels, 1
        tick = stream.codec_context.time_base = Fraction(1, 600) if times else 1 / Fraction(rate)
        for name, value in (colours or {}).items():
            setattr(stream.codec_context, name, value)
        for number, array in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(array, "rgb48le" if array.itemsize > 1 else "rgb24")
            if not number:
                stream.width, stream.height = frame.width, frame.height
                prepare(stream)
            if colours:
                frame = frame.reformat(
                    format=pixels,
                    dst_colorspace={1: "ITU709", 9: "BT2020"}[colours["colorspace"]],
                    dst_color_range=colours["color_range"],
                )
            frame.pts, frame.time_base = round(times[number] / tick) if times else number, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered(count):
    """Frames that show their own number, in binary."""
    for number in range(count):
        bits = np.array([255 * (number >> bit & 1) for bit in range(_BITS)], np.uint8)
        yield np.ascontiguousarray(np.broadcast_to(bits.repeat(8)[:, None], (32, 8 * _BITS, 3)))


def number_on(image):
    levels = np.asarray(image.convert("L").resize((_BITS, 1), Image.Resampling.BOX))[0]
    return sum(1 << bit for bit, level in enumerate(levels) if level > 127)


def panning(count, size=(96, 64)):
    """A camera that sweeps over a photo."""
    photo = Image.open(CAT).convert("RGB").resize((2 * size[0], 2 * size[1]))
    for number in range(count):
        left, top = number * 3 % size[0], number * 2 % size[1]
        yield np.asarray(photo.crop((left, top, left + size[0], top + size[1])))


def smolvlm_prompt(reference, path, question, frames=64):
    """The ids and tiles. The video processor's resizing needs torchvision, so the picture
    processor, which takes the same two steps with Pillow, stands in for that alone."""
    sampling = SimpleNamespace(num_frames=frames, fps=1)
    video, metadata = read_video_pyav(
        str(path), partial(SmolVLMVideoProcessor.sample_frames, sampling)
    )
    processor = SimpleNamespace(
        image_seq_len=reference.rows,
        image_token="<image>",
        fake_image_token="<fake_token_around_image>",
        global_image_token="<global-img>",
    )
    run = processing_smolvlm.SmolVLMProcessor.replace_video_token(
        processor, {"video_metadata": [metadata]}, 0
    )
    text = reference.tokenizer.apply_chat_template(
        [{"role": "user", "content": [{"type": "video"}, {"type": "text", "text": question}]}],
        chat_template=processing_smolvlm.DEFAULT_CHAT_TEMPLATE,
        add_generation_prompt=True,
        tokenize=False,
    )
    tiles = [reference.tiles(Image.fromarray(frame))[0][0] for frame in video]
    return reference.tokenizer.encode(text.replace("<video>", run)), tiles


def write_turned(path, upright, sideways):
    """As a screen recorder writes it: only the first key frame of a new size states that size."""
    parts = [
        write_video(path.with_suffix(f".{number}.ts"), frames, g="10", bf="0", sc_threshold="0")
        for number, frames in enumerate((upright, sideways))
    ]
    with av.open(str(path), "w") as turned, av.open(str(parts[0])) as first:
        track, time = turned.add_stream_from_template(first.streams.video[0]), 0
        for part in parts:
            with av.open(str(part)) as source:
                for number, packet in enumerate(each for each in source.demux() if each.size):
                    units = bytes(packet).split(b"\0\0\1")[1:]
                    kept = [unit for unit in units if not number or unit[0] & 31 not in (7, 8)]
                    copy = av.Packet(b"".join(b"\0\0\1" + unit for unit in kept))
                    copy.stream, copy.is_keyframe = track, packet.is_keyframe
                    copy.time_base, copy.duration = Fraction(1, 10), 1
                    copy.pts = copy.dts = time
                    turned.mux(copy)
                    time += 1
    return path


def spoil_frame(path, number):
    """Overwrite the start of one frame of an MP4."""
    with av.open(str(path)) as container:
        position = container.streams.video[0].index_entries[number].pos
    with path.open("r+b") as file:
        file.seek(position)
        file.write(b"\xff" * 8)
    return path
