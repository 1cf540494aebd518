"""transformers in fp32, and what we mean by the same answer."""

import functools
import json
from functools import cached_property
from pathlib import Path

import numpy as np
import skimage
import torch
from huggingface_hub import snapshot_download
from PIL import Image
from transformers import AutoTokenizer, SmolVLMForConditionalGeneration
from transformers.models.smolvlm.image_processing_pil_smolvlm import SmolVLMImageProcessorPil
from transformers.models.smolvlm.processing_smolvlm import get_image_prompt_string

from vlmhost.inputs.pictures import Picture
from vlmhost.library.session import Turn
from vlmhost.models.catalogue import ALIASES

NEAR_TIE = 0.05
SAMPLES = Path(skimage.data_dir)
PHOTOS = [SAMPLES / name for name in ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg")]


def pixels_of(photo):
    """What to give the reference, which ignores colour profiles: rocket.jpg is in Adobe RGB."""
    return Picture.from_path(photo).decode() if photo.name == "rocket.jpg" else Image.open(photo)


class Reference:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.processor = SmolVLMImageProcessorPil.from_pretrained(folder)
        self.rows = json.loads((self.folder / "processor_config.json").read_text())["image_seq_len"]
        self._features = {}

    @cached_property
    def model(self):
        return SmolVLMForConditionalGeneration.from_pretrained(
            self.folder, dtype=torch.float32
        ).eval()

    def tiles(self, image, split=False):
        """The tiles, and the grid's rows and columns."""
        made = self.processor([[image]], do_image_splitting=split, return_row_col_info=True)
        return np.asarray(made["pixel_values"][0]), made["rows"][0][0], made["cols"][0][0]

    def prompt(self, messages, split=False, in_order=False):
        """The ids and tiles for (role, text, *picture paths) tuples.

        The pictures go before the text, unless texts and paths are given `in_order`.
        """
        conversation = [
            {
                "role": role,
                "content": [
                    {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
                    for part in (parts if in_order else [*parts[1:], parts[0]])
                ],
            }
            for role, *parts in messages
        ]
        paths = [part for message in messages for part in message if not isinstance(part, str)]
        text, *rest = self.tokenizer.apply_chat_template(
            conversation, add_generation_prompt=True, tokenize=False
        ).split("<image>")
        all_tiles = []
        for path, after in zip(paths, rest, strict=True):
            tiles, rows, cols = self.tiles(pixels_of(path), split)
            all_tiles += list(tiles)
            text += (
                get_image_prompt_string(
                    rows, cols, self.rows, "<fake_token_around_image>", "<image>", "<global-img>"
                )
                + after
            )
        return self.tokenizer.encode(text), all_tiles

    @torch.no_grad()
    def _embed(self, ids, tiles):
        ids = torch.tensor(ids)
        embedded = self.model.get_input_embeddings()(ids)
        for tile in tiles:
            if (key := tile.tobytes()) not in self._features:
                features = self.model.get_image_features(
                    torch.from_numpy(tile)[None, None], return_dict=True
                )
                self._features[key] = features.pooler_output[0]
        if tiles:
            embedded[ids == self.model.config.image_token_id] = torch.cat(
                [self._features[t.tobytes()] for t in tiles]
            )
        return embedded[None]

    @torch.no_grad()
    def logits(self, prompt, answer):
        """A row for each token of `answer`, and one for the token after it."""
        ids, tiles = prompt
        embedded = self._embed([*ids, *answer], tiles)
        return self.model(inputs_embeds=embedded, logits_to_keep=len(answer) + 1).logits[0].numpy()

    def greedy(self, prompt, count):
        """Without the end token."""
        embedded = self._embed(*prompt)
        ids = self.model.generate(
            inputs_embeds=embedded, max_new_tokens=count, do_sample=False, use_cache=True
        )[0].tolist()
        return [id for id in ids if id != self.model.generation_config.eos_token_id]

    def assert_same_answer(self, prompt, ids, *, ended=False):
        """Each id is the reference's best after those before it, or its second within NEAR_TIE."""
        logits = self.logits(prompt, ids)
        chosen = [*ids, self.model.generation_config.eos_token_id] if ended else ids
        assert chosen
        for step, (id, row) in enumerate(zip(chosen, logits, strict=False)):
            second, best = np.argsort(row)[-2:]
            assert id == best or (id == second and row[best] - row[second] <= NEAR_TIE), (
                f"step {step}: {id}, not {best}"
            )

    def assert_same_record(self, messages, record, split=False):
        prompt = self.prompt(messages, split)
        assert record["prompt_tokens"] == len(prompt[0])
        self.assert_same_answer(
            prompt, record["token_ids"], ended=record["finish_reason"] == "stop"
        )


def forced_logits(session, turn: Turn, answer, history=()):
    """Our counterpart of Reference.logits. After the prompt, each row is a real decoding step."""
    prompt, runner = prompt_of(session, turn, history), session.start()
    return np.stack(
        [runner.logits([*prompt.ids, *answer[:n]], prompt.tiles) for n in range(len(answer) + 1)]
    )


def divergence(expected, actual):
    """The mean KL divergence from the expected distributions, and the share of equal top tokens."""
    p, q = (
        torch.tensor(logits, dtype=torch.float64).log_softmax(-1) for logits in (expected, actual)
    )
    return (p.exp() * (p - q)).sum(-1).mean().item(), (
        p.argmax(-1) == q.argmax(-1)
    ).double().mean().item()


@functools.cache
def real_reference(alias):
    patterns = ["*.json", "*.txt", "*.safetensors"]
    return Reference(
        snapshot_download(ALIASES[alias].hub_id, allow_patterns=patterns, ignore_patterns=["*/*"])
    )


def prompt_of(session, turn, history=()):
    return session.model.prompts.build(session.messages(history, turn))
