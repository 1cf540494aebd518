"""The wire format of docs/protocol.md, from the host's side, with no I/O."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from vlmhost.base.errors import RunnerError
from vlmhost.base.settings import Generation

VERSION = 2
MAX_LANES = 8
HELLO = f"hello {VERSION}\n".encode()
CANCEL = b"cancel\n"
REPORT = b"report\n"

REBUILD = "If you gave --runner, build it again from this version of vlmhost"

_TURN_SETTINGS = (
    "max_tokens",
    "temp",
    "top_k",
    "top_p",
    "min_p",
    "repetition_penalty",
    "presence_penalty",
    "frequency_penalty",
    "seed",
    "logprobs",
)
_FATAL = re.compile(r"vknn_vlm: error\[(\w+)\]: ([^\r\n]*)")
_MAX_LINE = 1 << 20
_MAX_PAYLOAD = 3 << 28  # the image rows of the largest picture, with DeepStack's

Masker = Callable[[Sequence[int]], bytes]
"""Given the tokens of an answer so far, the bits of those that may come next."""

Prediction = Sequence[Sequence[int]]
"""The ids that an answer is likely to have, in pieces between which anything may come."""


def allows(bits: bytes, token: int) -> bool:
    return token // 8 < len(bits) and bool(bits[token // 8] >> token % 8 & 1)


def on_lane(lane: int, command: bytes) -> bytes:
    return b"@%d %b" % (lane, command) if lane else command


def tile(key: str, pixels: bytes, crops: tuple[int, int] = (0, 0)) -> bytes:
    grid = f" {crops[0]} {crops[1]}" if all(crops) else ""
    return f"tile {key} {len(pixels)}{grid}\n".encode() + pixels


def pixels(key: str, levels: bytes, rgb: bytes, size: tuple[int, int]) -> bytes:
    """A tile as 8-bit frames, after the float32 value of each level of each channel."""
    width, height = size
    frames = len(rgb) // (3 * width * height)
    line = f"pixels {key} {len(levels) + len(rgb)} {width} {height} {frames}\n"
    return line.encode() + levels + rgb


def turn(
    ids: Sequence[int],
    tiles: Sequence[str],
    how: Generation,
    *,
    masked: bool = False,
    endless: bool = False,
    drafts: bool | None = None,
    prediction: Prediction = (),
) -> bytes:
    values = {name: getattr(how, name) for name in _TURN_SETTINGS} | {"temp": how.temp or 0.0}
    settings = " ".join(f"{name}={value}" for name, value in values.items() if value is not None)
    if how.logit_bias:
        settings += " logit_bias=" + ",".join(
            f"{id}:{bias:f}" for id, bias in dict(how.logit_bias).items()
        )
    flags = " masked=1" * masked + " endless=1" * endless
    flags += "" if drafts is None else f" drafts={drafts:d}"
    flags += f" prediction={_pieces(prediction)}" if prediction else ""
    return f"turn {settings}{flags} {_prompt(ids, tiles)}\n".encode()


def mask(bits: bytes) -> bytes:
    return f"mask {len(bits)}\n".encode() + bits


def score(
    ids: Sequence[int],
    tiles: Sequence[str],
    answers: Sequence[Sequence[int]],
    margin: float | None = None,
) -> bytes:
    pruned = "" if margin is None else f" margin={margin}"
    return f"score answers={_pieces(answers)}{pruned} {_prompt(ids, tiles)}\n".encode()


def rows(key: str) -> bytes:
    return f"rows {key}\n".encode()


def logits(ids: Sequence[int], tiles: Sequence[str]) -> bytes:
    return f"logits {_prompt(ids, tiles)}\n".encode()


def _pieces(pieces: Sequence[Sequence[int]]) -> str:
    return ";".join(",".join(map(str, piece)) for piece in pieces)


def _prompt(ids: Sequence[int], tiles: Sequence[str]) -> str:
    return f"tiles={','.join(tiles)} ids={','.join(map(str, ids))}"


@dataclass(frozen=True)
class Hello:
    protocol: int
    build: str
    vocabulary: int
    context: int
    tile: int
    tile_rows: int
    image_token: int
    vision: str
    decoder: str
    lanes: int


@dataclass(frozen=True)
class Token:
    id: int
    logprob: float | None = None  # if the turn asked for them
    top: tuple[tuple[int, float], ...] = ()  # the likeliest ids, each with its logprob


@dataclass(frozen=True)
class Draft:
    """The tokens that a masked turn is about to check, and needs masks for."""

    ids: tuple[int, ...]


@dataclass(frozen=True)
class Need:
    tiles: tuple[str, ...]


@dataclass(frozen=True)
class Encoded:
    vision_ms: float


@dataclass(frozen=True)
class End:
    reason: str
    cached: int = 0
    prefill_ms: float = 0.0
    decode_ms: float = 0.0
    decode_steps: int = 0
    drafted: int = 0
    accepted: int = 0  # of the drafted tokens


@dataclass(frozen=True)
class Scores:
    cached: int
    prefill_ms: float
    values: tuple[float, ...]  # the log-probability of each answer


@dataclass(frozen=True)
class Payload:
    """The bytes that follow LOGITS, ROWS or REPORT."""

    name: str
    data: bytes


@dataclass(frozen=True)
class Fallback:
    """A backend failed, and the CPU takes over its work."""

    backend: str  # as the handshake names it
    reason: str


@dataclass(frozen=True)
class Alive:
    work: int


@dataclass(frozen=True)
class Refusal:
    kind: str
    reason: str


Reply = Hello | Token | Draft | Need | Encoded | End | Scores | Payload | Fallback | Alive | Refusal


@dataclass(frozen=True)
class OnLane:
    """A reply on a lane other than the first."""

    lane: int
    reply: Reply


@dataclass(frozen=True)
class Fatal:
    """The error with which a runner ended."""

    code: str
    cause: str


_LANES = {f"@{lane} ": lane for lane in range(1, MAX_LANES)}
_WITH_FIELDS: dict[str, type[Hello | Encoded | End | Scores | Alive]] = {
    "HELLO": Hello,
    "OK": Encoded,
    "END": End,
    "SCORES": Scores,
    "ALIVE": Alive,
}


class ReplyParser:
    """Takes the runner's output in pieces of any size."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Reply | OnLane]:
        self._buffer += data
        while (newline := self._buffer.find(b"\n")) >= 0:
            line = self._buffer[:newline].decode(errors="replace")
            if lane := _LANES.get(line[:3]):
                line = line[3:]
            end = newline + 1
            reply: Reply
            if line.startswith(("LOGITS ", "ROWS ", "REPORT ")):
                end += _payload_size(line)
                if len(self._buffer) < end:
                    return
                reply = Payload(line.partition(" ")[0], bytes(self._buffer[newline + 1 : end]))
            else:
                reply = parse_line(line)
            del self._buffer[:end]
            yield OnLane(lane, reply) if lane else reply
        if len(self._buffer) > _MAX_LINE:
            raise _unexpected(self._buffer.decode(errors="replace"))


