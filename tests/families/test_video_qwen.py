"""Videos for Qwen3-VL and Qwen3.5, against transformers' video processor and models."""

from fractions import Fraction
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoTokenizer
from transformers.models.qwen3_vl.processing_qwen3_vl import Qwen3VLProcessor
from transformers.models.qwen3_vl.video_processing_qwen3_vl import (
    Qwen3VLVideoProcessor,
    smart_resize,
)
from transformers.video_utils import VideoMetadata, read_video_pyav

from tests.families.makers import qwen
from tests.support.reference import prompt_of
from tests.support.videos import panning, write_turned, write_video
from vlmhost import Session, Video
from vlmhost.families.qwen3_vl import video as ours
from vlmhost.inputs.tiles import Preprocessing
from vlmhost.jobs.chat.saved_videos import dump, load

sample_frames = partial(
    Qwen3VLVideoProcessor.sample_frames, SimpleNamespace(fps=2, min_frames=4, max_frames=768)
)


@pytest.fixture(scope="module", params=[qwen.make_qwen3_vl, qwen.make_qwen3_5])
def family(request, tmp_path_factory, convert):
    folder = request.param(tmp_path_factory.mktemp("qwen"))
    return SimpleNamespace(folder=folder, model=convert(folder))


def test_frames_and_their_size_are_the_references_with_the_published_settings():
    settings = Preprocessing(512, 0, 3, 1, (), (), "dynamic", (65536, 16_777_216), 32, 16384)
    random = np.random.default_rng(0)
    for _ in range(2000):
        rate = float(Fraction(random.choice(["1/2", "5", "24", "30000/1001", "60"])))
        total = int(2 ** random.uniform(1, 18))
        count = min(ours.usual_count(total, rate), total)
        assert ours.pick(total, rate, count) == sample_frames(VideoMetadata(total, rate)).tolist()
        width, height = random.integers(32, 4000, 2).tolist()
        expected = smart_resize(count, height, width, 2, 32, 4096, 25_165_824)
        if max(expected) // 32 <= 12288 // -(-count // 2):  # a thin strip overruns its budget
            assert ours.frame_size((width, height), count, settings, 10**6) == expected[::-1]


def reference_inputs(folder, path, question, most_tokens):
    """Its resizing needs torchvision, so Pillow stands in for that alone."""
    video, metadata = read_video_pyav(str(path), sample_frames)
    count, edge = len(video), qwen.EDGE
    most = (count + count % 2) * most_tokens * edge**2
    size = smart_resize(count, *video.shape[1:3], 2, edge, 4096, most)[::-1]
    frames = np.stack([Image.fromarray(each).resize(size, Image.BICUBIC) for each in video])
    values = torch.tensor((frames / 255 - [0.4, 0.5, 0.6]) / [0.3, 0.25, 0.2]).float()
    patches, *grid = Qwen3VLVideoProcessor.patchify(
        None, values.permute(0, 3, 1, 2)[None].contiguous(), edge // 2, 2, 2
    )
    start, pad, end = "<|vision_start|>", "<|video_pad|>", "<|vision_end|>"
    processor = SimpleNamespace(
        video_processor=SimpleNamespace(merge_size=2, temporal_patch_size=2),
        vision_start_token=start,
        video_token=pad,
        vision_end_token=end,
        _calculate_timestamps=partial(Qwen3VLProcessor._calculate_timestamps, None),
    )
    grids = {"video_grid_thw": torch.tensor([grid])}
    run = Qwen3VLProcessor.replace_video_token(processor, grids | {"video_metadata": [metadata]}, 0)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    content = [{"type": "video"}, {"type": "text", "text": question}]
    text = tokenizer.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
    )
    ids = torch.tensor([tokenizer.encode(text.replace(start + pad + end, run))])
    kinds = 2 * (ids == qwen.VIDEO).int()
    return {"input_ids": ids, "mm_token_type_ids": kinds, "pixel_values_videos": patches[0]} | grids


@pytest.mark.parametrize(("count", "image_tokens"), [(37, 400), (60, 12)], ids=["odd", "shrunk"])
def test_the_prompt_and_the_logits_are_the_references(family, tmp_path, count, image_tokens):
    path = write_video(tmp_path / "a.mp4", panning(count, (100, 70)))
    inputs = reference_inputs(family.folder, path, "What happens?", image_tokens)
    model = AutoModelForImageTextToText.from_pretrained(family.folder, dtype=torch.float32)
    with torch.no_grad():
        expected = model(**inputs).logits[0, -1].numpy()
    with Session(family.model, local=True, precision="high", image_tokens=image_tokens) as session:
        answer = session.ask("What happens?", [Video(path)], max_tokens=1)
        answer.wait()
        prompt = prompt_of(session, session.turns[0])
        logits = session.start().logits(prompt.ids, prompt.tiles)
    ids = inputs["input_ids"][0].tolist()
    assert prompt.ids == [qwen.IMAGE if id == qwen.VIDEO else id for id in ids]
    assert np.abs(logits - expected).max() < 2e-3 * expected.std()
    assert answer.token_ids == [expected.argmax()]


def test_frames_shrink_before_they_are_thinned_and_go_to_another_model(family, session, tmp_path):
    video = Video(write_video(tmp_path / "a.mp4", panning(40, (320, 240))))

    def attached(source, context):
        return Session(family.model, local=True, context=context).model.pictures.attach(source)

    roomy, tight, thinned = (attached(video, context).picture for context in (4000, 1000, 500))
    assert [(len(clip.frames), clip.is_thinned) for clip in (roomy, tight, thinned)] == [
        (8, False),
        (8, False),
        (4, True),
    ]
    assert roomy.frames[0].size == (320, 240) > tight.frames[0].size
    assert attached(load("a", dump(tight)), 4000).picture.frames == tight.frames
    squares = session.model.pictures.attach(roomy).picture
    assert (squares.frames[0].size, squares.times) == ((90, 90), roomy.times)
    assert attached(squares, 4000).picture.frames[0].size == (320, 240)


def test_frames_keep_their_shape_when_the_phone_is_turned(family, tmp_path):
    path = write_turned(tmp_path / "a.mp4", panning(15, (96, 192)), panning(25, (192, 96)))
    with Session(family.model, local=True) as session:
        assert len(session.ask("?", [Video(path)], max_tokens=1).token_ids) == 1
        (attached,) = session.turns[0].attachments
        for video in (attached, session.model.pictures.attach(load("a", dump(attached.picture)))):
            assert [each.size for each in video.picture.frames] == [(96, 192)] * 3 + [(192, 96)] * 5
            straddling = video.tiling.tiles[1]  # whose upright frame stands between black bars
            assert (straddling.image.size, straddling.image.getbbox()) == (
                (192, 96),
                (72, 0, 120, 96),
            )
