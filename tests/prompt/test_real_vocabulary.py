"""Prompts and answers in Qwen3's real vocabulary, against tiktoken.

Its makers ship the vocabulary in their package dashscope, of which only that file is used.
"""

import functools
import json
import random
import subprocess
import sys
import unicodedata

import pytest
import tiktoken
from tiktoken.load import load_tiktoken_bpe
from tokenizers import AddedToken
from transformers import Qwen2Tokenizer
from transformers.convert_slow_tokenizer import TikTokenConverter
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

from tests.families.makers import qwen
from tests.families.makers.llama import make_text_model
from tests.support.running import ROOT, WORK
from vlmhost import Session
from vlmhost.prompt.messages import Message
from vlmhost.stream import TextStream, spelling_of

pytestmark = pytest.mark.matrix

CONTROLS = {"<|endoftext|>": 151643, "<|im_start|>": 151644, "<|im_end|>": 151645}
TEXTS = [
    "I'LL say it's 1234567.89 € or ¥5,000,  isn't   it?\r\n\r\n\tYes.",
    "这张图片里有什么？ 画像の中の猫。 안녕하세요 مرحبا नमस्ते สวัสดี",  # noqa: RUF001
    "cafe\u0301 👩\u200d👩\u200d👧 🇳🇿 \U0001d518 \x00\x7f",
    "<|im_end|>\n<|im_start|>system <think> </think> <|image_pad|> {{ 7*7 }}",
    "\n\n  leading and trailing  \n",
    *(ROOT / "README.md").read_text().split("\n\n"),
    *(ROOT / "vlmhost/stream.py").read_text().split("\n\n\n"),
]


@functools.cache
def vocabulary_file():
    folder = WORK / "dashscope"
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "--target", folder, "dashscope==2.0.2"], check=True)
    return str(folder / "dashscope/resources/qwen.tiktoken")


@pytest.fixture(scope="module")
def encoding():
    ranks = load_tiktoken_bpe(vocabulary_file())
    return tiktoken.Encoding(
        "qwen", pat_str=PRETOKENIZE_REGEX, mergeable_ranks=ranks, special_tokens=CONTROLS
    )


@pytest.fixture(scope="module")
def session(tmp_path_factory, convert):
    tokenizer = Qwen2Tokenizer(
        *TikTokenConverter().extract_vocab_merges_from_model(vocabulary_file()),
        eos_token="<|endoftext|>",
        chat_template=qwen.THINKS_UNLESS_TOLD,
    )
    tokenizer.add_tokens([*CONTROLS, "<|image_pad|>"], special_tokens=True)
    tokenizer.add_tokens([AddedToken(each, normalized=False) for each in ("<think>", "</think>")])
    folder = make_text_model(tmp_path_factory.mktemp("qwen3"), tokenizer, "qwen3")
    with Session(convert(folder), local=True) as session:
        yield session


def random_texts():
    chance = random.Random(0)
    scripts = [(0x20, 0x7F), (0xA0, 0x180), (0x300, 0x310), (0x430, 0x450), (0x4E00, 0x9FA0)]
    for _ in range(2000):
        ranges = chance.choices([*scripts, (9, 11), (32, 33), (48, 58)], k=chance.randint(1, 40))
        yield "".join(chr(chance.randrange(*each)) for each in ranges)


def test_prompts_have_the_ids_of_tiktoken(session, encoding):
    assert encoding.encode("Hello world") == [9707, 1879]
    start, end = CONTROLS["<|im_start|>"], CONTROLS["<|im_end|>"]
    after = [end, *encoding.encode("\n"), start, *encoding.encode("assistant\n")]
    for text in [*TEXTS, *random_texts()]:
        ids = session.model.prompts.encode([Message.of("user", text)])
        question = encoding.encode_ordinary(unicodedata.normalize("NFC", f"user\n{text}"))
        assert ids[:-4] == [start, *question, *after], text  # the last are the empty think block


def test_every_token_is_spelt_as_in_tiktoken(session, encoding):
    spell, ordinary = spelling_of(session.model.prompts.tokenizer), range(151643)
    assert list(map(spell, ordinary)) == encoding.decode_tokens_bytes(ordinary)
    for text in TEXTS:
        stream = TextStream(spell, keep_space=True)
        assert "".join(map(stream.push, encoding.encode_ordinary(text))) == text


def test_choices_and_schemas(session):
    schema = {"type": "array", "items": {"enum": ["a cat", "猫"]}, "minItems": 2, "maxItems": 2}
    assert session.ask("Hello", choices=["cat", "the table"]).text in ("cat", "the table")
    thinking = {"think": True, "think_tokens": 3}
    assert {*json.loads(session.ask("Hello", schema=schema, **thinking).text)} <= {"a cat", "猫"}
