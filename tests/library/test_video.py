"""Videos in questions: the reference's frames, words and answer, in every way of asking."""

import json
import shutil
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from num2words import num2words
from PIL import Image
from transformers.models.smolvlm.video_processing_smolvlm import SmolVLMVideoProcessor
from transformers.video_utils import VideoMetadata

from tests.inputs.test_pictures import PHOTO, saved
from tests.support.reference import prompt_of
from tests.support.running import CAT, ROOT, vlmhost
from tests.support.videos import (
    number_on,
    numbered,
    panning,
    smolvlm_prompt,
    spoil_frame,
    write_video,
)
from vlmhost import ContextError, Session, Video
from vlmhost.base.progress import Reporter
from vlmhost.families.smolvlm import video as smolvlm


class Heard(Reporter):
    def __init__(self):
        self.lines = []
        self.note = self.warn = self.lines.append


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clips") / "a pan.mp4", panning(43))


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    """100 seconds."""
    return write_video(tmp_path_factory.mktemp("clips") / "long.mp4", numbered(500), rate=5, g="10")


def taken(session, index=0):
    return session.turns[-1].attachments[index].picture


def test_the_frames_are_the_references_at_any_length():
    random = np.random.default_rng(0)
    for _ in range(3000):
        rate = Fraction(random.choice(["1/2", "5", "24", "30000/1001", "30", "60", "240"]))
        total = int(2 ** random.uniform(0, 20))
        metadata = VideoMetadata(total, float(rate), duration=float(total / rate))
        expected = SmolVLMVideoProcessor.sample_frames(SimpleNamespace(fps=1), metadata, 64)
        count = min(smolvlm.usual_count(total, float(rate)), total)
        assert smolvlm.pick(total, float(rate), count) == expected.tolist()


def test_the_count_is_in_the_references_words():
    for count in range(1, 769):
        assert f"series of {num2words(count)} frames" in smolvlm.captions([0] * count, 1)[0]


@pytest.mark.parametrize(
    ("name", "frames"), [("clip", None), ("long_clip", None), ("long_clip", 5)]
)
def test_the_prompt_and_the_answer_are_the_references(request, session, reference, name, frames):
    path = request.getfixturevalue(name)
    answer = session.ask("What happens?", [Video(path, frames)], max_tokens=6)
    answer.wait()
    ours = prompt_of(session, session.turns[0])
    ids, tiles = prompt = smolvlm_prompt(reference, path, "What happens?", frames or 64)
    assert ours.ids == ids
    assert np.array_equal([tile.pixels() for tile in ours.tiles], tiles)
    reference.assert_same_answer(prompt, answer.token_ids)
    assert answer.flags == ["cut"]


def test_a_part_keeps_the_videos_own_times(session, long_clip):
    session.ask("?", [Video(long_clip, 3, "1:10", 80.2)], max_tokens=1).wait()
    assert list(map(number_on, taken(session).frames)) == [355, 375, 396]
    words = session.model.prompts.tokenizer.decode(prompt_of(session, session.turns[0]).ids)
    assert "three frames from a 0:01:40 " in words
    assert "Frame from 01:11:\nFrame from 01:15:\nFrame from 01:19:\n" in words
    session.ask("?", [Video(long_clip, 99, 1, 2)], max_tokens=1).wait()
    assert list(map(number_on, taken(session).frames)) == [5, 6, 7, 8, 9]


def test_what_would_not_fit_is_thinned_with_a_notice(model, long_clip):
    with Session(model, local=True, context=800, reporter=(heard := Heard())) as session:
        answer = session.ask("?", [Video(long_clip)], max_tokens=4)
        assert "thinned_video" in answer.flags
        assert 570 < answer.prompt_tokens <= 602
        times = taken(session).times
        assert (times[0], times[-1]) == (1, 99)
        assert f"long.mp4: {len(times)} of 64 frames, from 0:01 to 1:39" in heard.lines[-1]
        session.ask("And?", max_tokens=4).wait()
        assert len(session.turns) == 2  # there was room for a follow-up

        both = ["x" * 150, Video(long_clip), CAT, Video(long_clip.read_bytes())]
        assert session.ask(both, max_tokens=1).prompt_tokens < 800
        assert 1 < len(taken(session, 0).times) <= len(taken(session, 2).times) < len(times) / 2
        with pytest.raises(ContextError, match="no room for a video"):
            session.ask("x" * 690, [Video(long_clip)])


