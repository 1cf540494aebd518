"""From messages to token ids: the chat template, the image-token runs, and the tokenizer."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from tokenizers import AddedToken, Tokenizer

from vlmhost.base.errors import InputError, ModelError, VlmhostError
from vlmhost.inputs.doubts import CUT_PRINT, SMALL_PRINT
from vlmhost.inputs.tiles import Tiling, doubts_of
from vlmhost.modelfile.info import ModelInfo
from vlmhost.modelfile.think_block import ThinkBlock, ThinkFormat
from vlmhost.modelfile.tool_calls import Call, CallFormat, CallSyntax, Function
from vlmhost.prompt import tools
from vlmhost.prompt.arrangements import arrangements, with_markers
from vlmhost.prompt.messages import Message, Prompt
from vlmhost.prompt.templates import SlowTemplateError, Template

_PRIVATE_USE = 0xF0000  # the start of two planes of characters with no meaning of their own

# A SentencePiece-style tokenizer can be set to put a space before the very first text alone.
_SPACE_FIRST = re.compile(r'("prepend_scheme":\s*)"first"')


class PromptBuilder:
    """Only what the template wrote becomes a special token: users' text is never syntax."""

    def __init__(
        self, model: ModelInfo, thoughts: Sequence[ThinkFormat], calls: Sequence[CallFormat]
    ) -> None:
        """The model's vocabulary and chat template tell which of these formats it uses, if any."""
        self._model = model
        self._think_formats = thoughts
        self._call_formats = calls
        self.tokenizer = _load(model.text.tokenizer, model, thoughts)
        later, changes = _SPACE_FIRST.subn(r'\1"never"', model.text.tokenizer)
        self._later_tokenizer = _load(later, model, thoughts) if changes else self.tokenizer
        # Cached, because each follow-up tokenizes the whole conversation again.
        self._encode_text = lru_cache(maxsize=1024)(self._tokenize)

        added = self.tokenizer.get_added_tokens_decoder()
        special_tokens = {id: token for id, token in added.items() if token.special}
        self._special_ids = {token.content: id for id, token in special_tokens.items()}
        self._special_pattern = _any_of(list(special_tokens.values()))
        self._template = _chat_template(model)
        if model.vision:
            if model.vision.image_token not in special_tokens:
                raise ModelError(
                    f"The tokenizer has no image token with the id {model.vision.image_token}. "
                    f"Use the tokenizer of {model.name}."
                )
            self._image_token = special_tokens[model.vision.image_token].content
            self._image_run = Template(model.vision.image_run, "The picture template", ModelError)

    @cached_property
    def think_block(self) -> ThinkBlock | None:
        """None if the model cannot think."""
        known = self._special_ids.keys()
        form = next((each for each in self._think_formats if known >= set(each.tags)), None)
        if form is None:
            return None
        off, on = (self._render([Message.of("user", "?")], {}, think) for think in (False, True))
        is_forced = off.endswith(form.opening)
        if on == off and not is_forced:
            return None
        breaks = (self._tokenize(text, is_first=False) for text in ("\n", "\n\n"))
        return ThinkBlock(form, self._special_ids[form.end], next(breaks), next(breaks), is_forced)

    @cached_property
    def call_syntax(self) -> CallSyntax | None:
        """None unless the template lists tools, and writes a call in a way that we can read."""
        added = self.tokenizer.get_added_tokens_decoder()
        ids = {token.content: id for id, token in added.items() if not token.special}
        formats = [each for each in self._call_formats if ids.keys() >= {each.start, each.end}]
        if not formats:
            return None
        sample = [
            Message.of("user", "?"),
            Message("assistant", ("",), (Call("called", {"a": 1}),)),
            Message("tool", ("!",), functions=(Function("offered", "?", {"type": "object"}),)),
        ]
        try:
            rendered = self._render(sample, {})
        except (InputError, ModelError):
            return None
        for form in formats:
            if form.sample("called") in rendered and "offered" in rendered:
                return CallSyntax(form, ids[form.start], ids[form.end])
        return None

    def build(self, messages: Sequence[Message], think: bool = False) -> Prompt:
        pictures = tuple(picture for message in messages for picture in message.pictures)
        latest = next((each.pictures for each in reversed(messages) if each.pictures), [])
        # A question may well be about the print of an earlier picture.
        unread = (each for each in doubts_of(pictures) if each in (CUT_PRINT, SMALL_PRINT))
        doubts = tuple(dict.fromkeys([*doubts_of(latest), *unread]))
        return Prompt(self.encode(messages, think), pictures, doubts)

    def encode(self, messages: Sequence[Message], think: bool = False) -> list[int]:
        """The ids of the conversation, up to where the assistant's answer, or thoughts, begin."""
        ids: list[int] = []
        for index, part in enumerate(self.parts(messages, think)):
            ids += [part] if isinstance(part, int) else self._encode_text(part, is_first=index == 0)
        return ids

    def parts(self, messages: Sequence[Message], think: bool = False) -> Iterator[str | int]:
        """The same as special tokens' ids, and the texts between them.

        Text has to be tokenized together with what the template puts around it, or its ids differ
        from the reference's. So it goes through the template escaped: each character that could
        start a special token is swapped for an unused one, and swapped back after the split.
        """
        messages = [message.with_frames() for message in messages]
        has_tools = any(each.calls or each.functions or each.role == "tool" for each in messages)
        tags = self.call_syntax.format.tags if has_tools and self.call_syntax else ()
        if has_tools and not tags:
            messages = tools.in_words(messages)
        escapes = self._escapes(messages, tags)
        unescapes = {stand_in: original for original, stand_in in escapes.items()}
        rendered = self._render_whole(messages, escapes, think)
        block = self.think_block if think else None
        if block and not rendered.endswith(block.format.opening):
            rendered += block.format.opening  # some templates leave that to the model
        for part in self._split(rendered):
            if isinstance(part, int):
                yield part
            else:
                runs = _around_tags(part, tags, escapes) if tags else [part]
                yield from (run.translate(unescapes) for run in runs)

    def picture_parts(self, picture: Tiling) -> Iterator[str | int]:
        """What stands for one picture among `parts`."""
        return self._split(self._run_of(picture))

    def encode_raw(self, text: str) -> list[int]:
        """The ids of plain text, with whatever the tokenizer itself puts before it."""
        return list(self.tokenizer.encode(text).ids)

    def encode_answer(self, text: str) -> tuple[int, ...]:
        """The ids that a model would write for `text`."""
        return self._tokenize(text, is_first=True)

    def encode_prefill(self, text: str) -> tuple[int, ...]:
        """The ids that follow a prompt if its answer begins with `text`."""
        question = Message.of("user", "?")
        prompt = self._render([question], {})
        answered = self._render_whole([question, Message.of("assistant", "!")], {})
        space = " " if answered.startswith(f"{prompt} ") else ""  # as after "Assistant:"
        return self._tokenize(space + text, is_first=False)

    def _split(self, rendered: str) -> Iterator[str | int]:
        for index, part in enumerate(self._special_pattern.split(rendered)):
            if index % 2:
                yield self._special_ids[part if part in self._special_ids else part.strip()]
            elif part:
                yield part

    def _tokenize(self, text: str, *, is_first: bool) -> tuple[int, ...]:
        tokenizer = self.tokenizer if is_first else self._later_tokenizer
        return tuple(tokenizer.encode(text, add_special_tokens=False).ids)

    def _escapes(self, messages: Sequence[Message], tool_tags: Sequence[str]) -> dict[int, int]:
        used = set(self._model.text.chat_template).union(*(message.text for message in messages))
        if tool_tags:
            data = [tools.template_tools(messages), *map(tools.template_calls, messages)]
            used.update(json.dumps(data, ensure_ascii=False))
        unused = (code for code in itertools.count(_PRIVATE_USE) if chr(code) not in used)
        starts = sorted({ord(token[0]) for token in [*self._special_ids, *tool_tags]})
        return dict(zip(starts, unused, strict=False))

    def _render_whole(
        self, messages: Sequence[Message], escapes: dict[int, int], think: bool = False
    ) -> str:
        """In the first arrangement of which the template writes every text and picture."""
        failures: list[VlmhostError] = []
        for arranged in arrangements(messages):
            marked, roles = with_markers(arranged)
            try:
                written = self._render(marked, escapes, think)
            except SlowTemplateError:
                raise
            except (InputError, ModelError) as error:
                failures.append(error)
                continue
            lost = [role for mark, role in roles.items() if mark.translate(escapes) not in written]
            if not lost:
                return self._render(arranged, escapes, think)
            failures.append(self._template.failure(f"leaves out text of the {lost[0]}'s"))
        raise failures[0]

    def _render(
        self, messages: Sequence[Message], escapes: dict[int, int], think: bool = False
    ) -> str:
        if not self._model.text.chat_template:
            raise InputError(
                f"{self._model.name} has no chat template. Give one with --chat-template FILE, "
                "or have it continue a text with `vlmhost ask --raw`."
            )
        conversation = [
            {"role": message.role, "content": self._content(message, escapes)}
            | _escaped(tools.template_calls(message), escapes)
            for message in messages
        ]
        rendered = self._template.render(
            **self._model.text.template_variables,
            messages=conversation,
            add_generation_prompt=True,
            enable_thinking=think,
            tools=_escaped(tools.template_tools(messages), escapes),
            documents=None,
        )
        if not rendered:
            raise self._template.failure("wrote nothing")
        return self._with_image_runs(rendered, messages) if self._model.vision else rendered

    def _content(self, message: Message, escapes: dict[int, int]) -> object:
        """A text model's template takes a string, and a vision model's a list of parts."""
        is_only_calls = message.calls and not message.text  # a list would count as content
        if is_only_calls or not (self._model.vision or message.pictures):
            return message.text.translate(escapes)
        self._model.for_pictures()
        return [
            {"type": "text", "text": part.translate(escapes)}
            if isinstance(part, str)
            else {"type": "image"}
            for part in message.parts
        ]

    def _with_image_runs(self, rendered: str, messages: Sequence[Message]) -> str:
        first, *after_pictures = rendered.split(self._image_token)
        pictures = [picture for message in messages for picture in message.pictures]
        if len(after_pictures) != len(pictures):
            raise self._template.failure(
                f"wrote {self._image_token} {len(after_pictures)} times for {len(pictures)} "
                "pictures"
            )
        return first + "".join(
            self._run_of(picture) + text
            for picture, text in zip(pictures, after_pictures, strict=True)
        )

    def _run_of(self, picture: Tiling) -> str:
        image = self._image_token * picture.tiles[0].tokens  # a picture's tiles are of one size
        return self._image_run.render(rows=picture.rows, cols=picture.cols, image=image)


