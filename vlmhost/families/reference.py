"""A text model as transformers runs it, and the base class of the vision models' references."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL.Image import Image

from vlmhost.base.errors import InputError
from vlmhost.base.extras import require_extra
from vlmhost.families import all_families
from vlmhost.families.checkpoint import Checkpoint

Floats = NDArray[np.float32]
Conversation = Sequence[tuple[str, str]]  # roles and texts; a picture goes with the first question


@dataclass(frozen=True, eq=False)
class ProcessedImage:
    """A picture after the model's own processor."""

    tiles: list[Floats]
    text: str  # the placeholder text that it becomes in the prompt
    crop_cols: int = 1


class Reference:
    """It shares no arithmetic and no prompt building with the rest of vlmhost."""

    def __init__(self, checkpoint: Checkpoint, template: str | None = None) -> None:
        """`template` takes the place of the checkpoint's chat template."""
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self.checkpoint = checkpoint
        self.tokenizer = checkpoint.tokenizer
        self.template = template or checkpoint.chat_template

    @cached_property
    def decoder(self) -> Any:
        """The model that generates."""
        return self._load(transformers.AutoModelForCausalLM)

    @property
    def end_tokens(self) -> set[int]:
        ends = self.decoder.generation_config.eos_token_id
        if ends is None:
            ends = self.decoder.config.get_text_config().eos_token_id
        return set(ends) if isinstance(ends, list) else {ends}

    def refuse_special_tokens(self, text: str) -> None:
        think_tags = [tag for each in all_families() if each.thoughts for tag in each.thoughts.tags]
        for token in self.tokenizer.added_tokens_decoder.values():
            if (token.special or token.content in think_tags) and token.content in text:
                raise InputError(
                    f"transformers takes {token.content} for a special token and vlmhost for text, "
                    "so they cannot be compared on it. Leave it out."
                )

    def raw_ids(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text))

    def prompt_ids(self, conversation: Conversation, processed: ProcessedImage | None) -> list[int]:
        messages = [{"role": role, "content": text} for role, text in conversation]
        return self._encode(self._apply_template(messages))

    @torch.no_grad()
    def answer(
        self, ids: list[int], pictures: Sequence[ProcessedImage], limit: int
    ) -> tuple[list[int], Floats]:
        """The greedy answer, with its end token, and the logits that each token was chosen from."""
        made = self.decoder.generate(
            **self._inputs(ids, pictures),
            max_new_tokens=limit,
            eos_token_id=list(self.end_tokens),
            do_sample=False,
            num_beams=1,
            use_cache=True,
            output_logits=True,
            return_dict_in_generate=True,
        )
        return made.sequences[0, -len(made.logits) :].tolist(), torch.cat(made.logits).numpy()

    def _inputs(self, ids: list[int], pictures: Sequence[ProcessedImage]) -> dict[str, Any]:
        """The prompt, as `generate` takes it."""
        return {"inputs_embeds": self.decoder.get_input_embeddings()(torch.tensor([ids]))}

    def _load(self, model_class: Any) -> Any:
        safely = {"use_safetensors": True, "trust_remote_code": False}
        folder, adapter = self.checkpoint.weights_folder, self.checkpoint.adapter_folder
        model = model_class.from_pretrained(folder, dtype=torch.float32, **safely)
        if adapter is None:
            return model
        require_extra("verify", "peft")
        from peft import PeftModel

        vocabulary = self.checkpoint.config.get_text_config().vocab_size
        if vocabulary != model.config.get_text_config().vocab_size:
            model.resize_token_embeddings(vocabulary, mean_resizing=False)
        # Not merged: the adapter runs beside the weights, as it did in training.
        return PeftModel.from_pretrained(model, adapter, torch_device="cpu").get_base_model()

    def _apply_template(self, messages: Sequence[dict[str, Any]]) -> str:
        options = {"chat_template": self.template, "add_generation_prompt": True, "tokenize": False}
        return str(self.tokenizer.apply_chat_template(messages, enable_thinking=False, **options))

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))


class VisionReference(Reference, ABC):
    placeholder = "<image>"  # what the chat template writes for a picture

    @property
    @abstractmethod
    def image_token(self) -> int:
        """The placeholder id, whose embedding is replaced by an image embedding."""

    @abstractmethod
    def preprocess(self, image: Image, split: bool, budget: int | None = None) -> ProcessedImage:
        """Preprocess an RGB picture, into at most `budget` tokens if that is given."""

    @abstractmethod
    def image_rows(self, processed: ProcessedImage) -> list[Floats]:
        """Each tile's image embeddings, from the vision tower and its projector."""

    @cached_property
    def encoded(self) -> Callable[[ProcessedImage], list[Floats]]:
        """`image_rows`, computed once for each picture."""
        return cache(self.image_rows)

    def prompt_ids(self, conversation: Conversation, processed: ProcessedImage | None) -> list[int]:
        """By default `processed.text` takes the place of the chat template's placeholder."""
        first_question = [role for role, _ in conversation].index("user")
        messages: list[dict[str, Any]] = [
            {"role": role, "content": [{"type": "text", "text": text}]}
            for role, text in conversation
        ]
        if processed:
            messages[first_question]["content"].insert(0, {"type": "image"})
        text = self._apply_template(messages)
        return self._encode(text.replace(self.placeholder, processed.text) if processed else text)

    def _inputs(self, ids: list[int], pictures: Sequence[ProcessedImage]) -> dict[str, Any]:
        """By default the image embeddings are all that the decoder sees of a picture."""
        inputs = super()._inputs(ids, pictures)
        if rows := [tile for picture in pictures for tile in self.encoded(picture)]:
            is_image = torch.tensor([ids]) == self.image_token
            inputs["inputs_embeds"][is_image] = torch.tensor(np.concatenate(rows))
        return inputs
