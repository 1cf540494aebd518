"""`vlmhost ask`: one or more questions in a row, each answer printed as it comes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from vlmhost.base.errors import CANNOT_TELL, InputError
from vlmhost.base.settings import FrameChoice, Generation, ModelSettings
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.parse import Constraint, question_of
from vlmhost.inputs import text
from vlmhost.inputs.attachment import Source
from vlmhost.inputs.doubts import BLANK_PICTURE
from vlmhost.inputs.page_ranges import PageRanges
from vlmhost.inputs.pictures import from_arguments
from vlmhost.inputs.videos import videos_from_arguments
from vlmhost.jobs.keep.holder import open_model
from vlmhost.jobs.terminal.console import Console, write
from vlmhost.jobs.terminal.printer import AnswerPrinter
from vlmhost.library import doubts
from vlmhost.library.answer import Answer
from vlmhost.library.session import Session, Turn
from vlmhost.library.yes_no import no_and_yes


@dataclass(frozen=True, kw_only=True)
class Ask:
    prompts: Sequence[str]  # `-` stands for standard input, here and among the images
    images: Sequence[str]
    videos: Sequence[str]
    frame_choice: FrameChoice
    screen: bool
    system: str | None
    split: bool
    pages: PageRanges
    raw: bool
    generation: Generation
    constraint: Constraint
    expect: str | None
    min_probability: float | None
    echo: bool
    as_json: bool

    def __post_init__(self) -> None:
        if self.min_probability is not None and not isinstance(self.constraint, Choices):
            raise InputError("--min-probability needs --choices, as in --choices yes,no.")
        if self.min_probability is not None and not 0 <= self.min_probability <= 1:
            raise InputError(f"--min-probability must be from 0 to 1, not {self.min_probability}.")
        if self.expect is None:
            return
        if not isinstance(self.constraint, Choices):
            raise InputError("--expect needs --choices, as in --choices yes,no --expect yes.")
        if self.expect not in self.constraint.names:
            names = ", ".join(self.constraint.names)
            raise InputError(f"--expect must be one of {names}, not {self.expect}.")

    def run(self, settings: ModelSettings, console: Console, keep: float | None = None) -> int:
        """The exit status. One answer that is not as expected settles it."""
        questions, pictures = self._read_inputs(console)
        statuses = set()
        with open_model(settings, console, keep) as model:
            session = Session(model, system=self.system)
            questions[0] = questions[0] or question_of(self.constraint) or model.preset.prompt
            for later in [] if self.raw else questions[1:]:
                session.check_fits(Turn(later))
            if self.screen:
                pictures.append(session.screen(tree=bool(no_and_yes(self.constraint))))
            printer = AnswerPrinter(console, as_json=self.as_json)
            for question in questions:
                answer = session.send(
                    question,
                    pictures,
                    self.generation,
                    self.constraint,
                    split=self.split,
                    pages=self.pages,
                    raw=self.raw,
                )
                if self.echo and not self.as_json:
                    write(question if self.raw else f"{question}\n")
                if printer.show(answer, self.generation.max_tokens):
                    raise KeyboardInterrupt
                if self._is_check and doubts.CANNOT_TELL in answer.flags:
                    statuses.add(CANNOT_TELL)
                elif complaint := self._complaint(answer):
                    console.warn(complaint)
                    statuses.add(1)
                pictures = []
        return min(statuses, default=0)

    @property
    def _is_check(self) -> bool:
        return self.expect is not None or self.min_probability is not None

    def _read_inputs(self, console: Console) -> tuple[list[str], list[Source]]:
        has_pictures = bool(self.images or self.videos) or self.screen
        prompts = self.prompts or ["" if has_pictures else "-"]
        if (readers := [*prompts, *self.images].count("-")) > 1:
            raise InputError("Standard input can be read only once, so give `-` only once.")
        if readers and sys.stdin.isatty():
            keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
            console.note(f"Reading standard input; end it with {keys}.")
        videos = videos_from_arguments(self.videos, self.frame_choice)
        pictures: list[Source] = [*from_arguments(self.images), *videos]
        first, *later = (
            text.read_prompt(text.stdin()) if each == "-" else each for each in prompts
        )
        questions = [text.question(first, has_pictures=has_pictures, default="")]
        return questions + [text.question(each, has_pictures=False) for each in later], pictures

    def _complaint(self, answer: Answer) -> str | None:
        if self._is_check and BLANK_PICTURE in answer.flags:
            check = "--min-probability" if self.expect is None else "--expect"
            return f"A blank picture never passes {check}. Wait until the screen shows something."
        if self.expect is not None and answer.text != self.expect:
            why = f": {answer.reason}" if answer.reason else ""
            return f"Expected {self.expect}, but the answer is {answer.text}{why}."
        if self.min_probability is not None and answer.probabilities:
            probability = answer.probabilities[answer.text]
            if probability < self.min_probability:
                return (
                    f"The answer is unsure: {answer.text} has a probability of {probability:.3f}, "
                    f"below --min-probability {self.min_probability}."
                )
        return answer.schema_error
