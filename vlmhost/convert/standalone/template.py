"""Finds a chat template's fixed pieces, for the runner's text/chat_template.cpp.

Marked conversations show what the template writes before each text. The pieces are then joined as
the runner joins them, and compared with what the template itself makes of other conversations.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from PIL import Image

from vlmhost.convert.standalone.tables import InexpressibleError, Tables
from vlmhost.inputs.tiles import Tile, Tiling
from vlmhost.modelfile.info import ModelInfo
from vlmhost.prompt.builder import PromptBuilder
from vlmhost.prompt.messages import Message

Grid = tuple[int, int]  # rows and columns

_FIRST_SPECIAL = 0x110000  # as in the runner's text/utf8.h
_SYMBOL = re.compile(r"\udc00(\d+)\udc01|.", re.DOTALL)  # lone surrogates frame a special token
_WHOLE: Grid = (0, 0)
_MARKER, _FILLER = "73910482", "a"
_PADDED = f" \n{_MARKER}\n "
_SAMPLES = (" what is <this>?\n", '\u3000Ünï  "cödé" & it\'s\n\n12.\t', "x", "[INST] /think </s> ")
_LEFT, _RIGHT = 1, 2


@dataclass(frozen=True)
class _Exchange:
    question: str = _FILLER
    pictures: Sequence[Grid] = ()
    answer: str = _FILLER


@dataclass(frozen=True)
class _Conversation:
    exchanges: Sequence[_Exchange]
    system: str = ""


@dataclass
class _Pieces:
    before: dict[str, str] = field(default_factory=dict)  # what is written before each place
    trims: dict[str, int] = field(default_factory=dict)  # the sides of its text that are stripped

    def joined(self, conversation: _Conversation) -> str:
        system, exchanges = conversation.system, conversation.exchanges
        text = self._piece("system") + self._trimmed("system", system) if system else ""
        position = "after_system" if system else "first"
        for number, each in enumerate(exchanges, 1):
            place = position + "_pictures" * bool(each.pictures)
            runs = (self._piece(_run_name(grid)) for grid in each.pictures)
            text += self._piece(place) + self._piece("between_pictures").join(runs)
            text += self._piece("after_pictures") * bool(each.pictures)
            text += self._trimmed(place, each.question)
            if number < len(exchanges):
                text += self._piece("answer") + self._trimmed("answer", each.answer)
            position = "later"
        return text + self._piece("end")

    def _piece(self, name: str) -> str:
        return self.before.get(name, "")

    def _trimmed(self, place: str, text: str) -> str:
        sides = self.trims.get(place, 0)
        text = text.lstrip() if sides & _LEFT else text
        return text.rstrip() if sides & _RIGHT else text


def tables_of(model: ModelInfo, builder: PromptBuilder, grids: Sequence[Grid]) -> Tables:
    if not model.text.chat_template:
        raise InexpressibleError("it has no chat template")
    if "strftime_now" in model.text.chat_template:
        raise InexpressibleError("its chat template writes today's date")
    if builder.think_block and builder.think_block.is_forced:
        raise InexpressibleError("it always thinks before it answers")
    pieces = _Finder(model, builder).find(grids)
    tables = Tables({f"template.{name}.trims": sides for name, sides in pieces.trims.items()})
    for name, piece in pieces.before.items():
        if symbols := [
            _FIRST_SPECIAL + int(each[1]) if each[1] else ord(each[0])
            for each in _SYMBOL.finditer(piece)
        ]:
            tables.keys[f"template.{name}"] = symbols
    return tables


class _Finder:
    def __init__(self, model: ModelInfo, builder: PromptBuilder) -> None:
        self._model = model
        self._builder = builder

    def find(self, grids: Sequence[Grid]) -> _Pieces:
        pieces = _Pieces()
        for grid in grids:
            parts = self._builder.picture_parts(self._picture(grid))
            pieces.before[_run_name(grid)] = _as_text(parts)
        run = pieces.before.get(_run_name(_WHOLE))
        pieces.before["end"] = self._written(_at("first", _MARKER)).partition(_MARKER)[2]

        # In this order, all that comes before a place's own piece is known.
        places = ["first", "system", "after_system", "answer", "later"]
        places += [f"{each}_pictures" for each in ("first", "after_system", "later") if run]
        for place in places:
            marked = _at(place, _MARKER)
            lead = self._written(marked).partition(_MARKER)[0]
            known = pieces.joined(marked).partition(_MARKER)[0]
            if run and place.endswith("_pictures"):
                lead, _, pieces.before["after_pictures"] = lead.partition(run)
                known = known.partition(run)[0]
            pieces.before[place] = lead.removeprefix(known)
        if run:
            two = self._written(_Conversation([_Exchange(pictures=[_WHOLE] * 2)]))
            pieces.before["between_pictures"] = two.partition(run)[2].partition(run)[0]

        for place in places:
            written = self._written(padded := _at(place, _PADDED))
            for pieces.trims[place] in range(_LEFT + _RIGHT + 1):
                if pieces.joined(padded) == written:
                    break
        if any(pieces.joined(each) != self._written(each) for each in _samples(grids)):
            raise InexpressibleError("its chat template does more than put fixed text around turns")
        return pieces

    def _written(self, conversation: _Conversation) -> str:
        messages = [Message.of("system", conversation.system)] * bool(conversation.system)
        for each in conversation.exchanges:
            messages.append(Message.of("user", each.question, map(self._picture, each.pictures)))
            messages.append(Message.of("assistant", each.answer))
        return _as_text(self._builder.parts(messages[:-1]))

    def _picture(self, grid: Grid) -> Tiling:
        """Whose tiles have one token each."""
        settings = self._model.preprocessing
        return Tiling((Tile(Image.new("RGB", (settings.token_edge,) * 2), settings),), *grid)


def _run_name(grid: Grid) -> str:
    return "picture.{}x{}".format(*grid)


def _as_text(parts: Iterable[str | int]) -> str:
    return "".join(part if isinstance(part, str) else f"\udc00{part}\udc01" for part in parts)


def _at(place: str, text: str) -> _Conversation:
    """The shortest conversation that has `text` in that place."""
    asked = _Exchange(text, [_WHOLE] * place.endswith("_pictures"))
    return {
        "first": _Conversation([asked]),
        "system": _Conversation([_Exchange()], text),
        "after_system": _Conversation([asked], _FILLER),
        "answer": _Conversation([_Exchange(answer=text), _Exchange()]),
        "later": _Conversation([_Exchange(), asked]),
    }[place.removesuffix("_pictures")]


def _samples(grids: Sequence[Grid]) -> Iterator[_Conversation]:
    texts, answers = itertools.cycle(_SAMPLES), itertools.cycle(("", *_SAMPLES, " "))
    shown = itertools.cycle([(), grids[:1], grids[-3:], (), grids[1:2]])
    for turns, system in itertools.product((1, 1, 2, 3, 4, 12), ("", *_SAMPLES[:2])):
        exchanges = [_Exchange(next(texts), next(shown), next(answers)) for _ in range(turns)]
        yield _Conversation(exchanges, system)
