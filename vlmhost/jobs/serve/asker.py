"""From the body of an HTTP request to the model's requests."""

import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

from cachetools import LRUCache

from vlmhost.base import defaults
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation
from vlmhost.constraints.calls import PlainCall, TaggedCalls
from vlmhost.constraints.schema import Schema
from vlmhost.inputs import text
from vlmhost.inputs.attachment import Attachment, Source
from vlmhost.inputs.tiles import Tiling
from vlmhost.jobs.serve.affinity import conversation_affinity
from vlmhost.jobs.serve.chat_request import ChatRequest
from vlmhost.jobs.serve.content import ChatMessage, ImageUrl, VideoUrl
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.request import RequestBody
from vlmhost.jobs.serve.results import Reader
from vlmhost.jobs.serve.text_request import TextRequest
from vlmhost.library.model import Model
from vlmhost.library.request import Request
from vlmhost.library.ticket import NO_AFFINITY, Affinity
from vlmhost.modelfile.tool_calls import Function
from vlmhost.prompt.messages import Message

_TILED_PICTURES = 8  # kept, because a follow-up sends all its pictures again
_MAX_LOGPROBS = 200_000  # in one reply, where each takes some 600 bytes of memory


@dataclass(frozen=True)
class Defaults:
    """For requests that do not say."""

    generation: Generation
    system: str | None
    split: bool


@dataclass(frozen=True)
class Question:
    """One of the answers that a request asks for."""

    prepare: Callable[[], tuple[Request, Reader]]  # slow, and for one thread at a time
    repeats_prompt: bool  # of the one before
    affinity: Affinity = NO_AFFINITY


@dataclass(frozen=True)
class _Prepared:
    messages: list[Message]
    prefill_ids: Sequence[int]
    schema: Schema | None
    calls: PlainCall | TaggedCalls | None


