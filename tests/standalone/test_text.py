"""The runner's tokenizer, template and text stream give what the host's do."""

import functools
import json
import random
import unicodedata
from dataclasses import replace

import pytest
from PIL import Image
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as cutting
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX as QWEN_2
from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX as QWEN_3_5

from tests.families.makers import llama, qwen
from tests.support.families import converted
from tests.support.standalone import probing, random_text, write_tables
from vlmhost.base.progress import Reporter
from vlmhost.convert.standalone import export
from vlmhost.families import prompt_builder
from vlmhost.models import store
from vlmhost.preprocess import make_tiles
from vlmhost.prompt.messages import Message
from vlmhost.stream import TextStream, spelling_of

MARK = "\u2581"
BYTES = cutting.ByteLevel(add_prefix_space=False)
SPECIAL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>"]
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content | trim }}<|im_end|>\n"
    "{% endfor %}<|im_start|>assistant"
)


def by_pattern(pattern):
    words = cutting.Split(Regex(pattern), "isolated")
    return cutting.Sequence([words, cutting.ByteLevel(add_prefix_space=False, use_regex=False)])


def marking(scheme):
    return cutting.Metaspace(prepend_scheme=scheme, split=False)


LLAMA_2 = normalizers.Sequence([normalizers.Prepend(MARK), normalizers.Replace(" ", MARK)])
KINDS = {  # the normaliser, the pre-tokenizer, the options of the model, and a chat template
    "gpt2": (None, BYTES, {}, CHATML),
    "smollm2": (None, cutting.Sequence([cutting.Digits(True), BYTES]), {}, llama.ZEPHYR),
    "qwen3": (normalizers.NFC(), by_pattern(QWEN_2), {}, qwen.THINKS_UNLESS_TOLD),
    "qwen3.5": (normalizers.NFC(), by_pattern(QWEN_3_5), {}, CHATML),
    "llama-3": (
        None,
        by_pattern(QWEN_2.replace("N}|", "N}{1,3}|")),
        {"ignore_merges": True},
        CHATML,
    ),
    "llama-2": (LLAMA_2, None, {"byte_fallback": True}, llama.INST),
    "tinyllama": (None, marking("first"), {"byte_fallback": True}, llama.ZEPHYR),
    "mistral": (None, marking("always"), {"byte_fallback": True}, llama.INST),
}


@functools.cache
def trained(is_byte_level):
    """On text that is not cut into words, so that a wrong cut shows in the ids."""
    chance, tokenizer = random.Random(0), Tokenizer(models.BPE())
    uncut = cutting.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = uncut if is_byte_level else marking("never")
    alphabet = cutting.ByteLevel.alphabet() if is_byte_level else []
    options = {"vocab_size": 6000, "limit_alphabet": 300, "initial_alphabet": alphabet}
    trainer = trainers.BpeTrainer(show_progress=False, **options)
    tokenizer.train_from_iterator([random_text(chance, 3) for _ in range(9000)], trainer)
    model = json.loads(tokenizer.to_str())["model"]
    fallbacks = [] if is_byte_level else [f"<0x{byte:02X}>" for byte in range(256)]
    tokens = dict.fromkeys([*fallbacks, *model["vocab"]])
    plain = [token for token in tokens if token not in SPECIAL]
    merges = [(a, b) for a, b in model["merges"] if not {a, b, a + b} & set(SPECIAL)]
    return llama.numbered(plain), merges


def text_model(kind, template=None, change=lambda tokenizer: None):
    normaliser, cutter, options, usual = KINDS[kind]
    is_byte_level = "byte_fallback" not in options
    tokenizer = Tokenizer(models.BPE(*trained(is_byte_level), **options))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normaliser, cutter
    pieces = decoders.Sequence(
        [decoders.Replace(MARK, " "), decoders.ByteFallback(), decoders.Fuse()]
    )
    tokenizer.decoder = decoders.ByteLevel() if is_byte_level else pieces
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.add_tokens([AddedToken(each, normalized=False) for each in ("<tool", "<tool_call>")])
    change(tokenizer)
    info = store.ModelFile(converted("tinyllama")).info
    text = replace(info.text, tokenizer=tokenizer.to_str(), chat_template=template or usual)
    return replace(info, text=text, end_tokens=(tokenizer.token_to_id("</s>"),))


def check_texts(info, path, count):
    chance, builder = random.Random(1), prompt_builder(info)
    with probing(path) as probe:
        for text in (random_text(chance) for _ in range(count)):
            assert probe("encode", text) == list(builder.encode_answer(text)), ascii(text)


def check_conversations(info, path, count):
    chance, builder = random.Random(2), prompt_builder(info)
    sizes = [(9, 9), (40, 13), (13, 40), (300, 2)] if info.has_vision else []
    pictures = [
        make_tiles(Image.new("RGB", size), info.preprocessing, split=split)
        for size in sizes
        for split in (False, True)
    ]
    with probing(path) as probe:
        for _ in range(count):
            system, turns = chance.choice(["", random_text(chance)]), chance.randint(1, 3)
            messages, words = [Message.of("system", system)] * bool(system), [system, turns]
            for _ in range(turns):
                shown = chance.sample(pictures, chance.randint(0, 2) if pictures else 0)
                question = chance.choice(["?", "x"]).join(random_text(chance, 4) for _ in range(2))
                answer = chance.choice(["", random_text(chance), random_text(chance)])
                messages += [Message.of("user", question, shown), Message.of("assistant", answer)]
                runs = ((each.rows, each.cols, each.tiles[0].tokens) for each in shown)
                words += [len(shown), *(number for run in runs for number in run), question, answer]
            assert probe("prompt", *words) == builder.encode(messages[:-1]), ascii(words)


