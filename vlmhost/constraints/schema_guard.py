"""Enforces while decoding what no grammar can: distinct items and keys, and look-around.

Small models repeat themselves, so their sets would often fail if these were only checked
afterwards. The guard follows the JSON byte by byte, and takes out of the grammar's mask each token
that breaks a rule, or after which the grammar leaves no way to keep it. It also ends what has run
away: a number of endless zeros, and a set that only rewords itself.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from llguidance import LLTokenizer

from vlmhost.constraints import schema_patterns
from vlmhost.constraints.schema_grammar import Grammar, next_mask
from vlmhost.constraints.schema_normal import Node, alternatives, parts

_QUOTE, _BACKSLASH, _COMMA, _COLON = b'"\\,:'
_WHITE_SPACE = b" \n"
_DIGITS = b"0123456789"
_MAX_DIGITS = 20  # in a row: enough for any 64-bit integer
_RUNAWAY = re.compile(rb"\d{%d}" % (_MAX_DIGITS + 1))
_MAX_REWORDINGS = 3
_LOOKAHEAD = 1000  # positions to try for one token, after which it is allowed


class Vocabulary:
    """A model's tokens, for llguidance and for the guard."""

    def __init__(self, tokenizer: LLTokenizer) -> None:
        self.tokenizer = tokenizer

    @cached_property
    def spellings(self) -> list[bytes]:
        tokenizer = self.tokenizer
        return [
            b"" if tokenizer.is_special_token(id) else tokenizer.decode_bytes([id])
            for id in range(tokenizer.vocab_size)
        ]

    @cached_property
    def ids(self) -> dict[bytes, list[int]]:
        """A token with byte fallback can share its spelling with another."""
        ids: dict[bytes, list[int]] = {}
        for id, spelling in enumerate(self.spellings):
            ids.setdefault(spelling, []).append(id)
        return ids

    @cached_property
    def closing(self) -> int:
        """A bit for each token that begins by closing an array or an object."""
        return sum(1 << id for id, each in enumerate(self.spellings) if each[:1] in (b"]", b"}"))

    @cached_property
    def with_quote(self) -> list[int]:
        return [id for id, spelling in enumerate(self.spellings) if _QUOTE in spelling]

    @cached_property
    def outside_strings(self) -> list[int]:
        """Those that can begin a string, end a member or lengthen a number."""
        telling = re.compile(rb'[",:\]\d]|\s$')
        return [id for id, spelling in enumerate(self.spellings) if telling.search(spelling)]


class _Container(NamedTuple):
    """An array or object that is still open. Its members are its items, or its keys."""

    outer: "_Container | None"
    schemas: list[Node]
    is_object: bool
    is_distinct: bool
    start: int | None  # of the member being written; None within an object's value
    seen: tuple[bytes, ...] = ()
    rewordings: int = 0

    def with_member(self, member: bytes) -> "_Container":
        """Barred from repeats, a model out of ideas writes "cat", "cat eye", "cat eye colour"."""
        stems = sum(
            each[:1] == b'"' and member.startswith(each[:-1]) and member[len(each) - 1] in b" _-,"
            for each in (self.seen if self.is_distinct else ())
        )
        rewordings = self.rewordings + (stems >= 2)
        return self._replace(seen=(*self.seen, member), start=None, rewordings=rewordings)


class _Position(NamedTuple):
    text: bytes = b""  # without the white space between values
    container: _Container | None = None
    string_start: int | None = None
    is_escaped: bool = False

    @property
    def ends_a_value(self) -> bool:
        return self.string_start is None and self.text[-1:] not in (b"[", b"{")

    def repeats(self) -> Iterator[bytes]:
        """What, written next, would make a member the same as an earlier one."""
        container = self.container
        while container:
            if container.is_distinct and container.start is not None:
                prefix = self.text[container.start :]
                same = (each for each in container.seen if each.startswith(prefix))
                yield from (each.removeprefix(prefix) for each in same)
            container = container.outer


def _has_lookaround(node: Node) -> bool:
    pattern: str = node.get("pattern", "")
    return schema_patterns.without_lookarounds(pattern) != pattern


