"""How far q4 and llama.cpp's Q4_0 each move from their own f16 model, on the same English text.

    python bench/peers/q4_quality.py [TEXT_FILE]

As llama-perplexity does it: 6 chunks of 512 tokens, and the mean KL divergence over the second half
of each. The text is the GNU GPL by default, which has no part in calibration.
"""

import re
import sys
import tempfile
from pathlib import Path

import contestants
import gguf
import numpy as np
from contestants import MODEL, PEERS

from vlmhost import Session
from vlmhost.base.progress import Reporter
from vlmhost.families import prompt_builder
from vlmhost.models import store

CHUNKS, CONTEXT = 6, 512


def log_probabilities(text, **settings):
    with Session(MODEL, local=True, backend="cpu", text_layer=False, **settings) as session:
        ids, runner = prompt_builder(session.model.info).encode_raw(text), session.start()
        for start in range(0, CHUNKS * CONTEXT, CONTEXT):
            for end in range(start + CONTEXT // 2 + 1, start + CONTEXT):
                logits = runner.logits(ids[start:end], []).astype(np.float64)
                logits -= logits.max()
                yield logits - np.log(np.exp(logits).sum())


def ours(text):
    exact = list(log_probabilities(text, weights="f16"))
    rounded = log_probabilities(text, weights="q4")
    return np.mean([np.exp(p) @ (p - q) for p, q in zip(exact, rounded, strict=True)])


def llama(path):
    with tempfile.TemporaryDirectory() as folder:
        command = [PEERS / "llama/build/bin/llama-perplexity", "-f", path, "-c", CONTEXT]
        command += ["--chunks", CHUNKS, "--kl-divergence-base", Path(folder, "base")]
        contestants.output(*command, "-m", PEERS / "f16.gguf")
        log = "".join(contestants.output(*command, "-m", PEERS / "q4_0.gguf", "--kl-divergence"))
    return float(re.search(r"Mean +KLD: +([\d.]+)", log)[1])


def megabytes(path, prefix=""):
    return sum(t.n_bytes for t in gguf.GGUFReader(path).tensors if t.name.startswith(prefix)) / 1e6


path = Path(sys.argv[1] if sys.argv[1:] else "/usr/share/common-licenses/GPL-3")
kl = ours(path.read_text()), llama(path)
sizes = (
    megabytes(store.find(MODEL, "q4", Reporter()).file(), "decoder."),
    megabytes(PEERS / "q4_0.gguf"),
)
print(f"KL: q4 {kl[0]:.4f}, Q4_0 {kl[1]:.4f}, ratio {kl[0] / kl[1]:.2f}")
print(f"decoder: q4 {sizes[0]:.1f} MB, Q4_0 {sizes[1]:.1f} MB, ratio {sizes[0] / sizes[1]:.2f}")
