"""The real SmolVLM2 on a video of real photos, against transformers in fp32."""

import numpy as np
import pytest
from PIL import Image

from tests.support.reference import PHOTOS, prompt_of, real_reference
from tests.support.videos import smolvlm_prompt, write_video
from vlmhost import Session, Video

pytestmark = [pytest.mark.slow, pytest.mark.matrix]

SMALL = "smolvlm2-256m"


def test_the_answer_about_a_video_is_the_references(tmp_path):
    scenes = [np.asarray(Image.open(photo).convert("RGB").resize((640, 480))) for photo in PHOTOS]
    path = write_video(tmp_path / "a.mp4", (scene for scene in scenes for _ in range(10)))
    question, reference = "Describe what the video shows, in order.", real_reference(SMALL)
    with Session(SMALL, local=True, weights="f16", precision="high", threads=1) as session:
        answer = session.ask(question, [Video(path)], max_tokens=48)
        answer.wait()
        ours = prompt_of(session, session.turns[0])
    ids, tiles = prompt = smolvlm_prompt(reference, path, question)
    assert ours.ids == ids
    assert np.array_equal([tile.pixels() for tile in ours.tiles], tiles)
    assert answer.token_ids == reference.greedy(prompt, 48), answer.text