def check_streams(info, path, count):
    chance, tokenizer = random.Random(3), prompt_builder(info).tokenizer
    with probing(path) as probe:
        for special in [False, True] * count:
            ids = list(tokenizer.encode(random_text(chance)).ids)
            for _ in range(chance.randint(0, 4)):  # which cuts through characters
                wild = chance.randrange(chance.choice([256, tokenizer.get_vocab_size() + 9]))
                ids.insert(chance.randint(0, len(ids)), wild)
            ids += tokenizer.encode(".", add_special_tokens=False).ids
            stream = TextStream(spelling_of(tokenizer, special_tokens=special))
            pieces = [piece.decode() for piece in probe("stream", special, *ids)]
            assert "".join(pieces) == "".join(map(stream.push, ids)), ids


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_tokenizer(kind, tmp_path):
    path = write_tables(info := text_model(kind), tmp_path / "model.gguf")
    check_texts(info, path, 1500)
    check_conversations(info, path, 60)
    check_streams(info, path, 100)


@pytest.mark.parametrize("name", ["smolvlm", "qwen3-vl", "qwen3.5", "qwen3", "llama-2"])
def test_each_familys_converted_file(name):
    path = converted(name)
    check_conversations(store.ModelFile(path).info, path, 100)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["smolvlm2-256m", "granite-docling", pytest.param("smollm2-135m", marks=pytest.mark.matrix)],
)
def test_real_vocabularies_and_templates(name, tmp_path):
    info = store.find(name, None, Reporter()).info
    path = write_tables(info, tmp_path / "model.gguf")
    check_texts(info, path, 3000)
    check_conversations(info, path, 60)
    check_streams(info, path, 200)


@pytest.mark.parametrize("kind", ["smollm2", "qwen3.5"])
def test_the_characters_at_each_edge_of_a_class(kind, tmp_path):
    """Every byte merges with one of each class before it, unless a word ends between them."""

    def pair_up(tokenizer):
        alphabet = sorted(cutting.ByteLevel.alphabet())
        merges = [(first, second) for first in "a1!\u0120" for second in alphabet]
        tokenizer.model = models.BPE(llama.numbered([*alphabet, *map("".join, merges)]), merges)

    info = text_model(kind, change=pair_up)
    kinds = [unicodedata.category(chr(code)) for code in range(0x110000)]
    edges = [code for code in range(1, 0x110000) if kinds[code] != kinds[code - 1]]
    codes = {*edges, *(code - 1 for code in edges), *random.Random(4).sample(range(0x34000), 4000)}
    characters = [chr(code) for code in sorted(codes) if kinds[code] != "Cs"]
    builder = prompt_builder(info)
    with probing(write_tables(info, tmp_path / "model.gguf")) as probe:
        for start in range(0, len(characters), 50):
            some = characters[start : start + 50]
            text = "".join(f"a{c}\n1{c}\n!{c}\n  {c}\na\u0345{c}\u0334\n" for c in some)
            assert probe("encode", text) == list(builder.encode_answer(text)), ascii(some)


@pytest.mark.parametrize("kind", ["qwen3", "llama-2"])
def test_a_megabyte_of_one_word(kind, tmp_path):
    info, text = text_model(kind), "the" * 100_000 + " " * 100_000 + "\u0323\u0301" * 20_000
    with probing(write_tables(info, tmp_path / "model.gguf")) as probe:
        assert probe("encode", text) == list(prompt_builder(info).encode_answer(text))


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{% for m in messages %}{{ loop.index }}. {{ m.content }}{% endfor %}", "does more than"),
        ("{% for m in messages %}{{ m.content | upper }}\n{% endfor %}", "does more than"),
        ("{% for m in messages %}{{ m.content | tojson }}\n{% endfor %}", "does more than"),
        ("{% for m in messages[-9:] %}{{ m.content }}\n{% endfor %}", "does more than"),
        (llama.HEADERS, "today's date"),
        ("{{ raise_exception('no') }}", "fails"),
    ],
)
def test_a_template_that_is_more_than_pieces_is_found_out(template, reason):
    assert reason in export.tables_of(text_model("gpt2", template)).keys["standalone.refusal"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda each: setattr(each, "normalizer", normalizers.NFKC()), "another way than NFC"),
        (lambda each: setattr(each, "pre_tokenizer", by_pattern(r"\w+")), "unknown way"),
        (lambda each: setattr(each, "pre_tokenizer", cutting.ByteLevel()), "unknown way"),
        (lambda each: each.add_tokens([AddedToken("<x>", rstrip=True)]), "'<x>' has rules"),
    ],
)
def test_so_is_a_tokenizer_of_another_kind(change, reason):
    assert reason in export.tables_of(text_model("gpt2", change=change)).keys["standalone.refusal"]
