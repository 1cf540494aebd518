"""Alternates vlmhost with llama.cpp on the Qwen families, and rewrites their table in the docs.

    python bench/peers/qwen.py [ROUNDS]       3 by default; 0 only makes the models

The weights are seeded, at full size and in 8 bits. They take 7 GB in build/peers. Run
`bench/peers/install llama` first, and nothing else meanwhile.
"""

import json
import os
import sys
from functools import partial

import compare
import contestants
from compare import LLAMA, US, Row
from contestants import CAT, PEERS, VLMHOST, output
from PIL import Image

from vlmhost.models.sources import Synthetic

ALIASES = ("qwen3.5-0.8b", "qwen3-vl-2b")
FAMILIES = {"qwen3_5": ("Qwen3_5", [11, 11, 10]), "qwen3_vl": ("Qwen3VL", [24, 20, 20])}
PICTURE = PEERS / "512x512.png"  # which neither program resizes
ROWS = [
    Row("vision", "Vision encode, 256 tokens", "ms", LLAMA),
    Row("prefill", "Prefill, 128 tokens", "tok/s", LLAMA),
    Row("decode", "Decode", "tok/s", LLAMA),
]

# llama.cpp knows a tokenizer by a hash, and a seeded checkpoint's is made up.
CONVERT_FOR_LLAMA = """
import runpy, conversion.base
conversion.base.TextModel.get_vocab_base_pre = lambda *_: "qwen2"
runpy.run_module("convert_hf_to_gguf", run_name="__main__")
"""


def complete_for_llama(folder):
    """Adds what llama.cpp's converter needs, and transformers has defaults for."""
    (folder / "merges.txt").write_text("q q\n")
    config = json.loads((folder / "config.json").read_text())
    name, section = FAMILIES[config["model_type"]]
    config["architectures"] = [f"{name}ForConditionalGeneration"]
    config["text_config"]["rope_parameters"] = {"rope_type": "default", "mrope_section": section}
    (folder / "config.json").write_text(json.dumps(config))


def make_models(alias):
    ours = PEERS / f"{alias}-vlmhost.gguf"
    if ours.exists():
        return
    checkpoint = Synthetic(alias).on_disk()
    complete_for_llama(checkpoint.folder)
    paths = os.pathsep.join(str(PEERS / "llama" / part) for part in ("", "python", "gguf-py"))
    convert = [sys.executable, "-c", CONVERT_FOR_LLAMA, checkpoint.folder, "--outtype=q8_0"]
    no_draft_head = ["--no-mtp"] if alias.startswith("qwen3.5") else []
    for name, flags in ((alias, no_draft_head), (f"mmproj-{alias}", ["--mmproj"])):
        output(*convert, *flags, "--outfile", PEERS / f"{name}.gguf", env={"PYTHONPATH": paths})
    output(VLMHOST, "convert", checkpoint.folder, "--out", ours)


def ours(alias):
    model = PEERS / f"{alias}-vlmhost.gguf"
    figures = contestants.bench("--backend=cpu", "--max-tokens=32", "-i", PICTURE, model=model)
    return {
        "vision": figures["vision_ms"],
        "prefill": figures["prefill_tok_s"],
        "decode": figures["decode_tok_s"],
    }


def llama(alias):
    """With or without its flash attention, whichever is faster."""
    programs = PEERS / "llama/build/bin"
    speeds = contestants.llama_bench(programs, alias, "-p", 128, "-n", 32, "-fa", "0,1")
    encodes = [
        contestants.llama_ask(programs, "-fa", flash, "-c", 1024, weights=alias, picture=PICTURE)[2]
        for flash in ("on", "off")
    ]
    return {"vision": min(encodes), "prefill": max(speeds[::2]), "decode": max(speeds[1::2])}


def main(rounds="3"):
    Image.open(CAT).convert("RGB").resize((512, 512)).save(PICTURE)
    for alias in ALIASES:
        make_models(alias)
    if rounds == "0":
        return
    tables = []
    for alias in ALIASES:
        programs = {US: partial(ours, alias), LLAMA: partial(llama, alias)}
        medians = compare.measure(programs, int(rounds), warmup=0)
        tables.append(compare.table(ROWS, medians, title=alias))
    compare.publish("qwen", "\n".join(tables) + compare.method(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
