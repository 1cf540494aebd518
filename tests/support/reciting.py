"""A Qwen3-VL checkpoint that says what a test needs, since no real weights are at hand."""

import json

import torch
from safetensors.torch import load_file, save_file

from tests.families.makers import qwen
from tests.support.families import copy_of


def make_reciting(parent, pieces, template=qwen.CHATML, repeats=False):
    """Each piece is a token, and predicts the next. A line break predicts the first."""
    folder = copy_of("qwen3-vl", parent)
    tokenizer = qwen.make_tokenizer(template)
    tokenizer.add_tokens(pieces)
    tokenizer.save_pretrained(folder)
    chain = [
        *tokenizer.encode("\n"),
        *tokenizer.convert_tokens_to_ids(pieces),
        *(tokenizer.encode("\n") if repeats else [qwen.END_OF_TURN]),
    ]
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["vocab_size"] = len(tokenizer)
    (folder / "config.json").write_text(json.dumps(config))

    tensors = load_file(folder / "model.safetensors")
    for name in tensors:
        if name.endswith(("o_proj.weight", "down_proj.weight")):
            tensors[name].zero_()
    width = len(tensors["model.language_model.norm.weight"].fill_(1))
    embedding, output = (torch.zeros(len(tokenizer), width) for _ in range(2))
    embedding[chain[:-1]] = output[chain[1:]] = torch.eye(len(chain) - 1, width)
    output[qwen.END_OF_TURN] += 0.5  # its second choice
    tensors |= {"model.language_model.embed_tokens.weight": embedding, "lm_head.weight": output}
    save_file(tensors, folder / "model.safetensors")
    return folder