def test_ask_chat_and_batch_give_the_same_answer(session, ask, chat, tiny, clip, tmp_path):
    expected = session.ask("Why?", [Video(clip, 2, 1)], max_tokens=12).token_ids
    choice = ["--frames=2", "--from=0:01"]
    done = ask("--video", clip, *choice, "--json", "Why?")
    assert done.ids == [expected]
    assert "a pan.mp4: 2 frames, from 0:01 to 0:04, one every 3.2 s." in done.stderr
    script = f"/set frames 2\n/set from 1\n/video {clip} Why?\n/clear\n{clip}\nWhy?\n"
    assert chat("--json", stdin=script).ids == [expected] * 2

    for file in (clip, CAT):
        shutil.copy(file, tmp_path)
    batch = ["batch", "--local", *tiny, tmp_path, "--prompt=Why?", "--out", tmp_path / "out.jsonl"]
    assert "Skipped 1 other file: 1 .mp4." in vlmhost(*batch).ok().stderr
    (tmp_path / "out.jsonl").unlink()
    (tmp_path / "broken.mov").write_bytes(clip.read_bytes()[:999])
    assert vlmhost(*batch, "--videos", *choice, "--report", tmp_path / "out.html").status == 1
    video, broken, _ = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert video["token_ids"] == expected
    assert "truncated" in broken["error"]
    assert (tmp_path / "out.html").read_text().count("data:image/jpeg") == 2
    vlmhost(*batch, "--videos", "--frames=2").refused(2, "other settings (--from)")


def test_options_that_do_not_fit(ask, clip):
    ask("-i", CAT, "--frames=3").refused(2, "are for a video")
    ask("-i", clip).refused(2, "Give it with --video")
    ask("--video", clip, "--from=9").refused(2, "ends at 0:04")


def test_a_saved_chat_outlives_its_video(chat, clip, tmp_path):
    path, file = shutil.copy(clip, tmp_path / "gone.mp4"), tmp_path / "chat.json"
    script = f"What?\n/save {file}\n/export {tmp_path / 'chat.md'}\nMore\n"
    _, more = chat("--json", "--video", path, stdin=script).ids
    path.unlink()
    assert chat("--json", stdin=f"/load {file}\nMore\n").ids == [more]
    assert "![gone.mp4][picture-1]" in (tmp_path / "chat.md").read_text()
    (record,) = chat("--json", "--context=260", stdin=f"/load {file}\nMore\n").ok().records
    assert "thinned_video" in record["flags"]


def test_the_stored_sample_opens_and_a_damaged_one_is_refused(session, tmp_path):
    from vlmhost import InputError
    from vlmhost.jobs.chat.saved import load

    sample = ROOT / "tests/stored/chat-v2-video.json"
    (attachment,) = load(sample, session.model).turns[0].attachments
    assert attachment.picture.times == (0, 1.5)
    assert [tile.image.getpixel((9, 9)) for tile in attachment.tiling.tiles] == [
        (255, 0, 0),
        (0, 0, 255),
    ]
    for key, value in [("frames", []), ("duration", 1e99), ("width", 0), ("frames", [3])]:
        document = json.loads(sample.read_text())
        document["turns"][0]["pictures"][0]["video"][key] = value
        (tmp_path / "chat.json").write_text(json.dumps(document))
        with pytest.raises(InputError, match="damaged"):
            load(tmp_path / "chat.json", session.model)


def test_a_video_on_the_device_is_read_in_place(rig, phone, tiny, session):
    shutil.copy(
        shutil.which("dd"), phone.root / "system/bin"
    )  # Android has it; Debian's toybox not
    noise = np.random.default_rng(0).integers(0, 256, (90, 128, 128, 3), np.uint8)
    path = write_video(phone.tmp / "it's $(a) clip.mp4", noise, g="5", crf="0")
    assert path.stat().st_size > 2 << 20
    done = rig.vlmhost("ask", *tiny, "--json", f"--video=device:/data/local/tmp/{path.name}", "?")
    assert done.ids == [session.ask("?", [Video(path)], max_tokens=12).token_ids]


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG"])
def test_an_animation_as_a_picture_says_that_it_is_its_first_frame(model, kind):
    pictures = Session(model, local=True, reporter=(heard := Heard())).model.pictures
    pictures.attach(saved(PHOTO, kind))
    assert heard.lines == []
    frames = {"save_all": True, "append_images": [Image.new("RGB", PHOTO.size)]}
    assert pictures.attach(saved(PHOTO, kind, **frames)).tiling.doubts == ("dropped_frames",)
    (line,) = heard.lines
    assert "only its first frame" in line
    assert ("--video" in line) == (kind != "WEBP")


@pytest.mark.parametrize("frames", [None, 4, 1])
def test_a_screen_recording_ends_with_its_last_screen(session, tmp_path, frames):
    times = [0, 0.1, 20, 20.1, 45, 79.7, 79.8]
    path = write_video(tmp_path / "a.mp4", numbered(len(times)), times=times, bf="0")
    clip = session.model.pictures.attach(Video(path, frames)).picture
    assert number_on(clip.frames[-1]) == len(times) - 1


def test_an_answer_about_a_damaged_video_is_flagged(session, tmp_path):
    path = write_video(tmp_path / "a.mp4", panning(40), g="10")
    assert session.ask("?", [Video(path)], choices=["a", "b"]).flags == []
    spoil_frame(path, 12)
    assert session.ask("?", [Video(path)], choices=["a", "b"]).flags == ["damaged_video"]
