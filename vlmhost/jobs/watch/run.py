"""Asks about each view, prints the answer under its time, and ends at the awaited one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from vlmhost.base.errors import CANNOT_TELL, InputError
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.parse import Constraint
from vlmhost.inputs import text
from vlmhost.inputs.doubts import BLANK_PICTURE
from vlmhost.jobs.kept_model import lasting_model
from vlmhost.jobs.terminal.console import Console, write, write_json
from vlmhost.jobs.terminal.printer import describe_flags
from vlmhost.jobs.watch import views
from vlmhost.jobs.watch.views import View, Watched
from vlmhost.library import doubts
from vlmhost.library.answer import Answer
from vlmhost.library.session import Session
from vlmhost.library.yes_no import no_and_yes


@dataclass(frozen=True, kw_only=True)
class Watch:
    question: str
    watched: Watched
    until: str | None
    min_probability: float | None
    system: str | None
    split: bool
    generation: Generation
    constraint: Constraint
    as_json: bool

    def __post_init__(self) -> None:
        text.question(self.question, has_pictures=True)
        if self.until is not None:
            if not isinstance(self.constraint, Choices):
                raise InputError(
                    "With a question, --until needs --choices, as in --choices yes,no --until yes. "
                    "To wait for a label, leave out the question."
                )
            if self.until not in (names := self.constraint.names):
                raise InputError(f"--until must be one of {', '.join(names)}, not {self.until}.")
        if self.min_probability is not None and not (self.until and 0 <= self.min_probability <= 1):
            raise InputError("--min-probability takes a number from 0 to 1, and needs --until.")

    def run(self, settings: ModelSettings, console: Console, keep: float | None = None) -> int:
        """The exit status, which is 0 only if the awaited answer came, or all fit their schema."""
        all_fit, is_unsure = True, False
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
                is_unsure = doubts.CANNOT_TELL in answer.flags
                if self._is_awaited(answer) and not is_unsure:
                    return 0
        if self.until is None:
            return 0 if all_fit else 1
        sure = f" at --min-probability {self.min_probability}" if self.min_probability else ""
        surely = "surely " if is_unsure else ""
        console.warn(f"The answer was not {surely}{self.until}{sure} {self.watched.span}.")
        return CANNOT_TELL if is_unsure else 1

    def _views(self, session: Session) -> Iterator[View]:
        pictures, watched = session.model.pictures, self.watched
        if watched.video:
            return views.of_video(pictures.reachable(watched.video), watched.interval)
        pictures.screenshot()  # without a device, fail before the model loads
        session.model.load()  # which does not count towards the timeout
        look = partial(pictures.screenshot, tree=bool(no_and_yes(self.constraint)))
        return views.of_screen(look, watched.interval, watched.timeout)

    def _show(self, view: View, answer: Answer, console: Console) -> None:
        if self.as_json:
            write_json(view.to_dict() | answer.to_dict())
        else:
            sure = f"\t{answer.probabilities[answer.text]:.2f}" if answer.probabilities else ""
            write(f"{view.label}\t{' '.join(answer.text.split())}{sure}\n")
        flags = describe_flags(answer, self.generation.max_tokens)
        for sentence in filter(None, [*flags, answer.schema_error]):
            console.warn(f"{view.label} {sentence}")

    def _is_awaited(self, answer: Answer) -> bool:
        """A blank screen, as between two apps, never ends the wait."""
        if answer.text != self.until or BLANK_PICTURE in answer.flags or not answer.probabilities:
            return False
        return answer.probabilities[answer.text] >= (self.min_probability or 0)
