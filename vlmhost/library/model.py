"""One model, loaded on one device. Every command that asks anything goes through it.

It keeps no conversation, and the runner is only a cache of the latest. Each request names all its
messages, so a runner that died is replaced by starting another.
"""

import dataclasses
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self
from weakref import WeakSet

from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.constraints.calls import TaggedCalls
from vlmhost.constraints.choice_scorer import ChoiceScorer
from vlmhost.constraints.choice_wording import Wording, wordings
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.parse import Constraint
from vlmhost.constraints.pattern import Pattern
from vlmhost.constraints.schema import Schema, vocabulary_of
from vlmhost.device import Device
from vlmhost.inputs.tiles import Tile
from vlmhost.library.answer import Answer, Record, Replies, Timings
from vlmhost.library.completion import Choosing, Completion, Generating, IsCancelled
from vlmhost.library.launcher import Launcher
from vlmhost.library.picture_loader import PictureLoader
from vlmhost.library.supervisor import Retry as Retry
from vlmhost.library.supervisor import Supervisor
from vlmhost.library.thinking import Thinking
from vlmhost.modelfile.think_block import ThinkBlock
from vlmhost.models.presets import preset_of
from vlmhost.prompt.builder import PromptBuilder
from vlmhost.prompt.context import ContextWindow
from vlmhost.prompt.messages import Message, Prompt
from vlmhost.protocol import Masker
from vlmhost.runner.client import Runner
from vlmhost.stream import Spelling, TextStream, on_one_line, spelling_of

if TYPE_CHECKING:
    from vlmhost.constraints.schema_guard import Vocabulary