class Asker:
    def __init__(self, model: Model, given: Defaults, reporter: Reporter) -> None:
        self.model = model
        self._defaults = given
        self._reporter = reporter
        self._has_warned_of_tools = False
        self._tilings = LRUCache[tuple[bytes, bool, bool | None], Tiling](_TILED_PICTURES)

    def chat(self, body: ChatRequest) -> list[Question]:
        shared = cache(partial(self._prepare, body))

        def prepare(number: int) -> tuple[Request, Reader]:
            ready = shared()
            calls = ready.calls.schema if isinstance(ready.calls, PlainCall) else ready.calls
            request = Request(
                ready.messages,
                self._generation(body, self._with_effort(body), number, body.n or 1),
                calls or ready.schema,
                prefill_ids=ready.prefill_ids,
                counts_thoughts=body.max_completion_tokens is not None,
            )
            return request, Reader(ready.calls, ready.schema)

        first = conversation_affinity(body.messages)
        further = Affinity(first.key, [first.key, *first.follows])
        return [
            Question(partial(prepare, each), each > 0, further if each else first)
            for each in range(body.n or 1)
        ]

    def continuation(self, body: TextRequest) -> list[Question]:
        usual = dataclasses.replace(self._defaults.generation, think=False)

        def prepare(prompt: str, number: int) -> tuple[Request, Reader]:
            generation = self._generation(body, usual, number, len(body.prompt) * (body.n or 1))
            return Request(prompt, generation), Reader(echo=prompt if body.echo else "")

        return [
            Question(partial(prepare, prompt, number), number > 0)
            for prompt in body.prompt
            for number in range(body.n or 1)
        ]

    def _with_effort(self, body: ChatRequest) -> Generation:
        """Clients send such wishes to any model, so one that cannot think passes over them."""
        usual = self._defaults.generation
        return body.with_effort(usual) if self.model.prompts.think_block else usual

    def _generation(
        self, body: RequestBody, usual: Generation, number: int, answers: int
    ) -> Generation:
        """With no limit from the request or the server, only the context ends an answer."""
        generation = body.generation(usual, number)
        most = defaults.UNLIMITED
        if generation.logprobs is not None:
            most = _MAX_LOGPROBS // (answers * (1 + generation.logprobs))
        if isinstance(generation.max_tokens, defaults.Unset):
            generation = dataclasses.replace(
                generation, max_tokens=max(most, generation.max_tokens)
            )
        if min(generation.max_tokens, self.model.context) > most:
            cause = (
                f"The reply could have over {_MAX_LOGPROBS:,} logprobs. "
                "Ask for fewer answers, tokens or alternatives."
            )
            raise ApiError(400, cause, param="logprobs")
        return generation

    def _prepare(self, request: ChatRequest) -> _Prepared:
        schema = None if request.must_call else request.answer_schema()
        sent, words = request.conversation()
        prefill_ids = self.model.prompts.encode_prefill(words) if words else ()
        messages = self._messages(sent, request.text_layer)
        functions = self._functions(request)
        messages[-1] = dataclasses.replace(messages[-1], functions=functions)
        calls: PlainCall | TaggedCalls | None = None
        if functions and (syntax := self.model.prompts.call_syntax):
            calls = TaggedCalls(
                functions,
                syntax,
                is_required=request.must_call,
                parallel=request.parallel_tool_calls is not False and not request.names_one,
                instead=schema,
            )
        elif functions:
            calls = PlainCall(functions)
        return _Prepared(messages, prefill_ids, schema, calls)

    def _functions(self, request: ChatRequest) -> tuple[Function, ...]:
        if not request.tools or request.must_call or self.model.prompts.call_syntax:
            return request.functions()
        if not self._has_warned_of_tools:
            self._has_warned_of_tools = True
            self._reporter.warn(
                f"{self.model.info.name} cannot choose to call tools, so requests that offer some "
                "get an ordinary answer. A model such as qwen3-vl-2b can."
            )
        return ()

    def _messages(self, sent: Sequence[ChatMessage], text_layer: bool | None) -> list[Message]:
        texts = "".join(message.text for message in sent)
        urls = (url for message in sent for url in message.urls)
        admitted = self.model.pictures.admit(chain.from_iterable(map(self._sources, urls)), texts)
        videos = (each.tiling for each in admitted if isinstance(each, Attachment))

        def prepared(part: str | ImageUrl | VideoUrl) -> str | Tiling:
            if isinstance(part, VideoUrl):
                return next(videos)
            return part if isinstance(part, str) else self._tiling(part, text_layer)

        messages = []
        for message in sent:
            role = "system" if message.role == "developer" else message.role
            calls = tuple(each.call() for each in message.tool_calls or ())
            messages.append(Message(role, tuple(map(prepared, message.parts)) or ("",), calls))
        if (last := messages[-1]).role == "user":
            default = self.model.preset.prompt
            asked = text.question(last.text, has_pictures=bool(last.pictures), default=default)
            if asked != last.text:
                messages[-1] = Message.of(last.role, asked, last.pictures)
        if self._defaults.system and messages[0].role != "system":
            messages.insert(0, Message.of("system", self._defaults.system))
        return messages

    def _tiling(self, image: ImageUrl, text_layer: bool | None) -> Tiling:
        key = hashlib.sha256(image.url.encode()).digest(), self._is_split(image), text_layer
        if key not in self._tilings:
            self._tilings[key] = self._tile(image, text_layer)
        return self._tilings[key]

    def _sources(self, url: ImageUrl | VideoUrl) -> list[tuple[Source, bool]]:
        if isinstance(url, VideoUrl):
            return [(url.video(), False)]
        return [(page, self._is_split(url)) for page in self.model.pictures.pages(url.picture())]

    def _tile(self, image: ImageUrl, text_layer: bool | None) -> Tiling:
        loader, split = self.model.pictures, self._is_split(image)
        attach = partial(loader.attach, split=split, text_layer=text_layer)
        return Tiling.of_parts(attach(page).tiling for page in loader.pages(image.picture()))

    def _is_split(self, image: ImageUrl) -> bool:
        return self._defaults.split if image.detail in (None, "auto") else image.detail != "low"
