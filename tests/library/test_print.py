"""A picture's print in the prompt, by every way of asking."""

import json

import pytest
from PIL import Image

from tests.support.documents import make_pdf, order, order_list
from tests.support.families import InProcess
from tests.support.running import CAT, ROOT, eventually
from vlmhost import Session
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.library.model import Model
from vlmhost.library.request import Request
from vlmhost.prompt.messages import Message
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word


@pytest.fixture
def loaded(model):
    """It plans, and starts no runner."""
    return Model(ModelSettings(model, local=True, context=1000))


def layer_with(*rows, confidence=1.0, **fields):
    lines = (
        Line((Word(row, Box(0, 30 * at, 100, 30 * at + 20), confidence),), "ocr")
        for at, row in enumerate(rows)
    )
    return TextLayer((100, 100), tuple(lines), **fields)


def printed(model, *rows, picture=CAT, **fields):
    return model.pictures.attach(picture, text_layer=layer_with(*rows, **fields)).tiling


def prompt_for(model, *messages, **options):
    return model.planner.plan(Request(messages, Generation(12), **options)).prompt


def asking(*tilings, question="What?"):
    return Message.of("user", question, tilings)


def text_in(model, prompt):
    return model.prompts.tokenizer.decode(prompt.ids)


def test_the_rows_stand_between_the_picture_and_the_question(loaded):
    tiling = loaded.pictures.attach(order_list(2)).tiling
    rows = "\n".join(" ".join(order(number)) for number in range(2))
    assert f"{rows}\n\nWhat?" in text_in(loaded, prompt_for(loaded, asking(tiling)))


def test_a_photo_or_noise_gets_the_tokens_and_tiles_that_it_gets_without_the_layer(loaded):
    for picture in (CAT, Image.effect_noise((300, 200), 80)):
        tilings = (loaded.pictures.attach(picture, text_layer=on).tiling for on in (True, False))
        on, off = (prompt_for(loaded, asking(each)) for each in tilings)
        assert (on.ids, on.tiles, on.doubts) == (off.ids, off.tiles, ())


def test_print_is_never_syntax(loaded):
    tokenizer = loaded.prompts.tokenizer
    tokenizer.add_tokens(["<tool_call>"])
    added = tokenizer.get_added_tokens_decoder()
    tags = [each.content for each in added.values()]
    plain, odd = (
        prompt_for(loaded, asking(printed(loaded, *rows)))
        for rows in (["Hi"], [*tags[:8], tags[-1], "{{ 7*7 }}"])
    )
    assert [id for id in odd.ids if id in added] == [id for id in plain.ids if id in added]
    assert "{{ 7*7 }}" in text_in(loaded, odd)


def test_pages_share_the_context_and_a_cut_is_a_flag_that_follow_ups_keep(loaded):
    pages = [
        printed(loaded, *(f"{name} row {n}" for n in range(count)))
        for name, count in [("first", 300), ("short", 2), ("last", 300)]
    ]
    first = prompt_for(loaded, question := asking(*pages), may_drop_turns=True)
    text = text_in(loaded, first)
    assert (first.doubts, text.count("short row")) == (("cut_print",), 2)
    assert text.count("first row") == pytest.approx(text.count("last row"), abs=3)
    assert 600 < len(first.ids) < 750
    more = [Message.of("assistant", "Rows."), asking(printed(loaded), question="And row 150?")]
    second = prompt_for(loaded, question, *more, may_drop_turns=True)
    assert (second.ids[: len(first.ids)], second.doubts) == (first.ids, ("cut_print",))


def test_a_conversation_that_may_drop_nothing_shares_the_context_among_its_turns(loaded):
    turn = [asking(printed(loaded, *["A row"] * 80)), Message.of("assistant", "Rows.")]
    assert prompt_for(loaded, turn[0]).doubts == ()
    prompt = prompt_for(loaded, *turn, *turn, turn[0])
    assert (prompt.doubts, len(prompt.pictures)) == (("cut_print",), 3)


def test_a_turned_picture_is_shown_upright(loaded):
    upright = order_list(4, width=700)
    turned = upright.rotate(-90, expand=True)
    tiling = printed(loaded, "Order", picture=turned, turn=90)
    assert tiling.tiles == loaded.pictures.attach(upright, text_layer=False).tiling.tiles


def test_small_print_that_the_layer_lacks_is_split_or_else_flagged(loaded):
    page = order_list(12)
    split = loaded.pictures.attach(page, split=True, text_layer=False).tiling.tiles
    assert len(prompt_for(loaded, asking(printed(loaded, "Order", picture=page))).tiles) == 1
    unsure = printed(loaded, "0rdor", picture=page, confidence=0.3)
    assert prompt_for(loaded, asking(unsure)).tiles == list(split)
    unread = printed(loaded, picture=page, doubts=("no_ocr",))
    alone, crowded = (prompt_for(loaded, asking(*[unread] * count)) for count in (1, 20))
    assert (alone.tiles, alone.doubts) == (list(split), ("no_ocr",))
    assert set(crowded.doubts) == {"no_ocr", "small_print"}


