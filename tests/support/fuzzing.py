"""Runs the libFuzzer harnesses of tests/native, from seeds that already get deep into the code."""

import random
import struct

from tests.families.makers import qwen
from tests.support import native, standalone
from tests.support.checkpoints import make_checkpoint
from tests.support.families import converted
from tests.support.running import ROOT
from vlmhost.base.progress import Reporter
from vlmhost.convert import converter, writer
from vlmhost.families import family_of
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.models import store

_VISION = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 4, "image_size": 6}
_TEXT = {"hidden_size": 8, "head_dim": 8, "intermediate_size": 4, "num_hidden_layers": 1}
_QWEN_TOWER = {"depth": 1, "hidden_size": 8, "num_heads": 1, "intermediate_size": 4}
_MROPE = {"mrope_interleaved": True, "mrope_section": [2, 1, 1], "rope_type": "default"}
_DELTA_THEN_ATTENTION = {
    "num_hidden_layers": 2,
    "layer_types": ["linear_attention", "full_attention"],
    "rope_parameters": _MROPE | {"rope_theta": 100, "partial_rotary_factor": 1.0},
    "linear_num_key_heads": 1,
    "linear_num_value_heads": 1,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
}
_HOST_ONLY = ("tokenizer.", "vision.image_run", "vision.preprocessing")


def seed_commands(corpus):
    lines = [b"1 2 3", b"i /a b", b"tile a 8 2 2"]
    for transcript in (ROOT / "tests/transcripts").iterdir():
        lines += [line[2:] for line in transcript.read_bytes().split(b"\n") if line[:1] == b">"]
    for number, line in enumerate(lines):
        (corpus / str(number)).write_bytes(line)


def seed_models(corpus):
    """As small as models can be, and without the text that only the host reads."""
    vision = _VISION | {"patch_size": 2, "num_hidden_layers": 1}
    smolvlm = make_checkpoint(corpus.with_name("smolvlm"), vision=vision, text=_TEXT)
    qwen3_vl = qwen.make_qwen3_vl(
        corpus.with_name("qwen3-vl"),
        _TEXT | {"rope_scaling": _MROPE},
        _QWEN_TOWER | {"deepstack_visual_indexes": [0]},
    )
    qwen3_5 = qwen.make_qwen3_5(
        corpus.with_name("qwen3.5"), _TEXT | _DELTA_THEN_ATTENTION, _QWEN_TOWER
    )
    seeds = [(smolvlm, "f16"), (smolvlm, "q8"), (smolvlm, "q4"), (qwen3_vl, "q8"), (qwen3_5, "q8")]
    for folder, weights in seeds:
        checkpoint = Checkpoint(folder, "seed")
        metadata = converter.describe(checkpoint, "seed", weights)
        checkpoint.is_random = True
        read = {key: value for key, value in metadata.items() if not key.startswith(_HOST_ONLY)}
        steps = list(family_of(checkpoint).recipe.steps(checkpoint))
        writer.write(checkpoint, read, {}, steps, corpus / f"{folder.name}-{weights}", Reporter())


def seed_pictures(corpus):
    pixels = bytes(range(96))
    seeds = [b"P6 4 #\n4 255\n" + pixels, b"P5\n3 2\n999\n" + pixels]
    for format, size in enumerate((4, 4, 3, 2, 4), 1):
        seeds.append(struct.pack("<4I", 3, 2, format, format % 3) + pixels[: 6 * size])
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)


def seed_tables(corpus):
    """The longest tables are thinned, so that mutations also reach the others."""
    for name in ("smolvlm", "qwen3-vl", "llama-2"):
        info = store.ModelFile(converted(name)).info
        path = standalone.write_tables(info, corpus / name, most_rows=300)
        text = "".join(standalone.random_text(random.Random(seed)) for seed in range(9))
        path.write_bytes(path.read_bytes() + text.encode())


SEEDERS = {
    "fuzz_command": seed_commands,
    "fuzz_model": seed_models,
    "fuzz_picture": seed_pictures,
    "fuzz_prompting": seed_tables,
}


def fuzz(harness, folder, *flags):
    """Fails on any finding, whose input is then in `folder`. Returns the edges that it covered."""
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    SEEDERS[harness](corpus)
    command = [native.build("fuzz") / harness, corpus, f"-artifact_prefix={folder}/", "-timeout=20"]
    return int(native.run([*command, *flags]).rpartition(" cov: ")[2].split()[0])
