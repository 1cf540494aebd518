"""From a request to its prompt's ids and its constraints. This needs no device."""

import dataclasses
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation
from vlmhost.constraints.calls import TaggedCalls
from vlmhost.constraints.choice_scorer import ChoiceScorer
from vlmhost.constraints.choices import Choices, Wording
from vlmhost.constraints.parse import Constraint
from vlmhost.constraints.pattern import Pattern
from vlmhost.constraints.schema import Schema, vocabulary_of
from vlmhost.families import prompt_builder
from vlmhost.families.presets import preset_of, wordings_of
from vlmhost.library.completion import Choosing, Completion, Generating
from vlmhost.library.print_fitter import PrintFitter
from vlmhost.library.request import Request
from vlmhost.library.thinking import Thinking, sampled_thoughts
from vlmhost.library.yes_no import Weighing, no_and_yes
from vlmhost.modelfile.info import ModelInfo
from vlmhost.modelfile.think_block import ThinkBlock
from vlmhost.prompt.context import ContextWindow
from vlmhost.prompt.messages import Message, Prompt
from vlmhost.protocol import Masker, Prediction
from vlmhost.stream import Spelling, TextStream, on_one_line, spelling_of

if TYPE_CHECKING:
    from vlmhost.constraints.schema_guard import Vocabulary
    from vlmhost.fields.extraction import Extraction


@dataclass(frozen=True, kw_only=True)
class AnswerPlan:
    """All that is needed to get one answer from any runner of the model."""

    model: ModelInfo
    prompt: Prompt
    completion: Completion
    tokens: int  # the most that prompt, thoughts and answer can come to
    stream: TextStream
    extraction: "Extraction | None"  # with a schema
    spell_logprobs: Spelling | None  # None unless they are asked for
    is_runaway: Callable[[str], bool]  # whether a text so far is sure to be a loop
    weighing: Weighing | None  # for yes or no about a screen
    dropped_turns: int
    planning_ms: float


