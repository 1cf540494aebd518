"""What the host needs to know of a model, and how that is read from a model file's metadata."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from vlmhost.base import defaults
from vlmhost.base.errors import InputError, ModelError
from vlmhost.inputs.tiles import Preprocessing

FORMAT_VERSION = 2  # the newest that we read; features.py decides which one a file gets
IMAGE_TOKEN = "<image>"

Value = int | float | str | list[int]
Metadata = Mapping[str, Value]


@dataclass(frozen=True)
class TextSide:
    tokenizer: str  # the content of a tokenizer.json
    chat_template: str  # empty if the model has none
    template_variables: Mapping[str, str]  # bos_token and its like
    template_file: str | None = None  # where the template came from, if the user gave it

    def to_metadata(self) -> Metadata:
        return {
            "tokenizer.huggingface.json": self.tokenizer,
            "tokenizer.chat_template": self.chat_template,
            "tokenizer.template_variables": json.dumps(self.template_variables, sort_keys=True),
        }


@dataclass(frozen=True)
class VisionSide:
    preprocessing: Preprocessing
    image_token: int
    image_run: str  # a template for what stands in the prompt for one picture


@dataclass(frozen=True)
class ModelInfo:
    name: str
    weights: str
    max_context: int
    vocabulary: int
    end_tokens: tuple[int, ...]
    text: TextSide
    vision: VisionSide | None
    metadata: Metadata = field(repr=False, compare=False)  # all of it, as the runner reads it

    @property
    def has_vision(self) -> bool:
        return self.vision is not None

    @property
    def tile_rows(self) -> int:
        """The tokens of a square tile."""
        return self.vision.preprocessing.tile_tokens if self.vision else 0

    @property
    def preprocessing(self) -> Preprocessing:
        return self.for_pictures().preprocessing

    def for_pictures(self) -> VisionSide:
        """The vision side, for a caller that has a picture. A text model refuses."""
        if self.vision is None:
            raise InputError(
                f"{self.name} is a text model and cannot see pictures. "
                f"Leave them out, or use a vision model such as {defaults.MODEL}."
            )
        return self.vision

    def with_image_tokens(self, tokens: int | None) -> Self:
        """As --image-tokens makes it. A text model stays as it is."""
        if tokens is None or self.vision is None:
            return self
        if not self.preprocessing.area_limits and tokens < self.tile_rows:
            raise InputError(
                f"{self.name} needs {self.tile_rows} tokens for any picture. "
                "Raise --image-tokens, or leave it out."
            )
        return self.with_preprocessing(dataclasses.replace(self.preprocessing, image_tokens=tokens))

    def with_preprocessing(self, preprocessing: Preprocessing) -> Self:
        vision = dataclasses.replace(self.for_pictures(), preprocessing=preprocessing)
        return dataclasses.replace(self, vision=vision)

    @classmethod
    def from_metadata(cls, metadata: Metadata, source: str) -> Self:
        get = partial(_typed, metadata)
        try:
            return cls(
                name=get("general.name", str),
                weights=get("vknn.weights", str),
                max_context=get("decoder.max_context", int),
                vocabulary=get("decoder.vocabulary", int),
                end_tokens=tuple(get("decoder.end_tokens", list)),
                text=_text_side(metadata),
                vision=_vision_side(metadata) if "vision.layers" in metadata else None,
                metadata=metadata,
            )
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"Cannot use {source}: it is damaged ({error}). Convert it again."
            ) from error


def _typed(metadata: Metadata, key: str, kind: type) -> Any:
    if not isinstance(metadata.get(key), kind):
        raise ValueError(f"{key} is missing or has the wrong type")
    return metadata[key]


def _text_side(metadata: Metadata) -> TextSide:
    get = partial(_typed, metadata)
    return TextSide(
        get("tokenizer.huggingface.json", str),
        get("tokenizer.chat_template", str),
        dict(json.loads(get("tokenizer.template_variables", str))),
    )


def _vision_side(metadata: Metadata) -> VisionSide:
    get = partial(_typed, metadata)
    tile, token_edge = (
        get("vision.tile", int),
        get("vision.patch", int) * get("vision.shuffle", int),
    )
    if not 0 < token_edge <= tile:
        raise ValueError("its patches do not fit its tile")
    return VisionSide(
        preprocessing=Preprocessing.from_json(get("vision.preprocessing", str), tile, token_edge),
        image_token=get("vision.image_token", int),
        image_run=get("vision.image_run", str),
    )
