"""How a model that can think marks its thoughts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ThinkFormat:
    """As a family declares it."""

    start: str  # the tags around the thoughts, each a token
    end: str
    temperature: float  # thoughts are sampled, since greedy ones end in a loop
    top_p: float
    top_k: int

    @property
    def tags(self) -> tuple[str, str]:
        return self.start, self.end

    @property
    def opening(self) -> str:
        return f"{self.start}\n"


@dataclass(frozen=True)
class ThinkBlock:
    """A format in one model's vocabulary."""

    format: ThinkFormat
    end: int  # the id with which the model ends its thoughts
    line_break: tuple[int, ...]
    blank_line: tuple[int, ...]
    is_forced: bool  # the chat template opens a block whether or not it is asked to

    @property
    def closing(self) -> tuple[int, ...]:
        """Goes from thoughts that the model has not ended to the start of its answer."""
        return (*self.line_break, self.end, *self.blank_line)