class Model:
    """Making one checks its settings. The first request downloads, builds and deploys.

    Several threads may ask at once, and the runner decodes their answers together. Each thread has
    one request at a time: its next cancels an answer that is unfinished.
    """

    def __init__(
        self,
        settings: ModelSettings,
        reporter: Reporter | None = None,
        device: Device | None = None,
        retry: Retry | None = None,
    ) -> None:
        self.settings = settings
        self.retry = retry or Retry()
        self._reporter = reporter or Reporter()
        self._launcher = Launcher(settings, self._reporter, device)
        self.info = self._launcher.info
        self.preset = preset_of(self.info)
        self.device = self._launcher.device
        self.context = self._launcher.context
        self.prompts = PromptBuilder(self.info)
        self._window = ContextWindow(self.info, self.prompts, self.context)
        self.pictures = PictureLoader(self.info, self._window, self.device, self._reporter)
        self._supervisor = Supervisor(self._launcher)
        self._lock = threading.RLock()
        self._answers: WeakSet[Answer] = WeakSet()
        self._latest = threading.local()  # its `answer` is each thread's

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_started(self) -> bool:
        return self._supervisor.is_started

    def start(self) -> Runner:
        """Get the runner ready, if it is not."""
        return self._supervisor.start()

    def close(self) -> None:
        """End the runner, and the answers of all threads. Another request starts a new one."""
        with self._lock:
            answers = list(self._answers)
        for answer in answers:
            answer._abandon()
        self._supervisor.stop()

    def cancel(self) -> None:
        """Cancel this thread's answer, if it is unfinished, and wait for its end."""
        if answer := getattr(self._latest, "answer", None):
            answer._cancel_and_wait()

    def check_fits(self, messages: Sequence[Message]) -> None:
        self._window.check(self.prompts.build(messages))

    def wordings(self, question: str, constraint: Constraint) -> list[Wording]:
        """How choices change a question. Empty without any."""
        return wordings(question, constraint, self.info) if isinstance(constraint, Choices) else []

    def think_block(self, generation: Generation) -> ThinkBlock | None:
        """None unless the model is to think. Refuses --think for a model that cannot."""
        block = self.prompts.think_block
        if generation.think and not block:
            raise InputError(
                f"{self.info.name} was not trained to think. Leave out --think, "
                "or use a model that was, such as qwen3.5-2b."
            )
        return block if block and (generation.think or block.is_forced) else None

    def complete(
        self,
        messages: Sequence[Message],
        generation: Generation,
        constraint: Constraint = None,
        *,
        drop_old_turns: bool = False,
        upcoming: Sequence[Tile] = (),
        preprocess_ms: float = 0.0,
        begun: Sequence[int] = (),
        on_answer: Callable[[Record, int], None] = lambda record, dropped_turns: None,
        cancelled: IsCancelled = lambda: False,
    ) -> Answer:
        """Answer the last message. The answer is made as it is read.

        The `upcoming` tiles, of the next request, travel meanwhile. `on_answer` is called at the
        end, unless the answer fails or is cancelled before it has any text. The answer goes
        on from the ids that it has `begun` with, and ends as soon as `cancelled` says so.
        """
        self.cancel()
        began = time.perf_counter()
        generation = self.preset.applied_to(generation)
        prompts, dropped = [], 0
        asked = self.wordings(messages[-1].text, constraint)
        block, after_prompt, room = self.think_block(generation), begun, generation.max_tokens
        if block and begun:  # it is too late to think
            after_prompt, block = (*block.closing, *begun) if block.is_forced else begun, None
        if block:
            asked = asked[-1:]  # thoughts about one order of the choices do not fit another
            room += generation.think_tokens
        for worded in [_reworded(messages, each) for each in asked] or [messages]:
            if drop_old_turns:
                prompt, dropped = self._window.fit(worded, room, after_prompt, bool(block))
            else:
                prompt = self.prompts.build(worded, bool(block))
                ids = [*prompt.ids, *after_prompt]
                prompt = self._window.check(dataclasses.replace(prompt, ids=ids))
            prompts.append(prompt)
        timings = Timings(preprocess_ms=preprocess_ms + _ms_since(began))
        answering = partial(
            self._completion,
            asked=asked,
            generation=generation,
            constraint=constraint,
            upcoming=upcoming,
        )
        completion = answering(prompts)  # a constraint that cannot be met is refused here, at once
        if block:
            completion = self._thinking(prompt, generation, block, lambda then: answering([then]))
        stream = TextStream(self._spelling(generation, constraint), generation.stop)
        stream.resume(begun)
        replies = self._replies(completion, len(prompt.ids) + room, cancelled)
        return self._begin(
            prompt,
            replies,
            generation,
            constraint,
            stream,
            timings,
            lambda done: on_answer(done, dropped),
        )

    def continue_text(
        self, text: str, generation: Generation, constraint: Constraint = None
    ) -> Answer:
        """Continue plain text, with no chat template."""
        self.cancel()
        began = time.perf_counter()
        generation = self.preset.applied_to(generation)
        if generation.think:
            raise InputError("--think needs the chat template. Leave out --raw, or --think.")
        prompt = self._window.check(Prompt(self.prompts.encode_raw(text)))
        timings = Timings(preprocess_ms=_ms_since(began))
        completion = self._completion([prompt], [Wording(text)], generation, constraint, ())
        stream = TextStream(
            self._spelling(generation, constraint), generation.stop, keep_space=True
        )
        replies = self._replies(completion, len(prompt.ids) + generation.max_tokens, lambda: False)
        return self._begin(
            prompt, replies, generation, constraint, stream, timings, lambda done: None
        )

    def _completion(
        self,
        prompts: Sequence[Prompt],
        asked: Sequence[Wording],
        generation: Generation,
        constraint: Constraint,
        upcoming: Sequence[Tile],
    ) -> Completion:
        self._check_steering(generation, constraint)
        if isinstance(constraint, Choices):
            scorer = ChoiceScorer(
                constraint, asked, self.prompts.encode_answer, self.info.end_tokens
            )
            for prompt in prompts:
                self._window.check(prompt, max(map(len, scorer.answers)))
            return Choosing(prompts, scorer, upcoming)
        new_masker = partial(self._masker, constraint) if constraint else None
        return Generating(prompts[0], generation, new_masker, upcoming)

    def _check_steering(self, generation: Generation, constraint: Constraint) -> None:
        biased = dict(generation.logit_bias)
        if isinstance(constraint, Choices) and (biased or generation.logprobs is not None):
            raise InputError(
                "Choices are scored whole, and come with their probabilities. "
                "Leave out logprobs and logit_bias."
            )
        if biased and max(biased) >= self.info.vocabulary:
            raise InputError(
                f"logit_bias names the token {max(biased)}, but the ids of {self.info.name} end at "
                f"{self.info.vocabulary - 1}. Take them from this model's tokenizer."
            )

    def _thinking(
        self,
        prompt: Prompt,
        generation: Generation,
        block: ThinkBlock,
        answering: Callable[[Prompt], Completion],
    ) -> Thinking:
        """The answer keeps the room that it may need, up to half of what the prompt leaves."""
        self._window.check(prompt, len(block.closing) + 2)
        left = self.context - len(prompt.ids) - len(block.closing)
        limit = min(generation.think_tokens, left - min(generation.max_tokens, left // 2))
        thoughts = dataclasses.replace(generation, max_tokens=limit, logprobs=None)
        spell = self._spelling(generation, None)
        return Thinking(prompt, thoughts, block, self.info, spell, answering, self._reporter)

    def _replies(self, completion: Completion, tokens: int, cancelled: IsCancelled) -> Replies:
        run = partial(self._supervisor.run, completion, tokens, self.retry)
        return lambda unwanted: run(lambda: unwanted() or cancelled())

    def _begin(
        self,
        prompt: Prompt,
        replies: Replies,
        generation: Generation,
        constraint: Constraint,
        stream: TextStream,
        timings: Timings,
        on_answer: Callable[[Record], None],
    ) -> Answer:
        if self.retry.attempts == 1:  # with more, loading is a part of each attempt
            self.start()

        def conclude(text: str, cancelled: bool) -> None:
            if text or not cancelled:
                on_answer(dataclasses.replace(record, text=text))

        record = Record(
            prompt_tokens=len(prompt.ids),
            model=self.info.name,
            weights=self.info.weights,
            device=self.device.name,
            backend=self._supervisor.backend,
            timings=timings,
            flags=list(prompt.doubts),
        )
        schema = constraint if isinstance(constraint, Schema) else None
        spell = None
        if generation.logprobs is not None:
            spell = spelling_of(self.prompts.tokenizer, special_tokens=True)
        self._latest.answer = answer = Answer(replies, stream, record, conclude, schema, spell)
        with self._lock:
            self._answers.add(answer)
        return answer

    def _spelling(self, generation: Generation, constraint: Constraint) -> Spelling:
        spell = spelling_of(self.prompts.tokenizer, special_tokens=generation.special_tokens)
        return on_one_line(spell) if isinstance(constraint, Schema) else spell

    def _masker(self, constraint: Schema | Pattern | TaggedCalls) -> Masker:
        with self._lock:  # the vocabulary is slow to make
            return constraint.masker(self._vocabulary)

    @cached_property
    def _vocabulary(self) -> "Vocabulary":
        return vocabulary_of(self.info)


def _reworded(messages: Sequence[Message], wording: Wording) -> Sequence[Message]:
    *earlier, last = messages
    return [
        *earlier,
        Message.of(last.role, wording.text, last.pictures, wording.moved(last.offsets)),
    ]


def _ms_since(began: float) -> float:
    return (time.perf_counter() - began) * 1000
