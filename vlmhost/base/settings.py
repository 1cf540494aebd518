"""The options of a model and of an answer, each declared once.

The command line's flags, the Python API's keywords, a chat's /set, a batch's settings file and the
server's request fields are all made from these fields.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.files import PathLike
from vlmhost.base.options import check_options, option

_MAX_INT = 2**31 - 1


@dataclass(frozen=True)
class ModelSettings:
    """Which model to load, where, and how it computes."""

    model: PathLike = option(
        defaults.MODEL,
        "An alias (see `vlmhost models`), a hub id, a checkpoint's folder or a model file.",
        group="Model",
        metavar="MODEL",
        short_flag="-m",
    )
    weights: str | None = option(
        None,
        "How the weights are stored.",
        group="Model",
        choices=defaults.WEIGHT_TYPES,
        default_text=defaults.WEIGHTS,
    )
    adapter: PathLike | None = option(
        None,
        "Merge this LoRA adapter into the model: a folder or a hub id.",
        group="Model",
        metavar="ADAPTER",
    )
    tokenizer: PathLike | None = option(
        None, "Take the tokenizer and template from this folder.", group="Model", metavar="DIR"
    )
    chat_template: PathLike | None = option(
        None, "Use this Jinja chat template.", group="Model", metavar="FILE"
    )
    serial: str | None = option(
        None,
        "Which device: its serial, or HOST:PORT for a wireless one.",
        group="Device",
        metavar="SERIAL",
        short_flag="-s",
        affects_answers=False,
    )
    local: bool = option(
        False,
        "Run the model on this computer. The screen and device:PATH still come from the device.",
        group="Device",
        affects_answers=False,
    )
    ddir: str = option(
        defaults.DDIR,
        "vlmhost's folder on the device.",
        group="Device",
        metavar="DIR",
        affects_answers=False,
    )
    runner: PathLike | None = option(
        None, "Use a runner that you built.", group="Device", metavar="PATH", affects_answers=False
    )
    backend: str = option(
        "auto",
        "What computes. qnn (Qualcomm's NPU) and openvino run the vision tower alone.",
        group="Computing",
        choices=("auto", "vulkan", "cpu", *defaults.ACCELERATORS),
        affects_answers=False,
    )
    gpu: str | None = option(
        None,
        "Which GPU: its number, or a part of its name. For openvino: cpu, gpu or npu.",
        group="Computing",
        metavar="NAME",
        affects_answers=False,
    )
    precision: str | None = option(
        None,
        "The arithmetic: low is the fastest, high is fp32 throughout.",
        group="Computing",
        choices=("low", "normal", "high"),
        default_text="low where its loss is known, or else normal",
    )
    threads: int | None = option(
        None,
        "CPU threads.",
        group="Computing",
        metavar="N",
        limits=(1, 256),
        default_text="the fast cores",
        affects_answers=False,
    )
    context: int | None = option(
        None,
        "The most tokens for a conversation.",
        group="Model",
        metavar="N",
        default_text=str(defaults.CONTEXT),
    )
    image_tokens: int | None = option(
        None,
        f"The most tokens for a picture; {defaults.SPLIT_FACTOR} times as many if it is split.",
        group="Input",
        metavar="N",
        limits=(1, 16384),
        default_text=f"{defaults.IMAGE_TOKENS} for Qwen, or else one tile",
    )
    text_layer: bool = option(
        True,
        "Show the model the pixels alone, without a PDF's own text or what OCR reads.",
        group="Input",
        flag="no-text-layer",
    )

    def __post_init__(self) -> None:
        check_options(self, "--")
        if self.runner is not None and not Path(self.runner).is_file():
            raise InputError(f"The runner {self.runner} is not a file. `vlmhost build` makes one.")


@dataclass(frozen=True)
class Generation:
    """How one answer is sampled, and where it ends."""

    max_tokens: int = option(
        defaults.MAX_TOKENS,
        "The most tokens for an answer. With a schema, only the context limits it by default.",
        group="Answer",
        metavar="N",
        short_flag="-n",
        limits=(1, _MAX_INT),
    )
    temp: float | None = option(
        None,
        "Temperature; 0 is greedy.",
        group="Sampling",
        metavar="T",
        limits=(0, 1000),
        default_text="0, but 0.6 for thoughts",
    )
    top_k: int = option(
        0,
        "Sample among the K likeliest tokens; 0 is off.",
        group="Sampling",
        metavar="K",
        limits=(0, _MAX_INT),
    )
    top_p: float = option(
        1.0,
        "Sample among the likeliest tokens that add up to P.",
        group="Sampling",
        metavar="P",
        limits=(0, 1),
    )
    seed: int | None = option(
        None, "Make sampling repeatable.", group="Sampling", metavar="S", limits=(0, 2**64 - 1)
    )
    stop: Sequence[str] = option(
        (),
        "End the answer before this text. Repeat it for several.",
        group="Answer",
        metavar="TEXT",
    )
    min_p: float = option(
        0.0,
        "Sample among tokens at least P times as likely as the best.",
        group="Sampling",
        metavar="P",
        limits=(0, 1),
    )
    repetition_penalty: float = option(
        1.0,
        "Discourage tokens of the prompt and the answer so far; try 1.2.",
        group="Sampling",
        metavar="R",
        limits=(0.1, 10),
    )
    presence_penalty: float = option(
        0.0,
        "Subtract P from the logit of each token in the answer so far.",
        group="Sampling",
        metavar="P",
        limits=(-2, 2),
    )
    frequency_penalty: float = option(
        0.0,
        "Subtract F for each time that a token came in the answer.",
        group="Sampling",
        metavar="F",
        limits=(-2, 2),
    )
    special_tokens: bool = option(
        False, "Keep the special tokens that the model writes.", group="Answer"
    )
    think: bool = option(
        False, "Let a model that can think do so. Only its answer is printed.", group="Answer"
    )
    think_tokens: int = option(
        2048,
        "The most tokens for thoughts; then the model must answer.",
        group="Answer",
        metavar="N",
        limits=(1, _MAX_INT),
    )
    date_order: str | None = option(
        None,
        "How to read a field's date such as 03/04/25.",
        group="Answer",
        choices=("dmy", "mdy", "ymd"),
        default_text="as the page or your locale has it",
    )
    logprobs: int | None = option(
        None,
        "In JSON, give each token's log-probability, and those of the N likeliest.",
        group="Output",
        metavar="N",
        limits=(0, 20),
    )
    # What to add to the logits of these ids. It has no flag, and is kept as sorted pairs.
    logit_bias: Mapping[int, float] | Sequence[tuple[int, float]] = ()

    def __post_init__(self) -> None:
        check_options(self)
        object.__setattr__(self, "logit_bias", _bias_pairs(self.logit_bias))
        if isinstance(self.stop, str):
            object.__setattr__(self, "stop", [self.stop])
        if not all(isinstance(text, str) and text for text in self.stop):
            raise InputError("A stop string cannot be empty.")


@dataclass(frozen=True)
class FrameChoice:
    """Which frames of a video a model sees."""

    frames: int | None = option(
        None,
        "How many frames of a video, evenly spaced.",
        group="Video",
        metavar="N",
        limits=(1, defaults.MAX_FRAMES),
        default_text="as the model was trained",
    )
    start: str | float | None = option(
        None, "Begin the video here, as in 90 or 1:30.", group="Video", metavar="TIME", flag="from"
    )
    end: str | float | None = option(
        None, "End the video here.", group="Video", metavar="TIME", flag="to"
    )

    def __post_init__(self) -> None:
        check_options(self, "--")
        start, end = self.span()
        if end is not None and end <= start:
            raise InputError(f"--to must be later than --from, which is {self.start or 0}.")

    def span(self) -> tuple[Fraction, Fraction | None]:
        """In seconds."""
        end = None if self.end is None else _seconds(self.end, "--to")
        return _seconds(self.start or 0, "--from"), end


def _bias_pairs(given: Any) -> tuple[tuple[int, float], ...]:
    rule = "logit_bias must map token ids to numbers from -100 to 100"
    try:
        biases = dict(given)
    except (TypeError, ValueError):
        raise InputError(f"{rule}, as in {{42: -100}}.") from None
    for id, bias in biases.items():
        is_id = isinstance(id, Integral) and int(id) >= 0
        if not (is_id and isinstance(bias, Real) and -100 <= float(bias) <= 100):
            raise InputError(f"{rule}, not {id!r} to {bias!r}.")
    return tuple(sorted((int(id), float(bias)) for id, bias in biases.items()))


def _seconds(time: str | float, flag: str) -> Fraction:
    text = f"{time:.6f}" if isinstance(time, float) else str(time).strip()
    if not re.fullmatch(r"(\d{1,9}(:[0-5]?\d){0,2}|(?=\.))(\.\d{1,9})?", text):
        raise InputError(f"{flag} must be a time such as 90, 1:30 or 1:02:03.5, not {time}.")
    parts = reversed(text.split(":"))
    return sum((Fraction(part) * 60**place for place, part in enumerate(parts)), Fraction())
