"""What each line of a chat does."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from vlmhost.base.errors import DeviceError, InputError, VlmhostError
from vlmhost.base.formatting import plural
from vlmhost.base.outputs import Output
from vlmhost.base.settings import FrameChoice, Generation
from vlmhost.constraints.field_list import schema_of
from vlmhost.constraints.schema import Schema
from vlmhost.inputs import text
from vlmhost.inputs.attachment import Attachment, Source
from vlmhost.inputs.page_ranges import PageRanges
from vlmhost.inputs.videos import Video, has_video_name
from vlmhost.jobs.chat import paths, saved, settings, transcript
from vlmhost.jobs.chat.settings import SETTINGS
from vlmhost.jobs.kept_model import lasting_model
from vlmhost.jobs.terminal.console import Console, say, table
from vlmhost.jobs.terminal.printer import AnswerPrinter
from vlmhost.library.answer import Answer
from vlmhost.library.doubts import CUT
from vlmhost.library.model import Model
from vlmhost.library.session import Session, Turn
from vlmhost.preprocess import layer_of

_SCRIPT_DEVICE_WAIT = 120  # seconds to wait for a lost device when nobody can press Ctrl-C


class Chat:
    def __init__(
        self,
        session: Session,
        generation: Generation,
        console: Console,
        *,
        split: bool,
        pages: PageRanges,
        frame_choice: FrameChoice,
        as_json: bool,
        interactive: bool,
        keep: float | None = None,
    ) -> None:
        self._answered = 0
        self.failed = False
        self._session = session
        self._first_settings = session.model.settings
        self._generation = generation
        self._console = console
        self._split = split
        self._pages = pages
        self._frame_choice = frame_choice
        self._printer = AnswerPrinter(console, as_json=as_json)
        self._interactive = interactive
        self._keep = keep
        self._pending: list[Attachment] = []
        self._unanswered: str | None = None  # the last question, if it failed or was cancelled
        self._schemas: dict[str, Schema] = {}  # of /fields, by their questions, for /retry
        self._last: dict[str, Any] = {}
        self._done = False
        self._device_wait = math.inf if interactive else _SCRIPT_DEVICE_WAIT
        self._model.supervisor.device_wait = self._device_wait

    @property
    def _model(self) -> Model:
        return self._session.model

    def begin(self, pictures: Iterable[Source], question: str | None) -> None:
        """Take the first turn from the command line. Here, a failure ends the chat."""
        self._attach(pictures, question or "")
        if question is not None:
            self._session.check_fits(Turn(question, tuple(self._pending)))
        self._model.load()
        if question is not None:
            with self._interruptible():
                self._ask(question)

    def run(self, lines: Iterable[str], *, once: bool = False) -> None:
        """A line that fails is reported, and changes nothing."""
        for number, line in enumerate(lines, 1):
            try:
                with self._interruptible():
                    self._handle(line)
            except VlmhostError as error:
                if isinstance(error, DeviceError) and not self._interactive:
                    raise
                self.failed = True
                say(str(error) if self._interactive else f"vlmhost: line {number}: {error}")
            if self._done or (once and self._answered):
                return

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """Ctrl-C ends a script, but on a terminal only the work at hand."""
        try:
            yield
        except KeyboardInterrupt:
            if not self._interactive:
                raise
            self._console.warn("[stopped]")

    def _handle(self, line: str) -> None:
        line = line.strip().lstrip("\ufeff")  # concatenated files have a BOM at each join
        name, *argument = line.split(maxsplit=1) or [""]
        if command := COMMANDS.get(name.lower()):
            if argument and not command.argument:
                raise InputError(f"{name} takes nothing after it.")
            if not argument and command.argument[:1].isalpha():
                raise InputError(f"Type {name} {command.argument}.")
            command.run(self, *argument)
        elif line.startswith("//"):
            self._ask(line.removeprefix("/"))
        elif dropped := paths.dropped(line):
            files, question = dropped
            sources = [
                self._as_video(each) if has_video_name(each.name) else each for each in files
            ]
            self._attach_and_ask(sources, question)
        elif line.startswith("/"):
            raise InputError(
                f"There is no command {name[:80]}. /help lists them, /img attaches a picture, "
                "and // begins a question with a slash."
            )
        elif line:
            self._ask(line)

    def _attach(self, pictures: Iterable[Source], question: str) -> None:
        loader = self._model.pictures
        pages = (page for each in pictures for page in loader.pages(each, self._pages))
        admitted = loader.admit(
            ((each, self._split) for each in chain(self._pending, pages)),
            f"{self._session.system or ''}{question}",
        )
        self._pending = [loader.attach(each, split=self._split) for each in admitted]

    def _attach_and_ask(self, pictures: Sequence[Source], question: str) -> None:
        before = self._pending, self._unanswered
        self._attach(pictures, question)
        names = ", ".join(Path(each.picture.name).name for each in self._pending[len(before[0]) :])
        self._confirm(f"Attached {names}{'' if question else ' to the next question'}.")
        try:
            if question:
                self._ask(question)
        except InputError:
            self._pending, self._unanswered = before
            raise

    def _ask(self, question: str, schema: Schema | None = None) -> None:
        self._unanswered = question
        if schema:
            self._schemas[question] = schema

        def on_answered() -> None:
            self._pending, self._unanswered = [], None

        generation = dataclasses.replace(self._generation, stop=()) if schema else self._generation
        self._show_answer(
            self._session.send(question, self._pending, generation, schema), on_answered
        )

    def _fields(self, argument: str) -> None:
        schema = schema_of(argument)
        self._ask(schema.question or "", schema)

    def _show_answer(self, answer: Answer, on_answered: Callable[[], None] = lambda: None) -> None:
        """Raises KeyboardInterrupt if the answer is cancelled. What it said until then is kept."""
        self._printer.show(answer, self._generation.max_tokens)
        cancelled = answer.finish_reason == "cancelled"
        if answer.text or not cancelled:
            on_answered()
            self._last = answer.to_dict()
            self._answered += 1
        if cancelled:
            raise KeyboardInterrupt
        if CUT in answer.flags:
            self._confirm("/continue goes on with it.")

    def _confirm(self, message: str) -> None:
        if self._interactive:
            self._console.note(message)

    def _image(self, argument: str) -> None:
        self._attach_and_ask(*paths.with_question(argument))

    def _video(self, argument: str) -> None:
        files, question = paths.with_question(argument, has_video_name)
        self._attach_and_ask(list(map(self._as_video, files)), question)

    def _as_video(self, path: Path | str) -> Video:
        return Video.of(path, self._frame_choice)

    def _screen(self, question: str = "") -> None:
        self._attach_and_ask([self._session.screen()], question)

    def _clear(self) -> None:
        self._session.clear()
        self._pending, self._unanswered = [], None
        self._confirm("The conversation is empty.")

    def _undo(self) -> None:
        if self._pending:
            self._confirm(f"Removed {self._pending.pop().picture.name}.")
        elif self._session.undo():
            self._confirm("Removed the last turn.")
        else:
            raise InputError("There is nothing to undo.")
        self._unanswered = None

    def _retry(self) -> None:
        if self._unanswered is not None:
            self._ask(self._unanswered, self._schemas.get(self._unanswered))
            return
        turns, pending, answered = list(self._session.turns), self._pending, self._answered
        if (last := self._session.undo()) is None:
            raise InputError("There is nothing to retry.")
        self._pending = list(last.attachments)
        try:
            self._ask(last.question, self._schemas.get(last.question))
        finally:
            self._pending, self._unanswered = pending, None
            if self._answered == answered:
                self._session.turns = turns

    def _continue(self) -> None:
        self._show_answer(self._session.resume(self._generation))

    def _history(self) -> None:
        say(transcript.as_text(self._session) or "The conversation is empty.")

    def _switch_model(self, name: str = "") -> None:
        if name:
            self._use(self._open_model(name))
        (self._confirm if name else say)(f"The model is {_describe(self._model)}.")

    def _open_model(self, name: str) -> Model:
        chosen = dataclasses.replace(self._first_settings, model=str(_one_path(name)))
        if chosen != self._first_settings:  # the overrides were meant for the first model
            chosen = dataclasses.replace(chosen, tokenizer=None, chat_template=None)
        model = lasting_model(chosen, self._console, self._keep, self._model.device)
        model.supervisor.device_wait = self._device_wait
        return model

    def _use(self, model: Model) -> None:
        """The conversation goes along. Nothing changes unless the model starts."""

        def tiled(attachments: Sequence[Attachment]) -> tuple[Attachment, ...]:
            return tuple(
                model.pictures.attach(
                    each.picture, split=each.split, text_layer=layer_of(each.tiling)
                )
                for each in attachments
            )

        turns = [
            dataclasses.replace(turn, attachments=tiled(turn.attachments), answer_ids=())
            for turn in self._session.turns
        ]
        pending = list(tiled(self._pending))
        self._model.close()  # first, since a phone may not hold both
        model.load()
        self._session.model, self._session.turns = model, turns
        self._pending, self._last = pending, {}

    def _system(self, argument: str = "") -> None:
        self._session.system = text.system_prompt(argument) or None
        self._confirm("The system prompt is set." if argument else "There is no system prompt now.")

    def _set(self, argument: str = "") -> None:
        if not argument:
            generation = self._model.planner.resolved(self._generation)
            values = dataclasses.asdict(generation) | {"split": self._split, "pages": self._pages}
            values |= dataclasses.asdict(self._frame_choice)
            _show([[label, settings.show(values[each.name])] for label, each in SETTINGS.items()])
            return
        name, value = settings.parse(argument)
        if name == "split":
            self._split = value
        elif name == "pages":
            self._pages = PageRanges.parse(value)
        elif hasattr(self._frame_choice, name):
            self._frame_choice = dataclasses.replace(self._frame_choice, **{name: value})
        else:
            changed = dataclasses.replace(self._generation, **{name: value})
            self._model.planner.think_block(changed)  # refuses what the model cannot do
            self._generation = changed
        label = next(label for label, each in SETTINGS.items() if each.name == name)
        self._confirm(f"{label} is {settings.show(value)}.")

    def _stats(self) -> None:
        session, model = self._session, self._model
        turns = plural(len(session.turns), "turn")
        pictures = sum(len(turn.attachments) for turn in session.turns)
        messages = session.messages(session.turns, Turn("", tuple(self._pending)))
        used = len(model.prompts.encode(model.planner.print_fitter.each_alone(messages)))
        rows = [
            ["model", _describe(model)],
            ["conversation", f"{turns}, {plural(pictures, 'picture')}"],
            ["attached", ", ".join(each.picture.name for each in self._pending) or "nothing"],
            ["context", f"{used} of {model.context} tokens"],
        ]
        if last := self._last:
            backends = ", ".join(f"{stage} on {name}" for stage, name in last["backend"].items())
            rows += [
                ["backend", backends],
                ["last prompt", f"{last['prompt_tokens']} tokens, {last['cached_tokens']} cached"],
                *([name, str(value)] for name, value in last["timings"].items()),
            ]
        _show(rows)

    def _save(self, argument: str) -> None:
        path = _one_path(argument)
        output = Output(path, saved.KIND, "/save")
        output.check()
        session = self._session
        generation = session.model.planner.resolved(self._generation)
        chat = saved.SavedChat(
            session.model.info.name, session.system, generation, session.turns, self._pending
        )
        output.write(saved.dump(chat))
        self._confirm(f"Saved {plural(len(session.turns), 'turn')} to {path}.")

    def _export(self, argument: str) -> None:
        path = _one_path(argument)
        output = Output(path, transcript.KIND, "/export")
        output.check()
        output.write(transcript.as_markdown(self._session))
        self._confirm(f"Exported {plural(len(self._session.turns), 'turn')} to {path}.")

    def _load(self, argument: str) -> None:
        chat = saved.load(_one_path(argument), self._model)
        self._session.clear()
        self._session.system, self._session.turns = chat.system, chat.turns
        self._generation, self._pending, self._unanswered = chat.generation, chat.pending, None
        if not (chat.generation.temp or chat.generation.think):  # the default, for /set think on
            self._generation = dataclasses.replace(chat.generation, temp=None)
        self._confirm(f"Loaded {plural(len(chat.turns), 'turn')} with {chat.model}.")

    def _help(self) -> None:
        rows = [[f"{name} {c.argument}", c.summary] for name, c in COMMANDS.items() if c.summary]
        _show([*rows, ["Ctrl-C", "Stop the answer"]])

    def _exit(self) -> None:
        self._done = True


def _show(rows: list[list[str]]) -> None:
    say(table(rows).rstrip())


def _describe(model: Model) -> str:
    return f"{model.info.name} ({model.info.weights}) on {model.device.name}"


def _one_path(argument: str) -> Path:
    path, *others = paths.parse(argument)
    return Path(argument) if others else path


@dataclasses.dataclass(frozen=True)
class _Command:
    run: Callable[..., None]
    argument: str = ""  # in brackets if it may be left out
    summary: str = ""  # empty for a second name


COMMANDS = {
    "/img": _Command(Chat._image, "PATH [QUESTION]", "Attach a picture (also /image, or drop it)"),
    "/image": _Command(Chat._image, "PATH [QUESTION]"),
    "/video": _Command(Chat._video, "PATH [QUESTION]", "Attach a video"),
    "/screen": _Command(Chat._screen, "[QUESTION]", "Attach what the device shows now"),
    "/fields": _Command(Chat._fields, "NAME[:TYPE],...", "Ask for these fields of the picture"),
    "/undo": _Command(Chat._undo, "", "Take back the last attached picture, or else the last turn"),
    "/retry": _Command(Chat._retry, "", "Ask the last question again"),
    "/continue": _Command(Chat._continue, "", "Go on with an answer that was cut or stopped"),
    "/history": _Command(Chat._history, "", "Show the conversation"),
    "/clear": _Command(Chat._clear, "", "Start over, with the same system prompt and settings"),
    "/system": _Command(Chat._system, "[TEXT]", "Set the system prompt, or remove it"),
    "/set": _Command(Chat._set, "[NAME VALUE]", "List the settings, or change one: /set temp 0.7"),
    "/model": _Command(Chat._switch_model, "[MODEL]", "Show the model, or go on with another"),
    "/stats": _Command(Chat._stats, "", "Show the context's use and the last answer's timings"),
    "/save": _Command(Chat._save, "FILE", "Save the conversation, with its pictures"),
    "/load": _Command(Chat._load, "FILE", "Replace the conversation with a saved one"),
    "/export": _Command(Chat._export, "FILE", "Write the conversation as Markdown"),
    "/help": _Command(Chat._help, "", "Show this list"),
    "/exit": _Command(Chat._exit, "", "Leave (also Ctrl-D)"),
    "/quit": _Command(Chat._exit),
}
