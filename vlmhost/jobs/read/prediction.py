"""Predicts a page's DocTags from its text layer, so that the model checks them in a few passes."""

import re

from PIL import Image
from tokenizers import Tokenizer

from vlmhost.jobs.read.line_ends import IsWord
from vlmhost.jobs.read.merge.page import merge
from vlmhost.jobs.read.tagging import doctags_of
from vlmhost.text_layer.layer import TextLayer

_TAG = re.compile(r"</?\w+>")


def predicted(layer: TextLayer, page: Image.Image, is_word: IsWord) -> str:
    return doctags_of(merge([], layer, page, is_word).blocks, page.size)


def ids_of(doctags: str, tokenizer: Tokenizer) -> list[int]:
    """Our tokenizer makes no special token of any text, so the tags are looked up here."""
    ids: list[int] = []
    start = 0
    for tag in _TAG.finditer(doctags):
        if (id := tokenizer.token_to_id(tag[0])) is not None:
            text = doctags[start : tag.start()]
            ids += [*tokenizer.encode(text, add_special_tokens=False).ids, id]
            start = tag.end()
    return ids
