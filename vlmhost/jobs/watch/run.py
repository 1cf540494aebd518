"""Asks about each view, prints the answer under its time, and ends at the awaited one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from vlmhost.base.errors import InputError
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.parse import Constraint
from vlmhost.inputs import text
from vlmhost.inputs.doubts import BLANK_PICTURE
from vlmhost.inputs.videos import Video
from vlmhost.jobs.kept_model import lasting_model
from vlmhost.jobs.terminal.console import Console, write, write_json
from vlmhost.jobs.terminal.printer import describe_flags
from vlmhost.jobs.watch import views
from vlmhost.jobs.watch.views import View
from vlmhost.library.answer import Answer
from vlmhost.library.session import Session

_MAX_SECONDS = 10**7


@dataclass(frozen=True, kw_only=True)
class Watch:
    question: str
    screen: bool
    video: Video | None
    interval: float
    timeout: float | None
    until: str | None
    min_probability: float | None
    system: str | None
    split: bool
    generation: Generation
    constraint: Constraint
    as_json: bool

    def __post_init__(self) -> None:
        text.question(self.question, has_pictures=True)
        if self.screen == (self.video is not None):
            raise InputError("Give either --screen or --video FILE.")
        if self.video and self.timeout is not None:
            raise InputError("--timeout is for a screen. For a part of a video, use --to.")
        for flag, seconds in [("--interval", self.interval), ("--timeout", self.timeout or 0)]:
            if not 0 <= seconds <= _MAX_SECONDS:
                raise InputError(f"{flag} must be from 0 to {_MAX_SECONDS}, not {seconds}.")
        if self.until is not None:
            if not isinstance(self.constraint, Choices):
                raise InputError("--until needs --choices, as in --choices yes,no --until yes.")
            if self.until not in (names := self.constraint.names):
                raise InputError(f"--until must be one of {', '.join(names)}, not {self.until}.")
        if self.min_probability is not None and not (self.until and 0 <= self.min_probability <= 1):
            raise InputError("--min-probability takes a number from 0 to 1, and needs --until.")

    def run(self, settings: ModelSettings, console: Console, keep: float | None = None) -> bool:
        """False if the awaited answer never came, or if any answer does not fit its schema."""
        all_fit = True
        with Session(lasting_model(settings, console, keep), system=self.system) as session:
            session.model.info.for_pictures()
            for view in self._views(session):
                session.clear()
                answer = session.send(
                    self.question,
                    [view.picture],
                    self.generation,
                    self.constraint,
                    split=self.split,
                )
                self._show(view, answer, console)
                all_fit &= not answer.schema_error
                if self._is_awaited(answer):
                    return True
        if self.until is not None:
            sure = f" at --min-probability {self.min_probability}" if self.min_probability else ""
            where = "in the video" if self.video else f"within {self.timeout:g} s"
            console.warn(f"The answer was not {self.until}{sure} {where}.")
        return self.until is None and all_fit

    def _views(self, session: Session) -> Iterator[View]:
        pictures = session.model.pictures
        if self.video:
            return views.of_video(pictures.reachable(self.video), self.interval)
        pictures.screenshot()  # without a device, fail before the model loads
        session.model.load()  # which does not count towards the timeout
        timeout = math.inf if self.timeout is None else self.timeout
        return views.of_screen(pictures.screenshot, self.interval, timeout)

    def _show(self, view: View, answer: Answer, console: Console) -> None:
        if self.as_json:
            clock = {"time": view.clock} if view.clock else {}
            write_json({"seconds": round(view.seconds, 3), **clock, **answer.to_dict()})
        else:
            sure = f"\t{answer.probabilities[answer.text]:.2f}" if answer.probabilities else ""
            write(f"{view.label}\t{' '.join(answer.text.split())}{sure}\n")
        doubts = describe_flags(answer, self.generation.max_tokens)
        for sentence in filter(None, [*doubts, answer.schema_error]):
            console.warn(f"{view.label} {sentence}")

    def _is_awaited(self, answer: Answer) -> bool:
        """A blank screen, as between two apps, never ends the wait."""
        if answer.text != self.until or BLANK_PICTURE in answer.flags or not answer.probabilities:
            return False
        return answer.probabilities[answer.text] >= (self.min_probability or 0)
