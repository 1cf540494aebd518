"""The stages of a question, each compared with transformers. A later one relies on the earlier."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from numpy.linalg import norm
from PIL.Image import Image
from tokenizers import Tokenizer

from vlmhost.base.errors import InputError
from vlmhost.base.formatting import plural
from vlmhost.base.progress import Reporter
from vlmhost.families import family_of
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.families.reference import Floats, ProcessedImage, Reference, VisionReference
from vlmhost.inputs.tiles import Tiling
from vlmhost.jobs.verify.findings import Finding, Question
from vlmhost.library.model import Model
from vlmhost.modelfile.info import ModelInfo
from vlmhost.preprocess import make_tiles
from vlmhost.prompt.builder import PromptBuilder
from vlmhost.prompt.messages import Message

_TILE_BOUND = 1e-6  # fp32 rounding; one level of a pixel is 8,000 times as much
_NEAR_TIE = 0.05  # logits this close to the best count as the top token
_FOLLOW_UP = (
    Message.of("assistant", "Let me think."),
    Message.of("user", "Tell me all that you can."),
)


@dataclass(frozen=True)
class Bounds:
    rows: float  # the relative L2 error of the image embeddings
    kl: float
    agreement: float


# By weights. docs/models.md has the figures of sound models that these leave room for.
BOUNDS = {
    "f16": Bounds(rows=0.01, kl=0.001, agreement=0.97),
    "q8": Bounds(rows=0.2, kl=0.02, agreement=0.9),
    "q4": Bounds(rows=0.2, kl=0.25, agreement=0.7),
}


class Comparison:
    """Asks a question and a follow-up of both the model and the checkpoint."""

    def __init__(
        self, model: Model, checkpoint: Checkpoint, question: Question, reporter: Reporter
    ) -> None:
        self._model = model
        self._info = model.info
        self._reference = _reference_for(checkpoint, self._info)
        self._question = question
        self._reporter = reporter
        self._bounds = BOUNDS[self._info.weights]
        for text in (question.text, question.system or ""):
            self._reference.refuse_special_tokens(text)

        # What each stage leaves for those after it.
        self._tiling = Tiling(())
        self._processed: ProcessedImage | None = None
        self._prompts: list[list[int]] = []

    def findings(self) -> Iterator[Finding]:
        """One for each stage, up to the first that is off."""
        for finding in self._stages():
            yield finding
            if not finding.passed:
                return

    def _stages(self) -> Iterator[Finding]:
        image, reference = self._question.image, self._reference
        if image and isinstance(reference, VisionReference):
            split = self._question.split
            budget = self._info.preprocessing.token_budget(split)
            self._processed = reference.preprocess(image, split, budget)
            yield self._tiles(image, self._processed)
            yield self._prompt_ids()
            yield self._image_rows(reference, self._processed)
        else:
            yield self._prompt_ids()
        yield self._logits()

    def _tiles(self, image: Image, processed: ProcessedImage) -> Finding:
        self._tiling = make_tiles(image, self._info.preprocessing, split=self._question.split)
        ours = np.stack([tile.pixels() for tile in self._tiling.tiles])
        theirs = np.stack(processed.tiles)
        if ours.shape != theirs.shape:
            return Finding("tiles", False, f"their shape is {ours.shape}, not {theirs.shape}")
        difference = float(np.abs(ours - theirs).max())
        detail = f"{plural(len(ours), 'tile')}, largest difference {difference:.2g}"
        return Finding("tiles", difference <= _TILE_BOUND, detail, {"difference": difference})

    def _prompt_ids(self) -> Finding:
        builder = self._model.prompts
        for ours, theirs in self._both_prompts(builder):
            if ours != theirs:
                return Finding(
                    "prompt ids", False, _first_difference(ours, theirs, builder.tokenizer)
                )
            self._prompts.append(ours)
        our_ends, their_ends = sorted(self._info.end_tokens), sorted(self._reference.end_tokens)
        if set(our_ends) != set(their_ends):
            return Finding("prompt ids", False, f"answers end at {our_ends}, not at {their_ends}")
        count = sum(map(len, self._prompts))
        return Finding("prompt ids", True, f"{count} ids, all equal", {"ids": count})

    def _both_prompts(self, builder: PromptBuilder) -> Iterator[tuple[list[int], list[int]]]:
        text, system = self._question.text, self._question.system
        if not (self._info.text.chat_template or system):
            yield builder.encode_raw(text), self._reference.raw_ids(text)
            return
        first = [Message.of("system", system)] if system else []
        first.append(Message.of("user", text, (self._tiling,) if self._processed else ()))
        for messages in (first, [*first, *_FOLLOW_UP]):
            plain = [(message.role, message.text) for message in messages]
            yield builder.encode(messages), self._reference.prompt_ids(plain, self._processed)

    def _image_rows(self, reference: VisionReference, processed: ProcessedImage) -> Finding:
        self._check_room()
        runner, width = self._model.start(), cast(int, self._info.metadata["decoder.width"])
        ours = np.concatenate([runner.image_rows(tile, width) for tile in self._tiling.tiles])
        with self._reporter.task("Encoding the picture with transformers", brief=True):
            theirs = np.concatenate(reference.encoded(processed))
        if ours.shape != theirs.shape:
            return Finding("image rows", False, f"their shape is {ours.shape}, not {theirs.shape}")
        if not np.isfinite(ours).all():
            return Finding("image rows", False, "some of their values are not finite")
        error, bound = float(norm(ours - theirs) / norm(theirs)), self._bounds.rows
        detail = f"{len(ours)} rows, relative error {error:.2g} (at most {bound})"
        return Finding("image rows", error <= bound, detail, {"error": error})

    def _logits(self) -> Finding:
        """Teacher forcing: the runner is fed the reference's answers, so errors don't compound."""
        self._check_room()
        runner, tiles = self._model.start(), self._tiling.tiles
        pictures = [self._processed] if self._processed else []
        ours, theirs = [], []
        for prompt in self._prompts:
            limit = min(self._question.max_tokens, self._model.context - len(prompt))
            with self._reporter.task("Answering with transformers", brief=True):
                answer, expected = self._reference.answer(prompt, pictures, limit)
            with self._reporter.task("Answering with the runner", brief=True) as progress:
                for step in range(len(answer)):
                    ours.append(runner.logits([*prompt, *answer[:step]], tiles))
                    progress(step + 1, len(answer))
            theirs += list(expected)
        return _compare_logits(np.stack(ours), np.stack(theirs), self._bounds)

    def _check_room(self) -> None:
        longest, context = max(map(len, self._prompts)), self._model.context
        if longest >= context:
            raise InputError(
                f"The prompt has {longest} tokens, too many for a context of {context}. "
                "Shorten it, or raise --context."
            )


def _reference_for(checkpoint: Checkpoint, info: ModelInfo) -> Reference:
    kind = family_of(checkpoint).reference
    if issubclass(kind, VisionReference) != info.has_vision:
        raise InputError(
            f"Only one of {info.name} and {checkpoint.name} can see pictures. "
            "Give --against the checkpoint that the model was converted from."
        )
    return kind(checkpoint, info.text.chat_template if info.text.template_file else None)


def _first_difference(ours: list[int], theirs: list[int], tokenizer: Tokenizer) -> str:
    at = next(i for i, (a, b) in enumerate(itertools.zip_longest(ours, theirs)) if a != b)

    def excerpt(ids: list[int]) -> str:
        near = ids[at : at + 4]
        return f"{near} {tokenizer.decode(near, skip_special_tokens=False)!r}"

    return f"from position {at} they are {excerpt(ours)}, not {excerpt(theirs)}"


def _compare_logits(ours: Floats, theirs: Floats, bounds: Bounds) -> Finding:
    if ours.shape != theirs.shape:
        return Finding("logits", False, f"their shape is {ours.shape}, not {theirs.shape}")
    p, q = (torch.tensor(each, dtype=torch.float64).log_softmax(-1) for each in (theirs, ours))
    kl = float((p.exp() * (p - q)).sum(-1).mean())
    shortfall = theirs.max(axis=1) - theirs[np.arange(len(ours)), ours.argmax(axis=1)]
    agreement = float(np.mean(shortfall <= _NEAR_TIE))
    detail = (
        f"{plural(len(ours), 'token')}, KL {kl:.2g} (at most {bounds.kl}), "
        f"same top token {agreement:.1%} (at least {bounds.agreement:.0%})"
    )
    figures = {"tokens": len(ours), "kl": kl, "agreement": agreement}
    return Finding("logits", kl <= bounds.kl and agreement >= bounds.agreement, detail, figures)
