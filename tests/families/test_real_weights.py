"""The real models on real photos, against transformers in fp32."""

import functools

import numpy as np
import pytest

from tests.support.reference import PHOTOS, SAMPLES, divergence, forced_logits, real_reference
from tests.support.running import CAT, COFFEE, OFFLINE, Finished, vlmhost
from vlmhost import Session
from vlmhost.base.defaults import PROMPT
from vlmhost.library.session import Turn

pytestmark = pytest.mark.slow
matrix = functools.partial(pytest.param, marks=pytest.mark.matrix)

SMALL, DEFAULT = "smolvlm2-256m", "smolvlm2-500m"
EXACT = ["--local", "--weights", "f16", "--precision", "high", "--json", "--no-text-layer"]


@functools.cache
def description(alias, photo):
    """The reference's prompt and its greedy answer."""
    prompt = real_reference(alias).prompt([("user", PROMPT, photo)])
    return prompt, real_reference(alias).greedy(prompt, 80)


def quality(alias, photos=PHOTOS, earlier=None, **settings):
    """The tokens compared, the mean KL and the share of equal top tokens, about the photos.

    `earlier` is a text that the user has sent before.
    """
    expected, ours = [], []
    history = [Turn(earlier, (), "Noted.")] if earlier else []
    messages = [("user", earlier), ("assistant", "Noted.")] if earlier else []
    with Session(alias, local=True, text_layer=False, **settings) as session:
        for photo in photos:
            prompt = real_reference(alias).prompt([*messages, ("user", PROMPT, photo)])
            _, answer = description(alias, photo)
            expected.append(real_reference(alias).logits(prompt, answer))
            turn = Turn(PROMPT, (session.model.pictures.attach(photo),))
            ours.append(forced_logits(session, turn, answer, history))
    return sum(map(len, ours)), *divergence(np.concatenate(expected), np.concatenate(ours))