class Guard:
    """The grammar's matcher for one answer, with those rules added."""

    def __init__(self, root: Node, grammar: Grammar, vocabulary: Vocabulary) -> None:
        self._root = root
        self._vocabulary = vocabulary
        self._tokens = grammar.matcher(vocabulary.tokenizer)
        self._bytes = grammar.matcher(LLTokenizer("byte"))  # its token ids are bytes
        self._checks_strings = any(map(_has_lookaround, parts(root)))
        self._position: _Position | None = _Position()  # None once a rule is broken
        self._trailing_commas: list[int] = []  # in the last mask, against the grammar
        self._must_close = False  # after such a comma, which is no part of the answer
        self._history: list[tuple[int, _Position | None, list[int], bool]] = []

    def allowed(self) -> bytes:
        return self._adjust(next_mask(self._tokens))

    def advance(self, token: int) -> None:
        self._history.append((token, self._position, self._trailing_commas, self._must_close))
        self._must_close = token in self._trailing_commas
        if not self._must_close:
            spelling = self._vocabulary.spellings[token]
            self._tokens.consume_token(token)
            self._bytes.consume_tokens(list(spelling))
            self._position = self._position and self._after(self._position, spelling)

    def undo(self) -> None:
        was_consumed = not self._must_close
        token, self._position, self._trailing_commas, self._must_close = self._history.pop()
        if was_consumed:
            self._tokens.rollback(1)
            self._bytes.rollback(len(self._vocabulary.spellings[token]))

    def _adjust(self, mask: bytes) -> bytes:
        """If no token would be left, the mask stays, and the validator reports the answer."""
        self._trailing_commas = []
        if (position := self._position) is None:
            return mask
        allowed = int.from_bytes(mask, "little")
        for id in self._suspects(position):
            if mask[id // 8] >> id % 8 & 1 and self._is_dead_end(position, id):
                allowed ^= 1 << id
        if self._is_before_a_string(position, allowed):
            allowed &= ~sum(1 << id for id in self._vocabulary.ids.get(b" ", []))
        closing, commas = allowed & self._vocabulary.closing, self._vocabulary.ids.get(b",", [])
        if self._must_close:
            allowed = closing
        elif closing and position.ends_a_value and not any(allowed >> id & 1 for id in commas):
            # A model that wants a comma after the last number would otherwise turn 1 into 1000.
            self._trailing_commas = commas
            allowed |= sum(1 << id for id in commas)
        return allowed.to_bytes(len(mask), "little") if allowed else mask

    def _is_before_a_string(self, position: _Position, allowed: int) -> bool:
        """A model begins a number with a space alone. If no digit may follow, it writes noise."""
        is_after_key = position.string_start is None and position.text.endswith(b":")
        has_quote = any(allowed >> id & 1 for id in self._vocabulary.ids.get(b' "', []))
        return is_after_key and has_quote and not set(self._allowed_after(b" ")) & set(_DIGITS)

    def _suspects(self, position: _Position) -> set[int]:
        """The tokens that can end a string or a member, and those that go on with a repeat."""
        vocabulary = self._vocabulary
        in_string = position.string_start is not None
        suspects = set(vocabulary.with_quote if in_string else vocabulary.outside_strings)
        for rest in position.repeats():
            for length in range(1, min(len(rest), 64) + 1):
                for spelling in (rest[:length], b" " + rest[:length]):
                    suspects.update(vocabulary.ids.get(spelling, ()))
        return suspects

    def _is_dead_end(self, position: _Position, token: int) -> bool:
        """Searches for a way past the token that leads away from every earlier member."""
        pending = [(position, b"", self._vocabulary.spellings[token])]
        for _ in range(_LOOKAHEAD):
            if not pending:
                return True
            start, ahead, added = pending.pop()
            if reached := self._after(start, added):
                if next(reached.repeats(), None) is None:
                    return False
                pending += [
                    (reached, ahead + added, bytes([byte]))
                    for byte in self._allowed_after(ahead + added)
                    if reached.string_start is not None or byte not in _WHITE_SPACE
                ]
        return False

    def _allowed_after(self, ahead: bytes) -> list[int]:
        taken = self._bytes.try_consume_tokens(list(ahead))
        bits = int.from_bytes(self._bytes.compute_bitmask(), "little")
        self._bytes.rollback(taken)
        return [byte for byte in range(256) if bits >> byte & 1]

    def _after(self, position: _Position, added: bytes) -> _Position | None:
        """None if that breaks a rule."""
        text, container, string_start, is_escaped = position
        for byte in added:
            if string_start is None and byte in _WHITE_SPACE:
                continue
            at, text = len(text), text + bytes([byte])
            if string_start is not None:
                if byte == _QUOTE and not is_escaped:
                    if not self._string_fits(container, text[string_start : at + 1]):
                        return None
                    string_start = None
                is_escaped = byte == _BACKSLASH and not is_escaped
            elif byte == _QUOTE:
                string_start = at
            elif _RUNAWAY.match(text, max(at - _MAX_DIGITS, 0), at + 1):
                return None
            elif byte in b"[{":
                container = self._opened(container, byte in b"{", at + 1)
            elif container and byte in b",:]}":
                if byte == _COLON or not container.is_object:
                    member = text[container.start : at]
                    if container.is_distinct and member in container.seen:
                        return None
                    container = container.with_member(member)
                if byte == _COMMA:
                    if container.rewordings >= _MAX_REWORDINGS:
                        return None
                    container = container._replace(start=at + 1)
                elif byte != _COLON:
                    container = container.outer
        return _Position(text, container, string_start, is_escaped)

    def _opened(self, outer: _Container | None, is_object: bool, start: int) -> _Container:
        schemas = self._schemas_within(outer)
        is_distinct = is_object or any(schema.get("uniqueItems") for schema in schemas)
        return _Container(outer, schemas, is_object, is_distinct, start)

    def _string_fits(self, container: _Container | None, literal: bytes) -> bool:
        is_key = container and container.is_object and container.start is not None
        if is_key or not self._checks_strings:
            return True
        schemas = self._schemas_within(container)
        patterns = [each.get("pattern", "") for each in schemas if "string" in each.get("type", ())]
        with suppress(TimeoutError):
            value = json.loads(literal)
            return not patterns or any(schema_patterns.matches(each, value) for each in patterns)
        self._checks_strings = False  # one slow search is enough
        return True

    def _schemas_within(self, container: _Container | None) -> list[Node]:
        """Those that may apply to the value that is being written."""
        if container is None:
            return alternatives(self._root, [self._root])
        inner = []
        for schema in container.schemas:
            if container.is_object:
                named, key = schema.get("properties", {}), json.loads(container.seen[-1])
                inner.append(named.get(key, schema.get("additionalProperties")))
            else:
                first, index = schema.get("prefixItems", ()), len(container.seen)
                inner.append(first[index] if index < len(first) else schema.get("items"))
        return alternatives(self._root, inner)
