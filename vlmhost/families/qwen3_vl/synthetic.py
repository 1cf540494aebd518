"""A synthetic Qwen3-VL has Qwen3's tokens and a processor. It does not think."""

import dataclasses

from vlmhost.families.alias import Config
from vlmhost.families.qwen3 import synthetic as qwen3
from vlmhost.families.synthetic_files import SyntheticFiles

PROCESSOR: Config = {
    "size": {"shortest_edge": 1 << 16, "longest_edge": 1 << 24},
    "patch_size": 16,
    "image_mean": [0.5] * 3,
    "image_std": [0.5] * 3,
}


def files(config: Config) -> SyntheticFiles:
    return dataclasses.replace(qwen3.files(config), chat_template=qwen3.CHATML, processor=PROCESSOR)
