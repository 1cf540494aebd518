"""What the tools do. Each takes a new screenshot, and none returns its pixels."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vlmhost.adb import keyboard
from vlmhost.base import defaults
from vlmhost.base.cancel import CancelToken
from vlmhost.base.errors import InputError
from vlmhost.base.options import options_of
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.constraints.choices import Choices
from vlmhost.device import attached
from vlmhost.families import why_not_pointing
from vlmhost.inputs import text
from vlmhost.inputs.doubts import BLANK_PICTURE
from vlmhost.inputs.page_ranges import ALL_PAGES
from vlmhost.jobs.mcp.labels import Labels, answers
from vlmhost.jobs.mcp.worker import Worker
from vlmhost.jobs.read.document import Document
from vlmhost.jobs.read.reader import Reader
from vlmhost.jobs.read.scan import Scan
from vlmhost.library.answer import Answer
from vlmhost.library.doubts import CANNOT_TELL
from vlmhost.library.model import Model
from vlmhost.library.pointing import by_label, find
from vlmhost.library.pointing.location import Location
from vlmhost.library.request import Request
from vlmhost.library.yes_no import evidence_for, no_and_yes
from vlmhost.prompt.messages import Message
from vlmhost.text_layer.screen.query import Query


@dataclass
class TextResult:
    text: str
    flags: list[str]


@dataclass
class CheckResult:
    answer: str
    probabilities: dict[str, float]
    reason: str | None
    sources: list[str]


@dataclass
class LocateResult:
    found: bool
    box: tuple[int, int, int, int] | None
    centre: tuple[int, int] | None
    width: int
    height: int
    source: str | None
    message: str

    @classmethod
    def of(cls, location: Location) -> "LocateResult":
        place = location.box, location.centre, *location.image.size
        return cls(bool(location), *place, location.source, location.message)


class Screen:
    """Nothing is loaded until a tool needs it, so the server can start before a phone is there."""

    def __init__(self, settings: ModelSettings, reading_model: str, worker: Worker) -> None:
        self.labels = Labels(settings.serial, worker)
        self._settings = settings
        own: dict[str, Any] = {
            each.name: each.default
            for each in options_of(settings)
            if each.affects_answers and each.name not in ("precision", "text_layer")
        }
        own["model"] = reading_model
        self._reading = dataclasses.replace(settings, **own)
        self._worker = worker
        self._loaded: Model | None = None

    def ask(self, question: str, split: bool, max_tokens: int) -> TextResult:
        answer = self._answer(question, split, Generation(max_tokens), None)
        return TextResult(answer.text, answer.flags)

    def check(self, question: str, choices: Sequence[str], split: bool) -> CheckResult:
        answer = self._answer(question, split, Generation(), Choices(tuple(choices)))
        shares = {name: round(share, 3) for name, share in (answer.probabilities or {}).items()}
        said = "cannot tell" if CANNOT_TELL in answer.flags else answer.text
        return CheckResult(said, shares, answer.reason, answer.sources)

    def locate(self, query: Query, split: bool) -> LocateResult:
        return LocateResult.of(self._locate(query, split))

    def tap(self, query: Query, split: bool) -> LocateResult:
        location, link = self._locate(query, split), self.labels.live().link
        if not location and location.source != "model" and keyboard.is_shown(link):
            keyboard.hide(link)
            location = self._locate(query, split)
        if refusal := by_label.why_not_to_tap(location):
            raise InputError(refusal if location else f"{refusal} {location.message}")
        self._worker.cancel_token.raise_if_cancelled()
        by_label.tap(link, location)
        return LocateResult.of(location)

    def read(self) -> TextResult:
        model = self._model(self._reading)
        reader = Reader(model, Generation(defaults.READING_TOKENS), self._worker)
        reader.load()
        scan = Scan.open(model.pictures.screen(), ALL_PAGES)
        try:
            (page,) = reader.pages(scan, parent=self._worker.cancel_token)
        finally:
            reader.finish()  # a screen is not resumed, and its text is not to stay in the cache
        return TextResult(Document(scan.name, [page], keep_headers=True).markdown, list(page.flags))

    def close(self) -> None:
        if self._loaded is not None:
            self._loaded.close()
            self._loaded = None

    def _locate(self, query: Query, split: bool) -> Location:
        """No model is loaded for a label."""
        live, settings = self.labels.live(), self._settings
        location = by_label.locate(live.look(), query, text_layer=settings.text_layer)
        if not by_label.is_for_model(location, query):
            return location
        if by_label.is_known_not_to_point(name := os.fspath(settings.model)):
            return by_label.unfound(location, why_not_pointing(name))
        model, token = self._model(settings), self._worker.cancel_token
        return find.by_model(model, query.text, location, live.look, split=split, parent=token)

    def _answer(
        self, question: str, split: bool, generation: Generation, choices: Choices | None
    ) -> Answer:
        if not text.checked(question).strip():
            raise InputError("The question is empty. Say what you want to know about the screen.")
        model = self._model(self._settings)
        model.info.for_pictures()
        model.load()  # a first start takes minutes, by when a screenshot would be stale
        picture = model.pictures.screenshot(tree=bool(no_and_yes(choices)))
        screen = model.pictures.attach(picture, split=split)
        if BLANK_PICTURE in screen.tiling.doubts:  # the model would make something up
            raise InputError(
                "The screen is blank: it is off or still loading, or an app hides its content. "
                "Wake the phone or wait, and try again."
            )
        messages = [Message.of("user", text.question(question, has_pictures=True), [screen.tiling])]
        token = CancelToken(self._worker.cancel_token)
        evidence = evidence_for(question, choices, [screen], model.pictures.layers)
        return model.complete(
            Request(messages, generation, choices, evidence=evidence, cancel_token=token)
        )

    def _model(self, settings: ModelSettings) -> Model:
        """One is loaded at a time, since a phone has little memory."""
        loaded = self._loaded
        if loaded and not (loaded.settings == settings and answers(loaded.pictures.link)):
            self.close()
        if self._loaded is None:
            worker = self._worker
            device = None if settings.local else attached(settings.serial, settings.ddir, worker)
            model = Model(settings, worker, device)
            model.pictures.link.probe()  # before any download
            self._loaded = model
        return self._loaded