def parse_line(line: str) -> Reply:
    name, _, rest = line.partition(" ")
    if _is_number(line):
        return Token(int(line))
    if name == "NEED" and rest:
        return Need(tuple(rest.split()))
    if name == "DRAFT" and rest and all(map(_is_number, rest.split())):
        return Draft(tuple(map(int, rest.split())))
    if fallback := re.fullmatch(r"FALLBACK backend=(\w+) (.*)", line):
        return Fallback(*fallback.groups())
    if name == "HELLO" and f"protocol={VERSION}" not in rest.split():
        return Refusal("version", rest)
    if name == "ERR":
        kind, _, reason = rest.partition(" ")
        return Refusal(kind, reason)
    try:
        if _is_number(name):
            pairs = (word.split(":") for word in rest.split())
            (_, logprob), *top = ((int(id), _field(float, value)) for id, value in pairs)
            return Token(int(name), logprob, tuple(top))
        # Fields that we don't know are passed over, so that a runner may add some.
        reply = _WITH_FIELDS[name]
        given = dict(word.split("=", 1) for word in rest.split())
        kinds = reply.__annotations__
        return reply(**{key: _field(kinds[key], given[key]) for key in kinds.keys() & given.keys()})
    except (KeyError, ValueError, TypeError):
        raise _unexpected(line) from None


def parse_fatal(stderr: str) -> Fatal | None:
    """A driver may print before or after it, even on the same line."""
    found = _FATAL.findall(stderr)
    return Fatal(*found[-1]) if found else None


def _field(kind: Any, text: str) -> Any:
    if kind == tuple[float, ...]:
        return tuple(_field(float, part) for part in text.split(","))
    value = kind(text)
    if kind is float and not math.isfinite(value):
        raise ValueError(text)
    return value


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10


def _payload_size(line: str) -> int:
    size = line.partition(" ")[2]
    if not _is_number(size) or int(size) > _MAX_PAYLOAD:
        raise _unexpected(line)
    return int(size)


def _unexpected(line: str) -> RunnerError:
    return RunnerError(f"The runner sent {line[:80]!r}, which is not in the protocol. {REBUILD}.")
