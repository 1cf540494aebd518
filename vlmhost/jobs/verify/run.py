"""From the command line's question to the verdict."""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import ModelSettings
from vlmhost.inputs import text
from vlmhost.jobs.verify.card import draw_card
from vlmhost.jobs.verify.findings import Finding, Question
from vlmhost.library.model import Model
from vlmhost.modelfile.info import ModelInfo
from vlmhost.models import sources, store

_TEXT_PROMPT = "Explain why the sky is blue."


@dataclass(frozen=True)
class Verdict:
    model: Model
    backend: dict[str, str]  # empty if the runner was not reached
    findings: list[Finding]  # up to the first that is off

    @property
    def passed(self) -> bool:
        return self.findings[-1].passed

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.info.name,
            "weights": self.model.info.weights,
            "device": self.model.device.name,
            "backend": self.backend or None,
            "ok": self.passed,
            "off": None if self.passed else self.findings[-1].stage,
            "stages": [dataclasses.asdict(finding) for finding in self.findings],
        }

    def __str__(self) -> str:
        info, device, last = self.model.info, self.model.device.name, self.findings[-1]
        if not self.passed:
            return f"The first stage that is off is {last.stage}. {last.advice}"
        used = " and ".join(sorted(set(self.backend.values()) - {"none"}))
        return f"{info.name} ({info.weights}, {used}, on {device}) agrees with transformers."


def verify(
    settings: ModelSettings,
    question: Question,
    against: str | None,
    reporter: Reporter,
    on_finding: Callable[[Finding], None],
) -> Verdict:
    with Model(settings, reporter) as model:
        question = _with_defaults(question, model.info)
        source = _checkpoint_of(settings, model.info.name, against, reporter)

        from vlmhost.jobs.verify.stages import Comparison  # takes seconds, for torch

        findings = []
        for finding in Comparison(model, source.on_disk(), question, reporter).findings():
            findings.append(finding)
            on_finding(finding)
        return Verdict(model, model.start().backend if findings[-1].used_runner else {}, findings)


def _with_defaults(question: Question, info: ModelInfo) -> Question:
    image = question.image
    if image:
        info.for_pictures()
    elif info.has_vision:
        image = draw_card()
    asked = question.text or (defaults.PROMPT if image else _TEXT_PROMPT)
    return dataclasses.replace(
        question, text=text.question(asked, has_pictures=info.has_vision), image=image
    )


def _checkpoint_of(
    settings: ModelSettings, recorded: str, against: str | None, reporter: Reporter
) -> sources.Source:
    """A model file has no checkpoint beside it, but may have recorded an alias or a hub id."""
    model = os.fspath(settings.model)
    for name in [against] if against else [model, recorded]:
        try:
            found = store.resolve(name, reporter, None if against else settings.adapter)
        except store.UnknownModelError:
            if against:
                raise
            continue
        if isinstance(found, sources.Source):
            return found
    raise InputError(
        f"{against or model} is a converted file, and transformers needs a checkpoint. "
        "Name its folder, hub id or alias with --against."
    )
