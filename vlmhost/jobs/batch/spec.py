"""How every question of a batch is asked."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vlmhost.base import cache
from vlmhost.base.errors import InputError
from vlmhost.base.extras import require_extra
from vlmhost.base.files import PathLike
from vlmhost.base.options import options_of
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import FrameChoice, Generation
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.parse import Constraint, parse_constraint, question_of
from vlmhost.constraints.schema import Schema
from vlmhost.inputs import text
from vlmhost.inputs.page_ranges import ALL_PAGES, PageRanges
from vlmhost.inputs.tiles import Tiling
from vlmhost.jobs.batch.sources import Sources
from vlmhost.library.model import Model
from vlmhost.prompt.messages import Message

_MODEL_FILES = (".safetensors", ".json", ".jinja", ".model")


@dataclass(frozen=True)
class BatchSpec:
    prompts: Sequence[str]
    system: str | None
    split: bool
    generation: Generation
    constraint: Constraint
    videos: FrameChoice | None = None  # None if they are not asked about
    pages: PageRanges | None = None  # None if none were chosen

    @classmethod
    def parse(
        cls,
        prompts: Sequence[str],
        system: str | None,
        split: bool,
        generation: Generation,
        choices: str | None,
        schema: str | None,
        fields: str | None = None,
    ) -> Self:
        """From the command line's values."""
        constraint = parse_constraint(choices, schema, generation.stop, fields)
        if not prompts and (question := question_of(constraint)):
            prompts = [question]
        return cls(
            list(dict.fromkeys(text.question(prompt, has_pictures=True) for prompt in prompts)),
            text.system_prompt(system) or None,
            split,
            generation,
            constraint,
        )

    @property
    def fields(self) -> Mapping[str, Any]:
        """Those of --fields, each with its schema."""
        if isinstance(self.constraint, Schema) and self.constraint.question:
            return dict(self.constraint.document["properties"])
        return {}

    def with_pages(self, pages: str | None) -> Self:
        return dataclasses.replace(self, pages=None if pages is None else PageRanges.parse(pages))

    def sources(self, serial: str | None, reporter: Reporter) -> Sources:
        return Sources(serial, reporter, self.pages, self.videos, whole_documents=bool(self.fields))

    def with_videos(self, wanted: bool, choice: FrameChoice) -> Self:
        if wanted:
            require_extra("video", "av")
            return dataclasses.replace(self, videos=choice)
        if choice != FrameChoice():
            raise InputError("--frames, --from and --to are for videos. Add --videos.")
        return self

    def messages(self, prompt: str, pictures: Iterable[Tiling] = ()) -> list[Message]:
        system = [Message.of("system", self.system)] if self.system else []
        return [*system, Message.of("user", prompt, pictures)]

    def check(self, model: Model) -> None:
        """Refuse a model or a prompt with which every question would fail."""
        model.info.for_pictures()
        model.planner.think_block(self.generation)
        for prompt in self.prompts:
            model.check_fits(self.messages(prompt))

    def scored_by(self, scoring: int | None) -> Self:
        """Answers of two scorings of choices cannot be compared, so a batch keeps to one."""
        if scoring is None or not isinstance(self.constraint, Choices):
            return self
        choices = dataclasses.replace(self.constraint, scoring=scoring)
        return dataclasses.replace(self, constraint=choices)

    def settings(self, model: Model) -> dict[str, Any]:
        """All that the answers depend on, by option. Where they are computed is not part of it."""
        stated: dict[str, Any] = {}
        for each in options_of(model.settings):
            if each.affects_answers:
                value = getattr(model.settings, each.name)
                stated[each.name] = _content(value) if each.is_path else value
        if self.videos:
            stated |= {
                each.label: getattr(self.videos, each.name) for each in options_of(self.videos)
            }
        if self.fields:  # otherwise each page is a question of its own
            stated["pages"] = None if self.pages in (None, ALL_PAGES) else str(self.pages)
        return stated | {
            "model": [model.info.name, stated["model"]],
            "weights": model.info.weights,
            "precision": model.precision,
            "prompt": sorted(set(self.prompts)),
            "system": self.system,
            "split": self.split,
            "choices": self.constraint.names if isinstance(self.constraint, Choices) else None,
            "scoring": self.constraint.scoring if isinstance(self.constraint, Choices) else None,
            "schema": self.constraint.document if isinstance(self.constraint, Schema) else None,
            **dataclasses.asdict(model.planner.resolved(self.generation, self.constraint)),
        }


def _content(name: PathLike | None) -> str | None:
    """A hash of the file or folder, if that is what it names. Two fine-tunes can share a name."""
    if not name or not (path := Path(name).expanduser()).exists():
        return None
    if path.is_file():
        return cache.sha256(path)
    files = sorted(file for file in path.iterdir() if file.suffix in _MODEL_FILES)
    return cache.fingerprint(*map(cache.sha256, files))
