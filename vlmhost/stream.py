"""From token ids to text as they arrive. Nothing is held longer than needed, or taken back.

The tokenizers library's DecodeStream cannot do this job: with a SentencePiece vocabulary it raises
when a model writes bytes that are not UTF-8, and a run of such bytes takes it quadratic time.
"""

import codecs
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from tokenizers import Tokenizer

from vlmhost.base.errors import ModelError

# Byte-level vocabularies spell the visible Latin-1 bytes as themselves, and the others, in order,
# as the characters from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
BYTE_OF = {chr(b): b for b in _VISIBLE} | {chr(0x100 + i): b for i, b in enumerate(_HIDDEN)}

Spelling = Callable[[int], bytes]


def spelling_of(tokenizer: Tokenizer, *, special_tokens: bool = False) -> Spelling:
    """A function from an id to its bytes. Unassigned ids have none, nor by default special ones."""
    decoder = json.loads(tokenizer.decoder.__getstate__()) if tokenizer.decoder else {"type": None}
    steps = [_step(each) for each in decoder.get("decoders", [decoder])]
    special = {
        id: token.content.encode() if special_tokens else b""
        for id, token in tokenizer.get_added_tokens_decoder().items()
        if token.special
    }

    def spell(id: int) -> bytes:
        if id in special:
            return special[id]
        spelt = (tokenizer.id_to_token(id) or "").encode()
        for step in steps:
            spelt = step(spelt)
        return spelt

    return spell


def _step(decoder: dict[str, Any]) -> Callable[[bytes], bytes]:
    """What one of a tokenizer's decoders does to a token in the middle of a text."""
    match decoder:
        case {"type": "ByteLevel"}:
            return _from_byte_level
        case {"type": "ByteFallback"}:
            return _from_byte_fallback
        case {"type": "Replace", "pattern": {"String": old}, "content": new}:
            return lambda token: token.replace(old.encode(), new.encode())
        case {"type": "Metaspace", "replacement": space}:
            return lambda token: token.replace(space.encode(), b" ")
        case {"type": "Fuse"} | {"type": "Strip", "content": " ", "stop": 0}:
            return lambda token: token  # TextStream removes the leading space
    raise ModelError(
        f"Tokenizers that decode with {decoder['type']} are not supported. "
        "Use a model with a byte-level or SentencePiece-style one."
    )


def _from_byte_level(token: bytes) -> bytes:
    try:
        return bytes(BYTE_OF[character] for character in token.decode())
    except KeyError:
        return token  # an added token, which is stored as plain text


def _from_byte_fallback(token: bytes) -> bytes:
    byte = re.fullmatch(rb"<0x([0-9A-F]{2})>", token)
    return bytes([int(byte[1], 16)]) if byte else token


def on_one_line(spell: Spelling) -> Spelling:
    """Spells one JSON answer's tokens, in order, as `json.dumps` would: no trailing comma."""
    in_string = is_escaped = after_comma = False

    def respell(id: int) -> bytes:
        nonlocal in_string, is_escaped, after_comma
        spelt = b""
        for byte in (bytes([each]) for each in spell(id)):
            if in_string:
                spelt += byte
            elif not byte.isspace():
                spelt += b", " if after_comma and byte not in b"]}" else b""
                spelt += {b",": b"", b":": b": "}.get(byte, byte)
                after_comma = byte == b","
            in_string ^= byte == b'"' and not is_escaped
            is_escaped = byte == b"\\" and not is_escaped
        return spelt

    return respell


class TextStream:
    """The text of one answer, without its leading space, up to the first stop string."""

    def __init__(
        self, spell: Spelling, stop: Sequence[str] = (), *, keep_space: bool = False
    ) -> None:
        self.stopped = False
        self._spell = spell
        self._stop = stop
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._begun = keep_space
        self._held = ""  # may yet turn out to begin a stop string

    def push(self, id: int) -> str:
        """The text that is final now that this token has come."""
        return self._release(self._utf8.decode(self._spell(id)))

    def resume(self, ids: Sequence[int]) -> None:
        """Go on after `ids`, whose text is known already. They may end within a character."""
        for id in ids:
            self._utf8.decode(self._spell(id))
            self._begun = True

    def finish(self) -> str:
        """The text that was still held when the answer ended. Half a character is dropped."""
        return self._held

    def _release(self, new: str) -> str:
        if self.stopped or not new:
            return ""
        if not self._begun:
            # The template supplies this space. Were it kept, a follow-up's ids would differ from
            # the answer's, and none of them could be reused.
            new, self._begun = new.removeprefix(" "), True
        text, self._held = self._held + new, ""

        found = [(at + len(stop), at) for stop in self._stop if (at := text.find(stop)) >= 0]
        if found:
            self.stopped = True
            return text[: min(found)[1]]  # the one that is complete first, however tokens fall
        for start in range(len(text)):
            if any(stop.startswith(text[start:]) for stop in self._stop):
                text, self._held = text[:start], text[start:]
                break
        return text