class Planner:
    def __init__(self, info: ModelInfo, context: int, reporter: Reporter) -> None:
        self.preset = preset_of(info)
        self.prompts = prompt_builder(info)
        self.window = ContextWindow(info, self.prompts, context)
        self.print_fitter = PrintFitter(self.prompts, context)
        self._info = info
        self._reporter = reporter
        self._lock = threading.Lock()

    def plan(self, request: Request) -> AnswerPlan:
        """Raises InputError for a request that no runner could answer."""
        began = time.perf_counter()
        is_raw = isinstance(request.prompt, str)
        if is_raw and request.generation.think:
            raise InputError("--think needs the chat template. Leave out --raw, or --think.")
        generation = self.resolved(request.generation, request.constraint)
        self._check_steering(generation, request.constraint)
        block = None if is_raw else self.think_block(generation)
        prefill_ids = request.prefill_ids
        if block and prefill_ids:  # it is too late to think
            prefill_ids = (*block.closing, *prefill_ids) if block.is_forced else prefill_ids
            block = None
        room = generation.max_tokens
        if block and not request.counts_thoughts:
            room += generation.think_tokens

        if isinstance(request.prompt, str):
            raw = self.window.check(Prompt(self.prompts.encode_raw(request.prompt)))
            asked, fitted = [Wording(request.prompt)], [(raw, 0)]
        else:
            # Thoughts about one order of the choices do not fit another.
            asked = self.wordings(request.prompt[-1].text, request.constraint)[-1 if block else 0 :]
            worded = [_reworded(request.prompt, each) for each in asked] or [request.prompt]
            fitted = [self._fit(each, request, room, prefill_ids, bool(block)) for each in worded]
        prompt, dropped_turns = fitted[-1]
        planning_ms = (time.perf_counter() - began) * 1000

        extraction = _extraction(request)
        answering = partial(self._completion, asked, request, extraction)
        # Also before thoughts, so that a constraint that cannot be met is refused at once.
        completion = answering([each for each, _ in fitted], generation)
        if block:
            completion = self._thinking(request, prompt, generation, block, answering)
        spell = self._spelling(generation, request.constraint)
        stream = TextStream(spell, generation.stop, keep_space=is_raw)
        stream.resume(request.prefill_ids)
        return AnswerPlan(
            model=self._info,
            prompt=prompt,
            completion=completion,
            tokens=len(prompt.ids) + room,
            stream=stream,
            extraction=extraction,
            spell_logprobs=None if generation.logprobs is None else self._spelling_in_full(),
            is_runaway=self.preset.is_runaway,
            weighing=self._weighing(request),
            dropped_turns=dropped_turns,
            planning_ms=planning_ms,
        )

    def resolved(self, generation: Generation, constraint: Constraint = None) -> Generation:
        """With this model's values for those that were left open.

        An open temperature stays open for a model that thinks: its thoughts are then sampled.
        """
        is_structured = isinstance(constraint, Schema | TaggedCalls)
        generation = self.preset.applied_to(generation, is_structured=is_structured)
        if generation.temp is None and not self.think_block(generation):
            return dataclasses.replace(generation, temp=0.0)
        return generation

    def wordings(self, question: str, constraint: Constraint) -> list[Wording]:
        """How choices change a question. Empty without any."""
        if not isinstance(constraint, Choices):
            return []
        return wordings_of(question, constraint, self._info)

    def think_block(self, generation: Generation) -> ThinkBlock | None:
        """None unless the model is to think. Refuses --think for a model that cannot."""
        block = self.prompts.think_block
        if generation.think and not block:
            raise InputError(
                f"{self._info.name} was not trained to think. Leave out --think, "
                "or use a model that was, such as qwen3.5-2b."
            )
        return block if block and (generation.think or block.is_forced) else None

    def _fit(
        self,
        messages: Sequence[Message],
        request: Request,
        room: int,
        prefill_ids: Sequence[int],
        think: bool,
    ) -> tuple[Prompt, int]:
        """The prompt, and how many turns it leaves out."""
        with_print = self.print_fitter.each_alone(messages)
        if request.may_drop_turns:
            return self.window.fit(with_print, room, prefill_ids, think)
        prompt = self.prompts.build(with_print, think)
        if len(prompt.ids) + len(prefill_ids) > self.window.most_for_prompt(room):
            prompt = self.prompts.build(self.print_fitter.together(messages), think)
        return self.window.check(dataclasses.replace(prompt, ids=[*prompt.ids, *prefill_ids])), 0

    def _completion(
        self,
        asked: Sequence[Wording],
        request: Request,
        extraction: "Extraction | None",
        prompts: Sequence[Prompt],
        generation: Generation,
    ) -> Completion:
        constraint = request.constraint
        if isinstance(constraint, Choices):
            end_tokens = self._info.end_tokens
            scorer = ChoiceScorer(constraint, asked, self.prompts.encode_answer, end_tokens)
            for prompt in prompts:
                self.window.check(prompt, max(map(len, scorer.answers)))
            return Choosing(prompts, scorer)
        generating = partial(self._generating, prompts[0], generation, request.prediction)
        if extraction and extraction.may_change:
            from vlmhost.library.extracting import Extracting

            return Extracting(prompts[0], extraction, generating, self.prompts, self.window.size)
        return generating(constraint)

    def _generating(
        self,
        prompt: Prompt,
        generation: Generation,
        prediction: Prediction,
        grammar: Schema | Pattern | TaggedCalls | None,
    ) -> Generating:
        if isinstance(grammar, Schema) and not prediction:
            prediction = [self.prompts.encode_answer(piece) for piece in grammar.outline]
        masker = self._masker(grammar) if grammar else None
        return Generating(prompt, generation, masker, prediction)

    def _weighing(self, request: Request) -> Weighing | None:
        if request.evidence and (names := no_and_yes(request.constraint)):
            return Weighing(request.evidence, names, self.prompts.encode_answer)
        return None

    def _check_steering(self, generation: Generation, constraint: Constraint) -> None:
        biased, model = dict(generation.logit_bias), self._info
        if isinstance(constraint, Choices) and (biased or generation.logprobs is not None):
            raise InputError(
                "Choices are scored whole, and come with their probabilities. "
                "Leave out logprobs and logit_bias."
            )
        if biased and max(biased) >= model.vocabulary:
            raise InputError(
                f"logit_bias names the token {max(biased)}, but the ids of {model.name} end at "
                f"{model.vocabulary - 1}. Take them from this model's tokenizer."
            )

    def _thinking(
        self,
        request: Request,
        prompt: Prompt,
        generation: Generation,
        block: ThinkBlock,
        answering: Callable[[Sequence[Prompt], Generation], Completion],
    ) -> Thinking:
        """The answer keeps the room that it may need, up to half of what the two have together."""
        self.window.check(prompt, len(block.closing) + 2)
        left = self.window.size - len(prompt.ids) - len(block.closing)
        if request.counts_thoughts:
            left = min(left, generation.max_tokens)
            if left < 2:
                raise InputError("Thoughts and an answer need at least 2 tokens. Allow more.")
        limit = min(generation.think_tokens, left - min(generation.max_tokens, left // 2))

        def answer_after(thought: Prompt, length: int) -> Completion:
            max_tokens = generation.max_tokens - (length if request.counts_thoughts else 0)
            return answering([thought], dataclasses.replace(generation, max_tokens=max_tokens))

        thoughts = sampled_thoughts(generation, block.format, limit)
        spell = self._spelling(generation, None)
        return Thinking(prompt, thoughts, block, self._info, spell, answer_after, self._reporter)

    def _spelling(self, generation: Generation, constraint: Constraint) -> Spelling:
        spell = spelling_of(self.prompts.tokenizer, special_tokens=generation.special_tokens)
        return on_one_line(spell) if isinstance(constraint, Schema) else spell

    def _spelling_in_full(self) -> Spelling:
        return spelling_of(self.prompts.tokenizer, special_tokens=True)

    def _masker(self, constraint: Schema | Pattern | TaggedCalls) -> Masker:
        with self._lock:  # the vocabulary is slow to make
            return constraint.masker(self._vocabulary)

    @cached_property
    def _vocabulary(self) -> "Vocabulary":
        return vocabulary_of(self._info)


def _extraction(request: Request) -> "Extraction | None":
    if not isinstance(request.constraint, Schema):
        return None
    from vlmhost.fields.extraction import Extraction
    from vlmhost.library.extracting import document_of

    messages = () if isinstance(request.prompt, str) else request.prompt
    question, date_order = messages[-1].text if messages else "", request.generation.date_order
    return Extraction(request.constraint, document_of(messages), date_order, question)


def _reworded(messages: Sequence[Message], wording: Wording) -> Sequence[Message]:
    *earlier, last = messages
    return [
        *earlier,
        Message.of(last.role, wording.text, last.pictures, wording.moved(last.offsets)),
    ]