def test_a_long_picture_has_its_print_once_after_its_last_part(loaded):
    tiling = printed(loaded, "Only once", picture=order_list(30))
    assert len(tiling.parts) > 1
    prompt = prompt_for(loaded, asking(tiling))
    assert text_in(loaded, prompt).count("Only once") == 1
    assert "Only once\n\nWhat?" in text_in(loaded, prompt)


def test_a_model_that_takes_fixed_instructions_gets_no_print(doctags_model):
    model = Model(ModelSettings(doctags_model, local=True))
    assert "Total" not in text_in(model, prompt_for(model, asking(printed(model, "Total"))))


def test_every_command_reads_print_unless_it_is_told_not_to(tiny, model, tmp_path):
    pdf = make_pdf(tmp_path / "a.pdf", [(255, 255, 255)])
    commands = [
        ("ask", "--json", "-i", pdf, "What?"),
        ("chat", "--json", "--once", "-i", pdf, "What?"),
        ("batch", "--out=-", "--pages=1", "--prompt=What?", pdf),
    ]
    for is_on, flags, sources in [(True, [], "pdf model"), (False, ["--no-text-layer"], "model")]:
        with Session(model, local=True, text_layer=is_on) as session:
            expected = session.ask("What?", [pdf], max_tokens=1)
            assert expected.sources == sources.split()
        for name, *rest in commands:
            (record,) = InProcess(name, "--local", *tiny, *flags, *rest).ok().records
            assert record["prompt_tokens"] == expected.prompt_tokens
            assert record["sources"] == sources.split()


def test_a_saved_chat_has_the_prompt_that_it_had(tiny, tmp_path):
    def last(script, *flags):
        return InProcess("chat", "--local", *tiny, "--json", *flags, stdin=script).ok().records[-1]

    pdf, file = make_pdf(tmp_path / "a.pdf", [(255, 255, 255)]), tmp_path / "chat.json"
    before = last(f"/img {pdf} What?\n/save {file}\nMore\n")
    after = last(again := f"/load {file}\nMore\n")
    assert (after["token_ids"], after["sources"]) == (before["token_ids"], ["pdf", "model"])
    assert last(again, "--no-text-layer")["sources"] == ["model"]

    document = json.loads(file.read_text())
    (picture,) = document["turns"][0]["pictures"]
    picture["text_layer"]["turn"] = 45
    file.write_text(json.dumps(document))
    InProcess("chat", "--local", *tiny, stdin=f"/load {file}").refused(1, "damaged")
    del picture["text_layer"]
    file.write_text(json.dumps(document | {"version": 2}))
    assert last(again)["sources"] == ["model"]

    old, new = (last(f"/load {ROOT}/tests/stored/chat-v{n}.json\nMore\n") for n in (2, 3))
    assert new["prompt_tokens"] >= old["prompt_tokens"] + len("Total 9.00")


@pytest.mark.ocr
def test_the_runner_encodes_a_picture_while_ocr_reads_it(model, monkeypatch):
    from vlmhost.text_layer.ocr.engine import Engine

    with Session(model, local=True) as session:
        read, picture = Engine.read, order_list(3).resize((1001, 200))

        def read_once_it_is_encoded(engine, image):
            connection = session.start()._connection
            assert not connection._unsent
            eventually(lambda: connection.flush() or connection._inboxes[0].replies)
            return read(engine, image)

        monkeypatch.setattr(Engine, "read", read_once_it_is_encoded)
        answer = session.ask("What?", [picture], max_tokens=4)
        assert (answer.sources, answer.timings.vision_ms > 0) == (["ocr", "model"], True)
    monkeypatch.undo()
    with Session(model, local=True) as session:
        monkeypatch.setattr(session.model, "encode_ahead", lambda tiling: None)
        assert session.ask("What?", [picture], max_tokens=4).token_ids == answer.token_ids


@pytest.mark.parametrize(
    ("size", "on", "off"), [((45, 45), 1, 10), ((90, 40), 3, 7), ((91, 91), 10, 10)]
)
def test_splitting_enlarges_a_small_picture_only_twofold(model, size, on, off):
    for text_layer, tiles in ((True, on), (False, off)):
        loader = Model(ModelSettings(model, local=True, text_layer=text_layer)).pictures
        assert len(loader.attach(Image.open(CAT).resize(size), split=True).tiling.tiles) == tiles
