"""A synthetic Qwen3.5 has Qwen3's tokens and chat template, and Qwen3-VL's processor."""

import dataclasses

from vlmhost.families.alias import Config
from vlmhost.families.qwen3 import synthetic as qwen3
from vlmhost.families.qwen3_vl.synthetic import PROCESSOR
from vlmhost.families.synthetic_files import SyntheticFiles


def files(config: Config) -> SyntheticFiles:
    return dataclasses.replace(qwen3.files(config), processor=PROCESSOR)
