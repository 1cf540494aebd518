"""The Python API, and the reuse of what the runner has computed."""

import io
import random

import numpy as np
import pytest
from PIL import Image

import vlmhost
from tests.support.reference import prompt_of
from tests.support.running import CAT, COFFEE
from vlmhost import Session
from vlmhost.base.settings import Generation
from vlmhost.library.session import Turn


def test_an_answer_streams_and_is_a_result(session):
    answer = session.ask("What?", images=[CAT], max_tokens=9)
    pieces = list(answer)
    assert len(pieces) == len(answer.token_ids) == 9
    assert "".join(pieces) == answer.text == "".join(answer)
    assert answer.finish_reason == "length"


def test_a_picture_is_a_path_or_bytes_or_an_image(session):
    def answer(image):
        session.clear()
        return session.ask("What?", images=[image], max_tokens=9).text

    assert answer(CAT) == answer(str(CAT)) == answer(CAT.read_bytes()) == answer(Image.open(CAT))
    assert answer(CAT) != answer(COFFEE)


def test_a_picture_is_an_array_or_a_file_object(session):
    def tiles(source):
        return [tile.key for tile in session.model.pictures.attach(source).tiling.tiles]

    image, written = Image.open(CAT).convert("RGB"), io.BytesIO()
    image.save(written, "PNG")
    pixels, grey = np.asarray(image), np.asarray(image.convert("L"))
    with CAT.open("rb") as file:
        opaque = np.asarray(image.convert("RGBA"))
        for source in (file, written, pixels, pixels / 255, pixels * np.uint16(257), opaque):
            assert tiles(source) == tiles(image)
    assert tiles(grey) == tiles(grey[..., None].astype(int)) == tiles(image.convert("L"))
    assert session.ask("What?", [pixels, written], max_tokens=1).text
    for source, phrase in (
        (pixels.transpose(2, 0, 1), "its shape is"),
        (pixels.astype(float), "Convert it to uint8"),
        (pixels * np.nan, "Convert it to uint8"),
        (pixels[:0], "no pixels"),
        (io.StringIO("x"), "open as text"),
        (file, "closed file"),
    ):
        with pytest.raises(vlmhost.InputError, match=phrase):
            session.ask("What?", [source])


def test_an_answer_that_nobody_has_begun_to_read_is_finished(model):
    def answers(read):
        with Session(model, local=True, precision="high") as session:
            asked = [read(session.ask(question, max_tokens=5)) for question in "ABC"]
            session.clear()
            asked.append(read(session.ask("D", max_tokens=5, raw=True)))
        return list(map(str, asked))

    assert answers(lambda answer: answer) == answers(str)
    assert all(answers(str))


def test_a_partly_read_answer_is_cancelled_and_an_exception_waits_for_none(session):
    first = session.ask("A", max_tokens=50)
    piece = next(iter(first))
    second = session.ask("B", max_tokens=50)
    session.__exit__(KeyboardInterrupt, None, None)
    assert (first.text, first.finish_reason) == (piece, "cancelled")
    assert (second.text, second.finish_reason) == ("", "cancelled")


def test_an_answer_that_is_cut_within_a_character_goes_on_whole(speaking):
    with Session(speaking("é猫"), local=True, precision="high") as session:
        whole = session.ask("?", max_tokens=30).text
        assert {"é", "猫"} & set(whole)
        session.clear()
        session.ask("?", max_tokens=1)
        for _ in range(29):
            session.resume(Generation(max_tokens=1)).wait()
        assert [turn.answer for turn in session.turns] == [whole]


def test_an_error_leaves_the_session_usable(session):
    with pytest.raises(vlmhost.InputError, match="not a picture"):
        session.ask("What?", images=[b"nonsense"])
    with pytest.raises(vlmhost.InputError, match="no room"):
        session.ask("x" * 9000)
    for mistake in ({"images": CAT}, {"images": [7]}, {"top_p": None}, {"choices": [1, 2]}):
        with pytest.raises(vlmhost.InputError):
            session.ask("What?", **mistake)
    assert session.ask("Hi", max_tokens=1).text
    assert len(session.turns) == 1


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_actions_ends_like_a_fresh_run(model, reference, seed):
    rng = random.Random(seed)
    turns, reused = [], 0  # each is (question, paths, answer)
    with Session(model, local=True, precision="high") as session:
        for action in rng.choices(
            ["ask", "cancel", "undo", "clear", "restart"], [8, 4, 4, 1, 1], k=30
        ):
            question = rng.choice(["What?", "What else?", "Say more. " * 22])
            pictures = rng.sample([CAT, COFFEE], rng.choice([0, 0, 1, 2]))
            if action == "ask":
                messages = [m for q, p, a in turns for m in (("user", q, *p), ("assistant", a))]
                record = session.ask(question, pictures, max_tokens=6).to_dict()
                reference.assert_same_record([*messages, ("user", question, *pictures)], record)
                turns.append((question, pictures, record["text"]))
                reused += record["cached_tokens"]
            elif action == "cancel":
                answer = session.ask(question, pictures, max_tokens=500)
                heard = "".join(
                    piece for _, piece in zip(range(rng.randrange(4)), answer, strict=False)
                )
                answer.cancel()
                assert (answer.text, answer.finish_reason) == (heard, "cancelled")
                turns += [(question, pictures, heard)] if heard else []
            elif action == "undo":
                session.undo()
                turns = turns[:-1]
            elif action == "clear":
                session.clear()
                turns = []
            else:
                session.close()
    assert reused > 0


def test_a_full_context_is_not_computed_anew_at_every_turn(model):
    with Session(model, local=True, context=1000) as session:
        records = [session.ask(f"Question {n}?", max_tokens=5).to_dict() for n in range(60)]
    anew = [record for record in records[1:] if record["cached_tokens"] < 30]
    assert 0 < len(anew) < (60 - len(session.turns)) / 3


def test_the_image_cache_is_bounded(model):
    def encodes(shade):
        session.clear()
        image = Image.new("RGB", (8, 8), (shade, 0, 0))
        return session.ask("?", [image], max_tokens=1).to_dict()["timings"]["vision_ms"] > 0

    with Session(model, local=True, context=40) as session:  # room for 10 tiles of 4 rows
        assert all(encodes(shade) for shade in range(20))
        assert not encodes(19)
        assert encodes(0)


def test_a_cancel_during_the_encode_skips_the_remaining_tiles(session):
    tiles = [
        session.model.pictures.attach(Image.new("RGB", (8, 8), (shade, 0, 0)))
        for shade in range(200)
    ]
    prompt = prompt_of(session, Turn("?", tuple(tiles)))
    polls = iter(range(10**6))
    generation = Generation()
    *encoded, end = session.start().turn(
        prompt.ids, prompt.tiles, generation, lambda: next(polls) > 20
    )
    assert len(encoded) < 20
    assert end.reason == "cancelled"
    assert session.ask("Hi", max_tokens=1).text