def _escaped(data: Any, escapes: dict[int, int]) -> Any:
    if isinstance(data, dict):
        return {key.translate(escapes): _escaped(value, escapes) for key, value in data.items()}
    if isinstance(data, list):
        return [_escaped(each, escapes) for each in data]
    return data.translate(escapes) if isinstance(data, str) else data


def _around_tags(escaped: str, tags: Sequence[str], escapes: dict[int, int]) -> list[str]:
    """Cuts through each tool tag that the template did not write, so that it stays text.

    These tokens are not special ones: without tools, users' own prompts may well use them.
    """
    written = (tag.translate(escapes) for tag in tags)
    return re.split("|".join(f"(?<={tag[0]})(?={re.escape(tag[1:])})" for tag in written), escaped)


def _chat_template(model: ModelInfo) -> Template:
    if file := model.text.template_file:
        return Template(model.text.chat_template, f"The chat template {file}", InputError)
    return Template(model.text.chat_template, f"The chat template of {model.name}", ModelError)


def _load(source: str, model: ModelInfo, thoughts: Sequence[ThinkFormat]) -> Tokenizer:
    """A tokenizer that makes no special token of any text."""
    try:
        tokenizer = Tokenizer.from_str(source)
    except Exception as error:  # tokenizers raises nothing narrower
        raise ModelError(f"The tokenizer of {model.name} is damaged ({error}).") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True

    # Some checkpoints add the tokens that frame a turn, or thoughts, without marking them special.
    known = {*model.end_tokens, *([model.vision.image_token] if model.vision else [])}
    template = model.text.chat_template
    think_tags = {tag for form in thoughts if form.start in template for tag in form.tags}
    for id, token in tokenizer.get_added_tokens_decoder().items():
        frames = token.content.startswith("<|") and token.content in template
        frames |= token.content in think_tags
        if not token.special and (id in known or frames):
            tokenizer.add_special_tokens([token])
    return tokenizer


def _any_of(tokens: list[AddedToken]) -> re.Pattern[str]:
    """Captures a token, with any white space that it is set to swallow."""
    space = {True: r"\s*", False: ""}
    longest_first = sorted(tokens, key=lambda token: len(token.content), reverse=True)
    choices = (space[t.lstrip] + re.escape(t.content) + space[t.rstrip] for t in longest_first)
    return re.compile(f"({'|'.join(choices) or '(?!)'})")