@pytest.mark.parametrize(
    ("alias", "backend", "photo"),
    [
        *((SMALL, "cpu", photo) for photo in PHOTOS),
        matrix(SMALL, "vulkan", PHOTOS[0]),
        matrix(SMALL, "vulkan", PHOTOS[2]),
        *(matrix(DEFAULT, "cpu", photo) for photo in PHOTOS),
        matrix(DEFAULT, "vulkan", PHOTOS[1]),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_greedy_ids(alias, backend, photo, monkeypatch):
    if photo == PHOTOS[0]:  # twice as quick on lavapipe as the default kernels, which the rest use
        monkeypatch.setenv("VKNN_GPU_KERNELS", "fp32-wide-texel")
    count = 80 if backend == "cpu" else 32
    (record,) = (
        vlmhost("ask", *EXACT, "-m", alias, "--backend", backend, "-i", photo, "-n", count)
        .ok()
        .records
    )
    real_reference(alias).assert_same_record([("user", PROMPT, photo)], record)
    assert record["token_ids"] == description(alias, photo)[1][:count]
    print(f"\n{alias} {backend} {photo.name}: {len(record['token_ids'])} ids, all equal")


@pytest.mark.parametrize(
    ("alias", "backend", "precision"),
    [
        (SMALL, "cpu", "low"),
        matrix(SMALL, "cpu", "normal"),
        matrix(SMALL, "cpu", "high"),
        *(matrix(SMALL, tuning, "low") for tuning in ("fp32", "fp16", "int8")),
        matrix(DEFAULT, "cpu", "low"),
    ],
)
def test_q8_quality(alias, backend, precision, monkeypatch):
    label = backend
    if backend != "cpu":  # each -wide form does the same arithmetic, and is quicker on lavapipe
        monkeypatch.setenv("VKNN_GPU_KERNELS", f"{backend}-wide")
        backend = "vulkan"
    tokens, kl, agreement = quality(alias, backend=backend, precision=precision)
    print(
        f"\n{alias} q8 {label} {precision}: KL {kl:.4f}, same top token {agreement:.1%}, "
        f"{tokens} tokens"
    )
    assert tokens >= 250
    assert kl <= 0.006
    assert agreement >= 0.96


@pytest.mark.matrix
@pytest.mark.parametrize("lines", [100, 350])
@pytest.mark.parametrize("alias", [SMALL, DEFAULT])
def test_q8_quality_with_the_photo_in_the_8_bit_part_of_the_kv_cache(alias, lines):
    """Near ties put the share of equal top tokens on either side of 96% here, with f16 too."""
    squares = "\n".join(f"{n} squared is {n * n}." for n in range(lines))
    length = len(real_reference(alias).tokenizer.encode(squares))
    tokens, kl, agreement = quality(alias, earlier=squares, backend="cpu")
    print(f"\n{alias} q8 after {length} tokens: KL {kl:.4f}, same top token {agreement:.1%}")
    assert length > 1024
    assert tokens >= 250
    assert kl <= 0.006


@pytest.mark.matrix
def test_q4_quality():
    """Plain rounding of the 256M gives 0.2."""
    tokens, kl, agreement = quality(SMALL, weights="q4")
    print(f"\n{SMALL} q4: KL {kl:.4f}, same top token {agreement:.1%}, {tokens} tokens")
    assert kl <= 0.1


def test_a_chat_reuses_all_that_it_has_computed():
    script = (
        f"/img {CAT}\nWhat animal is this?\nWhat colour are its eyes?\n/img {COFFEE}\nAnd what is "
        "this?\n"
    )
    records = vlmhost("chat", *EXACT, "-m", SMALL, "-n", 24, stdin=script).ok().records
    questions = [
        ("What animal is this?", CAT),
        ("What colour are its eyes?",),
        ("And what is this?", COFFEE),
    ]
    messages, computed = [], 0
    for question, record in zip(questions, records, strict=True):
        messages.append(("user", *question))
        real_reference(SMALL).assert_same_record(messages, record)
        messages.append(("assistant", record["text"]))
        assert record["cached_tokens"] == computed
        assert (record["timings"]["vision_ms"] > 0) == (len(question) > 1)
        computed = (
            record["prompt_tokens"]
            + len(record["token_ids"])
            - (record["finish_reason"] == "length")
        )


def test_once_converted_a_model_needs_no_network(tmp_path):
    question = ["ask", "--local", "-m", SMALL, "-i", CAT, "-n", 20, "What animal is this?"]
    answer = vlmhost(*question).ok().stdout
    assert "cat" in answer
    assert vlmhost(*question, prefix=OFFLINE, env={"HF_HOME": tmp_path}).ok().stdout == answer


@pytest.mark.matrix
def test_a_split_document():
    page, question = SAMPLES / "page.png", "What is the title?"
    (record,) = (
        vlmhost("ask", *EXACT, "-m", SMALL, "--split", "-i", page, "-n", 30, question).ok().records
    )
    real_reference(SMALL).assert_same_record([("user", question, page)], record, split=True)
    assert "segmentation" in record["text"].lower()


def test_the_same_answer_through_adb(rig):
    question = ["ask", "-m", SMALL, "--json", "-n", 40, "-i", CAT]
    here = vlmhost(*question, "--local")
    phone = rig.add("400m")
    there = rig.vlmhost(*question)
    assert there.ids == here.ids
    assert there.records[0]["device"] == phone.serial


@pytest.mark.matrix
def test_an_answer_from_the_arm64_runner_through_adb(rig):
    question = ["ask", "-m", SMALL, "-n", 8, "-i", CAT, "What animal is this?"]
    vlmhost(*question, "--local").ok()
    rig.add("400m", android="arm64-v8a", cpu="max")
    there = Finished(rig.start(*question, "-v"), timeout=3600).ok()
    print(f"\narm64: {there.stdout}")
    assert "(i8mm, " in there.stderr
    assert "cat" in there.stdout


def test_the_draft_of_the_output_matrix_changes_no_token():
    """Sampling from the one likeliest token computes all the logits."""
    with Session(SMALL, local=True, backend="cpu") as session:
        greedy = session.ask(PROMPT, [COFFEE], max_tokens=100).token_ids
        session.undo()
        assert session.ask(PROMPT, [COFFEE], max_tokens=100, temp=1, top_k=1).token_ids == greedy
    assert len(greedy) > 40
