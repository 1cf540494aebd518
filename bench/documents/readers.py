"""granite-docling in each program. A reader is loaded once, and turns a PNG file into DocTags."""

import os
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from PIL import Image

from bench.peers.contestants import output
from vlmhost import Session, read_document
from vlmhost.base.defaults import READING_MODEL
from vlmhost.jobs.read.doctags import EMPTY_TABLE, FIRST_CELL

HUB_ID = "ibm-granite/granite-docling-258M"
PROMPT, MAX_TOKENS = "Convert this page to docling.", 1500
BUILD = Path(__file__).parents[2] / "build"
LLAMA = Path(os.environ.get("LLAMA_CPP", BUILD / "peers/llama"))


def checkpoint():
    patterns = ["*.json", "*.jinja", "*.txt", "*.safetensors"]
    return snapshot_download(HUB_ID, allow_patterns=patterns, ignore_patterns=["*/*"])


def vlmhost(weights, threads):
    """Its runner starts anew for each page, so that it has nothing cached from the last."""
    options = {"precision": "high"} if weights == "f16" else {}
    options |= {"weights": weights, "local": True, "backend": "cpu", "threads": threads}
    with Session(READING_MODEL, **options) as session:
        session.start()  # converts and builds
    options |= {"max_tokens": MAX_TOKENS, "text_layer": False}  # the peers have no layer
    return lambda path: read_document(path, **options).doctags


def transformers(threads):
    import torch
    from transformers import AutoModelForImageTextToText, AutoTokenizer, Idefics3Processor
    from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil

    torch.set_num_threads(threads)
    folder = checkpoint()
    tokenizer = AutoTokenizer.from_pretrained(folder)
    template = Path(folder, "chat_template.jinja").read_text()
    images = Idefics3ImageProcessorPil.from_pretrained(folder)  # AutoProcessor needs torchvision
    processor = Idefics3Processor(images, tokenizer, 64, template)
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    question = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": PROMPT}]}
    prompt = processor.apply_chat_template([question], add_generation_prompt=True)

    def insist_on_cells(ids, logits):
        """The rule of `vlmhost read`, so that the two differ only in their arithmetic."""
        if EMPTY_TABLE.search(tokenizer.decode([*ids[0, -32:], logits.argmax()])):
            logits[0, tokenizer.convert_tokens_to_ids(FIRST_CELL)] = logits.max() + 1
        return logits

    def read(path):
        inputs = processor(images=[Image.open(path)], text=prompt, return_tensors="pt")
        options = {"max_new_tokens": MAX_TOKENS, "do_sample": False, "use_cache": True}
        made = model.generate(**inputs, **options, logits_processor=[insist_on_cells])
        answer = tokenizer.decode(made[0, inputs["input_ids"].shape[1] :])
        return answer.removesuffix(tokenizer.eos_token)

    return read


def llama(flash_attention, threads):
    """It starts anew for each page. Loading is a mapping of its two Q8_0 files."""
    model, tower = (BUILD / "documents" / name for name in ("q8_0.gguf", "mmproj-q8_0.gguf"))
    libraries = f"{LLAMA / 'python'}{os.pathsep}{LLAMA / 'gguf-py'}"
    for file, flags in ((model, []), (tower, ["--mmproj"])):
        if not file.exists():
            convert = [sys.executable, LLAMA / "convert_hf_to_gguf.py", checkpoint(), *flags]
            output(*convert, "--outtype", "q8_0", "--outfile", file, env={"PYTHONPATH": libraries})
    command = [LLAMA / "build/bin/llama-mtmd-cli", "-m", model, "--mmproj", tower, "-p", PROMPT]
    command += ["-t", threads, "-n", MAX_TOKENS, "--temp", 0, "--no-warmup", "--jinja"]
    command += ["--flash-attn", flash_attention]
    return lambda path: output(*command, "--image", path, env={"ALL_TILES": "1"})[0]
