"""What `verify` is asked, and what it finds at each stage. This needs no torch."""

from dataclasses import dataclass, field

from PIL.Image import Image

_HOST_ADVICE = "The model file does not describe this checkpoint: convert it again."
_RUNNER_ADVICE = "Try --backend cpu and --weights f16 to tell a driver's fault from rounding."


@dataclass(frozen=True)
class Question:
    text: str
    image: Image | None
    system: str | None
    split: bool
    max_tokens: int


@dataclass(frozen=True)
class Finding:
    stage: str
    passed: bool
    detail: str
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def used_runner(self) -> bool:
        return self.stage in ("image rows", "logits")

    @property
    def advice(self) -> str:
        return _RUNNER_ADVICE if self.used_runner else _HOST_ADVICE

    def __str__(self) -> str:
        return f"{self.stage:<12}{'ok' if self.passed else 'OFF':<5}{self.detail}"
